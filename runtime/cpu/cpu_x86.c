// Features, caches and floating-point state of x86-64 CPUs.
#include "cpu/cpu.h"

#include <unistd.h>
#include <xmmintrin.h>

sennit_cpu sennit_probe_cpu(void) {
  sennit_cpu cpu = {.level1_bytes = 32 << 10, .level2_bytes = 1 << 20};
  // These builtins also check that the operating system saves the registers. Every CPU with AVX2
  // and FMA has F16C.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    cpu.features |= SENNIT_FEATURE_AVX2;
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    cpu.features |= SENNIT_FEATURE_AVX512;
  if (__builtin_cpu_supports("avx512vbmi"))
    cpu.features |= SENNIT_FEATURE_AVX512_VBMI;
  if (__builtin_cpu_supports("avx512vnni"))
    cpu.features |= SENNIT_FEATURE_AVX512_VNNI;
  // Intel's cores take at least two cycles for vdpbf16ps, in which they do four f32 FMAs.
  if (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd"))
    cpu.features |= SENNIT_FEATURE_AVX512_BF16;
  else if (__builtin_cpu_supports("avx512bf16"))
    cpu.slow_features |= SENNIT_FEATURE_AVX512_BF16;
  cpu.interleaves_reads = __builtin_cpu_is("intel");
#ifdef _SC_LEVEL2_CACHE_SIZE
  const long l1_bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE), l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (l1_bytes > 0 && l2_bytes > 0) {
    cpu.level1_bytes = l1_bytes;
    cpu.level2_bytes = l2_bytes;
  }
#endif
  return cpu;
}

sennit_float_state sennit_enter_default_float_state(void) {
  const sennit_float_state state = {.control = _mm_getcsr()};
  if ((state.control & ~(uint64_t)_MM_EXCEPT_MASK) != _MM_MASK_MASK)
    _mm_setcsr(_MM_MASK_MASK);
  return state;
}

void sennit_restore_float_state(sennit_float_state state) {
  if (_mm_getcsr() != state.control)
    _mm_setcsr((unsigned)state.control);
}
