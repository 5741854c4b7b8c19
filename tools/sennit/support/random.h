// Seeded values that are valid for their use, and the same on every machine.
#ifndef SENNIT_TOOL_RANDOM_H
#define SENNIT_TOOL_RANDOM_H

#include "sennit/program.h"

/// The type that the bytes of an argument or a parameter encode.
sennit_type get_logical_type(const sennit_signature *signature);

/// Fills `tensor` for the role in `signature`. `limit` bounds counts and indices.
void fill_random(const sennit_tensor *tensor, const sennit_signature *signature, int64_t limit,
                 uint64_t seed);

/// Derives a seed from `name`.
uint64_t hash_name(const char *name);

#endif
