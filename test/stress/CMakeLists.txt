# Failed allocations, concurrent callers and huge tensors. The linker's --wrap is not on macOS.
if(CMAKE_CROSSCOMPILING OR APPLE)
  return()
endif()
find_package(cmocka REQUIRED)
find_package(Threads REQUIRED)

add_library(sennit_test_workloads OBJECT workloads.c)
target_include_directories(sennit_test_workloads PRIVATE "${SENNIT_ROOT}/runtime")
target_link_libraries(sennit_test_workloads PUBLIC sennit_runtime cmocka)

add_library(sennit_test_exhaust OBJECT exhaust.c)
target_include_directories(sennit_test_exhaust PUBLIC .)
target_link_libraries(sennit_test_exhaust PUBLIC sennit_runtime cmocka)
foreach(name malloc calloc realloc posix_memalign strdup strndup free)
  target_link_options(sennit_test_exhaust INTERFACE LINKER:--wrap=${name})
endforeach()

add_executable(allocation-test allocation_test.c)
target_link_libraries(allocation-test PRIVATE sennit_test_workloads sennit_test_exhaust sennit_files)
add_test(NAME allocation COMMAND allocation-test)

add_executable(sharing-test sharing_test.c)
target_link_libraries(sharing-test PRIVATE sennit_test_workloads Threads::Threads)
add_test(NAME sharing COMMAND sharing-test)

# Run by `tools/dev stress` alone, for the memory that it takes.
add_executable(large-test large_test.c)
target_link_libraries(large-test PRIVATE sennit_runtime cmocka)
