// Reads and writes NumPy's .npy format: a magic string, a Python dict as header, then the data.
#include "io/dense.h"
#include "io/file.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = sizeof MAGIC - 1, MAX_HEADER_BYTES = 1 << 20, HEADER_ALIGNMENT = 64 };

// A type is written with its first descr. ml_dtypes saves all its one-byte types but E5M2 as V1.
static const struct {
  const char *descr;
  sennit_type type;
} dtypes[] = {
    {"<f8", SENNIT_F64},  {"<f4", SENNIT_F32},  {"<f2", SENNIT_F16}, {"<V2", SENNIT_BF16},
    {"<f1", SENNIT_E5M2}, {"|i1", SENNIT_I8},   {"|u1", SENNIT_U8},  {"<i2", SENNIT_I16},
    {"<u2", SENNIT_I16},  {"<i4", SENNIT_I32},  {"<u4", SENNIT_I32}, {"<i8", SENNIT_I64},
    {"<u8", SENNIT_I64},  {"|b1", SENNIT_BOOL},
};
enum { DTYPE_COUNT = sizeof dtypes / sizeof *dtypes };

typedef struct npy_header {
  char descr[16];
  bool fortran_order;
  sennit_tensor tensor;
} npy_header;

// Each `consume_` function skips whitespace, moves `*text` past what it reads and returns whether
// it matched.
static bool consume_token(const char **text, const char *token) {
  *text += strspn(*text, " \t\r\n");
  if (strncmp(*text, token, strlen(token)) != 0)
    return false;
  *text += strlen(token);
  return true;
}

static bool consume_string(const char **text, char *value, size_t capacity) {
  if (!consume_token(text, "'") && !consume_token(text, "\""))
    return false;
  const char quote = (*text)[-1];
  size_t length = 0;
  while (length + 1 < capacity && **text != quote && isprint((unsigned char)**text))
    value[length++] = *(*text)++;
  value[length] = 0;
  return consume_token(text, (const char[]){quote, 0});
}

static bool consume_shape(const char **text, sennit_tensor *tensor) {
  if (!consume_token(text, "("))
    return false;
  for (tensor->rank = 0; !consume_token(text, ")"); consume_token(text, ",")) {
    if (!isdigit((unsigned char)**text) || tensor->rank == SENNIT_MAX_RANK)
      return false;
    char *end;
    // A size that is out of range saturates, and is refused as too large later.
    tensor->shape[tensor->rank++] = strtoll(*text, &end, 10);
    *text = end;
    consume_token(text, "L"); // Python 2's long integers.
  }
  return true;
}

// Returns what is wrong with the header, or NULL.
static const char *parse_header(const char *text, npy_header *header) {
  const char *malformed = "its header is malformed";
  bool has_order = false, has_shape = false;
  if (!consume_token(&text, "{"))
    return malformed;
  for (char key[16]; !consume_token(&text, "}"); consume_token(&text, ",")) {
    if (!consume_string(&text, key, sizeof key) || !consume_token(&text, ":"))
      return malformed;
    if (strcmp(key, "descr") == 0) {
      if (!consume_string(&text, header->descr, sizeof header->descr))
        return "its dtype is not a plain number";
    } else if (strcmp(key, "fortran_order") == 0) {
      header->fortran_order = consume_token(&text, "True");
      has_order = header->fortran_order || consume_token(&text, "False");
    } else if (strcmp(key, "shape") == 0) {
      has_shape = consume_shape(&text, &header->tensor);
      if (!has_shape)
        return "its shape is not a list of at most 8 sizes";
    } else {
      return malformed;
    }
  }
  return *header->descr && has_order && has_shape ? NULL : malformed;
}

static const char *read_header(FILE *stream, npy_header *header) {
  const char *truncated = "truncated within its header";
  unsigned char start[MAGIC_BYTES + 2] = {0};
  const size_t read_bytes = fread(start, 1, sizeof start, stream);
  if (read_bytes == 0)
    return "the file is empty";
  if (memcmp(start, "PK", 2) == 0)
    return "a zip archive such as .npz, not a .npy file: save the array with numpy.save";
  if (memcmp(start, MAGIC, read_bytes < MAGIC_BYTES ? read_bytes : MAGIC_BYTES) != 0)
    return "not a .npy file";
  if (read_bytes < sizeof start)
    return truncated;
  const int version = start[MAGIC_BYTES];
  if (version < 1 || version > 3)
    return "its .npy version is not 1, 2 or 3";
  uint32_t length = 0;
  if (fread(&length, version == 1 ? 2 : 4, 1, stream) != 1)
    return truncated;
  char *text = length <= MAX_HEADER_BYTES ? calloc(length + 1, 1) : NULL;
  if (!text)
    return "its header is too long";
  const char *problem =
      fread(text, 1, length, stream) == length ? parse_header(text, header) : truncated;
  free(text);
  return problem;
}

static sennit_type parse_descr(const char *descr, sennit_type expected) {
  descr += strspn(descr, "<>|=");
  if (strcmp(descr, "V1") == 0)
    return sennit_is_bit_compatible(SENNIT_U8, expected) ? expected : SENNIT_NONE;
  for (int i = 0; i < DTYPE_COUNT; i++)
    if (strcmp(descr, dtypes[i].descr + 1) == 0)
      return sennit_is_bit_compatible(dtypes[i].type, expected) ? expected : dtypes[i].type;
  return SENNIT_NONE;
}

static void swap_bytes(const sennit_tensor *tensor) {
  const int64_t element_bytes = sennit_type_bytes(tensor->type), bytes = sennit_dense_bytes(tensor);
  char *data = tensor->data;
  for (int64_t start = 0; start < bytes; start += element_bytes)
    for (int64_t low = start, high = start + element_bytes - 1; low < high; low++, high--) {
      const char byte = data[low];
      data[low] = data[high];
      data[high] = byte;
    }
}

static sennit_status make_row_major(sennit_context *context, sennit_tensor *tensor) {
  sennit_tensor result = *tensor;
  SENNIT_TRY(sennit_allocate_dense(context, &result));
  const int64_t element_bytes = sennit_type_bytes(tensor->type), bytes = sennit_dense_bytes(tensor);
  int64_t index[SENNIT_MAX_RANK] = {0};
  for (int64_t offset = 0; offset < bytes; offset += element_bytes) {
    int64_t source_index = 0;
    for (int64_t axis = tensor->rank - 1; axis >= 0; axis--)
      source_index = source_index * tensor->shape[axis] + index[axis];
    memcpy((char *)result.data + offset, (char *)tensor->data + source_index * element_bytes,
           element_bytes);
    for (int64_t axis = tensor->rank - 1; axis >= 0 && ++index[axis] == tensor->shape[axis]; axis--)
      index[axis] = 0;
  }
  sennit_free(tensor->data);
  *tensor = result;
  return SENNIT_OK;
}

// V1 does not say which type a file holds, but stray high bits show that it is a wider one.
static sennit_status check_unused_bits(sennit_context *context, const char *path,
                                       const sennit_tensor *tensor) {
  const bool is_six_bit = tensor->type == SENNIT_E2M3 || tensor->type == SENNIT_E3M2;
  if (!is_six_bit && tensor->type != SENNIT_E2M1)
    return SENNIT_OK;
  const uint8_t *codes = tensor->data;
  for (int64_t i = 0, count = sennit_dense_bytes(tensor); i < count; i++)
    if (codes[i] >> (is_six_bit ? 6 : 4))
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                         "%s: element %" PRId64 " is 0x%02X, which is not a valid %s value", path,
                         i, codes[i], sennit_type_name(tensor->type));
  return SENNIT_OK;
}

static sennit_status read_array(sennit_context *context, const char *path, FILE *stream,
                                sennit_type expected, sennit_tensor *tensor) {
  npy_header header = {0};
  const char *problem = read_header(stream, &header);
  if (ferror(stream))
    return sennit_fail_on_file(context, path);
  if (problem)
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: %s", path, problem);
  *tensor = header.tensor;
  tensor->type = parse_descr(header.descr, expected);
  if (tensor->type == SENNIT_NONE)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s: dtype '%s' cannot be read as %s",
                       path, header.descr, sennit_type_name(expected));
  const int64_t bytes = sennit_dense_bytes(tensor);
  if (bytes < 0)
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: the size of %s overflows", path,
                       sennit_describe_dense(tensor).text);

  // A regular file's length is known beforehand, so a wrong header allocates nothing.
  struct stat file;
  const bool is_regular_file = fstat(fileno(stream), &file) == 0 && S_ISREG(file.st_mode);
  int64_t available_bytes = is_regular_file ? file.st_size - ftello(stream) : bytes;
  if (available_bytes >= bytes) {
    SENNIT_TRY(sennit_allocate_dense(context, tensor));
    available_bytes = (int64_t)fread(tensor->data, 1, bytes, stream);
  }
  if (available_bytes < bytes)
    return sennit_fail(context, SENNIT_IO_ERROR,
                       "%s: truncated: %s takes %" PRId64 " bytes, and the file has %" PRId64, path,
                       sennit_describe_dense(tensor).text, bytes, available_bytes);
  if (!feof(stream) && !ferror(stream) && fgetc(stream) != EOF)
    return sennit_fail(context, SENNIT_IO_ERROR, "%s: more data follows its array of %s", path,
                       sennit_describe_dense(tensor).text);

  if (header.descr[0] == '>')
    swap_bytes(tensor);
  if (header.fortran_order && tensor->rank > 1)
    SENNIT_TRY(make_row_major(context, tensor));
  return check_unused_bits(context, path, tensor);
}

sennit_status sennit_read_npy(sennit_context *context, const char *path, sennit_type expected,
                              sennit_tensor *tensor) {
  *tensor = (sennit_tensor){0};
  FILE *stream = fopen(path, "rb");
  if (!stream)
    return sennit_fail_on_file(context, path);
  const sennit_status status = read_array(context, path, stream, expected, tensor);
  fclose(stream);
  if (status != SENNIT_OK) {
    sennit_free(tensor->data);
    tensor->data = NULL;
  }
  return status;
}

static const char *get_descr(sennit_type type) {
  for (int i = 0; i < DTYPE_COUNT; i++)
    if (dtypes[i].type == type)
      return dtypes[i].descr;
  return "<V1";
}

bool sennit_write_npy(FILE *stream, const sennit_tensor *tensor) {
  char text[384];
  int length = snprintf(text, sizeof text, "{'descr': '%s', 'fortran_order': False, 'shape': (",
                        get_descr(tensor->type));
  for (int64_t axis = 0; axis < tensor->rank; axis++)
    length += snprintf(text + length, sizeof text - length, "%s%" PRId64, axis ? ", " : "",
                       tensor->shape[axis]);
  length += snprintf(text + length, sizeof text - length, "%s), }", tensor->rank == 1 ? "," : "");

  // Version 1.0 and a two-byte length come first. Spaces and a newline then align the data.
  const int preamble_bytes = MAGIC_BYTES + 4;
  const int header_bytes =
      ((preamble_bytes + length) / HEADER_ALIGNMENT + 1) * HEADER_ALIGNMENT - preamble_bytes;
  const size_t bytes = sennit_dense_bytes(tensor);
  return fprintf(stream, MAGIC "%c%c%c%c%-*s\n", 1, 0, header_bytes & 255, header_bytes >> 8,
                 header_bytes - 1, text) > 0 &&
         fwrite(tensor->data, 1, bytes, stream) == bytes;
}
