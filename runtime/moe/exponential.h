// The exponential, in a form that the compiler vectorises, with the same bits on every instruction
// set.
#ifndef SENNIT_MOE_EXPONENTIAL_H
#define SENNIT_MOE_EXPONENTIAL_H

#include "core/support.h"

#include <math.h>

/// NaN stays NaN in both.
SENNIT_INLINE float clamp_above(float value, float limit) { return value > limit ? limit : value; }
SENNIT_INLINE float clamp_below(float value, float limit) { return value < limit ? limit : value; }

/// e^x = 2^n * e^r with |r| <= ln(2) / 2, where the Taylor series to r^7 is good to 1e-8.
SENNIT_INLINE float compute_exponential(float x) {
  const float rounder = 0x1.8p23F, ln2_high = 0x1.62e4p-1F, ln2_low = 0x1.7f7d1cp-20F;
  x = clamp_below(clamp_above(x, 89), -104);
  const float shifted = x * (float)M_LOG2E + rounder, n = shifted - rounder;
  const float r = x - n * ln2_high - n * ln2_low;
  const float square = r * r;
  const float tail =
      (1 / 2.0F + r * (1 / 6.0F)) +
      square * ((1 / 24.0F + r * (1 / 120.0F)) + square * (1 / 720.0F + r * (1 / 5040.0F)));
  // Two factors reach both the subnormals and infinity.
  const int exponent = (int16_t)sennit_float_to_bits(shifted), half = exponent >> 1;
  return (1 + (r + square * tail)) * sennit_power_of_two(half) *
         sennit_power_of_two(exponent - half);
}

#endif
