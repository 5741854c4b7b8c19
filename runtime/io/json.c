// JSON as Python writes it, with Infinity and NaN, parsed within size limits.
#include "io/json.h"

#include <math.h>
#include <string.h>

#define FLOAT_TAG "__float__"

static const struct {
  const char *literal;
  const char *object;
  double number;
} non_finite_numbers[] = {
    {"Infinity", "{\"" FLOAT_TAG "\":\"Infinity\"}", INFINITY},
    {"-Infinity", "{\"" FLOAT_TAG "\":\"-Infinity\"}", -INFINITY},
    {"NaN", "{\"" FLOAT_TAG "\":\"NaN\"}", NAN},
};
enum { NON_FINITE_COUNT = sizeof non_finite_numbers / sizeof *non_finite_numbers };

const char *sennit_check_json_size(sennit_buffer text) {
  if (text.bytes > 64 << 20)
    return "more than 64 MiB of JSON";
  const char *bytes = text.data;
  int64_t value_count = 0;
  for (int64_t i = 0; i < text.bytes; i++)
    value_count += (bytes[i] == ',') | (bytes[i] == '[') | (bytes[i] == '{');
  return value_count > 4000000 ? "more than 4 million JSON values" : NULL;
}

/// Feeds the parser, replacing each non-finite literal with its object.
typedef struct json_stream {
  sennit_buffer input;
  const char *replacement; ///< The part that is still to be emitted.
  bool in_string;
  bool is_escaped;
} json_stream;

static void skip_bytes(sennit_buffer *buffer, size_t count) {
  *buffer = (sennit_buffer){(char *)buffer->data + count, buffer->bytes - (int64_t)count};
}

static char read_byte(json_stream *stream) {
  for (int i = 0; i < NON_FINITE_COUNT && !stream->in_string && !*stream->replacement; i++)
    if (sennit_starts_with(stream->input, non_finite_numbers[i].literal)) {
      skip_bytes(&stream->input, strlen(non_finite_numbers[i].literal));
      stream->replacement = non_finite_numbers[i].object;
    }
  if (*stream->replacement)
    return *stream->replacement++;
  const char byte = *(const char *)stream->input.data;
  skip_bytes(&stream->input, 1);
  stream->in_string ^= byte == '"' && !stream->is_escaped;
  stream->is_escaped = byte == '\\' && !stream->is_escaped;
  return byte;
}

static size_t read_chunk(void *buffer, size_t capacity, void *closure) {
  json_stream *stream = closure;
  size_t length = 0;
  while (length < capacity && (*stream->replacement || stream->input.bytes > 0))
    ((char *)buffer)[length++] = read_byte(stream);
  return length;
}

sennit_status sennit_read_json(sennit_context *context, const char *path, json_t **json) {
  *json = NULL;
  sennit_buffer text;
  if (!sennit_map_file(path, &text))
    return sennit_fail_on_file(context, path);
  if (!text.data)
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: the file is empty", path);
  json_stream stream = {text, ""};
  // Windows editors start UTF-8 with a byte order mark, which JSON lets a reader ignore.
  if (sennit_starts_with(text, "\xEF\xBB\xBF"))
    skip_bytes(&stream.input, 3);
  const char *exceeded_limit = sennit_check_json_size(text);
  json_error_t error;
  if (!exceeded_limit)
    *json = json_load_callback(read_chunk, &stream, JSON_DECODE_INT_AS_REAL, &error);
  sennit_unmap_file(text);
  if (exceeded_limit)
    return sennit_fail(context, SENNIT_UNSUPPORTED, "%s: %s", path, exceeded_limit);
  if (!*json)
    return sennit_fail(context, SENNIT_IO_ERROR, "%s:%d: not valid JSON in UTF-8: %s", path,
                       error.line, sennit_sanitize_string(error.text).text);
  return SENNIT_OK;
}

json_t *sennit_create_json_number(double number) {
  if (isfinite(number))
    return json_real(number);
  return json_loads(non_finite_numbers[isnan(number) ? 2 : number < 0].object, 0, NULL);
}

bool sennit_get_json_number(const json_t *value, double *number) {
  *number = json_number_value(value);
  const char *literal = json_string_value(json_object_get(value, FLOAT_TAG));
  for (int i = 0; literal && i < NON_FINITE_COUNT; i++)
    if (strcmp(literal, non_finite_numbers[i].literal) == 0) {
      *number = non_finite_numbers[i].number;
      return true;
    }
  return json_is_number(value);
}

bool sennit_get_json_count(const json_t *value, int64_t *count) {
  const double number = json_number_value(value);
  if (!json_is_number(value) || number < 0 || number > INT32_MAX || number != floor(number))
    return false;
  *count = (int64_t)number;
  return true;
}

bool sennit_json_matches(const json_t *value, const char *const *globs) {
  return json_is_string(value) && sennit_matches_any(json_string_value(value), globs);
}

bool sennit_json_is_disabled(const json_t *value) {
  for (size_t i = 0; i < json_array_size(value); i++)
    if (!sennit_json_is_disabled(json_array_get(value, i)))
      return false;
  return !json_is_true(value) && json_number_value(value) == 0 && json_string_length(value) == 0 &&
         json_object_size(value) == 0;
}
