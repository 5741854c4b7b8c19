// The formats that can be compared, and operands in them.
#ifndef SENNIT_BENCH_OPERANDS_H
#define SENNIT_BENCH_OPERANDS_H

#include "harness/backend.h"

#include <stdio.h>

/// Exits if there is no such format.
sennit_format find_format(const char *name);
void list_formats(FILE *stream);

/// Whether the elements are GGUF blocks that contain their scales.
bool has_block_type(const sennit_format *format);

/// The format that Sennit quantizes f32 activations to in a mode: `f32` for none, `int8`,
/// `int8_256`, or `matched` for the int8 blocks that ggml uses with these weights.
sennit_format find_activation_mode(const char *mode, const sennit_format *weights);

/// Whether rows of this length are whole blocks of the format.
bool has_whole_blocks(const sennit_format *format, int64_t depth);

/// Makes later matrices of block types from Gaussian values. Without it, they are random blocks.
void set_block_quantizer(block_quantizer *quantizer);

/// The format and the tensors' types and shapes, with no data.
matrix describe_matrix(sennit_format format, int64_t rows, int64_t depth);

/// Converts the f32 `source`, or Gaussian values if it is NULL, to `format`.
matrix make_matrix(const problem *problem, sennit_format format, int64_t rows, const float *source);
void free_matrix(matrix *matrix);

/// Recomputes `matrix->values` from its elements and scales.
void update_values(const problem *problem, const matrix *matrix);

/// Sets the scales of a row to a value near the smallest that their type has.
void set_tiny_scales(const matrix *matrix, int64_t row);

/// The bytes of the elements and the scales.
int64_t get_stored_bytes(const matrix *matrix);

/// A reference in f64, which shares no code with any backend.
double compute_dot(const float *lhs, const float *rhs, int64_t count);

#endif
