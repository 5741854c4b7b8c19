// Operands and results above 4 GiB and 2^31 elements. This needs 10 GB of memory.
//
// Unwritten pages read as zeros, so only the first and last values of an operand are set.
#include "sennit/gemm.h"
#include "sennit/matmul.h"
#include "sennit/quantize.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { ONE = 0x38, TWO = 0x40, UNIT_SCALE = 127, MAX_MAPPINGS = 8 };
static const int64_t long_side = (1 << 20) + 64, short_side = 4096;

static sennit_context *context;
static sennit_buffer mappings[MAX_MAPPINGS];
static int mapping_count;

#define ASSERT_OK(call)                                                                            \
  if ((call) != SENNIT_OK)                                                                         \
  fail_msg("%s", sennit_context_error(context))

static void *allocate_zeros(int64_t bytes) {
  void *memory = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  assert_true(memory != MAP_FAILED);
  (void)madvise(memory, (size_t)bytes, MADV_HUGEPAGE);
  mappings[mapping_count++] = (sennit_buffer){memory, bytes};
  return memory;
}

static int unmap_all(void **state) {
  (void)state;
  for (; mapping_count > 0; --mapping_count)
    munmap(mappings[mapping_count - 1].data, (size_t)mappings[mapping_count - 1].bytes);
  return 0;
}

/// MXFP8 with a 1 at the start of the first row and a 2 at the end of the last.
static sennit_operand make_corner_operand(int64_t row_count, int64_t k_size) {
  uint8_t *codes = allocate_zeros(row_count * k_size),
          *scales = allocate_zeros(row_count * k_size / 32);
  memset(scales, UNIT_SCALE, (size_t)(row_count * k_size / 32));
  codes[0] = ONE;
  codes[row_count * k_size - 1] = TWO;
  return (sennit_operand){sennit_mx_format(SENNIT_E4M3), 1, row_count, k_size, {codes, k_size, 1},
                          {scales, k_size / 32, 1}};
}

static sennit_result make_result(int64_t row_count, int64_t column_count) {
  return (sennit_result){allocate_zeros(row_count * column_count * 4),
                         SENNIT_F32,
                         false,
                         row_count,
                         column_count,
                         column_count,
                         1};
}

/// Asserts that only the first and last values are not zero.
static void assert_corners(const float *values, int64_t count, float first, float last) {
  int64_t nonzero_count = 0;
  for (int64_t i = 1; i < count - 1; ++i)
    nonzero_count += values[i] != 0;
  assert_int_equal(nonzero_count, 0);
  assert_true(values[0] == first && values[count - 1] == last);
}

static void check_matmul(int64_t row_count, int64_t column_count, int64_t k_size, bool is_packed) {
  const sennit_activations activations = {make_corner_operand(row_count, k_size)};
  const sennit_operand weights = make_corner_operand(column_count, k_size);
  const sennit_result result = make_result(row_count, column_count);
  if (is_packed) {
    sennit_buffer packed;
    ASSERT_OK(sennit_packed_weights_bytes(context, &weights, &packed.bytes));
    packed.data = allocate_zeros(packed.bytes);
    ASSERT_OK(sennit_pack_weights(context, &weights, packed));
    ASSERT_OK(sennit_matmul_packed(context, &activations, packed, &result));
  } else {
    ASSERT_OK(sennit_matmul(context, &activations, &weights, &result));
  }
  assert_corners(result.data, row_count * column_count, 1, 4);
}

static void test_packed_weights_may_exceed_4_gib(void **state) {
  (void)state;
  check_matmul(2, long_side, short_side, true);
}

static void test_unpacked_weights_may_exceed_4_gib(void **state) {
  (void)state;
  check_matmul(17, long_side, short_side, false);
}

static void test_large_activations_are_indexed_correctly(void **state) {
  (void)state;
  check_matmul(long_side / 2, 2, short_side, false);
}

static void test_result_may_exceed_4_gib(void **state) {
  (void)state;
  check_matmul(long_side / 2, short_side, 32, true);
}

static void test_large_quantization_round_trip_is_exact(void **state) {
  (void)state;
  const sennit_operand source = make_corner_operand(long_side / 2, short_side);
  const int64_t count = source.rows * source.depth;
  const sennit_operand dequantized = {
      {SENNIT_BF16}, 1, source.rows, source.depth, {allocate_zeros(2 * count), source.depth, 1}};
  ASSERT_OK(sennit_dequantize(context, &source, &dequantized));
  ASSERT_OK(sennit_quantize(context, &dequantized, SENNIT_SCALE_FLOOR, &source));
  // Both values become 256, under scales of 2^-8 and 2^-7.
  const uint8_t *codes = source.elements.data, *scales = source.scales.data;
  assert_true(codes[0] == 0x78 && codes[count - 1] == 0x78);
  assert_true(scales[0] == UNIT_SCALE - 8 && scales[count / 32 - 1] == UNIT_SCALE - 7);
}

static void test_gemm_operand_may_exceed_4_gib(void **state) {
  (void)state;
  const int64_t row_count = long_side / 2, count = row_count * short_side;
  float *lhs = allocate_zeros(4 * count), *rhs = allocate_zeros(8 * short_side),
        *out = allocate_zeros(8 * row_count);
  lhs[0] = rhs[0] = 1;
  lhs[count - 1] = rhs[2 * short_side - 1] = 2;
  const sennit_matrix a =
      sennit_transposed(sennit_row_major(lhs, SENNIT_F32, short_side, row_count));
  const sennit_matrix b = sennit_row_major(rhs, SENNIT_F32, short_side, 2);
  const sennit_matrix c = sennit_row_major(out, SENNIT_F32, row_count, 2);
  ASSERT_OK(sennit_gemm(context, 1, &a, &b, 0, &c, NULL));
  assert_corners(out, 2 * row_count, 1, 4);
}

#define TEST(name) cmocka_unit_test_teardown(name, unmap_all)

int main(void) {
  const struct CMUnitTest tests[] = {TEST(test_packed_weights_may_exceed_4_gib),
                                     TEST(test_unpacked_weights_may_exceed_4_gib),
                                     TEST(test_large_activations_are_indexed_correctly),
                                     TEST(test_result_may_exceed_4_gib),
                                     TEST(test_large_quantization_round_trip_is_exact),
                                     TEST(test_gemm_operand_may_exceed_4_gib)};
  context = sennit_context_create();
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  sennit_context_destroy(context);
  return failures;
}
