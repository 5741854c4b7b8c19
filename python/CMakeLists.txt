# The Python package: in python/ of the build tree, and as the install component "python".
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

add_library(sennit_python SHARED native/arrays.c native/checkpoint.c native/matmul.c native/model.c
                                 native/module.c native/moe.c)
# The module holds a runtime that links no OpenMP: a second one beside PyTorch's can abort the
# process. It has the shared runtime's soname, so that the compiler, when opened, uses this copy.
target_sources(sennit_python PRIVATE
  "$<FILTER:$<TARGET_OBJECTS:sennit_runtime>,EXCLUDE,/thread/(openmp|libdispatch)\\.c>")
target_link_libraries(sennit_python PRIVATE sennit_host_openmp sennit_files Python::Module)
set(runtime_soname $<TARGET_SONAME_FILE_NAME:sennit_runtime_shared>)
if(APPLE)
  set(compiler libsennit_compiler.${SENNIT_SOVERSION}.dylib)
  target_link_options(sennit_python PRIVATE LINKER:-install_name,@rpath/${runtime_soname})
else()
  set(compiler libsennit_compiler.so.${SENNIT_SOVERSION})
  target_link_options(sennit_python PRIVATE LINKER:-soname,${runtime_soname},-Bsymbolic)
endif()
target_compile_definitions(sennit_python PRIVATE Py_LIMITED_API=0x030B0000
                                                 COMPILER_LIBRARY="${compiler}")
set_target_properties(sennit_python PROPERTIES
  OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY sennit NO_SONAME ON)

file(GLOB sources CONFIGURE_DEPENDS sennit/*.py sennit/*.pyi sennit/py.typed)
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/sennit")
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK "${source}" "${CMAKE_CURRENT_BINARY_DIR}/sennit/${name}" SYMBOLIC)
endforeach()

set(package DESTINATION sennit COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS sennit_python LIBRARY ${package})
install(FILES ${sources} ${package})
