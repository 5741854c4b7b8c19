// Parses a safetensors file: a 64-bit length, that much JSON, then the data.
#include "io/shard.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  sennit_type type;
} types[] = {
    {"F64", SENNIT_F64},      {"F32", SENNIT_F32},       {"BF16", SENNIT_BF16},
    {"F16", SENNIT_F16},      {"F8_E4M3", SENNIT_E4M3},  {"F8_E5M2", SENNIT_E5M2},
    {"F8_E8M0", SENNIT_E8M0}, {"F4", SENNIT_E2M1_PAIRS}, {"I8", SENNIT_I8},
    {"U8", SENNIT_U8},        {"I16", SENNIT_I16},       {"U16", SENNIT_I16},
    {"I32", SENNIT_I32},      {"U32", SENNIT_I32},       {"I64", SENNIT_I64},
    {"U64", SENNIT_I64},      {"BOOL", SENNIT_BOOL},
};

// Returns what is wrong with a tensor's entry in the header, or NULL.
static const char *parse_entry(json_t *entry, sennit_buffer data, stored_tensor *stored) {
  const char *type;
  json_t *shape;
  json_int_t begin, end;
  if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                  &begin, &end) != 0 ||
      !json_is_array(shape))
    return "lacks a valid dtype, shape or data_offsets";
  if (begin < 0 || end < begin)
    return "has offsets that are negative or out of order";
  if (end > data.bytes)
    return "ends past the end of the file, which may be truncated";
  if (json_array_size(shape) > SENNIT_MAX_RANK)
    return "has more than 8 dimensions";

  sennit_tensor *tensor = &stored->tensor;
  tensor->data = (char *)data.data + begin;
  tensor->rank = (int64_t)json_array_size(shape);
  for (int64_t axis = 0; axis < tensor->rank; axis++) {
    const json_t *size = json_array_get(shape, axis);
    tensor->shape[axis] = json_is_integer(size) ? json_integer_value(size) : -1;
  }
  snprintf(stored->type_name, sizeof stored->type_name, "%s", type);
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if (strcmp(type, types[i].name) == 0)
      tensor->type = types[i].type;
  if (sennit_dense_bytes(tensor) < 0)
    return "has a shape that is invalid or overflows";

  // The file counts F4 elements, and Sennit their pairs.
  if (tensor->type == SENNIT_E2M1_PAIRS) {
    if (tensor->rank > 0 && tensor->shape[tensor->rank - 1] % 2 == 0)
      tensor->shape[tensor->rank - 1] /= 2;
    else
      tensor->type = SENNIT_NONE;
  }
  // An unsupported type is an error only when its tensor is looked up.
  if (tensor->type != SENNIT_NONE && sennit_dense_bytes(tensor) != end - begin)
    return "has offsets that do not fit its shape and dtype";
  return NULL;
}

static sennit_status parse_entries(sennit_context *context, json_t *header, sennit_buffer data,
                                   shard *file) {
  json_object_del(header, "__metadata__");
  file->tensors = calloc(json_object_size(header) + 1, sizeof *file->tensors);
  if (!file->tensors)
    return sennit_fail_on_file(context, file->path);
  const char *name;
  json_t *entry;
  json_object_foreach(header, name, entry) {
    stored_tensor *stored = &file->tensors[file->tensor_count++];
    *stored = (stored_tensor){strdup(name), file->path};
    if (!stored->name)
      return sennit_fail_on_file(context, file->path);
    const char *problem = parse_entry(entry, data, stored);
    if (problem)
      return sennit_fail_on_tensor(context, SENNIT_IO_ERROR, stored, "%s", problem);
  }
  return SENNIT_OK;
}

// Parses a header again with its numbers as doubles, to name the tensor whose number overflowed.
static void describe_overflow(const char *text, size_t length, json_error_t *error) {
  json_t *header = json_loadb(text, length, JSON_DECODE_INT_AS_REAL, NULL), *entry;
  const char *name;
  json_object_foreach(header, name, entry) {
    json_t *numbers = json_object_get(entry, "data_offsets");
    json_array_extend(numbers, json_object_get(entry, "shape"));
    for (size_t i = 0; i < json_array_size(numbers); i++)
      if (json_number_value(json_array_get(numbers, i)) >= 0x1p63)
        snprintf(error->text, sizeof error->text, "an offset or size of tensor '%s' overflows",
                 name);
  }
  json_decref(header);
}

sennit_status sennit_parse_safetensors(sennit_context *context, shard *file) {
  uint64_t length;
  const int64_t remaining_bytes = file->contents.bytes - (int64_t)sizeof length;
  char *text = remaining_bytes > 0 ? (char *)file->contents.data + sizeof length : NULL;
  if (!text || *text != '{')
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: not a safetensors or GGUF file", file->path);
  memcpy(&length, file->contents.data, sizeof length);
  if (length > (uint64_t)remaining_bytes)
    return sennit_fail(context, SENNIT_IO_ERROR,
                       "%s: truncated within its header of %" PRIu64 " bytes", file->path, length);
  const char *exceeded_limit = sennit_check_json_size((sennit_buffer){text, (int64_t)length});
  if (exceeded_limit)
    return sennit_fail(context, SENNIT_UNSUPPORTED, "%s: its header has %s", file->path,
                       exceeded_limit);

  json_error_t error;
  json_t *header = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
  if (!header && json_error_code(&error) == json_error_numeric_overflow)
    describe_overflow(text, length, &error);
  if (!header)
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: bad header: %s", file->path,
                       sennit_sanitize_string(error.text).text);
  const sennit_buffer data = {text + length, remaining_bytes - (int64_t)length};
  const sennit_status status = parse_entries(context, header, data, file);
  json_decref(header);
  return status;
}
