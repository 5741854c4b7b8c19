// Single elements as doubles. This shares no code with the kernels, whose results it checks.
#ifndef SENNIT_TOOL_VALUES_H
#define SENNIT_TOOL_VALUES_H

#include "sennit/files.h"

int64_t count_elements(const sennit_tensor *tensor);

/// Whether the type is f64, f32, bf16 or f16.
bool is_unquantized_float(sennit_type type);

/// Element `index` of `data`. A pair of 4-bit values reads as its byte.
double load_value(sennit_type type, const void *data, int64_t index);

/// Stores the nearest finite value of the type. Integers must be in range.
void store_value(sennit_type type, void *data, int64_t index, double value);

/// The distance between neighbouring bf16 or f16 values near `value`; 0 for other types.
double compute_ulp(sennit_type type, double value);

#endif
