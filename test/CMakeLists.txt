# Registers each directory of lit tests with ctest.
find_program(SENNIT_LIT NAMES lit lit-22 HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

foreach(suite dialect lib execution install moe tools)
  if(IS_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/${suite}")
    add_test(NAME lit-${suite} COMMAND "${SENNIT_LIT}" -sv "${CMAKE_CURRENT_BINARY_DIR}/${suite}")
  endif()
endforeach()

add_subdirectory(execution)

if(SENNIT_BUILD_PYTHON)
  add_test(NAME python COMMAND "${SENNIT_PYTHON}" -m pytest -q -p no:cacheprovider
                               "${CMAKE_CURRENT_SOURCE_DIR}/python")
  set_tests_properties(python PROPERTIES
    ENVIRONMENT "PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/pycache" ENVIRONMENT_MODIFICATION
    "PYTHONPATH=set:${PROJECT_BINARY_DIR}/python;PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin")
  add_test(NAME docs COMMAND "${SENNIT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/docs/run_page.py"
                             "${PROJECT_BINARY_DIR}")
endif()
