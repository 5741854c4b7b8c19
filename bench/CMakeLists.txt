# sennit-compare, and a backend module for each other library whose installation is given.
set(SENNIT_PEER_ONEDNN "" CACHE PATH "Where oneDNN is installed")
set(SENNIT_PEER_OPENBLAS "" CACHE PATH "Where an OpenBLAS that threads with OpenMP is installed")
set(SENNIT_PEER_PYTORCH "" CACHE FILEPATH "A Python that has PyTorch and NumPy")
set(SENNIT_PEER_GGML "" CACHE PATH "Where ggml is installed")
set(SENNIT_PEER_GGML_AVX2 "" CACHE PATH "Where a ggml that is limited to AVX2 is installed")
set(SENNIT_PEER_IK_LLAMA "" CACHE PATH "Where ik_llama.cpp's ggml is installed")

find_package(OpenMP REQUIRED COMPONENTS C)
add_executable(sennit-compare
  backends/matmul_ir.c backends/sennit_compiled_gemm.c backends/sennit_direct_matmul.c
  backends/sennit_gemm.c backends/sennit_matmul.c backends/sennit_moe.c
  harness/backend.c harness/command_line.c harness/comparison.c harness/gemm_problem.c
  harness/matmul_checker.c harness/moe_problem.c harness/operands.c harness/timing.c
  suites/blas.c suites/cliffs.c suites/compiled_gemm.c suites/main.c suites/matmul.c suites/moe.c
  suites/quantized.c)
target_include_directories(sennit-compare PUBLIC .)
target_compile_definitions(sennit-compare
  PRIVATE MODULE_DIRECTORY="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
# With OpenMP in the executable itself, every backend uses the same threads.
target_link_libraries(sennit-compare
  PRIVATE sennit_commands sennit_compiler OpenMP::OpenMP_C ${CMAKE_DL_LIBS})
set_target_properties(sennit-compare PROPERTIES ENABLE_EXPORTS ON)
foreach(suite blas linalg schedules)
  add_custom_command(TARGET sennit-compare POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E create_symlink sennit-compare
            $<TARGET_FILE:sennit-compare>-${suite})
endforeach()

function(sennit_add_backend name)
  cmake_parse_arguments(PARSE_ARGV 1 backend "" "PREFIX" "SOURCES;LIBRARIES;DEFINITIONS")
  list(TRANSFORM backend_SOURCES PREPEND backends/)
  add_library(backend-${name} MODULE ${backend_SOURCES})
  set_target_properties(backend-${name} PROPERTIES PREFIX "")
  target_include_directories(backend-${name}
    PRIVATE $<TARGET_PROPERTY:sennit_commands,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(backend-${name} PRIVATE ${backend_DEFINITIONS})
  target_link_libraries(backend-${name} PRIVATE sennit-compare OpenMP::OpenMP_C ${backend_LIBRARIES})
  if(backend_PREFIX)
    target_include_directories(backend-${name} SYSTEM PRIVATE "${backend_PREFIX}/include")
    target_link_directories(backend-${name} PRIVATE "${backend_PREFIX}/lib")
  endif()
endfunction()

sennit_add_backend(sennit-blas SOURCES cblas.c DEFINITIONS LIBRARY_PATH="$<TARGET_FILE:sennit_blas>")
add_dependencies(backend-sennit-blas sennit_blas)
if(SENNIT_PEER_OPENBLAS)
  sennit_add_backend(openblas SOURCES cblas.c
                     DEFINITIONS LIBRARY_PATH="${SENNIT_PEER_OPENBLAS}/lib/libopenblas.so")
endif()
if(SENNIT_PEER_ONEDNN)
  # A process has one libstdc++, and oneDNN may come with a newer one than MLIR needs.
  set_target_properties(sennit-compare PROPERTIES BUILD_RPATH "${SENNIT_PEER_ONEDNN}/lib")
  sennit_add_backend(onednn-bf16 PREFIX "${SENNIT_PEER_ONEDNN}" SOURCES onednn_matmul.c onednn_moe.c
                     LIBRARIES dnnl DEFINITIONS OPERAND_TYPE=dnnl_bf16)
  sennit_add_backend(onednn-f32 PREFIX "${SENNIT_PEER_ONEDNN}" SOURCES onednn_matmul.c onednn_gemm.c
                     LIBRARIES dnnl DEFINITIONS OPERAND_TYPE=dnnl_f32)
endif()
if(SENNIT_PEER_PYTORCH)
  sennit_add_backend(pytorch SOURCES pytorch.c DEFINITIONS PYTHON_PATH="${SENNIT_PEER_PYTORCH}"
                     SCRIPT_PATH="${CMAKE_CURRENT_SOURCE_DIR}/backends/pytorch_worker.py")
endif()
if(SENNIT_PEER_GGML)
  sennit_add_backend(ggml PREFIX "${SENNIT_PEER_GGML}" SOURCES ggml_matmul.c ggml_moe.c ggml_repack.c
                     LIBRARIES ggml-cpu ggml-base)
endif()
if(SENNIT_PEER_GGML_AVX2)
  sennit_add_backend(ggml-avx2 PREFIX "${SENNIT_PEER_GGML_AVX2}"
                     SOURCES ggml_matmul.c ggml_moe.c ggml_repack.c LIBRARIES ggml-cpu ggml-base)
endif()
if(SENNIT_PEER_IK_LLAMA)
  sennit_add_backend(ik_llama PREFIX "${SENNIT_PEER_IK_LLAMA}"
                     SOURCES ggml_matmul.c ggml_moe.c ik_llama_repack.c
                     LIBRARIES ggml DEFINITIONS IK_LLAMA)
endif()

add_test(NAME bench COMMAND "${SENNIT_PYTHON}" -B -m pytest -q -p no:cacheprovider
                            "${SENNIT_ROOT}/test/bench")
set_tests_properties(bench PROPERTIES ENVIRONMENT "SENNIT_BUILD=${PROJECT_BINARY_DIR}")
