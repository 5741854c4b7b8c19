// Sizes, descriptions and type matching of dense tensors.
#include "io/dense.h"

#include "sennit/steps.h"

#include <inttypes.h>

int64_t sennit_dense_bytes(const sennit_tensor *tensor) {
  int64_t bytes = sennit_type_bytes(tensor->type);
  bool is_empty = false;
  for (int64_t axis = 0; axis < tensor->rank; axis++) {
    const int64_t size = tensor->shape[axis];
    // The strides of an empty tensor must not overflow either.
    is_empty |= size == 0;
    if (size < 0 || __builtin_mul_overflow(bytes, size ? size : 1, &bytes))
      return -1;
  }
  return is_empty ? 0 : bytes;
}

sennit_status sennit_allocate_dense(sennit_context *context, sennit_tensor *tensor) {
  const int64_t bytes = sennit_dense_bytes(tensor);
  tensor->data = bytes < 0 ? NULL : sennit_allocate(context, bytes ? bytes : 1);
  if (!tensor->data)
    return sennit_fail(context, SENNIT_OUT_OF_MEMORY, "no memory for a tensor of %s",
                       sennit_describe_dense(tensor).text);
  return SENNIT_OK;
}

sennit_type_text sennit_describe_dense(const sennit_tensor *tensor) {
  sennit_type_text result;
  char *next = result.text;
  const char *end = result.text + sizeof result.text;
  for (int64_t axis = 0; axis < tensor->rank; axis++) {
    const int64_t size = tensor->shape[axis];
    next += size == SENNIT_DYNAMIC ? snprintf(next, end - next, "?x")
                                   : snprintf(next, end - next, "%" PRId64 "x", size);
  }
  snprintf(next, end - next, "%s", sennit_type_name(tensor->type));
  return result;
}

static bool is_raw_integer(sennit_type type) {
  return type == SENNIT_I8 || type == SENNIT_U8 || type == SENNIT_I16;
}

bool sennit_is_bit_compatible(sennit_type stored, sennit_type expected) {
  if (stored == expected)
    return true;
  if (sennit_type_bytes(stored) != sennit_type_bytes(expected))
    return false;
  // NumPy and safetensors have f16 and bool natively, so integers never represent them.
  if (stored == SENNIT_F16 || expected == SENNIT_F16 || stored == SENNIT_BOOL ||
      expected == SENNIT_BOOL)
    return false;
  return is_raw_integer(stored) || is_raw_integer(expected);
}
