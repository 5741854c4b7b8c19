// Matmuls on the affine and block types, against their dequantized values. test/python checks those
// against the `gguf` package.
#include "reference.h"

#include <string.h>

typedef struct block_type {
  sennit_type type;
  int scale_offsets[2]; ///< Of its f16 scales; equal if it has only one.
} block_type;

static const block_type block_types[] = {{SENNIT_Q4_1, {0, 2}},     {SENNIT_Q5_0},
                                         {SENNIT_Q5_1, {0, 2}},     {SENNIT_Q2_K, {80, 82}},
                                         {SENNIT_Q3_K, {108, 108}}, {SENNIT_Q4_K, {0, 2}},
                                         {SENNIT_Q5_K, {0, 2}},     {SENNIT_Q6_K, {208, 208}},
                                         {SENNIT_IQ4_NL},           {SENNIT_IQ4_XS}};

static const sennit_format activation_formats[] = {
    {SENNIT_F32},  {SENNIT_I8, SENNIT_F32, 1, 32}, {SENNIT_I8, SENNIT_F32, 1, 256},
    {SENNIT_BF16}, {SENNIT_I8, SENNIT_F32, 1, 96}, {SENNIT_E2M1_PAIRS, SENNIT_E8M0, 1, 32}};

/// `byte` fills every unit, unless it is negative: then they are random.
static sennit_view make_bytes(int64_t expert_count, int64_t row_count, int64_t row_bytes,
                              int byte) {
  uint8_t *data = allocate_guarded(expert_count * row_count * row_bytes);
  for (int64_t i = 0; i < expert_count * row_count * row_bytes; ++i)
    data[i] = (uint8_t)(byte < 0 ? get_random_bits() : (uint64_t)byte);
  return (sennit_view){data, row_bytes, 1, row_count * row_bytes};
}

static void set_block_scale(const sennit_operand *weights, int64_t block, int offset,
                            uint32_t code) {
  const int64_t block_bytes = sennit_get_storage_block(weights->format.element).unit_count;
  memcpy((char *)weights->elements.data + block * block_bytes + offset, &code, 2);
}

static sennit_operand make_blocks(block_type type, int64_t expert_count, int64_t row_count,
                                  int64_t block_count, int byte) {
  const sennit_storage_block block = sennit_get_storage_block(type.type);
  const sennit_operand weights = {
      {type.type},
      expert_count,
      row_count,
      block_count * block.value_count,
      make_bytes(expert_count, row_count, block_count * block.unit_count, byte)};
  for (int64_t i = 0; i < 2 * expert_count * row_count * block_count; ++i)
    set_block_scale(&weights, i / 2, type.scale_offsets[i % 2],
                    encode_nearest(SENNIT_F16, 0.01 * get_random_gaussian()));
  return weights;
}

static sennit_operand make_groups(sennit_format format, int64_t expert_count, int64_t row_count,
                                  int64_t k_size) {
  const int64_t group_count = (k_size + format.block_depth - 1) / format.block_depth;
  const sennit_operand scales = make_operand((sennit_format){format.scale}, expert_count, row_count,
                                             group_count, LAYOUT_STRIDED);
  fill_operand(&scales, FILL_GAUSSIAN);
  return (sennit_operand){format,
                          expert_count,
                          row_count,
                          k_size,
                          make_bytes(expert_count, row_count,
                                     format.element == SENNIT_U4_AFFINE ? (k_size + 1) / 2 : k_size,
                                     -1),
                          scales.elements,
                          .zero_points = make_bytes(expert_count, row_count, group_count, -1)};
}

static void shuffle_groups(sennit_operand *weights) {
  int32_t *groups = allocate_guarded(weights->experts * weights->depth * 4);
  weights->group_indices = (sennit_view){groups, 0, 1, weights->depth};
  for (int64_t expert = 0; expert < weights->experts; ++expert, groups += weights->depth)
    for (int64_t k = 0; k < weights->depth; ++k) {
      const int64_t other = get_random_int(0, k);
      groups[k] = groups[other];
      groups[other] = (int32_t)(k / weights->format.block_depth);
    }
}

static sennit_operand dequantize_weights(const sennit_operand *weights) {
  const sennit_operand values = make_operand((sennit_format){SENNIT_F32}, weights->experts,
                                             weights->rows, weights->depth, LAYOUT_ROW_MAJOR);
  ASSERT_OK(sennit_dequantize(context, weights, &values));
  return values;
}

/// Also checks that packing first, and work items of one row, change no bit.
static void check_affine_matmul(const sennit_activations *activations,
                                const sennit_operand *weights, fill_mode fill_kind) {
  const sennit_operand values = dequantize_weights(weights);
  const int64_t row_count = activations->operand.rows;
  const sennit_result result =
      make_result(SENNIT_F32, row_count, weights->rows, LAYOUT_ROW_MAJOR, false);
  sennit_context_set_blocking(context, (sennit_blocking){0});
  check_matmul_against(activations, weights, &values, &result, fill_kind);
  sennit_buffer packed;
  ASSERT_OK(sennit_packed_weights_bytes(context, weights, &packed.bytes));
  packed.data = allocate_guarded(packed.bytes);
  ASSERT_OK(sennit_pack_weights(context, weights, packed));
  const sennit_result other =
      make_result(SENNIT_F32, row_count, weights->rows, LAYOUT_STRIDED, false);
  sennit_context_set_blocking(context, (sennit_blocking){.rows = 1});
  ASSERT_OK(sennit_matmul_packed(context, activations, packed, &other));
  assert_same_results(&result, &other);
}

static void check_random_rows(const sennit_operand *weights, sennit_format format,
                              int64_t max_rows) {
  int32_t counts[2] = {(int32_t)get_random_int(1, max_rows), (int32_t)get_random_int(1, 4)};
  const sennit_activations activations = {
      make_operand(format, 1, counts[0] + (weights->experts > 1 ? counts[1] : 0), weights->depth,
                   LAYOUT_ROW_MAJOR),
      {counts, SENNIT_I32, weights->experts, 1}};
  fill_operand(&activations.operand, FILL_GAUSSIAN);
  check_affine_matmul(&activations, weights, FILL_GAUSSIAN);
}

bool check_affine_kernel(const char *name, int64_t row_count) {
  const block_type type = block_types[get_random_int(0, COUNT_OF(block_types) - 1)];
  for (int64_t i = 0; i < 2; ++i) {
    const sennit_format *format = &activation_formats[i];
    if (strcmp(sennit_kernel_name(context, format, &(sennit_format){type.type}, row_count, 256),
               name) != 0)
      continue;
    const sennit_operand weights = make_blocks(type, 1, get_random_int(1, 20), 1, -1);
    const sennit_activations activations = {
        make_operand(*format, 1, row_count, weights.depth, LAYOUT_ROW_MAJOR)};
    fill_operand(&activations.operand, FILL_GAUSSIAN);
    check_affine_matmul(&activations, &weights, FILL_GAUSSIAN);
    free_guarded_buffers();
    return true;
  }
  return false;
}

static void test_block_types_multiply_as_their_values(void **state) {
  (void)state;
  for (int64_t i = 0; i < COUNT_OF(block_types); ++i)
    for (int64_t j = 0; j < (is_emulated ? 3 : COUNT_OF(activation_formats)); ++j) {
      const bool is_small = sennit_get_storage_block(block_types[i].type).value_count == 32;
      const sennit_operand weights =
          make_blocks(block_types[i], 2, get_random_int(1, is_emulated ? 20 : 70),
                      get_random_int(1, is_small      ? 19
                                        : is_emulated ? 2
                                                      : 3),
                      -1);
      check_random_rows(&weights, activation_formats[j], 14);
      free_guarded_buffers();
    }
}

static void test_zero_points_and_group_indices_multiply_as_their_values(void **state) {
  (void)state;
  static const sennit_type scales[] = {SENNIT_F16, SENNIT_BF16, SENNIT_F32};
  static const int64_t group_sizes[] = {16, 32, 96, 128, 512, 1001};
  for (int round = 0; round < (is_emulated ? 24 : 72); ++round) {
    const sennit_format format = {round % 2 ? SENNIT_U4_AFFINE : SENNIT_U8_AFFINE,
                                  scales[get_random_int(0, 2)], 1, group_sizes[round / 2 % 6]};
    sennit_operand weights =
        make_groups(format, 2, get_random_int(1, 40), get_random_int(1, is_emulated ? 300 : 700));
    if (round % 5 == 0)
      weights.zero_points.data = NULL;
    if (get_random_int(0, 2) == 0)
      shuffle_groups(&weights);
    check_random_rows(&weights, activation_formats[get_random_int(0, 5)], 14);
    free_guarded_buffers();
  }
}

static void test_dequantizing_applies_the_indexed_group(void **state) {
  (void)state;
  sennit_operand weights =
      make_groups((sennit_format){SENNIT_U4_AFFINE, SENNIT_F32, 1, 16}, 1, 1, 39);
  shuffle_groups(&weights);
  const sennit_operand values = dequantize_weights(&weights);
  const sennit_operand scales = {{SENNIT_F32}, 1, 1, 3, weights.scales};
  for (int64_t k = 0; k < weights.depth; ++k) {
    const int32_t group = ((int32_t *)weights.group_indices.data)[k];
    const int q_value = ((uint8_t *)weights.elements.data)[k / 2] >> k % 2 * 4 & 15;
    const double expected = get_operand_value(&scales, 0, 0, group) *
                            (q_value - ((uint8_t *)weights.zero_points.data)[group]);
    assert_true(get_operand_value(&values, 0, 0, k) == (float)expected);
  }
}

static void check_constant_rows(const sennit_operand *weights, double value) {
  for (int64_t i = 0; i < 3; ++i) {
    const sennit_activations activations = {
        make_operand(activation_formats[i], 1, 5, weights->depth, LAYOUT_ROW_MAJOR)};
    fill_constant(&activations.operand, value, 0x3F800000);
    for (int64_t k = 0; i > 0 && value < 0 && k < weights->depth; ++k)
      set_element_code(&activations.operand, 0, 0, k, 0x80);
    check_affine_matmul(&activations, weights, FILL_ADVERSARIAL);
  }
}

static void test_extreme_integers_do_not_overflow(void **state) {
  (void)state;
  for (int byte = 0; byte <= 255; byte += 255)
    for (int sign = -1; sign <= 1; sign += 2) {
      for (int64_t i = 0; i < COUNT_OF(block_types); ++i) {
        const int64_t block_count = 256 / sennit_get_storage_block(block_types[i].type).value_count;
        const sennit_operand weights = make_blocks(block_types[i], 1, 2, block_count, byte);
        if (block_types[i].type == SENNIT_Q6_K)
          memset((char *)weights.elements.data + 192, 0x80, 16);
        check_constant_rows(&weights, 127 * sign);
        free_guarded_buffers();
      }
      sennit_operand bytes =
          make_groups((sennit_format){SENNIT_U8_AFFINE, SENNIT_F16, 1, 256}, 1, 2, 256);
      bytes.elements = make_bytes(1, 2, 256, byte);
      check_constant_rows(&bytes, 127 * sign);
      free_guarded_buffers();
    }
}

/// Every weight is d * 63 * 31 - 31 d * 63, from terms whose sums need more than 24 bits.
static void test_weights_that_cancel_give_zero(void **state) {
  (void)state;
  const sennit_operand weights = make_blocks((block_type){SENNIT_Q5_K, {0, 2}}, 1, 1, 1, 255);
  set_block_scale(&weights, 0, 0, encode_nearest(SENNIT_F16, 61));
  set_block_scale(&weights, 0, 2, encode_nearest(SENNIT_F16, 61 * 31));
  for (int64_t i = 0; i < 3; ++i) {
    const sennit_activations activations = {
        make_operand(activation_formats[i], 1, 2, 256, LAYOUT_ROW_MAJOR)};
    fill_constant(&activations.operand, 127, 0x3F800000);
    set_element_code(&activations.operand, 0, 0, 7, 0);
    const sennit_result result = make_result(SENNIT_F32, 2, 1, LAYOUT_ROW_MAJOR, false);
    ASSERT_OK(sennit_matmul(context, &activations, &weights, &result));
    assert_true(get_result_value(&result, 0, 0) == 0 && get_result_value(&result, 1, 0) == 0);
  }
}

static void test_hazards_take_the_fallback(void **state) {
  (void)state;
  for (int64_t i = 0; i <= COUNT_OF(block_types); ++i) {
    sennit_operand weights;
    if (i < COUNT_OF(block_types)) {
      weights = make_blocks(block_types[i], 1, 3, 2, -1);
      set_block_scale(&weights, 3, block_types[i].scale_offsets[0], 0x7E00);
    } else {
      weights = make_groups((sennit_format){SENNIT_U4_AFFINE, SENNIT_F32, 1, 32}, 1, 3, 80);
      memcpy(weights.scales.data, &(float){1e30f}, 4);
      shuffle_groups(&weights);
    }
    const sennit_activations activations = {
        make_operand(activation_formats[1], 1, 2, weights.depth, LAYOUT_ROW_MAJOR)};
    fill_operand(&activations.operand, FILL_GAUSSIAN);
    set_scale_code(&activations.operand, 0, 1, 0, 0x60000000);
    check_affine_matmul(&activations, &weights, FILL_ADVERSARIAL);
  }
}

static void test_packed_weights_stay_near_their_stored_size(void **state) {
  (void)state;
  for (int64_t i = 0; i < COUNT_OF(block_types); ++i) {
    const sennit_storage_block block = sennit_get_storage_block(block_types[i].type);
    int64_t bytes;
    ASSERT_OK(sennit_packed_weights_bytes(
        context, &(sennit_operand){{block_types[i].type}, 8, 768, 2048}, &bytes));
    assert_in_range(bytes, 1, 2048 / block.value_count * block.unit_count * 8 * 768 * 11 / 10);
  }
}

static void test_malformed_operands_are_refused(void **state) {
  (void)state;
  sennit_operand weights = make_blocks(block_types[5], 1, 2, 1, 0);
  sennit_activations activations = {weights};
  const sennit_result result = make_result(SENNIT_F32, 2, 2, LAYOUT_ROW_MAJOR, false);
  ASSERT_FAILS(sennit_matmul(context, &activations, &weights, &result),
               "q4_k is a format for weights only");
  activations.operand = make_operand((sennit_format){SENNIT_F32}, 1, 2, 64, LAYOUT_ROW_MAJOR);
  weights.depth = 64;
  ASSERT_FAILS(sennit_matmul(context, &activations, &weights, &result),
               "K is 64, but q4_k needs a multiple of 256");
  weights = make_groups((sennit_format){SENNIT_U4_AFFINE, SENNIT_F16, 1, 20}, 1, 2, 64);
  ASSERT_FAILS(sennit_matmul(context, &activations, &weights, &result), "the group size is 20");
  weights.format.block_depth = 32;
  shuffle_groups(&weights);
  int32_t *groups = weights.group_indices.data;
  groups[5] ^= 1;
  ASSERT_FAILS(sennit_matmul(context, &activations, &weights, &result),
               "more than 32 values in group");
  groups[5] = 2;
  ASSERT_FAILS(sennit_dequantize(context, &weights, &activations.operand),
               "group index 5 is 2, but there are 2 groups");
  weights.format.element = SENNIT_INT4_PAIRS;
  ASSERT_FAILS(sennit_matmul(context, &activations, &weights, &result),
               "need u4_affine or u8_affine");
}

int run_affine_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_block_types_multiply_as_their_values),
      TEST(test_zero_points_and_group_indices_multiply_as_their_values),
      TEST(test_dequantizing_applies_the_indexed_group),
      TEST(test_extreme_integers_do_not_overflow),
      TEST(test_weights_that_cancel_give_zero),
      TEST(test_hazards_take_the_fallback),
      TEST(test_packed_weights_stay_near_their_stored_size),
      TEST(test_malformed_operands_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
