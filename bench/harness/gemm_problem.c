// The operands of a dense GEMM, and the check of its result.
#include "harness/gemm_problem.h"

#include <math.h>
#include <stdlib.h>

static int count_components(const gemm_problem *gemm) {
  return gemm->type == 'c' || gemm->type == 'z' ? 2 : 1;
}
static bool is_double(const gemm_problem *gemm) { return gemm->type == 'd' || gemm->type == 'z'; }

static void compute_strides(bool by_columns, int64_t rows, int64_t columns, int64_t out[2]) {
  out[0] = by_columns ? 1 : columns;
  out[1] = by_columns ? rows : 1;
}

gemm_strides get_gemm_strides(const gemm_problem *gemm) {
  gemm_strides result;
  compute_strides(gemm->is_column_major != gemm->transposes_a, gemm->base.m, gemm->base.k,
                  result.a);
  compute_strides(gemm->is_column_major != gemm->transposes_b, gemm->base.k, gemm->base.n,
                  result.b);
  compute_strides(gemm->is_column_major, gemm->base.m, gemm->base.n, result.c);
  return result;
}

double count_gemm_operations(const gemm_problem *gemm) {
  return 2.0 * gemm->base.m * gemm->base.n * gemm->base.k * count_components(gemm) *
         count_components(gemm);
}

static double load_element(const gemm_problem *gemm, const void *data, int64_t index,
                           int component) {
  if (component >= count_components(gemm))
    return 0;
  index = index * count_components(gemm) + component;
  if (gemm->type == 'i')
    return data == gemm->a   ? ((const uint8_t *)data)[index]
           : data == gemm->b ? ((const int8_t *)data)[index]
                             : ((const int32_t *)data)[index];
  return is_double(gemm) ? ((const double *)data)[index] : ((const float *)data)[index];
}

static void store_element(const gemm_problem *gemm, void *data, int64_t index, double value) {
  if (gemm->type == 'i')
    ((int32_t *)data)[index] = (int32_t)(value * INT32_MAX);
  else if (is_double(gemm))
    ((double *)data)[index] = value;
  else
    ((float *)data)[index] = (float)value;
}

typedef struct buffer {
  void *data;
  int64_t count;
  char type;
} buffer;

/// Memory as a caller of BLAS would have it: aligned, but on ordinary pages.
static void *fill_buffer(const gemm_problem *gemm, buffer *memory, int64_t elements) {
  const int64_t count = (elements * count_components(gemm) + 15) / 16 * 16;
  if (memory->type == gemm->type && memory->count >= count)
    return memory->data;
  free(memory->data);
  *memory =
      (buffer){aligned_alloc(64, (size_t)count * (is_double(gemm) ? 8 : 4)), count, gemm->type};
  if (!memory->data)
    err(1, "cannot allocate an operand");
  static uint64_t state = 1;
  for (int64_t i = 0; i < count; ++i) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    store_element(gemm, memory->data, i, (double)(int64_t)state * 0x1p-63);
  }
  return memory->data;
}

/// Without VNNI, oneDNN adds pairs of u8 x s8 products with 16-bit saturation, which is exact only
/// for 7-bit weights.
static void clamp_to_7_bits(int8_t *values, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    values[i] = (int8_t)(values[i] < -64 ? -64 : values[i] > 63 ? 63 : values[i]);
}

void fill_gemm(gemm_problem *gemm) {
  static buffer a, b, c;
  gemm->a = fill_buffer(gemm, &a, gemm->base.m * gemm->base.k);
  gemm->b = fill_buffer(gemm, &b, gemm->base.k * gemm->base.n);
  gemm->c = fill_buffer(gemm, &c, gemm->base.m * gemm->base.n);
  if (gemm->type == 'i')
    clamp_to_7_bits(gemm->b, gemm->base.k * gemm->base.n);
  const gemm_strides strides = get_gemm_strides(gemm);
  for (int i = 0; i < GEMM_SAMPLE_COUNT; ++i) {
    const int64_t row = (int64_t)i * (gemm->base.m - 1) / (GEMM_SAMPLE_COUNT - 1);
    const int64_t column =
        (int64_t)(i * 37 % GEMM_SAMPLE_COUNT) * (gemm->base.n - 1) / (GEMM_SAMPLE_COUNT - 1);
    gemm->samples[i] = row * strides.c[0] + column * strides.c[1];
    double real = 0, imaginary = 0;
    for (int64_t k = 0; k < gemm->base.k; ++k) {
      const int64_t a_index = row * strides.a[0] + k * strides.a[1],
                    b_index = k * strides.b[0] + column * strides.b[1];
      const double x = load_element(gemm, gemm->a, a_index, 0),
                   y = load_element(gemm, gemm->a, a_index, 1);
      const double u = load_element(gemm, gemm->b, b_index, 0),
                   v = load_element(gemm, gemm->b, b_index, 1);
      real += x * u - y * v;
      imaginary += x * v + y * u;
    }
    gemm->expected[i][0] = real;
    gemm->expected[i][1] = imaginary;
  }
}

static void reset_samples(void *closure, const problem *problem) {
  (void)closure;
  const gemm_problem *gemm = get_gemm(problem);
  const double value = gemm->accumulates ? 0 : gemm->type == 'i' ? 1 : NAN;
  for (int i = 0; i < GEMM_SAMPLE_COUNT * count_components(gemm); ++i)
    store_element(gemm, gemm->c,
                  gemm->samples[i % GEMM_SAMPLE_COUNT] * count_components(gemm) +
                      i / GEMM_SAMPLE_COUNT,
                  value);
}

static double compute_error(void *closure, const problem *problem) {
  (void)closure;
  const gemm_problem *gemm = get_gemm(problem);
  const double multiplier = gemm->accumulates ? (double)problem->call_count : 1;
  const double epsilon = is_double(gemm) ? 1e-14 : 1e-6;
  const double bound =
      gemm->type == 'i' ? 0.5 : epsilon * ((double)problem->k + multiplier) * multiplier;
  double max_error = 0;
  for (int i = 0; i < 2 * GEMM_SAMPLE_COUNT && !isnan(max_error); ++i) {
    const double error = fabs(load_element(gemm, gemm->c, gemm->samples[i / 2], i % 2) -
                              multiplier * gemm->expected[i / 2][i % 2]);
    max_error = error <= max_error ? max_error : error;
  }
  return max_error / bound;
}

const result_checker gemm_checker = {reset_samples, compute_error};
