// Writes random valid programs. All their values are small integers, so any order of summing gives
// the same result, and one wrong element is detected.
#ifndef SENNIT_TEST_GENERATOR_H
#define SENNIT_TEST_GENERATOR_H

#include "model.h"

typedef struct random_program {
  char *text; ///< For the caller to free.
  sennit_tensor arguments[MAX_TENSORS];
  /// Of the first result, which may end in a function that rounds. The others are exact.
  double tolerance;
} random_program;

/// The same seed gives the same program, and the same numbers from get_random_int after it.
random_program generate_program(uint64_t seed);

/// A random integer below `limit`.
int get_random_int(int limit);

#endif
