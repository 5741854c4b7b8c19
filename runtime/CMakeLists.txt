cmake_minimum_required(VERSION 3.25)
include(../cmake/Version.cmake)
project(SennitRuntime VERSION ${SENNIT_VERSION} LANGUAGES C)
include(../cmake/Options.cmake)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64" AND NOT CMAKE_C_COMPILER_ID MATCHES Clang)
  message(FATAL_ERROR "Sennit's Arm kernels need Clang: configure a new build with CC=clang-22")
endif()

add_library(sennit_runtime STATIC)
target_include_directories(sennit_runtime PUBLIC "$<BUILD_INTERFACE:${SENNIT_ROOT}/include>" PRIVATE .)
# Only the multiply-adds that the source spells out are fused, so that each ISA rounds alike.
target_compile_options(sennit_runtime PRIVATE -ffp-contract=off -fno-math-errno -fno-strict-aliasing)
target_link_libraries(sennit_runtime PUBLIC m)
set_target_properties(sennit_runtime PROPERTIES C_VISIBILITY_PRESET hidden)

# These go by their paths, because a user's compiler may have another OpenMP and other builtins.
set(needs "")
if(NOT APPLE)
  find_package(OpenMP REQUIRED COMPONENTS C)
  target_link_libraries(sennit_runtime PRIVATE $<BUILD_INTERFACE:OpenMP::OpenMP_C>)
  set(needs ${OpenMP_C_LIBRARIES})
  list(FILTER needs EXCLUDE REGEX pthread)
  # libgcc before 14 lacks the SME support routines.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64 AND NOT CMAKE_CROSSCOMPILING)
    execute_process(COMMAND "${CMAKE_C_COMPILER}" --rtlib=compiler-rt --print-libgcc-file-name
                    OUTPUT_VARIABLE builtins OUTPUT_STRIP_TRAILING_WHITESPACE)
    list(APPEND needs ${builtins})
  endif()
endif()
set(SENNIT_RUNTIME_NEEDS "${needs}" CACHE INTERNAL "")
target_link_libraries(sennit_runtime PRIVATE ${needs})

sennit_add_shared(sennit_runtime_shared sennit_runtime)
target_link_libraries(sennit_runtime_shared PRIVATE ${needs} m)
sennit_install_library(runtime sennit_runtime_shared "Microscaled and mixture-of-experts matmuls"
                       STATIC sennit_runtime NEEDS ${needs} -lm)

foreach(directory core cpu thread format kernels pack gemm moe blas program)
  include(${directory}/Sources.cmake)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  include(../cmake/Package.cmake)
endif()
