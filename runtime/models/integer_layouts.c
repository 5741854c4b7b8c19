// Converts the layouts in which GPTQ, AWQ and compressed-tensors store integers to Sennit's rows.
//
// Each i32 word holds 32 / bits unsigned values, the first in the lowest bits. With G groups:
//
//                        weights           zero points       scales
//   compressed-tensors   [N][K in words]   [N in words][G]   [N][G]
//   GPTQ                 [K in words][N]   [G][N in words]   [G][N]
//   AWQ                  [K][N in words]   [G][N in words]   [G][N]
//
// An AWQ word holds rows 0, 2, 4, 6, 1, 3, 5, 7. compressed-tensors also has plain signed bytes.
#include "models/integer_layouts.h"

#include "sennit/generated.h"

#include <string.h>

/// A task converts ROWS_PER_TASK rows, in strips whose source stays in the L1 cache.
enum { ROWS_PER_TASK = 128, WORDS_PER_STRIP = 16, WORD_BYTES = 4, LANE_COUNT = 4 };

typedef uint32_t vec_u32 __attribute__((vector_size(LANE_COUNT * WORD_BYTES)));

static int64_t get_min(int64_t a, int64_t b) { return a < b ? a : b; }

void sennit_reshape_integers(const stored_projection *projection, sennit_part part,
                             stored_matrix *matrix) {
  const weight_scheme *scheme = &projection->integers;
  const int64_t row_count = matrix->row_count, column_count = matrix->column_count;
  const int64_t values_per_word = 32 / scheme->bits;
  const bool is_packed = matrix->source->tensor.type == SENNIT_I32;
  if (sennit_is_k_major(scheme->layout) && part <= SENNIT_PART_ZERO_POINTS) {
    matrix->row_count = column_count;
    matrix->column_count = row_count;
    matrix->view = (sennit_view){matrix->view.data, 1, column_count};
  }
  if (is_packed && part == SENNIT_PART_ZERO_POINTS) {
    // The last word may be padded.
    const int64_t expected = projection->stored_scale_rows;
    const bool fits = (expected + values_per_word - 1) / values_per_word == matrix->row_count;
    matrix->row_count = fits ? expected : matrix->row_count * values_per_word;
  } else if (is_packed && part == SENNIT_PART_WEIGHT && scheme->layout == LAYOUT_AWQ) {
    matrix->row_count *= values_per_word;
    matrix->column_count = row_count / values_per_word * WORD_BYTES;
  } else if (is_packed && part == SENNIT_PART_WEIGHT) {
    matrix->column_count *= WORD_BYTES;
  }
}

typedef struct conversion {
  const weight_scheme *scheme;
  stored_matrix source;
  uint32_t sign_mask; ///< Converts between signed and offset bytes.
  uint8_t *destination;
  void (*convert_rows)(const struct conversion *params, int64_t first, int64_t end);
} conversion;

static const char *get_word(const conversion *params, int64_t row, int64_t column) {
  const sennit_view *view = &params->source.view;
  return (const char *)view->data +
         (row * view->row_stride + column * view->depth_stride) * WORD_BYTES;
}

static uint32_t load_word(const conversion *params, int64_t row, int64_t column) {
  uint32_t word;
  memcpy(&word, get_word(params, row, column), sizeof word);
  return word;
}

/// Signed values become unsigned ones with the midpoint added, and the reverse for 8 bits.
static void add_midpoint(const conversion *params, int64_t first, int64_t end) {
  const uint8_t *restrict source = params->source.view.data;
  uint8_t *restrict destination = params->destination;
  const int64_t row_bytes = params->source.column_count;
  const int midpoint = 1 << (params->scheme->bits - 1);
  for (int64_t i = first * row_bytes; i < end * row_bytes; i++)
    destination[i] = (uint8_t)(source[i] + midpoint);
}

static void transpose_gptq(const conversion *params, int64_t first, int64_t end) {
  const int64_t word_count = params->source.column_count / WORD_BYTES;
  const int64_t stride = params->source.view.depth_stride * WORD_BYTES;
  const uint32_t sign_mask = params->sign_mask;
  for (int64_t start = 0; start < word_count; start += WORDS_PER_STRIP) {
    const int64_t count = get_min(WORDS_PER_STRIP, word_count - start);
    for (int64_t row = first; row < end; row++) {
      const char *source = get_word(params, row, start);
      uint32_t *destination = (uint32_t *)params->destination + row * word_count + start;
      for (int64_t i = 0; i < count; i++) {
        uint32_t word;
        memcpy(&word, source + i * stride, sizeof word);
        destination[i] = word ^ sign_mask;
      }
    }
  }
}

/// The nibble of an AWQ word that holds `row`.
static int get_awq_position(int64_t row) { return (int)(row % 8 / 2 + row % 2 * 4); }

/// Transposes, in each lane, the 8x8 nibbles of eight words.
static inline void transpose_nibbles(vec_u32 words[8]) {
  static const uint32_t masks[] = {[1] = 0x0F0F0F0F, [2] = 0x00FF00FF, [4] = 0x0000FFFF};
#pragma GCC unroll 3
  for (int distance = 1; distance < 8; distance *= 2)
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) {
      if (i & distance)
        continue;
      const vec_u32 difference = (words[i] >> 4 * distance ^ words[i + distance]) & masks[distance];
      words[i + distance] ^= difference;
      words[i] ^= difference << 4 * distance;
    }
}

/// Converts 8 values of K for each of `8 * lane_count` rows.
static inline __attribute__((always_inline)) void
transpose_awq_tile(const conversion *params, int64_t row, int64_t word, int64_t lane_count) {
  const int64_t word_count = params->source.column_count / WORD_BYTES;
  uint32_t *destination = (uint32_t *)params->destination + row * word_count + word;
  vec_u32 words[8] = {0};
#pragma GCC unroll 8
  for (int k = 0; k < 8; k++)
    memcpy(&words[k], get_word(params, row / 8, word * 8 + k), lane_count * WORD_BYTES);
  transpose_nibbles(words);
#pragma GCC unroll 4
  for (int lane = 0; lane < lane_count; lane++)
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++)
      destination[(lane * 8 + i) * word_count] = words[get_awq_position(i)][lane];
}

static void transpose_awq(const conversion *params, int64_t first, int64_t end) {
  enum { TILE_ROWS = 8 * LANE_COUNT };
  const int64_t word_count = params->source.column_count / WORD_BYTES;
  for (int64_t start = 0; start < word_count; start += WORDS_PER_STRIP) {
    const int64_t stop = get_min(start + WORDS_PER_STRIP, word_count);
    int64_t row = first;
    for (; row + TILE_ROWS <= end; row += TILE_ROWS)
      for (int64_t word = start; word < stop; word++)
        transpose_awq_tile(params, row, word, LANE_COUNT);
    for (; row < end; row += 8)
      for (int64_t word = start; word < stop; word++)
        transpose_awq_tile(params, row, word, 1);
  }
}

static void unpack_zero_points(const conversion *params, int64_t first, int64_t end) {
  const int bits = params->scheme->bits, offset = params->scheme->zero_point_offset;
  const int64_t values_per_word = 32 / bits, group_count = params->source.column_count;
  const conversion local = *params; // Byte stores could otherwise alias the parameters.
  for (int64_t row = first; row < end; row++) {
    const int position =
        local.scheme->layout == LAYOUT_AWQ ? get_awq_position(row) : (int)(row % values_per_word);
    const int64_t word_row = row / values_per_word;
    for (int64_t group = 0; group < group_count; group++)
      local.destination[row * group_count + group] =
          ((load_word(&local, word_row, group) >> position * bits) + offset) & ((1u << bits) - 1);
  }
}

static sennit_status run_conversion(sennit_context *worker, int64_t task, void *closure) {
  (void)worker;
  const conversion *params = closure;
  params->convert_rows(params, task * ROWS_PER_TASK,
                       get_min((task + 1) * ROWS_PER_TASK, params->source.row_count));
  return SENNIT_OK;
}

sennit_status sennit_convert_integers(sennit_context *context, const stored_layer *layer,
                                      part_id id, stored_matrix *matrix) {
  const weight_scheme *scheme = &layer->projections[id.projection].integers;
  const bool is_weight = id.part == SENNIT_PART_WEIGHT;
  if (!scheme->bits || (!is_weight && id.part != SENNIT_PART_ZERO_POINTS))
    return SENNIT_OK;
  const bool is_packed = matrix->source->tensor.type == SENNIT_I32;
  const bool needs_signed =
      is_weight && layer->config.projections[id.projection].format.element == SENNIT_I8;
  conversion params = {scheme, *matrix, needs_signed == is_packed ? 0x80808080 : 0};
  if (is_packed && !is_weight)
    params.convert_rows = unpack_zero_points;
  else if (is_packed && sennit_is_k_major(scheme->layout))
    params.convert_rows = scheme->layout == LAYOUT_AWQ ? transpose_awq : transpose_gptq;
  else if (params.sign_mask)
    params.convert_rows = add_midpoint;
  if (params.convert_rows) {
    SENNIT_TRY(sennit_scratch_array(
        context, 1, 2, (int64_t[]){matrix->row_count, matrix->column_count}, &matrix->view.data));
    params.destination = matrix->view.data;
    SENNIT_TRY(sennit_parallel_for(context, (matrix->row_count + ROWS_PER_TASK - 1) / ROWS_PER_TASK,
                                   run_conversion, &params));
  }
  matrix->view = (sennit_view){matrix->view.data, matrix->column_count, 1};
  return SENNIT_OK;
}
