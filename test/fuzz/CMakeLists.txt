# libFuzzer targets for the parsers, in the sanitizers' build. The readers' tests only replay seeds.
if(NOT CMAKE_C_FLAGS MATCHES "-fsanitize=address")
  return()
endif()

get_target_property(sources sennit_files SOURCES)
list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/runtime/io/" REGEX "^[^/]")
add_library(sennit_fuzzed_files STATIC harness.c ${sources})
target_include_directories(sennit_fuzzed_files PRIVATE "${PROJECT_SOURCE_DIR}/runtime")
target_compile_options(sennit_fuzzed_files PUBLIC -fsanitize=fuzzer-no-link)
target_link_libraries(sennit_fuzzed_files PUBLIC sennit_runtime sennit_json)
target_link_options(sennit_fuzzed_files PUBLIC -fsanitize=fuzzer
                    "LINKER:--wrap=mmap,--wrap=munmap,--wrap=madvise")

foreach(target checkpoint npy)
  add_executable(fuzz-${target} ${target}.c)
  target_link_libraries(fuzz-${target} PRIVATE sennit_fuzzed_files)
endforeach()

add_test(NAME fuzz-seeds COMMAND "${SENNIT_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/seeds.py" .)
add_test(NAME fuzz-checkpoint COMMAND fuzz-checkpoint -runs=0 safetensors gguf)
add_test(NAME fuzz-npy COMMAND fuzz-npy -runs=0 npy)
set_tests_properties(fuzz-seeds PROPERTIES FIXTURES_SETUP seeds)
set_tests_properties(fuzz-checkpoint fuzz-npy PROPERTIES FIXTURES_REQUIRED seeds)

add_executable(fuzz-options options.c)
target_compile_options(fuzz-options PRIVATE -fsanitize=fuzzer)
target_link_options(fuzz-options PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzz-options PRIVATE sennit_commands)
add_test(NAME fuzz-options
         COMMAND fuzz-options -seed=1 -runs=50000 -max_len=256 -close_fd_mask=3 -verbosity=0
                 "-dict=${CMAKE_CURRENT_SOURCE_DIR}/options.dict")
