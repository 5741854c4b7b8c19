// The allocator that fails on demand, and the loop over its failures.
#include "exhaust.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/// The allocation that takes this from 1 to 0 fails.
static atomic_long countdown;
/// The live pointers. A counter is insufficient, since some freed pointers were allocated inside
/// libc.
static _Atomic(void *) live_allocations[1024];
enum { SLOT_COUNT = sizeof live_allocations / sizeof *live_allocations };

static bool should_fail(void) {
  if (atomic_fetch_sub(&countdown, 1) != 1)
    return false;
  errno = ENOMEM;
  return true;
}

static bool replace_live(void *old, void *new) {
  for (int i = 0; i < SLOT_COUNT; ++i) {
    void *expected = old;
    if (live_allocations[i] == old &&
        atomic_compare_exchange_strong(&live_allocations[i], &expected, new))
      return true;
  }
  return false;
}

static long count_live_allocations(void) {
  long count = 0;
  for (int i = 0; i < SLOT_COUNT; ++i)
    count += live_allocations[i] != NULL;
  return count;
}

static void *track_allocation(void *memory) {
  if (!replace_live(NULL, memory))
    abort();
  return memory;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
void *__real_malloc(size_t bytes), *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *memory, size_t bytes), __real_free(void *memory);
char *__real_strndup(const char *text, size_t max_length);
int __real_posix_memalign(void **memory, size_t alignment, size_t bytes);

void *__wrap_malloc(size_t bytes) {
  return should_fail() ? NULL : track_allocation(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t bytes) {
  return should_fail() ? NULL : track_allocation(__real_calloc(count, bytes));
}

void *__wrap_realloc(void *memory, size_t bytes) {
  if (should_fail())
    return NULL;
  replace_live(memory, NULL);
  return track_allocation(__real_realloc(memory, bytes));
}

char *__wrap_strndup(const char *text, size_t max_length) {
  return should_fail() ? NULL : track_allocation(__real_strndup(text, max_length));
}

char *__wrap_strdup(const char *text) { return __wrap_strndup(text, strlen(text)); }

int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes) {
  const int error = should_fail() ? ENOMEM : __real_posix_memalign(memory, alignment, bytes);
  track_allocation(error ? NULL : *memory);
  return error;
}

void __wrap_free(void *memory) {
  replace_live(memory, NULL);
  __real_free(memory);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

/// Fails allocation `number`, and returns whether `run` made that many allocations.
static bool fail_allocation(long number, tested_function *run, const void *argument,
                            const float *expected, float *actual, size_t bytes) {
  const long initial_count = count_live_allocations();
  countdown = number;
  sennit_context *context = sennit_context_create();
  if (!context) {
    assert_int_equal(count_live_allocations(), initial_count);
    return true;
  }
  assert_int_equal(sennit_context_set_threads(context, 2), SENNIT_OK);
  memset(actual, 0, bytes);
  const sennit_status status = run(context, argument, actual);
  const bool failed = atomic_exchange(&countdown, 0) <= 0;
  if (status != SENNIT_OK) {
    if (!failed || status != SENNIT_OUT_OF_MEMORY || !*sennit_context_error(context))
      fail_msg("allocation %ld: status %d, '%s'", number, (int)status,
               sennit_context_error(context));
    assert_int_equal(run(context, argument, actual), SENNIT_OK);
  }
  assert_memory_equal(actual, expected, bytes);
  sennit_context_destroy(context);
  assert_int_equal(count_live_allocations(), initial_count);
  return failed;
}

void fail_each_allocation(tested_function *run, const void *argument, int64_t count) {
  float *expected = test_calloc(2 * (size_t)count, sizeof *expected);
  sennit_context *context = sennit_context_create();
  if (run(context, argument, expected) != SENNIT_OK)
    fail_msg("%s", sennit_context_error(context));
  sennit_context_destroy(context);
  long number = 1;
  while (fail_allocation(number, run, argument, expected, expected + count,
                         (size_t)count * sizeof *expected))
    ++number;
  assert_true(number > 2);
  test_free(expected);
}
