# commands/ includes support/, never the reverse. This library needs no compiler, so that the arm64
# runner shares it.
add_library(sennit_commands STATIC
  commands/bench.c commands/info.c commands/run.c commands/table.c
  support/arguments.c support/command_line.c support/compare.c support/conflicts.c
  support/interrupts.c support/invocation.c support/options.c
  support/output_path.c support/outputs.c support/process.c support/progress.c support/random.c
  support/replicas.c support/report.c support/roofline.c support/values.c)
target_include_directories(sennit_commands PUBLIC . INTERFACE support)
target_link_libraries(sennit_commands PUBLIC sennit_files sennit_json m)

if(SENNIT_BUILD_COMPILER)
  find_program(SENNIT_LLD NAMES ld.lld-22 ld.lld)
  list(JOIN SENNIT_SYSTEM_LIBRARIES "\", \"" SENNIT_QUOTED_LIBRARIES)
  configure_file(paths.h.in paths.h @ONLY)
  add_executable(sennit main.c commands/compile.c commands/emulate.c commands/import.c
                        support/installation.c support/link.c support/workspace.c)
  target_include_directories(sennit PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(sennit PRIVATE sennit_commands sennit_compiler)
  sennit_install_tool(sennit)
elseif(CMAKE_CROSSCOMPILING)
  # The model that it loads may call any part of the runtime.
  add_executable(sennit-runner runner.c)
  target_link_libraries(sennit-runner PRIVATE sennit_commands ${CMAKE_DL_LIBS})
  set_target_properties(sennit-runner PROPERTIES
    ENABLE_EXPORTS ON LINK_LIBRARY_OVERRIDE_sennit_runtime WHOLE_ARCHIVE)
  install(TARGETS sennit-runner)
endif()
