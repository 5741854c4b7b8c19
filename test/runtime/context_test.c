// Errors, threads, scratch memory and floating-point state.
#include "core/context.h"
#include "cpu/cpu_count.h"
#include "kernels/kernel.h"
#include "reference.h"

#include <fenv.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct problem {
  sennit_activations activations;
  sennit_operand weights;
  sennit_result result;
} problem;

static problem make_problem(int64_t expert_count, int64_t row_count, int64_t column_count,
                            int64_t k_size) {
  const sennit_format format = sennit_mx_format(SENNIT_E4M3);
  const problem created = {
      {make_operand((sennit_format){SENNIT_F32}, 1, row_count, k_size, LAYOUT_ROW_MAJOR)},
      make_operand(format, expert_count, column_count, k_size, LAYOUT_ROW_MAJOR),
      make_result(SENNIT_F32, row_count, column_count, LAYOUT_ROW_MAJOR, false)};
  fill_operand(&created.activations.operand, FILL_GAUSSIAN);
  fill_operand(&created.weights, FILL_GAUSSIAN);
  return created;
}

static sennit_status run_matmul(const problem *matmul) {
  return sennit_matmul(context, &matmul->activations, &matmul->weights, &matmul->result);
}

static void test_invalid_counts_are_named_and_write_nothing(void **state) {
  (void)state;
  problem grouped = make_problem(2, 5, 4, 32);
  grouped.activations.counts = (sennit_indices){(int64_t[]){2, -3}, SENNIT_I64, 2, 1};
  sennit_enter_op(context, "model.mlir:3:7");
  ASSERT_FAILS(run_matmul(&grouped), "model.mlir:3:7: counts[1] is -3");
  grouped.activations.counts.data = (int64_t[]){2, 4};
  ASSERT_FAILS(run_matmul(&grouped), "sum to 6, but there are only 5 rows");
  grouped.activations.counts.data = (int64_t[]){2, INT64_MAX};
  ASSERT_FAILS(run_matmul(&grouped), "counts[1] is 9223372036854775807");
  grouped.activations.counts = (sennit_indices){(int32_t[]){1, 1, 1}, SENNIT_I32, 3, 1};
  ASSERT_FAILS(run_matmul(&grouped), "2 experts but there are 3 counts");
  grouped.activations.counts.count = 2;
  grouped.activations.gather = (sennit_indices){(int32_t[]){0, 5, 0, 0, 0}, SENNIT_I32, 5, 1};
  ASSERT_FAILS(run_matmul(&grouped), "gather[1] is 5, but there are 5 rows");
  assert_true(isnan(get_result_value(&grouped.result, 0, 0)));
}

static void test_invalid_operands_are_named(void **state) {
  (void)state;
  const problem valid = make_problem(1, 5, 4, 64);
  problem invalid = valid;
  invalid.weights.depth = 32;
  ASSERT_FAILS(run_matmul(&invalid), "K is 64 for the activations but 32 for the weights");
  invalid = valid;
  invalid.result.columns = 3;
  ASSERT_FAILS(run_matmul(&invalid), "the result is 5x3 but the product is 5x4");
  invalid = valid;
  invalid.result.type = SENNIT_I32;
  ASSERT_FAILS(run_matmul(&invalid), "not i32");
  invalid = valid;
  invalid.weights.format.block_depth = 0;
  ASSERT_FAILS(run_matmul(&invalid), "weights: e4m3 elements with e8m0 scales in blocks of 1x0");
  invalid = valid;
  invalid.weights.scales.data = NULL;
  ASSERT_FAILS(run_matmul(&invalid), "weights: the scales are NULL");
  invalid = valid;
  invalid.activations.operand.rows = INT64_MAX;
  ASSERT_FAILS(run_matmul(&invalid), "no valid shape");
  invalid = valid;
  invalid.activations.quantize = (sennit_format){SENNIT_I8, SENNIT_E8M0, 1, 32};
  ASSERT_FAILS(run_matmul(&invalid), "cannot quantize to i8");
  ASSERT_OK(run_matmul(&valid));
}

static void test_packed_weights_are_validated(void **state) {
  (void)state;
  const problem matmul = make_problem(1, 2, 4, 64);
  int64_t bytes;
  ASSERT_OK(sennit_packed_weights_bytes(context, &matmul.weights, &bytes));
  const sennit_buffer packed = {allocate_guarded(bytes), bytes},
                      too_small = {packed.data, bytes - 1};
  ASSERT_FAILS(sennit_matmul_packed(context, &matmul.activations, packed, &matmul.result),
               "holds no weights packed for");
  ASSERT_FAILS(sennit_pack_weights(context, &matmul.weights, too_small), "but the buffer has");
  ASSERT_OK(sennit_pack_weights(context, &matmul.weights, packed));
  ASSERT_FAILS(sennit_matmul_packed(context, &matmul.activations, too_small, &matmul.result),
               "but the buffer has");
  if (strcmp(sennit_context_isa(context), "portable") != 0) {
    ASSERT_OK(sennit_context_set_isa(context, "portable"));
    ASSERT_FAILS(sennit_matmul_packed(context, &matmul.activations, packed, &matmul.result),
                 "holds no weights packed for portable");
  }
}

static void test_missing_instruction_set_is_an_error(void **state) {
  (void)state;
  ASSERT_FAILS(sennit_context_set_isa(context, "mmx"), "no instruction set 'mmx'");
  assert_int_equal(setenv("SENNIT_ISA", "mmx", 1), 0);
  sennit_context_destroy(context);
  context = sennit_context_create();
  const problem matmul = make_problem(1, 2, 4, 64);
  ASSERT_FAILS(run_matmul(&matmul), "'mmx' (from SENNIT_ISA)");
  assert_int_equal(unsetenv("SENNIT_ISA"), 0);
}

static void test_caller_rounding_mode_is_ignored_and_preserved(void **state) {
  (void)state;
  const problem first = make_problem(1, 17, 40, 96);
  problem second = first;
  second.result = make_result(SENNIT_F32, 17, 40, LAYOUT_ROW_MAJOR, false);
  ASSERT_OK(run_matmul(&first));
  assert_int_equal(fesetround(FE_UPWARD), 0);
  assert_int_equal(feclearexcept(FE_ALL_EXCEPT), 0);
  const sennit_status status = run_matmul(&second);
  const int raised = fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
  volatile float one = 1;
  volatile float sum = one + 0x1p-30f;
  assert_int_equal(fesetround(FE_TONEAREST), 0);
  ASSERT_OK(status);
  assert_true(sum > 1);
  assert_int_equal(raised, 0);
  assert_same_results(&first.result, &second.result);
}

static void run_backwards(void *pool, int count, void (*job)(void *, int), void *argument) {
  ++*(int *)pool;
  while (count > 0)
    job(argument, --count);
}

static void test_embedder_pool_runs_the_tasks(void **state) {
  (void)state;
  int call_count = 0;
  const problem matmul = make_problem(1, 20, 300, 32);
  ASSERT_OK(sennit_context_set_threads(context, 3));
  sennit_context_set_pool(context, (sennit_pool){run_backwards, &call_count});
  sennit_context_set_blocking(context, (sennit_blocking){.columns = 1});
  check_matmul(&matmul.activations, &matmul.weights, &matmul.result, FILL_GAUSSIAN);
  assert_true(call_count > 0);
}

static sennit_status fail_at_seven(sennit_context *worker, int64_t index, void *closure) {
  (void)closure;
  return index == 7 ? sennit_fail(worker, SENNIT_IO_ERROR, "task %d", 7) : SENNIT_OK;
}

static sennit_status run_nested_loop(sennit_context *worker, int64_t index, void *closure) {
  return sennit_parallel_for(worker, index, fail_at_seven, closure);
}

static void test_task_failure_reaches_the_caller(void **state) {
  (void)state;
  ASSERT_OK(sennit_context_set_threads(context, 4));
  ASSERT_OK(sennit_parallel_for(context, 8, run_nested_loop, NULL));
  assert_int_equal(sennit_parallel_for(context, 100, run_nested_loop, NULL), SENNIT_IO_ERROR);
  assert_string_equal(sennit_context_error(context), "task 7");
  assert_int_equal(sennit_parallel_shares(context, 100, run_nested_loop, NULL), SENNIT_IO_ERROR);
}

static sennit_status count_run(sennit_context *worker, int64_t index, void *run_counts) {
  (void)worker;
  ++((_Atomic int *)run_counts)[index];
  return SENNIT_OK;
}

/// There may be more ranges than CPUs, and then some have no thread of their own.
static void test_static_ranges_run_each_task_once(void **state) {
  (void)state;
  enum { MAX_TASK_COUNT = 23 };
  for (int count = 0; count < MAX_TASK_COUNT; ++count) {
    _Atomic int run_counts[MAX_TASK_COUNT] = {0};
    ASSERT_OK(sennit_context_set_threads(context, 1 + count % 7));
    ASSERT_OK(sennit_parallel_shares(context, count, count_run, run_counts));
    for (int i = 0; i < MAX_TASK_COUNT; ++i)
      assert_int_equal(run_counts[i], i < count);
  }
}

static bool check_parallel_loops(sennit_context *tested) {
  enum { TASK_COUNT = 50, LOOP_COUNT = 200 };
  _Atomic int run_counts[TASK_COUNT] = {0};
  bool is_correct = true;
  for (int loop = 0; loop < LOOP_COUNT; ++loop)
    is_correct &= sennit_context_set_threads(tested, 2 + loop % 3) == SENNIT_OK &&
                  sennit_parallel_for(tested, TASK_COUNT, count_run, run_counts) == SENNIT_OK;
  for (int i = 0; i < TASK_COUNT; ++i)
    is_correct &= run_counts[i] == LOOP_COUNT;
  return is_correct;
}

/// Checks an inherited context with the parent's pool, one without, and a new one, in `depth`
/// generations of children.
static bool check_in_child(sennit_context *with_pool, int *pool_call_count, int k_size) {
  const pid_t child = fork();
  int status;
  if (child != 0)
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
  alarm(60);
  *pool_call_count = 0;
  sennit_context *created = sennit_context_create();
  bool is_correct = created && check_parallel_loops(created) && check_parallel_loops(context) &&
                    check_parallel_loops(with_pool) && *pool_call_count == 0;
  sennit_context_set_pool(with_pool, (sennit_pool){run_backwards, pool_call_count});
  is_correct &= check_parallel_loops(with_pool) && *pool_call_count > 0;
  is_correct &= k_size == 1 || check_in_child(with_pool, pool_call_count, k_size - 1);
  sennit_context_destroy(created);
  sennit_context_destroy(context);
  _exit(!is_correct);
}

static void test_forked_child_uses_no_pool_of_its_parent(void **state) {
  (void)state;
  int pool_call_count = 0;
  sennit_context *with_pool = create_context();
  sennit_context_set_pool(with_pool, (sennit_pool){run_backwards, &pool_call_count});
  assert_true(check_parallel_loops(context));
  assert_true(check_in_child(with_pool, &pool_call_count, 2));
  sennit_context_destroy(with_pool);
}

/// Creates the directories of `name` too. Each '@' in `text` stands for `directory`.
static void write_file(const char *directory, const char *name, const char *text) {
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/%s", directory, name);
  for (char *slash = path + strlen(directory); (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    (void)mkdir(path, S_IRWXU);
  }
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  for (; *text; ++text)
    assert_true((*text == '@' ? fputs(directory, file) : fputc(*text, file)) != EOF);
  assert_int_equal(fclose(file), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
  (void)status, (void)type, (void)walk;
  return remove(path);
}

static void test_cpu_quota_is_the_smallest_of_nested_cgroups(void **state) {
  (void)state;
  static const char *const files[][2] = {
      {"mountinfo", "1 0 0:1 / / rw - ext4 /dev/root rw\n"
                    "2 1 0:2 / @/v\\0402 rw shared:1 master:2 - cgroup2 none rw\n"
                    "3 1 0:3 / @/cpuset rw - cgroup cgroup rw,cpuset\n"
                    "4 1 0:4 /docker/id @/v1 rw - cgroup cgroup rw,cpuacct,cpu\n"
                    "truncated - cgroup\n"},
      {"v 2/pod/cpu.max", "250000 100000\n"},
      {"v 2/pod/larger/cpu.max", "800000 100000\n"},
      {"v 2/pod/unlimited/cpu.max", "max 100000\n"},
      {"v 2/pod/unlimited/a:b/cpu.max", "1000 50000\n"},
      {"v 2/other/cpu.max", "max 100000\n"},
      {"cpuset/docker/id/cpu.cfs_quota_us", "1\n"},
      {"cpuset/docker/id/cpu.cfs_period_us", "1\n"},
      {"v1/cpu.cfs_quota_us", "200000\n"},
      {"v1/cpu.cfs_period_us", "50000\n"},
      {"v1/job/cpu.cfs_quota_us", "-1\n"},
      {"v1/job/cpu.cfs_period_us", "100000\n"},
  };
  static const struct {
    const char *cgroups;
    int expected;
  } cases[] = {
      {"0::/\n", INT_MAX},
      {"0::/other\n", INT_MAX},
      {"0::/pod\n", 3},
      {"0::/pod/larger\n", 3},
      {"0::/pod/unlimited\n", 3},
      {"0::/pod/unlimited/a:b\n", 1},
      {"0::/../v 2/pod\n", INT_MAX},
      {"2:cpuset:/docker/id\n0::/\n", INT_MAX},
      {"1:cpu,cpuacct:/docker/id\n0::/\n", 4},
      {"1:cpu,cpuacct:/docker/id/job\n", 4},
      {"1:cpu,cpuacct:/docker/id2\n", INT_MAX},
      {"malformed\n", INT_MAX},
  };
  char directory[] = "/tmp/sennit-cgroup-XXXXXX";
  assert_non_null(mkdtemp(directory));
  assert_int_equal(sennit_read_cpu_quota(directory), INT_MAX);
  for (int i = 0; i < COUNT_OF(files); ++i)
    write_file(directory, files[i][0], files[i][1]);
  for (int i = 0; i < COUNT_OF(cases); ++i) {
    write_file(directory, "cgroup", cases[i].cgroups);
    assert_int_equal(sennit_read_cpu_quota(directory), cases[i].expected);
  }
  assert_int_equal(nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static int64_t count_scratch_bytes(const sennit_context *owner) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < owner->scratch.count; ++i) {
    assert_int_equal(owner->scratch.blocks[i].allocation_mark, -1);
    bytes += owner->scratch.blocks[i].bytes;
  }
  return bytes;
}

static void test_repeated_calls_allocate_no_more_scratch(void **state) {
  (void)state;
  const problem matmul = make_problem(1, 20, 70, 64);
  ASSERT_OK(sennit_context_set_threads(context, 1));
  ASSERT_OK(run_matmul(&matmul));
  ASSERT_OK(run_matmul(&matmul));
  const int64_t steady_bytes =
      count_scratch_bytes(context) + count_scratch_bytes(context->workers[0]);
  for (int i = 0; i < 3; ++i)
    ASSERT_OK(run_matmul(&matmul));
  assert_int_equal(count_scratch_bytes(context) + count_scratch_bytes(context->workers[0]),
                   steady_bytes);
}

int run_context_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_invalid_counts_are_named_and_write_nothing),
      TEST(test_invalid_operands_are_named),
      TEST(test_packed_weights_are_validated),
      TEST(test_missing_instruction_set_is_an_error),
      TEST(test_caller_rounding_mode_is_ignored_and_preserved),
      TEST(test_embedder_pool_runs_the_tasks),
      TEST(test_task_failure_reaches_the_caller),
      TEST(test_static_ranges_run_each_task_once),
      TEST(test_forked_child_uses_no_pool_of_its_parent),
      TEST(test_cpu_quota_is_the_smallest_of_nested_cgroups),
      TEST(test_repeated_calls_allocate_no_more_scratch),
  };
  return cmocka_run_group_tests_name("context", tests, NULL, NULL);
}
