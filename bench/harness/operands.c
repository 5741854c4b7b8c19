// Makes the operands of a comparison.
#include "harness/operands.h"

#include "sennit/files.h"
#include "sennit/quantize.h"
#include "sennit/steps.h"
#include "support/random.h"

#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name;
  sennit_format format;
} formats[] = {
    {"f32", {SENNIT_F32}},
    {"bf16", {SENNIT_BF16}},
    {"f16", {SENNIT_F16}},
    {"mxfp8", {SENNIT_E4M3, SENNIT_E8M0, 1, 32}},
    {"mxfp8-e5m2", {SENNIT_E5M2, SENNIT_E8M0, 1, 32}},
    {"mxfp6-e2m3", {SENNIT_E2M3, SENNIT_E8M0, 1, 32}},
    {"mxfp6-e3m2", {SENNIT_E3M2, SENNIT_E8M0, 1, 32}},
    {"mxfp4", {SENNIT_E2M1_PAIRS, SENNIT_E8M0, 1, 32}},
    {"mxint8", {SENNIT_MXINT8, SENNIT_E8M0, 1, 32}},
    {"nvfp4", {SENNIT_E2M1_PAIRS, SENNIT_E4M3, 1, 16}},
    {"fp8-1x128", {SENNIT_E4M3, SENNIT_F32, 1, 128}},
    {"fp8-128x128", {SENNIT_E4M3, SENNIT_F32, 128, 128}},
    {"int8", {SENNIT_I8, SENNIT_F32, 1, 32}},
    {"int8_256", {SENNIT_I8, SENNIT_F32, 1, 256}},
    {"u4-affine", {SENNIT_U4_AFFINE, SENNIT_F16, 1, 128}},
    {"u8-affine", {SENNIT_U8_AFFINE, SENNIT_F16, 1, 128}},
    {"q4_0", {SENNIT_INT4_PAIRS, SENNIT_F16, 1, 32}},
    {"q8_0", {SENNIT_I8, SENNIT_F16, 1, 32}},
    {"q4_1", {SENNIT_Q4_1}},
    {"q5_0", {SENNIT_Q5_0}},
    {"q5_1", {SENNIT_Q5_1}},
    {"q2_k", {SENNIT_Q2_K}},
    {"q3_k", {SENNIT_Q3_K}},
    {"q4_k", {SENNIT_Q4_K}},
    {"q5_k", {SENNIT_Q5_K}},
    {"q6_k", {SENNIT_Q6_K}},
    {"iq4_nl", {SENNIT_IQ4_NL}},
    {"iq4_xs", {SENNIT_IQ4_XS}},
};
enum { FORMAT_COUNT = sizeof formats / sizeof *formats };

/// Where the f16 scales are in a block of each block type. Any value of its other bytes is valid.
static const struct {
  int64_t offset, count;
} block_scales[SENNIT_TYPE_COUNT] = {[SENNIT_Q4_1] = {0, 2},   [SENNIT_Q5_0] = {0, 1},
                                     [SENNIT_Q5_1] = {0, 2},   [SENNIT_Q2_K] = {80, 2},
                                     [SENNIT_Q3_K] = {108, 1}, [SENNIT_Q4_K] = {0, 2},
                                     [SENNIT_Q5_K] = {0, 2},   [SENNIT_Q6_K] = {208, 1},
                                     [SENNIT_IQ4_NL] = {0, 1}, [SENNIT_IQ4_XS] = {0, 1}};

static block_quantizer *quantize_to_blocks;

void set_block_quantizer(block_quantizer *quantizer) { quantize_to_blocks = quantizer; }

bool has_block_type(const sennit_format *format) { return block_scales[format->element].count > 0; }

bool has_whole_blocks(const sennit_format *format, int64_t depth) {
  return depth % sennit_get_storage_block(format->element).value_count == 0 &&
         (format->scale == SENNIT_NONE || depth % format->block_depth == 0);
}

sennit_format find_format(const char *name) {
  for (int i = 0; i < FORMAT_COUNT; i++)
    if (strcmp(name, formats[i].name) == 0)
      return formats[i].format;
  errx(1, "unknown format '%s' (see --help)", name);
}

sennit_format find_activation_mode(const char *mode, const sennit_format *weights) {
  if (strcmp(mode, "matched") == 0)
    mode = sennit_get_storage_block(weights->element).value_count == 256 ? "int8_256" : "int8";
  if (strcmp(mode, "f32") == 0)
    return (sennit_format){SENNIT_NONE};
  if (strncmp(mode, "int8", 4) != 0)
    errx(1, "unknown activations '%s' (see --help)", mode);
  return find_format(mode);
}

void list_formats(FILE *stream) {
  for (int i = 0; i < FORMAT_COUNT; i++)
    fprintf(stream, " %s", formats[i].name);
}

static int64_t count_blocks(int64_t size, int64_t block) {
  return size == SENNIT_DYNAMIC ? size : (size + block - 1) / block;
}

matrix describe_matrix(sennit_format format, int64_t rows, int64_t depth) {
  const sennit_storage_block block = sennit_get_storage_block(format.element);
  if (depth % block.value_count)
    errx(1, "K must be a multiple of %d for %s", (int)block.value_count,
         sennit_type_name(format.element));
  const int64_t unit_count = depth / block.value_count * block.unit_count;
  matrix result = {.operand = {format, 1, rows, depth, {NULL, unit_count, 1}},
                   .elements = {NULL, format.element, 2, {rows, unit_count}}};
  if (format.scale != SENNIT_NONE) {
    const int64_t blocks_per_row = count_blocks(depth, format.block_depth);
    result.scales = (sennit_tensor){
        NULL, format.scale, 2, {count_blocks(rows, format.block_rows), blocks_per_row}};
    result.operand.scales = (sennit_view){NULL, blocks_per_row, 1};
  }
  return result;
}

static void fill_tensor(const sennit_tensor *tensor, sennit_role role, uint64_t seed) {
  const sennit_signature signature = {.type = tensor->type, .role = role, .holds = tensor->type};
  fill_random(tensor, &signature, 0, seed);
}

static void fill_bytes(void *bytes, int64_t count, uint64_t seed) {
  fill_tensor(&(sennit_tensor){bytes, SENNIT_U8, 1, {count}}, SENNIT_ROLE_DATA, seed);
}

/// Draws the blocks from a pool, because quantizing a whole matrix would take seconds.
static void fill_blocks(const problem *problem, const matrix *matrix, uint64_t seed) {
  enum { MAX_POOL_SIZE = 1024 };
  const sennit_type type = matrix->elements.type;
  const sennit_storage_block block = sennit_get_storage_block(type);
  const int64_t block_count = sennit_dense_bytes(&matrix->elements) / block.unit_count;
  const int64_t pool_size = block_count < MAX_POOL_SIZE ? block_count : MAX_POOL_SIZE;
  char *pool = allocate(problem, pool_size * block.unit_count);
  if (quantize_to_blocks) {
    quantize_to_blocks(type, matrix->values, pool_size * block.value_count, pool);
  } else {
    fill_bytes(pool, pool_size * block.unit_count, seed);
    for (int64_t i = 0; i < pool_size; i++) {
      char *scales = pool + i * block.unit_count + block_scales[type].offset;
      fill_tensor(&(sennit_tensor){scales, SENNIT_F16, 1, {block_scales[type].count}},
                  SENNIT_ROLE_SCALES, seed + i);
    }
  }
  unsigned short state[3] = {(unsigned short)seed};
  for (int64_t i = 0; i < block_count; i++)
    memcpy((char *)matrix->elements.data + i * block.unit_count,
           pool + nrand48(state) % pool_size * block.unit_count, block.unit_count);
  sennit_free(pool);
}

matrix make_matrix(const problem *problem, sennit_format format, int64_t rows,
                   const float *source) {
  static uint64_t seed;
  matrix result = describe_matrix(format, rows, problem->k);
  check_status(problem->context, sennit_allocate_dense(problem->context, &result.elements));
  if (format.scale != SENNIT_NONE)
    check_status(problem->context, sennit_allocate_dense(problem->context, &result.scales));
  result.operand.elements.data = result.elements.data;
  result.operand.scales.data = result.scales.data;

  matrix floats = describe_matrix((sennit_format){SENNIT_F32}, rows, problem->k);
  check_status(problem->context, sennit_allocate_dense(problem->context, &floats.elements));
  result.values = floats.operand.elements.data = floats.elements.data;
  if (source)
    memcpy(result.values, source, sennit_dense_bytes(&floats.elements));
  else
    fill_tensor(&floats.elements, SENNIT_ROLE_DATA, seed++);

  if (has_block_type(&format)) {
    if (source)
      errx(1, "cannot quantize given weights to %s", sennit_type_name(format.element));
    fill_blocks(problem, &result, seed++);
  } else if (format.scale == SENNIT_NONE) {
    check_status(problem->context,
                 sennit_dequantize(problem->context, &floats.operand, &result.operand));
  } else if (source || sennit_format_is_quantizable(&format)) {
    check_status(problem->context, sennit_quantize(problem->context, &floats.operand,
                                                   SENNIT_SCALE_FLOOR, &result.operand));
  } else {
    if (sennit_is_weight_only(format.element))
      fill_bytes(result.elements.data, sennit_dense_bytes(&result.elements), seed++);
    else
      fill_tensor(&result.elements, SENNIT_ROLE_ELEMENTS, seed++);
    fill_tensor(&result.scales, SENNIT_ROLE_SCALES, seed++);
  }
  update_values(problem, &result);
  return result;
}

void update_values(const problem *problem, const matrix *matrix) {
  const sennit_operand *source = &matrix->operand;
  const sennit_operand floats = {
      {SENNIT_F32}, 1, source->rows, source->depth, {matrix->values, source->depth, 1}};
  check_status(problem->context, sennit_dequantize(problem->context, source, &floats));
}

/// Code 1 is the smallest subnormal of a float type, and 2^-126 in E8M0.
static void set_codes_to_one(char *scales, int64_t count, int64_t scale_bytes) {
  memset(scales, 0, count * scale_bytes);
  for (int64_t i = 0; i < count; i++)
    scales[i * scale_bytes] = 1;
}

void set_tiny_scales(const matrix *matrix, int64_t row) {
  const sennit_format *format = &matrix->operand.format;
  if (has_block_type(format)) {
    const int64_t row_bytes = matrix->elements.shape[1];
    const int64_t block_bytes = sennit_get_storage_block(format->element).unit_count;
    char *scales =
        (char *)matrix->elements.data + row * row_bytes + block_scales[format->element].offset;
    for (int64_t offset = 0; offset < row_bytes; offset += block_bytes)
      set_codes_to_one(scales + offset, block_scales[format->element].count,
                       sennit_type_bytes(SENNIT_F16));
  } else if (format->scale != SENNIT_NONE) {
    const int64_t count = matrix->scales.shape[1], scale_bytes = sennit_type_bytes(format->scale);
    set_codes_to_one((char *)matrix->scales.data + row / format->block_rows * count * scale_bytes,
                     count, scale_bytes);
  }
}

int64_t get_stored_bytes(const matrix *matrix) {
  return sennit_dense_bytes(&matrix->elements) + sennit_dense_bytes(&matrix->scales);
}

double compute_dot(const float *lhs, const float *rhs, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; i++)
    sum += (double)lhs[i] * rhs[i];
  return sum;
}

void free_matrix(matrix *matrix) {
  sennit_free(matrix->elements.data);
  sennit_free(matrix->scales.data);
  sennit_free(matrix->values);
}
