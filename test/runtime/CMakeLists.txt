find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(sennit_runtime_tests OBJECT cases_test.c context_test.c harness.c matmul_test.c
                                        exact_test.c gemm_test.c moe_test.c quantize_test.c reference.c
                                        affine_test.c cliff_test.c overlap_test.c routing_test.c sme2_test.c)
target_include_directories(sennit_runtime_tests PUBLIC "${SENNIT_ROOT}/runtime")
target_link_libraries(sennit_runtime_tests PUBLIC sennit_runtime PkgConfig::CMOCKA)

add_executable(sennit_runtime_test)
target_link_libraries(sennit_runtime_test PRIVATE sennit_runtime_tests)

# The bf16 kernels with their one instruction in software, so that they are tested on every CPU with
# AVX-512. Linked first, this copy takes the place of the library's.
if(SENNIT_BF16_FLAGS)
  add_executable(sennit_soft_bf16_test soft_bf16.c)
  set_source_files_properties(soft_bf16.c PROPERTIES COMPILE_FLAGS "${SENNIT_BF16_FLAGS}")
  target_link_libraries(sennit_soft_bf16_test PRIVATE sennit_runtime_tests)
  add_test(NAME runtime-soft-bf16 COMMAND sennit_soft_bf16_test --isa avx512 --soft-bf16)
  set_tests_properties(runtime-soft-bf16 PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  add_test(NAME runtime COMMAND sennit_runtime_test)
else()
  include(Emulated.cmake)
endif()
