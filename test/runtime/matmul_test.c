// Seeded property tests of every kernel against the f64 reference.
#include "pack/packed.h"
#include "reference.h"

static const sennit_format formats[] = {
    {SENNIT_F32},
    {SENNIT_BF16},
    {SENNIT_F16},
    {SENNIT_E4M3, SENNIT_E8M0, 1, 32},
    {SENNIT_E5M2, SENNIT_E8M0, 1, 32},
    {SENNIT_E2M3, SENNIT_E8M0, 1, 32},
    {SENNIT_E3M2, SENNIT_E8M0, 1, 32},
    {SENNIT_E2M1_PAIRS, SENNIT_E8M0, 1, 32},
    {SENNIT_MXINT8, SENNIT_E8M0, 1, 32},
    {SENNIT_I8, SENNIT_F32, 1, 32},
    {SENNIT_E4M3, SENNIT_F32, 1, 128},
    {SENNIT_E4M3, SENNIT_F32, 128, 128},
    {SENNIT_E2M1_PAIRS, SENNIT_E4M3, 1, 16},
    {SENNIT_INT4_PAIRS, SENNIT_F16, 1, 32},
    // The rest vary what the formats above already cover.
    {SENNIT_E2M1, SENNIT_E8M0, 1, 32},
    {SENNIT_I8, SENNIT_F16, 1, 32},
    {SENNIT_I8, SENNIT_F32, 1, 1000000},
    {SENNIT_E2M1_PAIRS, SENNIT_E8M0, 2, 96},
    {SENNIT_E4M3, SENNIT_E8M0, 8, 16},
    {SENNIT_E5M2, SENNIT_E8M0, 3, 7},
    {SENNIT_E4M3},
    {SENNIT_I8},
};
enum { MAIN_FORMAT_COUNT = 14 };

static sennit_format get_random_format(void) {
  return formats[get_random_int(0, COUNT_OF(formats) - 1)];
}
static layout get_random_layout(void) { return (layout)get_random_int(0, LAYOUT_COUNT - 1); }
static int64_t get_nr(void) {
  return sennit_get_panel_width(context->settings.isa, &context->settings.cpu);
}

static sennit_operand make_filled_operand(sennit_format format, int64_t expert_count,
                                          int64_t row_count, int64_t k_size, fill_mode fill_kind) {
  sennit_operand operand =
      make_operand(format, expert_count, row_count, k_size, get_random_layout());
  fill_operand(&operand, fill_kind);
  if (format.scale == SENNIT_E4M3) {
    float *global_scales = allocate_guarded(expert_count * 4);
    for (int64_t expert = 0; expert < expert_count; ++expert)
      global_scales[expert] =
          (float)get_random_int(1, 2) * (fill_kind == FILL_INTEGERS ? 1 : 0.37f);
    operand.expert_scales = (sennit_view){global_scales, .expert_stride = 1};
  }
  return operand;
}

static sennit_result make_random_result(int64_t row_count, int64_t column_count) {
  static const sennit_type types[] = {SENNIT_F32,  SENNIT_F32, SENNIT_F32,
                                      SENNIT_BF16, SENNIT_F16, SENNIT_F64};
  return make_result(types[get_random_int(0, COUNT_OF(types) - 1)], row_count, column_count,
                     get_random_layout(), get_random_int(0, 1));
}

static void check_random_matmul(sennit_format lhs, sennit_format rhs, int64_t row_count,
                                int64_t column_count, int64_t k_size, fill_mode fill_kind) {
  const sennit_activations activations = {
      make_filled_operand(lhs, 1, row_count, k_size, fill_kind)};
  const sennit_operand weights = make_filled_operand(rhs, 1, column_count, k_size, fill_kind);
  const sennit_result result =
      fill_kind == FILL_GAUSSIAN
          ? make_result(SENNIT_F32, row_count, column_count, LAYOUT_ROW_MAJOR, false)
          : make_random_result(row_count, column_count);
  check_matmul(&activations, &weights, &result, fill_kind);
  free_guarded_buffers();
}

static void override_blocking_randomly(void) {
  const sennit_blocking small = {get_random_int(1, 20), get_random_int(1, 70),
                                 get_random_int(1, 100)};
  sennit_context_set_blocking(context, get_random_int(0, 1) ? small : (sennit_blocking){0});
}

static void test_every_format_pair_matches_reference(void **state) {
  (void)state;
  const int64_t count = is_emulated ? MAIN_FORMAT_COUNT : COUNT_OF(formats);
  for (int64_t pair = 0; pair < count * count; ++pair)
    for (int iteration = 0; iteration < (is_emulated ? 2 : 2 * FILL_COUNT); ++iteration) {
      override_blocking_randomly();
      check_random_matmul(
          formats[pair / count], formats[pair % count],
          iteration % 2 ? get_random_int(1, 4) : get_random_int(13, is_emulated ? 18 : 36),
          get_random_int(1, is_emulated ? 24 : 80), get_random_int(1, is_emulated ? 80 : 330),
          (fill_mode)((iteration + pair) % FILL_COUNT));
    }
}

/// Finds formats that reach each kernel of the table, and gives it every row count up to two tiles.
static void test_every_kernel_handles_every_row_count(void **state) {
  (void)state;
  for (const sennit_kernel *const *entry = context->settings.isa->kernels; *entry; ++entry) {
    const sennit_kernel *kernel = *entry;
    if (kernel->dense || kernel->features & ~context->settings.cpu.features)
      continue;
    const int64_t mr = kernel->mr ? kernel->mr : get_nr();
    const int64_t k_granule =
        kernel->compute_type == SENNIT_I8 ? SENNIT_SUPER_BLOCK_K : SENNIT_K_PADDING;
    int run_count = 0;
    for (int64_t row_count = 1; row_count <= 2 * mr + 20;
         row_count += is_emulated && row_count > 16 ? mr / 2 + 1 : 1)
      for (int attempt = 0, match_count = 0; attempt < 2000 && match_count < (is_emulated ? 1 : 6);
           ++attempt) {
        const sennit_format lhs = get_random_format(), rhs = get_random_format();
        const int64_t k_size =
            get_random_int(1, is_emulated && row_count > 16 ? 40 : 2 * k_granule + 70);
        if (strcmp(sennit_kernel_name(context, &lhs, &rhs, row_count, k_size), kernel->name) != 0)
          continue;
        sennit_context_set_blocking(context, (sennit_blocking){.depth = get_random_int(0, 1)});
        check_random_matmul(lhs, rhs, row_count,
                            get_random_int(1, (kernel->tile_panels + 1) * get_nr() + 9), k_size,
                            (fill_mode)(run_count++ % FILL_COUNT));
        ++match_count;
      }
    for (int64_t row_count = 1; row_count <= 2 * mr + 1; ++row_count)
      run_count += check_affine_kernel(kernel->name, row_count);
    if (run_count == 0)
      fail_msg("no format reaches %s", kernel->name);
  }
}

static void test_empty_shapes_are_accepted(void **state) {
  (void)state;
  for (int zeros = 1; zeros < 8; ++zeros)
    for (int iteration = 0; iteration < 4; ++iteration)
      check_random_matmul(get_random_format(), get_random_format(), zeros & 1 ? 0 : 7,
                          zeros & 2 ? 0 : 5, zeros & 4 ? 0 : 33, FILL_INTEGERS);
}

static void test_sizes_above_default_blocking_match_reference(void **state) {
  (void)state;
  if (is_emulated)
    skip();
  const sennit_format mxfp8 = sennit_mx_format(SENNIT_E4M3);
  const sennit_format mxfp4 = sennit_mx_format(SENNIT_E2M1_PAIRS);
  check_random_matmul(mxfp8, mxfp8, 530, 70, 600, FILL_GAUSSIAN);
  check_random_matmul(mxfp4, mxfp4, 45, 300, 2100, FILL_GAUSSIAN);
  check_random_matmul((sennit_format){SENNIT_F32}, mxfp4, 1, 130, 14336, FILL_GAUSSIAN);
  check_random_matmul((sennit_format){SENNIT_BF16}, mxfp8, 2, 3000, 96, FILL_INTEGERS);
}

static sennit_indices make_random_indices(int64_t count, int64_t max_value, int64_t *sum) {
  const bool is_i64 = get_random_int(0, 1);
  const int64_t stride = get_random_int(1, 2);
  void *data = allocate_guarded(count * stride * 8);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t value = get_random_int(0, 2) ? get_random_int(0, max_value) : 0;
    *sum += value;
    if (is_i64)
      ((int64_t *)data)[i * stride] = value;
    else
      ((int32_t *)data)[i * stride] = (int32_t)value;
  }
  return (sennit_indices){data, is_i64 ? SENNIT_I64 : SENNIT_I32, count, stride};
}

static void test_grouped_and_gathered_rows_match_reference(void **state) {
  (void)state;
  for (int iteration = 0; iteration < (is_emulated ? 18 : 150); ++iteration) {
    const fill_mode fill_kind = (fill_mode)(iteration % FILL_COUNT);
    const int64_t expert_count = get_random_int(0, 5),
                  k_size = get_random_int(0, is_emulated ? 50 : 300);
    const int64_t column_count = get_random_int(1, is_emulated ? 20 : 70);
    int64_t row_count = get_random_int(0, 1) * get_random_int(1, 9), ignored = 0;
    sennit_activations activations = {
        .counts = make_random_indices(expert_count, iteration % 2 ? 5 : 24, &row_count)};
    const bool has_gather = get_random_int(0, 1);
    if (has_gather)
      activations.gather = make_random_indices(row_count, 10, &ignored);
    activations.operand =
        make_filled_operand(get_random_format(), 1, has_gather ? 11 : row_count, k_size, fill_kind);
    const sennit_operand weights =
        make_filled_operand(get_random_format(), expert_count, column_count, k_size, fill_kind);
    const sennit_result result = make_random_result(row_count, column_count);
    override_blocking_randomly();
    check_matmul(&activations, &weights, &result, fill_kind);
    free_guarded_buffers();
  }
}

static sennit_buffer allocate_packed_buffer(const sennit_operand *weights) {
  sennit_buffer packed;
  ASSERT_OK(sennit_packed_weights_bytes(context, weights, &packed.bytes));
  packed.data = allocate_guarded(packed.bytes);
  return packed;
}

/// Also prepacks each expert into a guard-page buffer. With many rows, the work items of the second
/// call pack their own activations.
static void test_results_are_independent_of_threads_and_blocking(void **state) {
  (void)state;
  for (int iteration = 0; iteration < (is_emulated ? 4 : 40); ++iteration) {
    const bool is_skinny = iteration % 3 == 2;
    const int64_t column_count = get_random_int(1, (is_skinny ? 1 : 3) * get_nr() + 9);
    const int64_t k_size = get_random_int(1, is_emulated ? 70 : is_skinny ? 200 : 700);
    int64_t row_count = is_skinny ? 96 : 0;
    sennit_activations activations = {
        .counts =
            make_random_indices(3, (is_emulated ? 20 : 60) * (is_skinny ? 3 : 1), &row_count)};
    activations.operand =
        make_filled_operand(get_random_format(), 1, row_count, k_size, FILL_ADVERSARIAL);
    const sennit_operand weights =
        make_filled_operand(get_random_format(), 3, column_count, k_size, FILL_ADVERSARIAL);
    const sennit_result first =
        make_result(SENNIT_F32, row_count, column_count, LAYOUT_ROW_MAJOR, false);
    const sennit_result second =
        make_result(SENNIT_F32, row_count, column_count, LAYOUT_COLUMN_MAJOR, false);
    ASSERT_OK(sennit_context_set_threads(context, 1));
    sennit_context_set_blocking(context, (sennit_blocking){0});
    ASSERT_OK(sennit_matmul(context, &activations, &weights, &first));

    ASSERT_OK(sennit_context_set_threads(context, is_skinny ? 1 + iteration % 2
                                                            : (int)get_random_int(2, 7)));
    if (!is_skinny || get_random_int(0, 1))
      sennit_context_set_blocking(context,
                                  (sennit_blocking){get_random_int(0, 20), get_random_int(0, 40)});
    const sennit_buffer packed = allocate_packed_buffer(&weights);
    for (int64_t expert = 2; expert >= 0; --expert) {
      sennit_operand expert_weights = weights;
      expert_weights.elements.data = (char *)expert_weights.elements.data +
                                     expert * expert_weights.elements.expert_stride *
                                         sennit_type_bytes(expert_weights.format.element);
      if (expert_weights.scales.data)
        expert_weights.scales.data =
            (char *)expert_weights.scales.data + expert * expert_weights.scales.expert_stride *
                                                     sennit_type_bytes(expert_weights.format.scale);
      if (expert_weights.expert_scales.data)
        expert_weights.expert_scales.data = (float *)expert_weights.expert_scales.data + expert;
      ASSERT_OK(sennit_pack_expert(context, &expert_weights, expert, packed));
    }
    ASSERT_OK(sennit_matmul_packed(context, &activations, packed, &second));
    assert_same_results(&first, &second);
    free_guarded_buffers();
  }
}

/// Work items pack their rows in chunks, or read them unpacked. A small L2 gives several chunks.
static void test_skinny_matmuls_match_reference(void **state) {
  (void)state;
  context->settings.cpu.level2_bytes = 48 << 10;
  for (int iteration = 0; iteration < (is_emulated ? 6 : 120); ++iteration) {
    const fill_mode fill_kind = (fill_mode)(iteration % FILL_COUNT);
    const int64_t row_count = get_random_int(97, is_emulated ? 110 : 260);
    const int64_t column_count = get_random_int(1, iteration % 4 ? get_nr() / 4 : get_nr() + 17);
    const int64_t k_size = get_random_int(1, is_emulated ? 40 : 300);
    const sennit_format format =
        iteration % 2 ? get_random_format() : formats[get_random_int(0, 1)];
    const sennit_activations activations = {
        make_filled_operand(format, 1, row_count, k_size, fill_kind)};
    const sennit_operand weights =
        make_filled_operand(get_random_format(), 1, column_count, k_size, fill_kind);
    const sennit_result first =
        make_result(SENNIT_F32, row_count, column_count, LAYOUT_ROW_MAJOR, false);
    const sennit_result second =
        make_result(SENNIT_F32, row_count, column_count, get_random_layout(), false);
    ASSERT_OK(sennit_context_set_threads(context, 7));
    check_matmul(&activations, &weights, &first, fill_kind);

    ASSERT_OK(sennit_context_set_threads(context, 1));
    const sennit_buffer packed = allocate_packed_buffer(&weights);
    ASSERT_OK(sennit_pack_weights(context, &weights, packed));
    ASSERT_OK(sennit_matmul_packed(context, &activations, packed, &second));
    assert_same_results(&first, &second);
    free_guarded_buffers();
  }
}

/// The same values in another layout. With `has_padding`, they are the corner of a larger operand
/// whose sides are powers of two, and whose other codes are all ones.
static sennit_operand copy_with_layout(const sennit_operand *operand, layout order,
                                       bool has_padding) {
  int64_t row_count = operand->rows, k_size = operand->depth;
  if (has_padding) {
    row_count = (int64_t)2 << ilogb((double)row_count);
    k_size = (int64_t)2 << ilogb((double)k_size);
  }
  sennit_operand copy = make_operand(operand->format, 1, row_count, k_size, order);
  copy.rows = operand->rows;
  copy.depth = operand->depth;
  copy.expert_scales = operand->expert_scales;
  for (int64_t row = 0; row < copy.rows; ++row)
    for (int64_t k = 0; k < copy.depth; ++k) {
      set_element_code(&copy, 0, row, k, get_element_code(operand, 0, row, k));
      if (copy.format.scale != SENNIT_NONE && k % copy.format.block_depth == 0)
        set_scale_code(&copy, 0, row, k, get_scale_code(operand, 0, row, k));
    }
  return copy;
}

/// Strided weights are packed by other loops than contiguous ones, and are never read unpacked.
static void check_dense_layouts(const sennit_operand *weights, int64_t iteration_count) {
  static const sennit_format activation_formats[] = {
      {SENNIT_F32}, {SENNIT_BF16}, {SENNIT_I8, SENNIT_F32, 1, 32}};
  const sennit_operand strided = copy_with_layout(weights, LAYOUT_STRIDED, false);
  const sennit_buffer expected = allocate_packed_buffer(weights),
                      actual = allocate_packed_buffer(weights);
  ASSERT_OK(sennit_pack_weights(context, &strided, expected));
  const int64_t header = sizeof(sennit_packed_weights);
  for (layout order = LAYOUT_ROW_MAJOR; order <= LAYOUT_COLUMN_MAJOR; ++order) {
    sennit_operand dense = copy_with_layout(weights, order, get_random_int(0, 2) == 0);
    if (get_random_int(0, 3) == 0)
      dense.scales = copy_with_layout(weights, LAYOUT_COLUMN_MAJOR - order, false).scales;
    memset(actual.data, 0xFF, (size_t)actual.bytes);
    ASSERT_OK(sennit_pack_weights(context, &dense, actual));
    assert_memory_equal((char *)actual.data + header, (char *)expected.data + header,
                        (size_t)(actual.bytes - header));
    for (int64_t iteration = 0, first = get_random_int(0, 2); iteration < iteration_count;
         ++iteration) {
      const int64_t row_count = get_random_int(1, get_random_int(0, 2) ? 3 : 13);
      const sennit_activations activations = {
          make_filled_operand(activation_formats[(first + iteration) % 3], 1, row_count,
                              weights->depth, FILL_GAUSSIAN)};
      const sennit_result from_unpacked =
          make_result(SENNIT_F32, row_count, dense.rows, LAYOUT_ROW_MAJOR, false);
      const sennit_result from_packed =
          make_result(SENNIT_F32, row_count, dense.rows, LAYOUT_ROW_MAJOR, false);
      ASSERT_OK(sennit_matmul(context, &activations, &dense, &from_unpacked));
      ASSERT_OK(sennit_matmul_packed(context, &activations, expected, &from_packed));
      assert_same_results(&from_unpacked, &from_packed);
    }
  }
  free_guarded_buffers();
}

/// The shapes span several source tiles and nc blocks.
static void test_unpacked_and_packed_weights_give_identical_results(void **state) {
  (void)state;
  for (int64_t i = 0; i < COUNT_OF(formats); ++i)
    for (int iteration = 0; iteration < (is_emulated ? 1 : 4); ++iteration) {
      const bool has_large_k = (iteration + i * is_emulated) % 2;
      const int64_t column_count = has_large_k ? get_random_int(1, is_emulated ? 9 : 40)
                                               : get_random_int(1, is_emulated ? 70 : 200);
      const int64_t k_size = has_large_k ? get_random_int(500, is_emulated ? 600 : 1200)
                                         : get_random_int(1, is_emulated ? 70 : 150);
      const sennit_operand weights = make_filled_operand(
          formats[i], 1, column_count, k_size, iteration == 3 ? FILL_ADVERSARIAL : FILL_GAUSSIAN);
      check_dense_layouts(&weights, is_emulated ? 1 : 3);
    }
  ASSERT_OK(sennit_context_set_threads(context, 1));
  for (int i = 0; !is_emulated && i < 2; ++i) {
    const sennit_operand weights =
        make_filled_operand(formats[i ? 7 : 0], 1, i ? 4200 : 1100, 33, FILL_GAUSSIAN);
    check_dense_layouts(&weights, 3);
  }
}

/// One special value sends its panel to the f64 fallback, at any index in a source tile.
static void test_single_special_value_in_unpacked_weights_is_detected(void **state) {
  (void)state;
  static const struct {
    sennit_type type;
    uint32_t code;
  } specials[] = {
      {SENNIT_BF16, 0x807F}, {SENNIT_BF16, 1}, {SENNIT_E4M3, 0xFF}, {SENNIT_E5M2, 0x7C}};
  for (int iteration = 0; iteration < (is_emulated ? 8 : 64); ++iteration) {
    const int64_t column_count = get_random_int(1, is_emulated ? 30 : 140),
                  k_size = get_random_int(1, 70);
    const sennit_operand weights = make_operand((sennit_format){specials[iteration / 2 % 4].type},
                                                1, column_count, k_size, (layout)(iteration % 2));
    const sennit_activations activations = {
        make_operand((sennit_format){SENNIT_BF16}, 1, 1, k_size, LAYOUT_ROW_MAJOR)};
    fill_constant(&weights, 0, 0);
    fill_constant(&activations.operand, 0x1p60, 0);
    set_element_code(&weights, 0, get_random_int(0, column_count - 1),
                     get_random_int(0, k_size - 1), specials[iteration / 2 % 4].code);
    const sennit_result result = make_result(SENNIT_F32, 1, column_count, LAYOUT_ROW_MAJOR, false);
    check_matmul(&activations, &weights, &result, FILL_INTEGERS);
    free_guarded_buffers();
  }
}

static void test_stale_scratch_does_not_affect_results(void **state) {
  (void)state;
  ASSERT_OK(sennit_context_set_threads(context, 1));
  for (int iteration = 0; iteration < (is_emulated ? 3 : 30); ++iteration) {
    const sennit_format lhs = formats[iteration % 2], rhs = formats[iteration % 3];
    const sennit_activations activations = {make_filled_operand(lhs, 1, 20, 64, FILL_INTEGERS)};
    const sennit_operand weights = make_operand(rhs, 1, 7, 64, LAYOUT_ROW_MAJOR); // All NaN.
    const sennit_result result = make_result(SENNIT_F32, 20, 7, LAYOUT_ROW_MAJOR, false);
    ASSERT_OK(sennit_matmul(context, &activations, &weights, &result));
    assert_true(isnan(get_result_value(&result, 0, 0)));
    check_random_matmul(lhs, rhs, 20, 7, get_random_int(33, 63), FILL_INTEGERS);
  }
}

static void test_experts_without_rows_are_never_read(void **state) {
  (void)state;
  const sennit_format format = sennit_mx_format(SENNIT_E4M3);
  const sennit_operand first = make_filled_operand(format, 1, 9, 64, FILL_INTEGERS);
  sennit_activations activations = {make_filled_operand(format, 1, 3, 64, FILL_INTEGERS)};
  const sennit_result expected = make_result(SENNIT_F32, 3, 9, LAYOUT_ROW_MAJOR, false);
  check_matmul(&activations, &first, &expected, FILL_INTEGERS);

  sennit_operand both = first;
  both.experts = 2;
  both.elements.expert_stride = both.scales.expert_stride = INT64_MAX / 4;
  activations.counts = (sennit_indices){(int32_t[]){3, 0}, SENNIT_I32, 2, 1};
  const sennit_result actual = make_result(SENNIT_F32, 3, 9, LAYOUT_ROW_MAJOR, false);
  ASSERT_OK(sennit_matmul(context, &activations, &both, &actual));
  assert_same_results(&expected, &actual);
}

static void test_packed_mxfp8_stays_within_five_percent(void **state) {
  (void)state;
  const sennit_operand weights = {sennit_mx_format(SENNIT_E4M3), 1, 4096, 4096};
  int64_t bytes;
  ASSERT_OK(sennit_packed_weights_bytes(context, &weights, &bytes));
  assert_in_range(bytes, 4096 * (4096 + 128), 4096 * (4096 + 128) / 100 * 105);
}

int run_matmul_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_every_format_pair_matches_reference),
      TEST(test_every_kernel_handles_every_row_count),
      TEST(test_empty_shapes_are_accepted),
      TEST(test_sizes_above_default_blocking_match_reference),
      TEST(test_grouped_and_gathered_rows_match_reference),
      TEST(test_results_are_independent_of_threads_and_blocking),
      TEST(test_skinny_matmuls_match_reference),
      TEST(test_unpacked_and_packed_weights_give_identical_results),
      TEST(test_single_special_value_in_unpacked_weights_is_detected),
      TEST(test_stale_scratch_does_not_affect_results),
      TEST(test_experts_without_rows_are_never_read),
      TEST(test_packed_mxfp8_stays_within_five_percent),
  };
  return cmocka_run_group_tests_name("matmul", tests, NULL, NULL);
}
