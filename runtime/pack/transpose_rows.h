// Transposing an operand that is stored [K, rows] into dense rows.
#ifndef SENNIT_TRANSPOSE_ROWS_H
#define SENNIT_TRANSPOSE_ROWS_H

#include "core/context.h"
#include "kernels/kernel.h"

/// So many rows use up the cache lines of an operand of bytes.
enum { SENNIT_TRANSPOSED_ROWS = 64 };

/// Whether this many rows are read faster by transposing them than one by one.
bool sennit_is_worth_transposing(const sennit_operand *source, int64_t row_count);

/// Copies the quantized values of `count` rows from `first` on, and pads each with zeros to
/// `stride` bytes, which has room for a padded K.
sennit_status sennit_transpose_rows(sennit_context *worker, const sennit_operand *source,
                                    int64_t first, int64_t count, char *out, int64_t stride);

#endif
