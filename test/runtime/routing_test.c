// Route, dispatch and combine against their definitions.
#include "harness.h"
#include "sennit/routing.h"

#include <math.h>
#include <string.h>

enum { MAX_EXPERTS = 200 };

/// Returns the first index of the maximum that is not excluded, and excludes it. NaN ranks highest.
static int64_t select_best(const double *values, bool *is_excluded, int64_t count) {
  int64_t best = -1;
  for (int64_t i = 0; i < count; ++i)
    if (!is_excluded[i] && (best < 0 || (!isnan(values[best]) && !(values[i] <= values[best]))))
      best = i;
  is_excluded[best] = true;
  return best;
}

static void drop_groups(const sennit_routing *routing, const double *keys, bool *is_excluded) {
  const int64_t group_size = routing->experts / routing->groups;
  double sums[MAX_EXPERTS];
  bool is_kept[MAX_EXPERTS] = {0};
  for (int64_t group = 0; group < routing->groups; ++group) {
    const double
        *group_keys = keys + group * group_size,
        best = group_keys[select_best(group_keys, is_excluded + group * group_size, group_size)];
    sums[group] =
        (float)(best +
                group_keys[select_best(group_keys, is_excluded + group * group_size, group_size)]);
  }
  for (int64_t i = 0; i < routing->top_groups; ++i)
    select_best(sums, is_kept, routing->groups);
  for (int64_t i = 0; i < routing->experts; ++i)
    is_excluded[i] = !is_kept[i / group_size];
}

static void check_token(const sennit_routing *routing, const sennit_logits *logits, int64_t token,
                        const int32_t *ids, const float *weights) {
  const int64_t expert_count = routing->experts;
  const bool is_softmax = routing->scoring == SENNIT_SCORE_SOFTMAX;
  const bool limits_groups = routing->top_groups < routing->groups;
  double keys[MAX_EXPERTS], scores[MAX_EXPERTS], largest = -INFINITY, total = 0,
                                                 selected_sum = 1e-20;
  for (int64_t i = 0; i < expert_count; ++i) {
    keys[i] = logits->values[token * expert_count + i] + (logits->bias ? logits->bias[i] : 0);
    largest = fmax(largest, keys[i]);
  }
  for (int64_t i = 0; i < expert_count; ++i)
    total += scores[i] = is_softmax ? exp(keys[i] - largest) : 1 / (1 + exp(-keys[i]));
  for (int64_t i = 0; i < expert_count; ++i) {
    scores[i] /= is_softmax ? total : 1;
    if (logits->selection_bias || limits_groups)
      keys[i] = (float)scores[i] + (logits->selection_bias ? logits->selection_bias[i] : 0);
  }
  bool is_excluded[MAX_EXPERTS] = {0};
  if (limits_groups)
    drop_groups(routing, keys, is_excluded);
  for (int64_t slot = 0; slot < routing->top_k; ++slot) {
    assert_int_equal(ids[slot], select_best(keys, is_excluded, expert_count));
    selected_sum += scores[ids[slot]];
  }
  for (int64_t slot = 0; slot < routing->top_k; ++slot) {
    const double expected =
        scores[ids[slot]] / (routing->normalize ? selected_sum : 1) * routing->scale;
    if (isnan(expected))
      assert_true(isnan(weights[slot]));
    else
      assert_near(weights[slot], expected, 2e-6);
  }
}

/// Few distinct values, so that ties are common and near ties absent, with a rare special one.
static float *make_levels(int64_t count, int64_t level_count, float step, bool has_specials) {
  const float specials[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0F};
  float *values = allocate_guarded(count * 4);
  for (int64_t i = 0; i < count; ++i)
    values[i] = has_specials && get_random_int(0, 60) == 0
                    ? specials[get_random_int(0, COUNT_OF(specials) - 1)]
                    : (float)get_random_int(-level_count, 0) * step;
  return values;
}

static void test_routing_follows_its_definition(void **state) {
  (void)state;
  sennit_context *portable = create_context();
  ASSERT_OK(sennit_context_set_isa(portable, "portable"));
  for (int iteration = 0; iteration < (is_emulated ? 16 : 320); ++iteration) {
    const int64_t group_count = iteration & 4 ? get_random_int(2, 5) : 1,
                  top_groups = get_random_int(1, group_count);
    const int64_t group_size =
        get_random_int(group_count > 1 ? 2 : 1, (iteration % 3 ? 70 : MAX_EXPERTS) / group_count);
    const int64_t expert_count = group_count * group_size,
                  token_count = get_random_int(1, is_emulated ? 9 : 40);
    const int64_t top_k = get_random_int(
        1, iteration % 5 && top_groups * group_size > 10 ? 10 : top_groups * group_size);
    const sennit_routing routing = {expert_count, top_k,       iteration & 1, iteration & 2,
                                    2.5F,         group_count, top_groups};
    const sennit_logits logits = {
        make_levels(token_count * expert_count,
                    group_count > 1 ? 1 + iteration % 7 : iteration % 50, 0.125F,
                    iteration % 7 < 2),
        token_count,
        iteration % 3 ? NULL : make_levels(expert_count, 1, group_count > 1 ? 0.25F : -2, false),
        iteration & 8 ? make_levels(expert_count, 2, 0.37F, false) : NULL};
    int32_t *ids = allocate_guarded(token_count * top_k * 4),
            *other_ids = allocate_guarded(token_count * top_k * 4);
    float *weights = allocate_guarded(token_count * top_k * 4),
          *other_weights = allocate_guarded(token_count * top_k * 4);
    ASSERT_OK(sennit_route(context, &routing, &logits, ids, weights));
    ASSERT_OK(sennit_route(portable, &routing, &logits, other_ids, other_weights));
    for (int64_t token = 0; token < token_count; ++token)
      check_token(&routing, &logits, token, ids + token * top_k, weights + token * top_k);
    for (int64_t i = 0; i < token_count * top_k; ++i)
      assert_true(ids[i] == other_ids[i] && (weights[i] == other_weights[i] || isnan(weights[i])));
    free_guarded_buffers();
  }
  sennit_context_destroy(portable);
}

static void test_selection_bias_does_not_affect_weights(void **state) {
  (void)state;
  const sennit_routing routing = {2, 2, SENNIT_SCORE_SIGMOID, true, 1, 1, 1};
  const sennit_logits logits = {(float[]){-17, -18}, 1, NULL, (float[]){12, 12}};
  int32_t ids[2];
  float weights[2];
  ASSERT_OK(sennit_route(context, &routing, &logits, ids, weights));
  assert_true(ids[0] == 0 && ids[1] == 1);
  assert_near(weights[0], 0.7311, 1e-4);
  assert_near(weights[1], 0.2689, 2e-4);
}

static void test_special_logits_give_distinct_ids_in_range(void **state) {
  (void)state;
  const float specials[] = {NAN, -NAN, INFINITY, -INFINITY, 0, -0.0F, 1, 3e38F, -3e38F};
  for (int iteration = 0; iteration < 200; ++iteration) {
    const int64_t group_count = get_random_int(1, 4), group_size = get_random_int(2, 19);
    const int64_t top_groups = get_random_int(1, group_count),
                  top_k = get_random_int(1, top_groups * group_size);
    const sennit_routing routing = {
        group_count * group_size, top_k, iteration % 2, true, 1, group_count, top_groups};
    float *values = allocate_guarded(routing.experts * 4);
    for (int64_t i = 0; i < routing.experts; ++i)
      values[i] = specials[get_random_int(0, iteration % COUNT_OF(specials))];
    int32_t *ids = allocate_guarded(top_k * 4);
    const sennit_logits logits = {values, 1, NULL, iteration % 3 ? NULL : values};
    ASSERT_OK(sennit_route(context, &routing, &logits, ids, allocate_guarded(top_k * 4)));
    for (int64_t i = 0; i < top_k; ++i) {
      assert_in_range(ids[i], 0, routing.experts - 1);
      for (int64_t j = 0; j < i; ++j)
        assert_int_not_equal(ids[i], ids[j]);
    }
    free_guarded_buffers();
  }
}

static void test_dispatch_is_a_stable_sort(void **state) {
  (void)state;
  int32_t counts[4], token_ids[6], expert_ids[6], row_indices[6];
  const sennit_row_order order = {counts, token_ids, expert_ids, row_indices};
  const sennit_indices ids = {(int64_t[]){3, 0, 3, 3, 0, 1}, SENNIT_I64, 6, 1};
  ASSERT_OK(sennit_dispatch(context, &ids, 2, 4, &order));
  assert_memory_equal(counts, ((int32_t[]){2, 1, 0, 3}), sizeof counts);
  assert_memory_equal(token_ids, ((int32_t[]){0, 2, 2, 0, 1, 1}), sizeof token_ids);
  assert_memory_equal(expert_ids, ((int32_t[]){0, 0, 1, 3, 3, 3}), sizeof expert_ids);
  assert_memory_equal(row_indices, ((int32_t[]){3, 0, 4, 5, 1, 2}), sizeof row_indices);
  ASSERT_FAILS(sennit_dispatch(context, &ids, 2, 3, &order), "ids[0][0] is 3, but there are 3");
  ASSERT_FAILS(sennit_dispatch(context, &ids, 4, 4, &order), "cannot dispatch 6 ids, 4 to a token");
}

static void test_chunked_dispatch_is_a_stable_sort(void **state) {
  (void)state;
  enum { TOP_K = 3, SLOTS = 8501 * TOP_K, EXPERTS = 29 };
  int32_t *values = allocate_guarded(SLOTS * 8);
  for (int64_t slot = 0; slot < SLOTS; ++slot)
    values[2 * slot] = (int32_t)(slot % 5 ? 2 * get_random_int(0, EXPERTS / 2 - 1) : 7);
  const sennit_indices ids = {values, SENNIT_I32, SLOTS, 2};
  const sennit_row_order order = {allocate_guarded(EXPERTS * 4), allocate_guarded(SLOTS * 4),
                                  allocate_guarded(SLOTS * 4), allocate_guarded(SLOTS * 4)};
  ASSERT_OK(sennit_context_set_threads(context, 3));
  ASSERT_OK(sennit_dispatch(context, &ids, TOP_K, EXPERTS, &order));
  for (int32_t expert = 0, row = 0; expert < EXPERTS; ++expert) {
    const int32_t first = row;
    for (int64_t slot = 0; slot < SLOTS; ++slot)
      if (values[2 * slot] == expert) {
        assert_true(order.places[slot] == row && order.tokens[row] == slot / TOP_K &&
                    order.experts[row] == expert);
        ++row;
      }
    assert_int_equal(order.counts[expert], row - first);
  }
  values[2 * 8000] = -1;
  values[2 * 8600] = EXPERTS;
  ASSERT_FAILS(sennit_dispatch(context, &ids, TOP_K, EXPERTS, &order), "ids[2666][2] is -1");
}

static void test_combining_sums_in_slot_order(void **state) {
  (void)state;
  for (int iteration = 0; iteration < (is_emulated ? 5 : 40); ++iteration) {
    const int64_t row_count = 3, top_k = 1 + iteration % 5, token_count = get_random_int(1, 5);
    const int64_t column_count =
        iteration % 4 == 3 ? get_random_int(2049, 4200) : get_random_int(1, 70);
    const float *values = make_levels(row_count * column_count, 1000, 0.1F, false);
    const float *weights = make_levels(token_count * top_k, 1000, 0.1F, false);
    int32_t *row_indices = allocate_guarded(token_count * top_k * 4);
    for (int64_t slot = 0; slot < token_count * top_k; ++slot)
      row_indices[slot] = (int32_t)get_random_int(0, row_count - 1);
    const sennit_combination combination = {values,  row_count,   column_count, row_indices,
                                            weights, token_count, top_k};
    float *result = allocate_guarded(token_count * column_count * 4);
    ASSERT_OK(sennit_combine(context, &combination, result));
    for (int64_t i = 0; i < token_count * column_count; ++i) {
      float sum = 0;
      for (int64_t slot = i / column_count * top_k; slot < (i / column_count + 1) * top_k; ++slot) {
        const float term =
            weights[slot] * values[row_indices[slot] * column_count + i % column_count];
        sum += term;
      }
      assert_true(result[i] == sum);
    }
    free_guarded_buffers();
  }
}

int run_routing_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_routing_follows_its_definition),
      TEST(test_selection_bias_does_not_affect_weights),
      TEST(test_special_logits_give_distinct_ids_in_range),
      TEST(test_dispatch_is_a_stable_sort),
      TEST(test_chunked_dispatch_is_a_stable_sort),
      TEST(test_combining_sums_in_slot_order),
  };
  return cmocka_run_group_tests_name("routing", tests, NULL, NULL);
}
