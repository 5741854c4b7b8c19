// Parses a GGUF file: a header, typed keys, a table of tensors, then aligned data.
#include "io/gguf.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/// The types of the values of keys, and the sizes of those that have one.
enum { U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64, VALUE_TYPE_COUNT };
static const uint64_t value_bytes[VALUE_TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

/// Real files have tens of keys, a few thousand tensors and 20 MB of vocabulary.
enum { MAX_KEYS = 1 << 16, MAX_TENSORS = 1 << 20, MAX_HEADER_BYTES = 256 << 20 };
enum { MAX_ARRAY_NESTING = 8, MIN_ENTRY_BYTES = 24, DEFAULT_ALIGNMENT = 32 };
enum { MAX_ARRAY_LENGTH = 1024, MAX_ARRAY_NUMBERS = 1 << 16 };

/// After the first problem every read returns zeros, so callers check once.
typedef struct cursor {
  const char *next;
  uint64_t remaining_bytes;
  const char *problem;
  uint64_t consumed_bytes;
} cursor;

static const char *consume_bytes(cursor *input, uint64_t count, uint64_t size) {
  if (!input->problem && count > input->remaining_bytes / size)
    input->problem = "runs past the end of the file, which may be truncated";
  if (!input->problem && count * size > MAX_HEADER_BYTES - input->consumed_bytes)
    input->problem = "takes the header past its limit of 256 MiB";
  if (input->problem)
    return NULL;
  input->consumed_bytes += count * size;
  input->remaining_bytes -= count * size;
  const char *start = input->next;
  input->next += count * size;
  return start;
}

static uint64_t read_unsigned(cursor *input, uint64_t bytes) {
  uint64_t value = 0;
  const char *data = consume_bytes(input, 1, bytes);
  if (data)
    memcpy(&value, data, bytes);
  return value;
}

static sennit_buffer read_text(cursor *input) {
  const uint64_t length = read_unsigned(input, 8);
  const char *text = consume_bytes(input, length, 1);
  return text ? (sennit_buffer){(void *)text, (int64_t)length} : (sennit_buffer){"", 0};
}

static void skip_values(cursor *input, uint64_t type, uint64_t count, int nesting) {
  if (!input->problem && type >= VALUE_TYPE_COUNT)
    input->problem = "has an unknown type of value";
  if (!input->problem && nesting > MAX_ARRAY_NESTING)
    input->problem = "nests arrays more than 8 deep";
  if (!input->problem && value_bytes[type]) {
    consume_bytes(input, count, value_bytes[type]);
    return;
  }
  for (uint64_t i = 0; i < count && !input->problem; i++) {
    if (type == STRING) {
      read_text(input);
    } else {
      const uint64_t element = read_unsigned(input, 4);
      skip_values(input, element, read_unsigned(input, 8), nesting + 1);
    }
  }
}

static json_t *read_number(cursor *input, uint64_t type) {
  const union {
    uint64_t bits;
    float f32;
    double f64;
  } value = {read_unsigned(input, value_bytes[type])};
  if (type == BOOL)
    return json_boolean(value.bits);
  if (type == F32 || type == F64)
    return sennit_create_json_number(type == F32 ? value.f32 : value.f64);
  const uint64_t unused_bits =
      type == I8 || type == I16 || type == I32 ? 64 - 8 * value_bytes[type] : 0;
  return json_integer((int64_t)(value.bits << unused_bits) >> unused_bits);
}

/// Keeps an array of per-layer numbers while `*number_budget` lasts, and skips a vocabulary.
static json_t *read_array(cursor *input, uint64_t *number_budget) {
  const uint64_t type = read_unsigned(input, 4), count = read_unsigned(input, 8);
  if (type >= VALUE_TYPE_COUNT || !value_bytes[type] || count > MAX_ARRAY_LENGTH ||
      count > *number_budget) {
    skip_values(input, type, count, 1);
    return json_pack("{s:I}", GGUF_ARRAY_LENGTH, (json_int_t)count);
  }
  *number_budget -= count;
  json_t *array = json_array();
  for (uint64_t i = 0; i < count; i++)
    if (json_array_append_new(array, read_number(input, type)) != 0) {
      json_decref(array);
      return NULL;
    }
  return array;
}

/// Returns NULL if the cursor has a problem or memory runs out.
static json_t *read_value(cursor *input, uint64_t *number_budget) {
  const uint64_t type = read_unsigned(input, 4);
  if (type == STRING) {
    const sennit_buffer text = read_text(input);
    return json_stringn_nocheck(text.data, text.bytes);
  }
  if (type == ARRAY)
    return read_array(input, number_budget);
  if (type < VALUE_TYPE_COUNT)
    return read_number(input, type);
  skip_values(input, type, 1, 0);
  return NULL;
}

static sennit_status read_metadata(sennit_context *context, cursor *input, uint64_t count,
                                   shard *file) {
  file->metadata = json_object();
  uint64_t number_budget = MAX_ARRAY_NUMBERS;
  for (uint64_t i = 0; i < count && file->metadata; i++) {
    const sennit_buffer key = read_text(input);
    if (!input->problem && json_object_getn(file->metadata, key.data, key.bytes))
      input->problem = "is listed twice";
    const int error = json_object_setn_new_nocheck(file->metadata, key.data, key.bytes,
                                                   read_value(input, &number_budget));
    if (input->problem)
      return sennit_fail(context, SENNIT_IO_ERROR, "%s: key %" PRIu64 " '%s' %s", file->path, i,
                         sennit_sanitize_text(key.data, key.bytes).text, input->problem);
    if (error)
      return sennit_fail_on_file(context, file->path);
  }
  return file->metadata ? SENNIT_OK : sennit_fail_on_file(context, file->path);
}

/// Reads what follows a tensor's name in the table, and returns the offset of its data.
static uint64_t read_entry(cursor *input, stored_tensor *stored) {
  sennit_tensor *tensor = &stored->tensor;
  const uint64_t rank = read_unsigned(input, 4);
  if (rank > SENNIT_MAX_RANK) {
    input->problem = "has more than 8 dimensions";
    return 0;
  }
  tensor->rank = (int64_t)rank;
  // The file lists the innermost size first.
  for (int64_t axis = tensor->rank - 1; axis >= 0; axis--)
    tensor->shape[axis] = (int64_t)read_unsigned(input, 8);
  const uint32_t type_id = (uint32_t)read_unsigned(input, 4);
  const gguf_type *type = sennit_get_gguf_type(type_id);
  if (type) {
    snprintf(stored->type_name, sizeof stored->type_name, "%s", type->name);
    tensor->type = type->dense;
    stored->block = type->block.bytes ? &type->block : NULL;
  } else {
    snprintf(stored->type_name, sizeof stored->type_name, "#%" PRIu32, type_id);
  }
  return read_unsigned(input, 8);
}

/// Points the tensor at its data, or returns what is wrong.
static const char *locate_data(stored_tensor *stored, uint64_t offset, cursor data) {
  sennit_tensor dense = stored->tensor;
  // The size of an unsupported type is unknown, and its data is never read.
  const bool is_known = dense.type != SENNIT_NONE || stored->block;
  dense.type = dense.type ? dense.type : SENNIT_I16;
  int64_t bytes = sennit_dense_bytes(&dense);
  if (bytes < 0)
    return "has a shape that is invalid or overflows";
  if (stored->block) {
    if (dense.rank == 0 || dense.shape[dense.rank - 1] % stored->block->value_count != 0)
      return "has rows that are not whole blocks";
    bytes =
        bytes / sennit_type_bytes(dense.type) / stored->block->value_count * stored->block->bytes;
  }
  if (offset > data.remaining_bytes ||
      (is_known && (uint64_t)bytes > data.remaining_bytes - offset))
    return "ends past the end of the file, which may be truncated";
  stored->tensor.data = (char *)data.next + offset;
  return NULL;
}

static sennit_status read_tensors(sennit_context *context, cursor input, uint64_t count,
                                  uint64_t alignment, shard *file) {
  if (count > input.remaining_bytes / MIN_ENTRY_BYTES)
    return sennit_fail(context, SENNIT_IO_ERROR,
                       "%s: truncated within its table of %" PRIu64 " tensors", file->path, count);
  file->tensors = calloc(count + 1, sizeof *file->tensors);
  if (!file->tensors)
    return sennit_fail_on_file(context, file->path);
  // The data starts after the table, so the first pass only finds that offset.
  cursor data = input;
  for (uint64_t i = 0; i < count; i++) {
    stored_tensor *stored = &file->tensors[file->tensor_count++];
    const sennit_buffer name = read_text(&data);
    *stored = (stored_tensor){strndup(name.data, name.bytes), file->path};
    if (!stored->name)
      return sennit_fail_on_file(context, file->path);
    read_entry(&data, stored);
    if (data.problem)
      return sennit_fail_on_tensor(context, SENNIT_IO_ERROR, stored, "%s", data.problem);
  }
  uint64_t padding = -data.consumed_bytes & (alignment - 1);
  padding = padding < data.remaining_bytes ? padding : data.remaining_bytes;
  data = (cursor){data.next + padding, data.remaining_bytes - padding};
  for (stored_tensor *stored = file->tensors; stored < file->tensors + count; stored++) {
    read_text(&input);
    const char *problem = locate_data(stored, read_entry(&input, stored), data);
    if (problem)
      return sennit_fail_on_tensor(context, SENNIT_IO_ERROR, stored, "%s", problem);
  }
  return SENNIT_OK;
}

sennit_status sennit_parse_gguf(sennit_context *context, shard *file) {
  cursor input = {file->contents.data, file->contents.bytes};
  consume_bytes(&input, strlen("GGUF"), 1);
  const uint64_t version = read_unsigned(&input, 4);
  const uint64_t tensor_count = read_unsigned(&input, 8), key_count = read_unsigned(&input, 8);
  if (input.problem)
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: the header %s", file->path, input.problem);
  if (version == 2 << 24 || version == 3 << 24)
    return sennit_fail(context, SENNIT_UNSUPPORTED,
                       "%s: big-endian GGUF is not supported; `gguf-convert-endian` converts it",
                       file->path);
  if (version != 2 && version != 3)
    return sennit_fail(context, SENNIT_UNSUPPORTED, "%s: GGUF version %" PRIu64 " is not 2 or 3",
                       file->path, version);
  if (key_count > MAX_KEYS || tensor_count > MAX_TENSORS)
    return sennit_fail(context, SENNIT_UNSUPPORTED,
                       "%s: it has %" PRIu64 " keys and %" PRIu64
                       " tensors, and the limits are %d and %d",
                       file->path, key_count, tensor_count, MAX_KEYS, MAX_TENSORS);
  SENNIT_TRY(read_metadata(context, &input, key_count, file));
  const json_t *alignment_value = json_object_get(file->metadata, "general.alignment");
  const int64_t alignment =
      alignment_value ? json_integer_value(alignment_value) : DEFAULT_ALIGNMENT;
  if (alignment < 1 || (alignment & (alignment - 1)) != 0)
    return sennit_fail(context, SENNIT_IO_ERROR,
                       "%s: general.alignment is %" PRId64 ", which is not a power of two",
                       file->path, alignment);
  return read_tensors(context, input, tensor_count, alignment, file);
}
