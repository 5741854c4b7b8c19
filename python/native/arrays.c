// Reads arrays, formats and operands from Python objects, without copying their data.
#include "binding.h"

#include <inttypes.h>

static bool find_type(const char *name, sennit_type *type) {
  for (*type = SENNIT_NONE; name && *type < SENNIT_TYPE_COUNT; ++*type)
    if (strcmp(name, sennit_type_name(*type)) == 0)
      return true;
  return !name || raise_error(PyExc_ValueError, "there is no type '%s'", name);
}

int read_type(PyObject *name, void *type) {
  const char *text;
  return PyArg_Parse(name, "z", &text) && find_type(text, type);
}

int read_format(PyObject *object, void *format) {
  sennit_format *parsed = format;
  *parsed = (sennit_format){0};
  long long rows, depth;
  if (object == Py_None)
    return true;
  if (!PyArg_ParseTuple(object, "O&O&LL", read_type, &parsed->element, read_type, &parsed->scale,
                        &rows, &depth))
    return false;
  parsed->block_rows = rows;
  parsed->block_depth = depth;
  return true;
}

bool check_format(const char *name, const sennit_format *format) {
  const char *element = sennit_type_name(format->element);
  if (sennit_format_is_valid(format))
    return true;
  if (format->scale == SENNIT_NONE)
    return raise_error(PyExc_TypeError, "%s: %s cannot be multiplied", name, element);
  return raise_error(
      PyExc_TypeError, "%s: %s cannot have %s scales in blocks of %" PRId64 "x%" PRId64, name,
      element, sennit_type_name(format->scale), format->block_rows, format->block_depth);
}

static bool set_rank(array *parsed, Py_ssize_t rank) {
  parsed->tensor.rank = rank;
  return rank >= 0 && (rank <= SENNIT_MAX_RANK ||
                       raise_error(PyExc_ValueError, "an array may have %d dimensions, not %zd",
                                   SENNIT_MAX_RANK, rank));
}

// Without PyBUF_FORMAT, NumPy also exports the types of ml_dtypes.
static bool read_buffer(PyObject *object, array *parsed) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(object, &buffer, PyBUF_STRIDES) != 0)
    return false;
  parsed->tensor.data = buffer.buf;
  const bool is_valid_rank = set_rank(parsed, buffer.ndim);
  for (int i = 0; is_valid_rank && i < buffer.ndim; i++) {
    parsed->tensor.shape[i] = buffer.shape[i];
    parsed->strides[i] = buffer.strides[i] / buffer.itemsize;
  }
  PyBuffer_Release(&buffer);
  return is_valid_rank;
}

int read_array(PyObject *object, void *destination) {
  array *parsed = destination;
  *parsed = (array){0};
  PyObject *owner, *address = NULL, *shape = NULL, *strides = NULL;
  if (object == Py_None)
    return true;
  if (!PyArg_ParseTuple(object, "O&O|OOO", read_type, &parsed->tensor.type, &owner, &address,
                        &shape, &strides))
    return false;
  if (!strides)
    return read_buffer(owner, parsed);
  if (!set_rank(parsed, PyTuple_Size(shape)))
    return false;
  parsed->tensor.data = PyLong_AsVoidPtr(address);
  for (int i = 0; i < parsed->tensor.rank; i++) {
    parsed->tensor.shape[i] = PyLong_AsLongLong(PyTuple_GetItem(shape, i));
    parsed->strides[i] = PyLong_AsLongLong(PyTuple_GetItem(strides, i));
  }
  return !PyErr_Occurred();
}

sennit_view get_strided_view(const array *source) {
  const int64_t rank = source->tensor.rank, *strides = source->strides;
  return (sennit_view){source->tensor.data, rank > 1 ? strides[rank - 2] : 0,
                       rank > 0 ? strides[rank - 1] : 0, rank > 2 ? strides[rank - 3] : 0};
}

bool is_dense(const array *source) {
  int64_t stride = 1;
  bool dense = true;
  for (int64_t i = source->tensor.rank; i-- > 0; stride *= source->tensor.shape[i])
    dense &= source->tensor.shape[i] == 1 || source->strides[i] == stride;
  return dense || stride == 0;
}

bool can_hold_type(sennit_type actual, sennit_type expected) {
  const bool is_code =
      sennit_type_bytes(expected) == 1 && expected != SENNIT_I8 && expected != SENNIT_U8;
  // Signed 8-bit weights would silently be read as unsigned ones.
  if (expected == SENNIT_U8_AFFINE)
    return actual == SENNIT_U8;
  return actual == expected || (is_code && (actual == SENNIT_U8 || actual == SENNIT_I8));
}

static bool check_part(const char *name, const char *part, const array *actual,
                       const sennit_tensor *expected) {
  if (actual->tensor.type == SENNIT_NONE && expected->type != SENNIT_NONE)
    return raise_error(PyExc_ValueError, "%s: the %s are missing", name, part);
  if (!can_hold_type(actual->tensor.type, expected->type))
    return raise_error(PyExc_TypeError, "%s: the format needs %s of %s, not %s", name, part,
                       sennit_type_name(expected->type), sennit_type_name(actual->tensor.type));
  if (actual->tensor.rank != expected->rank ||
      memcmp(actual->tensor.shape, expected->shape, sizeof expected->shape) != 0)
    return raise_error(PyExc_ValueError, "%s: the %s must be %s, not %s", name, part,
                       sennit_describe_dense(expected).text,
                       sennit_describe_dense(&actual->tensor).text);
  return true;
}

static bool check_optional_part(const char *name, const char *part, const array *actual,
                                const sennit_tensor *expected) {
  return actual->tensor.type == SENNIT_NONE || check_part(name, part, actual, expected);
}

PyObject *describe_tensor(const sennit_tensor *tensor) {
  PyObject *shape = PyTuple_New(tensor->rank);
  for (int i = 0; shape && i < tensor->rank; i++) {
    PyObject *size = PyLong_FromLongLong(tensor->shape[i]);
    if (!size || PyTuple_SetItem(shape, i, size) != 0)
      Py_CLEAR(shape);
  }
  return Py_BuildValue("sN", sennit_type_name(tensor->type), shape);
}

static int64_t count_blocks(int64_t size, int64_t block) { return size / block + !!(size % block); }

static bool count_values(const char *name, sennit_type type, int64_t unit_count,
                         int64_t *value_count) {
  const sennit_storage_block block = sennit_get_storage_block(type);
  if (unit_count % block.unit_count ||
      __builtin_mul_overflow(unit_count / block.unit_count, block.value_count, value_count))
    return raise_error(PyExc_ValueError,
                       "%s: a row has %" PRId64 " bytes, but %s needs whole blocks of %" PRId64,
                       name, unit_count, sennit_type_name(type), block.unit_count);
  return true;
}

PyObject *describe_types(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
  PyObject *types = PyTuple_New(SENNIT_TYPE_COUNT - 1);
  for (sennit_type type = SENNIT_NONE + 1; types && type < SENNIT_TYPE_COUNT; type++) {
    const sennit_storage_block block = sennit_get_storage_block(type);
    const bool is_block_type =
        sennit_is_weight_only(type) && sennit_format_is_valid(&(sennit_format){type});
    PyObject *row =
        Py_BuildValue("s(LL)NN", sennit_type_name(type), (long long)block.value_count,
                      (long long)block.unit_count, PyBool_FromLong(sennit_is_weight_only(type)),
                      PyBool_FromLong(is_block_type));
    if (!row || PyTuple_SetItem(types, type - 1, row) != 0)
      Py_CLEAR(types);
  }
  return types;
}

bool read_operand(PyObject *object, const char *name, sennit_operand *operand) {
  sennit_format format;
  array elements, scales, expert_scales, zero_points, group_indices;
  if (!PyArg_ParseTuple(object, "O&O&O&O&O&O&", read_format, &format, read_array, &elements,
                        read_array, &scales, read_array, &expert_scales, read_array, &zero_points,
                        read_array, &group_indices))
    return false;
  const int64_t rank = elements.tensor.rank, *shape = elements.tensor.shape;
  if (rank != 2 && rank != 3)
    return raise_error(PyExc_ValueError, "%s must have 2 or 3 dimensions, not %" PRId64, name,
                       rank);
  int64_t depth = 0;
  if (!check_format(name, &format) || !count_values(name, format.element, shape[rank - 1], &depth))
    return false;
  *operand = (sennit_operand){
      .format = format,
      .experts = rank == 3 ? shape[0] : 1,
      .rows = shape[rank - 2],
      .depth = depth,
      .elements = get_strided_view(&elements),
      .scales = get_strided_view(&scales),
      .expert_scales = {expert_scales.tensor.data, 0, 0, expert_scales.strides[0]},
      .zero_points = get_strided_view(&zero_points),
      .group_indices = {group_indices.tensor.data, 0, group_indices.strides[rank - 2],
                        rank == 3 ? group_indices.strides[0] : 0}};

  sennit_tensor expected = elements.tensor;
  expected.type = format.element;
  if (!check_part(name, "elements", &elements, &expected))
    return false;
  expected.type = format.scale;
  if (format.scale == SENNIT_NONE) {
    expected = (sennit_tensor){0};
  } else {
    expected.shape[rank - 2] = count_blocks(operand->rows, format.block_rows);
    expected.shape[rank - 1] = count_blocks(operand->depth, format.block_depth);
  }
  if (!check_part(name, "scales", &scales, &expected))
    return false;
  if ((zero_points.tensor.type || group_indices.tensor.type) &&
      !(format.scale && sennit_is_weight_only(format.element)))
    return raise_error(PyExc_ValueError, "%s: %s elements take no zero points or group indices",
                       name, sennit_type_name(format.element));
  expected.type = SENNIT_U8;
  const sennit_tensor per_expert = {NULL, SENNIT_F32, rank - 2, {rank == 3 ? shape[0] : 0}};
  sennit_tensor per_k = {NULL, SENNIT_I32, rank - 1, {shape[0]}};
  per_k.shape[rank - 2] = depth;
  return check_optional_part(name, "expert scales", &expert_scales, &per_expert) &&
         check_optional_part(name, "zero points", &zero_points, &expected) &&
         check_optional_part(name, "group indices", &group_indices, &per_k);
}
