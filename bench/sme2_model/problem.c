// Generates the operands of a problem, and checks its result.
#include "problem.h"

#include "sennit/quantize.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 16 << 10, MAX_ALLOCATION_COUNT = 1024, SAMPLE_COUNT = 300, POOL_SIZE = 8191 };

static void *allocations[MAX_ALLOCATION_COUNT];
static int allocation_count;

/// A large calloc takes fresh pages and touches none of them.
void *allocate(size_t bytes) {
  char *memory = calloc(bytes + PAGE_BYTES, 1);
  if (!memory || allocation_count == MAX_ALLOCATION_COUNT)
    errx(1, "cannot allocate %zu bytes", bytes);
  allocations[allocation_count++] = memory;
  return memory + -(uintptr_t)memory % PAGE_BYTES;
}

void free_allocations(void) {
  while (allocation_count)
    free(allocations[--allocation_count]);
}

static uint32_t generate_bits(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return (uint32_t)(state >> 32);
}

static float generate_gaussian(void) {
  int64_t sum = 0;
  for (int i = 0; i < 12; ++i)
    sum += (int32_t)generate_bits();
  return (float)sum * 0x1p-32f;
}

void make_data(problem *problem) {
  const int64_t count = PERIOD * problem->depth;
  float *pool = allocate(POOL_SIZE * sizeof *pool), *values = allocate(2 * count * sizeof *values);
  for (int i = 0; i < POOL_SIZE; ++i)
    pool[i] = problem->is_integer ? (float)(generate_bits() % 128) : generate_gaussian();
  for (int64_t i = 0; i < 2 * count; ++i)
    values[i] = pool[generate_bits() % POOL_SIZE];
  problem->activations = values;
  problem->weights = values + count;
  problem->rows = 0;
  for (int64_t expert = 0; expert < problem->experts; ++expert)
    problem->rows += problem->counts[expert];
  problem->result = allocate(problem->rows * problem->columns * sizeof(float));
}

void *repeat_rows(const void *source, size_t row_bytes, int64_t rows) {
  char *out = allocate(rows * row_bytes);
  for (int64_t row = 0; row < rows; ++row)
    memcpy(out + row * row_bytes, (const char *)source + row % PERIOD * row_bytes, row_bytes);
  return out;
}

static sennit_view repeat_view(sennit_view view, sennit_type type, int64_t experts, int64_t rows) {
  return (sennit_view){
      repeat_rows(view.data, view.row_stride * sennit_type_bytes(type), experts * rows),
      view.row_stride, 1, rows * view.row_stride};
}

sennit_operand make_operand(const problem *problem, const float *values, sennit_format format,
                            int64_t experts, int64_t rows) {
  const int64_t depth = problem->depth,
                units = depth / (format.element == SENNIT_E2M1_PAIRS ? 2 : 1);
  const sennit_operand source = {{SENNIT_F32}, 1, PERIOD, depth, {(void *)values, depth, 1}};
  sennit_operand operand = {format, 1, PERIOD, depth, {allocate(PERIOD * depth * 4), units, 1}};
  if (format.scale != SENNIT_NONE) {
    operand.scales = (sennit_view){allocate(PERIOD * depth), depth / format.block_depth, 1};
    check_status(problem->context,
                 sennit_quantize(problem->context, &source, SENNIT_SCALE_FLOOR, &operand));
    operand.scales = repeat_view(operand.scales, format.scale, experts, rows);
  } else if (format.element == SENNIT_I8) {
    for (int64_t i = 0; i < PERIOD * depth; ++i)
      ((int8_t *)operand.elements.data)[i] = (int8_t)values[i];
  } else {
    check_status(problem->context, sennit_dequantize(problem->context, &source, &operand));
  }
  operand.elements = repeat_view(operand.elements, format.element, experts, rows);
  operand.experts = experts;
  operand.rows = rows;
  return operand;
}

float *transpose_weights(const problem *problem) {
  const int64_t columns = problem->columns;
  float *out = allocate((problem->depth * columns + PERIOD) * sizeof *out);
  for (int64_t k = 0; k < problem->depth; ++k) {
    float period[PERIOD];
    for (int64_t n = 0; n < PERIOD; ++n)
      period[n] = problem->weights[n * problem->depth + k];
    for (int64_t n = 0; n < columns; n += PERIOD)
      memcpy(out + k * columns + n, period, sizeof period);
  }
  return out;
}

double compute_result_error(const problem *problem) {
  const int64_t depth = problem->depth, count = problem->rows * problem->columns;
  double error = 0, size = 0;
  for (int sample = 0; sample < SAMPLE_COUNT; ++sample) {
    const int64_t index = sample ? generate_bits() % count : count - 1;
    const float *lhs = problem->activations + index / problem->columns % PERIOD * depth;
    const float *rhs = problem->weights + index % problem->columns % PERIOD * depth;
    double expected = 0;
    for (int64_t k = 0; k < depth; ++k)
      expected += (double)lhs[k] * rhs[k];
    const double actual = problem->is_integer ? (double)((const int32_t *)problem->result)[index]
                                              : (double)((const float *)problem->result)[index];
    error += (actual - expected) * (actual - expected);
    size += expected * expected;
  }
  return sqrt(error / size);
}
