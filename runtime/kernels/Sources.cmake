# The kernels of this architecture. Each file is compiled for the features that its table rows name.
function(sennit_add_kernels flags)
  target_sources(sennit_runtime PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_FLAGS "${flags}")
endfunction()

sennit_add_kernels("" kernels/table.c kernels/portable/dense_portable.c
                   kernels/portable/f32_portable.c kernels/portable/rows_portable.c)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 "-mavx2 -mfma -mf16c")
  set(avx512 "${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512")
  sennit_add_kernels("${avx2}" kernels/x86/avx2/f32_avx2.c kernels/x86/avx2/int8_avx2.c
                     kernels/x86/avx2/dense_avx2.c kernels/x86/avx2/rows_avx2.c
                     kernels/x86/avx2/affine_avx2.c)
  sennit_add_kernels("${avx512}" kernels/x86/avx512/f32_avx512.c kernels/x86/avx512/rows_avx512.c
                     kernels/x86/avx512/dense_avx512.c)
  sennit_add_kernels("${avx512} -mavx512vbmi -mavx512vnni" kernels/x86/avx512/vnni_avx512.c)
  sennit_add_kernels("${avx512} -mavx512vnni" kernels/x86/avx512/affine_avx512.c)
  set(SENNIT_BF16_FLAGS "${avx512} -mavx512vbmi" CACHE INTERNAL "")
  sennit_add_kernels("${SENNIT_BF16_FLAGS} -mavx512bf16" kernels/x86/avx512/bf16_avx512.c)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  sennit_add_kernels("" kernels/arm/neon/f32_neon.c kernels/arm/neon/rows_neon.c
                     kernels/arm/neon/dense_neon.c)
  sennit_add_kernels("-march=armv8.2-a+dotprod" kernels/arm/neon/int8_neon.c
                     kernels/arm/neon/affine_neon.c)
  sennit_add_kernels("-march=armv8.2-a+bf16" kernels/arm/neon/bf16_neon.c)
  sennit_add_kernels("" kernels/arm/sme2/expand_sme2.c kernels/arm/sme2/gemm_sme2.c
                     kernels/arm/sme2/rescale_activations_sme2.c kernels/arm/sme2/rescale_weights_sme2.c)
  # Never armv9-a, with which the compiler uses SVE outside streaming mode.
  sennit_add_kernels("-march=armv8-a+sme2" kernels/arm/sme2/gemv_sme2.c kernels/arm/sme2/rhs_block_sme2.c
                     kernels/arm/sme2/dense_sme2.c kernels/arm/sme2/transpose_sme2.c)
  sennit_add_kernels("-march=armv8-a+sme2" kernels/arm/sme2/outer_tile_sme2.c)
  sennit_add_kernels("-march=armv8-a+sme2+sme-f64f64" kernels/arm/sme2/f64_sme2.c)
endif()
