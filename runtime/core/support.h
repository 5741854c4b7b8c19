// Integer and bit helpers for the whole runtime.
#ifndef SENNIT_SUPPORT_H
#define SENNIT_SUPPORT_H

#include <stdint.h>
#include <string.h>

#ifdef SENNIT_COMPACT
// With a sanitizer's checks in every unrolled copy, a kernel takes minutes to compile.
#define SENNIT_INLINE static inline
#define SENNIT_UNROLL
#else
/// For functions that are specialised by calling them with constant arguments.
#define SENNIT_INLINE static inline __attribute__((always_inline))
/// For loops over registers, whose bounds are constant once their function is inlined.
#define SENNIT_UNROLL _Pragma("GCC unroll 32")
#endif

enum { SENNIT_CACHE_LINE = 64, SENNIT_HUGE_PAGE = 2 << 20 };

static inline int64_t sennit_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t sennit_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t sennit_divide_up(int64_t a, int64_t b) { return a / b + (a % b != 0); }
static inline int64_t sennit_round_up(int64_t a, int64_t b) { return sennit_divide_up(a, b) * b; }

/// Where chunk `index` starts when `size` elements are split evenly into `chunk_count` chunks.
static inline int64_t sennit_get_chunk_start(int64_t size, int64_t chunk_count, int64_t index) {
  return size / chunk_count * index + sennit_min(index, size % chunk_count);
}

/// The stride for rows of `bytes`. An odd number of cache lines puts adjacent rows in different
/// cache sets.
static inline int64_t sennit_compute_row_stride(int64_t bytes) {
  return sennit_round_up(bytes, SENNIT_CACHE_LINE) | SENNIT_CACHE_LINE;
}

static inline uint32_t sennit_float_to_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float sennit_bits_to_float(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/// 2^exponent, for exponents from -126 to 127.
static inline float sennit_power_of_two(int exponent) {
  return sennit_bits_to_float((uint32_t)(exponent + 127) << 23);
}

#endif
