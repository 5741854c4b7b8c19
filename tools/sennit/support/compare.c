// --expect, and the summary that is printed without --output.
#include "compare.h"

#include "sennit/steps.h"
#include "values.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// f32 accumulation gives errors of about 1e-7 to 1e-6. Rounding an operand to f16 gives 2e-4.
static const double l2_tolerance = 1e-5, max_tolerance = 1e-4;

enum { PRINTED_VALUE_COUNT = 4 };

static difference find_first_mismatch(const sennit_tensor *result, const sennit_tensor *expected) {
  const int64_t element_bytes = sennit_type_bytes(result->type);
  for (int64_t i = 0, count = count_elements(result); i < count; i++)
    if (memcmp((char *)result->data + i * element_bytes, (char *)expected->data + i * element_bytes,
               element_bytes) != 0 &&
        !(isnan(load_value(result->type, result->data, i)) &&
          isnan(load_value(expected->type, expected->data, i))))
      return (difference){INFINITY, INFINITY, i};
  return (difference){0};
}

difference measure_difference(const sennit_tensor *result, const sennit_tensor *expected) {
  if (!is_unquantized_float(result->type))
    return find_first_mismatch(result, expected);
  // The squares of doubles need the range of long double.
  long double error_squares = 0, expected_squares = 0;
  double max_error = 0, max_magnitude = 0;
  int64_t max_index = 0;
  for (int64_t i = 0, count = count_elements(result); i < count; i++) {
    const double actual_value = load_value(result->type, result->data, i);
    const double expected_value = load_value(expected->type, expected->data, i);
    if (!isfinite(actual_value) || !isfinite(expected_value)) {
      if (actual_value == expected_value || (isnan(actual_value) && isnan(expected_value)))
        continue;
      return (difference){INFINITY, INFINITY, i};
    }
    const double error =
        fmax(fabs(actual_value - expected_value) - compute_ulp(result->type, expected_value), 0);
    error_squares += (long double)error * error;
    expected_squares += (long double)expected_value * expected_value;
    max_magnitude = fmax(max_magnitude, fabs(expected_value));
    if (error > max_error) {
      max_error = error;
      max_index = i;
    }
  }
  if (max_error == 0)
    return (difference){0};
  return (difference){sqrt((double)(error_squares / expected_squares)), max_error / max_magnitude,
                      max_index};
}

bool is_accurate(difference difference) {
  return difference.relative_l2 <= l2_tolerance && difference.relative_max <= max_tolerance;
}

static bool are_comparable(const sennit_tensor *result, const sennit_tensor *expected) {
  return (result->type == expected->type ||
          (is_unquantized_float(result->type) && is_unquantized_float(expected->type))) &&
         result->rank == expected->rank &&
         memcmp(result->shape, expected->shape, result->rank * sizeof *result->shape) == 0;
}

static sennit_type_text describe_position(const sennit_tensor *tensor, int64_t index) {
  sennit_type_text position = {""};
  int64_t stride = count_elements(tensor);
  for (int64_t axis = 0, length = 0; axis < tensor->rank; axis++) {
    stride /= tensor->shape[axis];
    length += snprintf(position.text + length, sizeof position.text - length, "%s%" PRId64,
                       axis ? ", " : "", index / stride % tensor->shape[axis]);
  }
  return position;
}

static sennit_status compare_tensors(sennit_context *context, int index,
                                     const sennit_tensor *result, const char *path,
                                     const sennit_tensor *expected) {
  if (!are_comparable(result, expected))
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s is %s, but result %d is %s", path,
                       sennit_describe_dense(expected).text, index,
                       sennit_describe_dense(result).text);
  const difference error = measure_difference(result, expected);
  if (is_accurate(error)) {
    fprintf(stderr, "result %d matches %s (relative L2 error %.2g)\n", index, path,
            error.relative_l2);
    return SENNIT_OK;
  }
  char errors[96] = "";
  if (isfinite(error.relative_l2))
    snprintf(errors, sizeof errors, "; relative L2 error %.2g (limit %g), worst %.2g (limit %g)",
             error.relative_l2, l2_tolerance, error.relative_max, max_tolerance);
  return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                     "result %d differs from %s: [%s] is %.9g, not %.9g%s", index, path,
                     describe_position(result, error.max_index).text,
                     load_value(result->type, result->data, error.max_index),
                     load_value(expected->type, expected->data, error.max_index), errors);
}

sennit_status check_result(sennit_context *context, int index, const sennit_tensor *result,
                           const char *path) {
  sennit_tensor expected;
  SENNIT_TRY(sennit_read_npy(context, path, result->type, &expected));
  const sennit_status status = compare_tensors(context, index, result, path, &expected);
  sennit_free(expected.data);
  return status;
}

void summarize_result(int index, const sennit_tensor *result) {
  const int64_t count = count_elements(result);
  double min = INFINITY, max = -INFINITY, sum = 0;
  int64_t finite_count = 0;
  printf("result %d: %s [", index, sennit_describe_dense(result).text);
  for (int64_t i = 0; i < count; i++) {
    const double value = load_value(result->type, result->data, i);
    if (i < PRINTED_VALUE_COUNT)
      printf("%s%g", i ? ", " : "", isnan(value) ? NAN : value);
    if (isfinite(value)) {
      min = fmin(min, value);
      max = fmax(max, value);
      sum += value;
      finite_count++;
    }
  }
  printf("%s]", count > PRINTED_VALUE_COUNT ? ", ..." : "");
  if (finite_count)
    printf(" min %g, mean %g, max %g", min, sum / (double)finite_count, max);
  if (finite_count < count)
    printf(" (%" PRId64 " NaN or infinite)", count - finite_count);
  putchar('\n');
}
