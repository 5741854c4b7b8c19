# A project of its own, so that it needs only a C compiler and the system's BLAS.
cmake_minimum_required(VERSION 3.25)
project(SennitMeasure LANGUAGES C)
include(../../../cmake/Options.cmake)
add_subdirectory(../../../runtime runtime EXCLUDE_FROM_ALL)

add_executable(sme2-measure measure.c ../problem.c ../../harness/timing.c
                            ../../../tools/sennit/support/roofline.c)
target_include_directories(sme2-measure PRIVATE ../.. ../../../tools/sennit)
target_link_libraries(sme2-measure PRIVATE sennit_runtime)
if(APPLE)
  target_link_libraries(sme2-measure PRIVATE "-framework Accelerate")
else()
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)
  target_link_libraries(sme2-measure PRIVATE PkgConfig::OPENBLAS)
endif()
