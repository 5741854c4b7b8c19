// libsennit_blas as a program that links it sees it: from many threads, after fork, and with
// operands that must not be read.
#include "sennit/blas.h"

#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

/// Large enough for threads and packing. C[i][j] is the sum over k of (i + seed) * (j + k).
static bool check_dgemm(int seed) {
  enum { SIZE = 200 };
  double (*matrices)[SIZE][SIZE] = malloc(3 * sizeof *matrices);
  for (int i = 0; i < SIZE; ++i)
    for (int j = 0; j < SIZE; ++j) {
      matrices[0][i][j] = i + seed;
      matrices[1][i][j] = i + j;
      matrices[2][i][j] = NAN;
    }
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, SIZE, SIZE, SIZE, 1, *matrices[0], SIZE,
              *matrices[1], SIZE, 0, *matrices[2], SIZE);
  bool is_correct = true;
  for (int i = 0; i < SIZE; ++i)
    for (int j = 0; j < SIZE; ++j)
      is_correct &= matrices[2][i][j] == (i + seed) * (j + (SIZE - 1) / 2.0) * SIZE;
  free(matrices);
  return is_correct;
}

static void *check_dgemm_repeatedly(void *seed) {
  for (int i = 0; i < 10; ++i)
    if (!check_dgemm(*(int *)seed + i))
      return NULL;
  return seed;
}

/// Children multiply, with threads of their own, while the parent's threads are in mid-call.
static void test_works_from_many_threads_and_after_fork(void **state) {
  (void)state;
  enum { THREAD_COUNT = 6 };
  pthread_t threads[THREAD_COUNT];
  int seeds[THREAD_COUNT];
  assert_true(check_dgemm(0));
  for (int i = 0; i < THREAD_COUNT; ++i) {
    seeds[i] = 100 * i;
    assert_int_equal(pthread_create(&threads[i], NULL, check_dgemm_repeatedly, &seeds[i]), 0);
  }
  for (int i = 0; i < 3; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(!check_dgemm(i));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
  }
  for (int i = 0; i < THREAD_COUNT; ++i) {
    void *result;
    assert_int_equal(pthread_join(threads[i], &result), 0);
    assert_non_null(result);
  }
}

static void test_zero_alpha_or_beta_skips_its_operands(void **state) {
  (void)state;
  float c[] = {NAN, INFINITY};
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 2, 3, 0, NULL, 3, NULL, 2, 0, c, 2);
  assert_true(c[0] == 0 && c[1] == 0);
  c[0] = 3;
  cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, 2, 1, 0, NAN, NULL, 2, NULL, 1, 2, c, 2);
  assert_true(c[0] == 6 && c[1] == 0);
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 2, 3, 0, NULL, 3, NULL, 2, 1, NULL, 2);
}

static void test_conjugates_without_transposing(void **state) {
  (void)state;
  const float complex a[] = {1 + 2 * I, 3}, b[] = {4 * I, 5}, one = 1, zero = 0;
  float complex c = NAN;
  cblas_cgemm(CblasRowMajor, CblasConjNoTrans, CblasNoTrans, 1, 1, 2, &one, a, 2, b, 1, &zero, &c,
              1);
  assert_true(c == 23 + 4 * I);
}

static int reported_position;

void cblas_xerbla(int position, const char *routine, const char *format, ...) {
  (void)format;
  assert_string_equal(routine, "cblas_sgemm");
  reported_position = position;
}

static void test_reports_the_position_in_the_original_call(void **state) {
  (void)state;
  float data[6] = {7};
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 2, 3, 1, data, 2, data, 2, 0, data, 2);
  assert_int_equal(reported_position, 9);
  assert_true(data[0] == 7);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_works_from_many_threads_and_after_fork),
      cmocka_unit_test(test_zero_alpha_or_beta_skips_its_operands),
      cmocka_unit_test(test_conjugates_without_transposing),
      cmocka_unit_test(test_reports_the_position_in_the_original_call),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
