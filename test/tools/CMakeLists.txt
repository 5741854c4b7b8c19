# The lit tests of this directory are registered in ../CMakeLists.txt.
if(NOT CMAKE_CROSSCOMPILING)
  find_package(cmocka REQUIRED)
  add_executable(files-test files_test.c)
  target_link_libraries(files-test PRIVATE sennit_files cmocka)
  add_test(NAME files COMMAND files-test)
endif()
