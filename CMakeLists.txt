cmake_minimum_required(VERSION 3.25)
include(cmake/Version.cmake)
if(SKBUILD)
  include(cmake/PreferClang.cmake)
endif()
project(Sennit VERSION ${SENNIT_VERSION} LANGUAGES C)

# A project that embeds Sennit builds only the kernel library by default.
option(SENNIT_BUILD_COMPILER "Build the compiler and its tools, which need LLVM and MLIR 22"
       ${PROJECT_IS_TOP_LEVEL})
option(SENNIT_BUILD_FILES "Build the readers of checkpoints, which need Jansson"
       ${PROJECT_IS_TOP_LEVEL})
option(SENNIT_BUILD_PYTHON "Build the Python package, which needs Python's headers" OFF)
option(SENNIT_BUILD_TESTS "Build the tests, examples and benchmarks, which need cmocka and lit"
       ${PROJECT_IS_TOP_LEVEL})

include(cmake/Options.cmake)
if(SENNIT_BUILD_COMPILER OR SENNIT_BUILD_TESTS)
  include(cmake/Emulation.cmake)
endif()

add_subdirectory(runtime)
if(SENNIT_BUILD_FILES OR SENNIT_BUILD_COMPILER OR SENNIT_BUILD_PYTHON OR SENNIT_BUILD_TESTS)
  add_subdirectory(runtime/io)
  add_subdirectory(runtime/models)
endif()
# What the static runtime and file readers need from the system.
set(SENNIT_SYSTEM_LIBRARIES ${JANSSON_LIBRARY} ${SENNIT_RUNTIME_NEEDS})

if(SENNIT_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(SENNIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(test/blas)
  add_subdirectory(test/fuzz)
  add_subdirectory(test/runtime)
  add_subdirectory(test/stress)
  add_subdirectory(test/tools)
endif()

if(SENNIT_BUILD_COMPILER)
  enable_language(CXX)
  include(cmake/MLIR.cmake)
  add_subdirectory(dialect)
  add_subdirectory(lib)
  add_subdirectory(tools/sennit-opt)
  add_subdirectory(tools/plugin)
endif()

if(SENNIT_BUILD_COMPILER AND SENNIT_BUILD_TESTS)
  add_subdirectory(test)
  # The comparison shares OpenMP's threads with its baselines.
  if(NOT APPLE)
    add_subdirectory(bench)
  endif()
endif()

if(SENNIT_BUILD_TESTS)
  add_subdirectory(bench/sme2_model)
endif()

# After the compiler, because linking it requires C++.
if(SENNIT_BUILD_COMPILER OR SENNIT_BUILD_TESTS)
  add_subdirectory(tools/sennit)
endif()

include(cmake/Package.cmake)
