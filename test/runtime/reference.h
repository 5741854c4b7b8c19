// Operands for tests, and their exact values in f64. Nothing here shares code with the runtime.
#ifndef SENNIT_TEST_REFERENCE_H
#define SENNIT_TEST_REFERENCE_H

#include "harness.h"

double decode_value(sennit_type type, uint32_t code);
/// The number of bit patterns of a type of up to 16 bits.
uint32_t get_code_count(sennit_type type);
/// The code whose value is nearest, ties to the even code. It saturates.
uint32_t encode_nearest(sennit_type type, double value);
/// The value rounded to a result type, which overflows to infinity.
double round_to_type(sennit_type type, double value);

typedef enum layout { LAYOUT_ROW_MAJOR, LAYOUT_COLUMN_MAJOR, LAYOUT_STRIDED, LAYOUT_COUNT } layout;

/// An operand in guard-page buffers. LAYOUT_STRIDED has gaps and a negative row stride.
sennit_operand make_operand(sennit_format format, int64_t expert_count, int64_t row_count,
                            int64_t k_size, layout order);

uint32_t get_element_code(const sennit_operand *operand, int64_t expert, int64_t row, int64_t k);
void set_element_code(const sennit_operand *operand, int64_t expert, int64_t row, int64_t k,
                      uint32_t code);
/// The bits of the scale that covers an element.
uint32_t get_scale_code(const sennit_operand *operand, int64_t expert, int64_t row, int64_t k);
void set_scale_code(const sennit_operand *operand, int64_t expert, int64_t row, int64_t k,
                    uint32_t code);

/// An element times its scales.
double get_operand_value(const sennit_operand *operand, int64_t expert, int64_t row, int64_t k);

typedef enum fill_mode {
  FILL_GAUSSIAN,
  FILL_INTEGERS,    ///< Small enough for every sum to be exact.
  FILL_ADVERSARIAL, ///< Gaussian, with a few rows of random element and scale bits.
  FILL_COUNT
} fill_mode;

void fill_operand(const sennit_operand *operand, fill_mode fill_kind);
/// Every element gets the code nearest to `element`, and every scale the code `scale`.
void fill_constant(const sennit_operand *operand, double element, uint32_t scale);

/// A result in a guard-page buffer that holds small integers.
sennit_result make_result(sennit_type type, int64_t row_count, int64_t column_count, layout order,
                          bool accumulate);
double get_result_value(const sennit_result *result, int64_t row, int64_t column);
void set_result_value(const sennit_result *result, int64_t row, int64_t column, double value);
void assert_same_results(const sennit_result *one, const sennit_result *other);

/// Runs the matmul, and checks every result against the documented error bound. FILL_INTEGERS
/// requires exact results, and FILL_GAUSSIAN a relative L2 error under 1e-5.
void check_matmul(const sennit_activations *activations, const sennit_operand *weights,
                  const sennit_result *result, fill_mode fill_kind);
/// The same for weights that only the runtime can decode, whose `values` are given.
void check_matmul_against(const sennit_activations *activations, const sennit_operand *weights,
                          const sennit_operand *values, const sennit_result *result,
                          fill_mode fill_kind);

/// Checks a matmul of this many rows on a block type, if one reaches the kernel.
bool check_affine_kernel(const char *name, int64_t row_count);

#endif
