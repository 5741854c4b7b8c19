// What the runtime's tests share: the context under test, a seeded RNG and guard-page buffers.
#ifndef SENNIT_TEST_HARNESS_H
#define SENNIT_TEST_HARNESS_H

#include "sennit/machine.h"
#include "sennit/quantize.h"
#include "sennit/steps.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define COUNT_OF(array) ((int64_t)(sizeof(array) / sizeof *(array)))

/// A fresh context for each test, with the instruction set and features under test.
extern sennit_context *context;

/// Under emulation, tests keep their boundaries but run fewer iterations.
extern bool is_emulated;

sennit_context *create_context(void);
int set_up(void **state);
int tear_down(void **state);
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#define ASSERT_OK(call) assert_status_ok(call, __FILE__, __LINE__)
void assert_status_ok(sennit_status status, const char *file, int line);

/// Fails unless the call failed with a message that contains `text`.
#define ASSERT_FAILS(call, text) assert_status_fails(call, text, __FILE__, __LINE__)
void assert_status_fails(sennit_status status, const char *text, const char *file, int line);

/// `tolerance` is relative.
void assert_near(double actual, double expected, double tolerance);

uint64_t get_random_bits(void);
/// From `low` to `high`, inclusive.
int64_t get_random_int(int64_t low, int64_t high);
double get_random_gaussian(void);

/// Returns `bytes` bytes of 0xFF that end at a guard page. The buffer is valid until
/// free_guarded_buffers, which tear_down also calls.
void *allocate_guarded(int64_t bytes);
void free_guarded_buffers(void);

int run_matmul_tests(void);
int run_case_tests(void);
int run_exact_tests(void);
int run_gemm_tests(void);
int run_quantize_tests(void);
int run_context_tests(void);
int run_moe_tests(void);
int run_routing_tests(void);
int run_overlap_tests(void);
int run_affine_tests(void);
int run_cliff_tests(void);
int run_sme2_tests(void);

#endif
