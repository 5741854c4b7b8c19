# The mixture-of-experts layer. Its loops are compiled once for each vector instruction set.
sennit_add_kernels("" moe/config.c moe/dispatch.c moe/load.c moe/loops_baseline.c moe/routing.c
                   moe/run.c)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  sennit_add_kernels("${avx2}" moe/loops_avx2.c)
  sennit_add_kernels("${avx512}" moe/loops_avx512.c)
endif()
