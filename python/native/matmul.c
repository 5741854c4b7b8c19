// Quantizing, packing and the matmuls.
#include "binding.h"

#include "sennit/quantize.h"

#include <inttypes.h>
#include <stdlib.h>

static const char packed_name[] = "sennit.packed";

static PyObject *convert_format(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *source_object, *destination_object;
  int rule;
  sennit_operand source, destination;
  sennit_context *context = get_thread_context();
  if (!context || !PyArg_ParseTuple(arguments, "OOi", &source_object, &destination_object, &rule) ||
      !read_operand(source_object, "x", &source) ||
      !read_operand(destination_object, "format", &destination))
    return NULL;
  return create_none_if(RUN_WITHOUT_GIL(
      context, destination.format.scale ? sennit_quantize(context, &source, rule, &destination)
                                        : sennit_dequantize(context, &source, &destination)));
}

static PyObject *has_expert_scales(PyObject *Py_UNUSED(module), PyObject *object) {
  sennit_format format;
  return read_format(object, &format) ? PyBool_FromLong(sennit_format_is_nvfp4(&format)) : NULL;
}

static void free_packed(PyObject *capsule) {
  sennit_free(PyCapsule_GetPointer(capsule, packed_name));
}

static PyObject *pack_weights(PyObject *Py_UNUSED(module), PyObject *object) {
  sennit_operand weights;
  sennit_buffer packed;
  sennit_context *context = get_thread_context();
  if (!context || !read_operand(object, "weights", &weights) ||
      !check_status(context, sennit_packed_weights_bytes(context, &weights, &packed.bytes)))
    return NULL;
  packed.data = sennit_allocate(context, packed.bytes);
  PyObject *capsule = NULL;
  if (RUN_WITHOUT_GIL(context, packed.data ? sennit_pack_weights(context, &weights, packed)
                                           : SENNIT_OUT_OF_MEMORY))
    capsule = PyCapsule_New(packed.data, packed_name, free_packed);
  if (capsule)
    return Py_BuildValue("NL", capsule, (long long)packed.bytes);
  sennit_free(packed.data);
  return NULL;
}

static PyObject *get_accumulator_type(PyObject *Py_UNUSED(module), PyObject *arguments) {
  sennit_format lhs, rhs;
  if (!PyArg_ParseTuple(arguments, "O&O&", read_format, &lhs, read_format, &rhs) ||
      !check_format("x", &lhs) || !check_format("weights", &rhs))
    return NULL;
  const sennit_type type = sennit_sum_type(&lhs, &rhs);
  if (sennit_is_weight_only(lhs.element))
    return PyErr_Format(PyExc_TypeError, "x: only weights may be %s",
                        sennit_type_name(lhs.element));
  if (type == SENNIT_NONE)
    return PyErr_Format(PyExc_TypeError, "%s cannot be multiplied by %s",
                        sennit_type_name(lhs.element), sennit_type_name(rhs.element));
  return PyUnicode_FromString(sennit_type_name(type));
}

static bool read_indices(PyObject *object, const char *name, sennit_indices *indices) {
  array list;
  if (!read_array(object, &list))
    return false;
  const sennit_tensor *tensor = &list.tensor;
  if (tensor->type != SENNIT_NONE && tensor->type != SENNIT_I32 && tensor->type != SENNIT_I64)
    return raise_error(PyExc_TypeError, "%s must be i32 or i64, not %s", name,
                       sennit_type_name(tensor->type));
  if (tensor->type != SENNIT_NONE && tensor->rank != 1)
    return raise_error(PyExc_ValueError, "%s must have 1 dimension, not %" PRId64, name,
                       tensor->rank);
  *indices = (sennit_indices){tensor->data, tensor->type, tensor->shape[0], list.strides[0]};
  return true;
}

static bool read_result(PyObject *object, bool accumulate, sennit_result *result) {
  array out;
  if (!read_array(object, &out))
    return false;
  const sennit_tensor *tensor = &out.tensor;
  if (tensor->rank != 2)
    return raise_error(PyExc_ValueError, "out must have 2 dimensions, not %" PRId64, tensor->rank);
  *result = (sennit_result){tensor->data,     tensor->type,   accumulate,    tensor->shape[0],
                            tensor->shape[1], out.strides[0], out.strides[1]};
  return true;
}

/// Whether two different (row, column) pairs address the same element.
static bool has_self_overlap(const array *matrix) {
  const int64_t *shape = matrix->tensor.shape;
  const int64_t row_stride = llabs(matrix->strides[0]), column_stride = llabs(matrix->strides[1]);
  if (matrix->tensor.rank != 2 || shape[0] == 0 || shape[1] == 0)
    return false;
  if (row_stride == 0 || column_stride == 0)
    return (row_stride == 0 && shape[0] > 1) || (column_stride == 0 && shape[1] > 1);
  int64_t divisor = row_stride;
  for (int64_t other = column_stride, modulus; other != 0; divisor = other, other = modulus)
    modulus = divisor % other;
  return column_stride / divisor < shape[0] && row_stride / divisor < shape[1];
}

/// The addresses from the lowest element of an array to the end of its highest.
typedef struct address_range {
  intptr_t begin, end;
} address_range;

static address_range get_address_range(const array *source) {
  const sennit_tensor *tensor = &source->tensor;
  const int64_t element_bytes = sennit_type_bytes(tensor->type);
  address_range range = {(intptr_t)tensor->data, (intptr_t)tensor->data + element_bytes};
  for (int64_t i = 0; i < tensor->rank; i++) {
    if (tensor->shape[i] == 0)
      return (address_range){0, 0};
    *(source->strides[i] < 0 ? &range.begin : &range.end) +=
        (tensor->shape[i] - 1) * source->strides[i] * element_bytes;
  }
  return range;
}

static PyObject *may_overlap(PyObject *Py_UNUSED(module), PyObject *arguments) {
  array out, input;
  PyObject *inputs;
  if (!PyArg_ParseTuple(arguments, "O&O!", read_array, &out, &PyTuple_Type, &inputs))
    return NULL;
  if (has_self_overlap(&out))
    return PyErr_Format(PyExc_ValueError,
                        "out is broadcast or otherwise has elements that share memory");
  const address_range output_range = get_address_range(&out);
  for (Py_ssize_t i = 0; i < PyTuple_Size(inputs); i++) {
    if (!read_array(PyTuple_GetItem(inputs, i), &input))
      return NULL;
    const address_range input_range = get_address_range(&input);
    if (input_range.begin < output_range.end && output_range.begin < input_range.end)
      Py_RETURN_TRUE;
  }
  Py_RETURN_FALSE;
}

static PyObject *run_matmul(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *lhs, *rhs, *counts, *gather, *out;
  long long packed_bytes;
  int accumulate;
  sennit_activations activations = {0};
  sennit_result result = {0};
  sennit_context *context = get_thread_context();
  if (!context ||
      !PyArg_ParseTuple(arguments, "OOLOOO&Op", &lhs, &rhs, &packed_bytes, &counts, &gather,
                        read_format, &activations.quantize, &out, &accumulate) ||
      !read_operand(lhs, "x", &activations.operand) ||
      !read_indices(counts, "counts", &activations.counts) ||
      !read_indices(gather, "gather", &activations.gather) ||
      !read_result(out, accumulate, &result))
    return NULL;
  if (PyCapsule_IsValid(rhs, packed_name)) {
    const sennit_buffer packed = {PyCapsule_GetPointer(rhs, packed_name), packed_bytes};
    return create_none_if(
        RUN_WITHOUT_GIL(context, sennit_matmul_packed(context, &activations, packed, &result)));
  }
  sennit_operand weights;
  return create_none_if(
      read_operand(rhs, "weights", &weights) &&
      RUN_WITHOUT_GIL(context, sennit_matmul(context, &activations, &weights, &result)));
}

PyMethodDef matmul_functions[] = {
    {"convert_format", convert_format, METH_VARARGS},
    {"has_expert_scales", has_expert_scales, METH_O},
    {"pack_weights", pack_weights, METH_O},
    {"get_accumulator_type", get_accumulator_type, METH_VARARGS},
    {"may_overlap", may_overlap, METH_VARARGS},
    {"run_matmul", run_matmul, METH_VARARGS},
    {NULL},
};
