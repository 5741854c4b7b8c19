// GGUF's tensor types: one row for each, and the unpackers of the quantized ones.
#include "io/gguf.h"

#include <inttypes.h>
#include <string.h>

enum { ROWS_PER_TASK = 128 };

typedef uint8_t vec_u8 __attribute__((vector_size(16)));
typedef uint16_t vec_u16 __attribute__((vector_size(16)));

static int64_t get_element_bytes(const gguf_block *block) {
  return block->bytes - block->scale_count * sennit_type_bytes(block->scale);
}

static void unpack_bytes(const gguf_block *block, const char *source, int64_t count,
                         char *elements) {
  enum { BYTES = 32 };
  source += block->bytes - BYTES;
  for (int64_t i = 0; i < count; i++)
    memcpy(elements + i * BYTES, source + i * block->bytes, BYTES);
}

/// Byte 2j of `low` gets the low nibbles of the bytes 2j and 2j + 1, and that of `high` the others.
static void split_nibbles(const char *source, vec_u8 *low, vec_u8 *high) {
  vec_u16 pairs;
  memcpy(&pairs, source, sizeof pairs);
  *low = (vec_u8)((pairs & 0xF) | (pairs >> 4 & 0xF0));
  *high = (vec_u8)((pairs >> 4 & 0xF) | (pairs >> 8 & 0xF0));
}

/// GGUF's byte j holds elements j and j + 16. Sennit's holds 2j and 2j + 1.
static void unpack_nibbles(const gguf_block *block, const char *source, int64_t count,
                           char *elements) {
  source += block->bytes - sizeof(vec_u8);
  for (int64_t i = 0; i < count; i++) {
    vec_u8 low, high;
    split_nibbles(source + i * block->bytes, &low, &high);
    const vec_u8 ordered = __builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20,
                                                   22, 24, 26, 28, 30);
    memcpy(elements + i * sizeof ordered, &ordered, sizeof ordered);
  }
}

/// As unpack_nibbles, for four runs of 8 bytes, whose byte j holds elements j and j + 8.
static void unpack_nvfp4(const gguf_block *block, const char *source, int64_t count,
                         char *elements) {
  source += block->scale_count;
  for (int64_t i = 0; i < 2 * count; i++) {
    vec_u8 low, high;
    split_nibbles(source + i / 2 * block->bytes + i % 2 * sizeof low, &low, &high);
    const vec_u8 ordered = __builtin_shufflevector(low, high, 0, 2, 4, 6, 16, 18, 20, 22, 8, 10, 12,
                                                   14, 24, 26, 28, 30);
    memcpy(elements + i * sizeof ordered, &ordered, sizeof ordered);
  }
}

#define BLOCK_TYPE(type, value_count, bytes, scale_count, scale_offset)                            \
  {                                                                                                \
    #type, .block = {                                                                              \
      value_count,                                                                                 \
      bytes,                                                                                       \
      SENNIT_##type,                                                                               \
      SENNIT_NONE,                                                                                 \
      NULL,                                                                                        \
      scale_count,                                                                                 \
      scale_offset                                                                                 \
    }                                                                                              \
  }

static const gguf_type types[] = {
    [0] = {"F32", SENNIT_F32},
    [1] = {"F16", SENNIT_F16},
    [2] = {"Q4_0", .block = {32, 18, SENNIT_INT4_PAIRS, SENNIT_F16, unpack_nibbles, 1}},
    [3] = BLOCK_TYPE(Q4_1, 32, 20, 2, 0),
    [6] = BLOCK_TYPE(Q5_0, 32, 22, 1, 0),
    [7] = BLOCK_TYPE(Q5_1, 32, 24, 2, 0),
    [8] = {"Q8_0", .block = {32, 34, SENNIT_I8, SENNIT_F16, unpack_bytes, 1}},
    [9] = {"Q8_1"},
    [10] = BLOCK_TYPE(Q2_K, 256, 84, 2, 80),
    [11] = BLOCK_TYPE(Q3_K, 256, 110, 1, 108),
    [12] = BLOCK_TYPE(Q4_K, 256, 144, 2, 0),
    [13] = BLOCK_TYPE(Q5_K, 256, 176, 2, 0),
    [14] = BLOCK_TYPE(Q6_K, 256, 210, 1, 208),
    [15] = {"Q8_K"},
    [16] = {"IQ2_XXS"},
    [17] = {"IQ2_XS"},
    [18] = {"IQ3_XXS"},
    [19] = {"IQ1_S"},
    [20] = BLOCK_TYPE(IQ4_NL, 32, 18, 1, 0),
    [21] = {"IQ3_S"},
    [22] = {"IQ2_S"},
    [23] = BLOCK_TYPE(IQ4_XS, 256, 136, 1, 0),
    [24] = {"I8", SENNIT_I8},
    [25] = {"I16", SENNIT_I16},
    [26] = {"I32", SENNIT_I32},
    [27] = {"I64", SENNIT_I64},
    [28] = {"F64", SENNIT_F64},
    [29] = {"IQ1_M"},
    [30] = {"BF16", SENNIT_BF16},
    [34] = {"TQ1_0"},
    [35] = {"TQ2_0"},
    [39] = {"MXFP4", .block = {32, 17, SENNIT_E2M1_PAIRS, SENNIT_E8M0, unpack_nibbles, 1}},
    [40] = {"NVFP4", .block = {64, 36, SENNIT_E2M1_PAIRS, SENNIT_E4M3, unpack_nvfp4, 4}},
    [41] = {"Q1_0"},
    [42] = {"Q2_0"},
    [43] = {"F8_E4M3"},
};

const gguf_type *sennit_get_gguf_type(uint64_t id) {
  return id < sizeof types / sizeof *types && types[id].name ? &types[id] : NULL;
}

/// Processes one row into `destination`. Returns a malformed block, or NULL.
typedef const char *row_function(const gguf_block *block, const char *source, int64_t count,
                                 char *destination);

static const char *unpack_element_row(const gguf_block *block, const char *source, int64_t count,
                                      char *elements) {
  block->unpack(block, source, count, elements);
  return NULL;
}

/// ggml ignores the sign bit, and reads 0x7F as zero. It reads 0xFF as 480, which E4M3 lacks.
static const char *unpack_scale_row(const gguf_block *block, const char *source, int64_t count,
                                    char *scales) {
  enum { SCALE_COUNT = 4 };
  for (const char *end = source + count * block->bytes; source < end; source += block->bytes)
    for (int i = 0; i < SCALE_COUNT; i++) {
      const uint8_t scale = (uint8_t)source[i];
      if (scale == 0xFF)
        return source;
      *scales++ = (char)(scale == 0x7F ? 0 : scale & 0x7F);
    }
  return NULL;
}

static const char *check_scale_row(const gguf_block *block, const char *source, int64_t count,
                                   char *destination) {
  (void)destination;
  enum { EXPONENT_MASK = 0x7C }; // Of the high byte of an f16.
  const int64_t first = block->scale_offset + 1, last = first + 2 * (block->scale_count - 1);
  for (const char *end = source + count * block->bytes; source < end; source += block->bytes)
    if (!(~source[first] & EXPONENT_MASK) || !(~source[last] & EXPONENT_MASK))
      return source;
  return NULL;
}

typedef struct row_params {
  const gguf_rows *rows;
  row_function *process;
  char *destination;
  int64_t bytes_per_block; ///< In `destination`.
} row_params;

static sennit_status process_task(sennit_context *worker, int64_t task, void *closure) {
  const row_params *params = closure;
  const gguf_rows *rows = params->rows;
  const stored_tensor *stored = rows->tensor;
  const int64_t row_bytes = rows->blocks_per_row * params->bytes_per_block;
  const int64_t end = (task + 1) * ROWS_PER_TASK;
  for (int64_t row = task * ROWS_PER_TASK; row < end && row < rows->row_count; row++) {
    const char *malformed = params->process(
        stored->block, (char *)rows->view.data + row * rows->view.row_stride, rows->blocks_per_row,
        row_bytes ? params->destination + row * row_bytes : NULL);
    if (malformed)
      return sennit_fail_on_tensor(
          worker, SENNIT_IO_ERROR, stored, "has a scale that is not finite in %s block %" PRId64,
          stored->type_name,
          (int64_t)(malformed - (char *)stored->tensor.data) / stored->block->bytes);
  }
  return SENNIT_OK;
}

static sennit_status process_rows(sennit_context *context, row_params params) {
  return sennit_parallel_for(context, (params.rows->row_count + ROWS_PER_TASK - 1) / ROWS_PER_TASK,
                             process_task, &params);
}

sennit_status sennit_unpack_gguf_elements(sennit_context *context, const gguf_rows *rows,
                                          void *elements) {
  return process_rows(context, (row_params){rows, unpack_element_row, elements,
                                            get_element_bytes(rows->tensor->block)});
}

sennit_status sennit_unpack_gguf_scales(sennit_context *context, const gguf_rows *rows,
                                        void *scales) {
  return process_rows(
      context, (row_params){rows, unpack_scale_row, scales, rows->tensor->block->scale_count});
}

sennit_status sennit_check_gguf_blocks(sennit_context *context, const gguf_rows *rows) {
  return process_rows(context, (row_params){rows, check_scale_row});
}
