// Seeded property tests of sennit_gemm. Small integers make every sum exact.
#include "core/context.h"
#include "reference.h"
#include "sennit/gemm.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef double complex complex_f64;

static char *get_part_address(const sennit_matrix *matrix, int64_t row, int64_t column, int part) {
  const int64_t index = (matrix->rows > 1 ? row : 0) * matrix->row_stride +
                        (matrix->columns > 1 ? column : 0) * matrix->column_stride;
  return (char *)matrix->data +
         (index * (1 + matrix->is_complex) + part) * sennit_type_bytes(matrix->type);
}

static double load_part(sennit_type type, char *address) {
  int32_t integer;
  if (type == SENNIT_U8 || type == SENNIT_I8)
    return type == SENNIT_U8 ? *(uint8_t *)address : *(int8_t *)address;
  if (type != SENNIT_I32)
    return get_result_value(&(sennit_result){address, type}, 0, 0);
  memcpy(&integer, address, sizeof integer);
  return integer;
}

static complex_f64 load_element(const sennit_matrix *matrix, int64_t row, int64_t column) {
  const double real = load_part(matrix->type, get_part_address(matrix, row, column, 0));
  const double imaginary =
      matrix->is_complex ? load_part(matrix->type, get_part_address(matrix, row, column, 1)) : 0;
  return __builtin_complex(real, matrix->conjugate ? -imaginary : imaginary);
}

static void store_part(const sennit_matrix *matrix, int64_t row, int64_t column, int part,
                       double value) {
  char *address = get_part_address(matrix, row, column, part);
  if (matrix->type == SENNIT_U8 || matrix->type == SENNIT_I8 || matrix->type == SENNIT_I32)
    memcpy(address, &(int32_t){(int32_t)value}, (size_t)sennit_type_bytes(matrix->type));
  else
    set_result_value(&(sennit_result){address, matrix->type}, 0, 0, value);
}

typedef struct test_matrix {
  sennit_matrix view;
  char *memory; ///< Ends at a guard page, and 0xFF in the gaps, which is NaN.
  int64_t bytes;
} test_matrix;

static test_matrix make_matrix(sennit_type type, bool is_complex, int64_t row_count,
                               int64_t column_count) {
  const int64_t order = get_random_int(0, 4), gap = get_random_int(0, 1) * get_random_int(1, 5);
  const int64_t element_bytes = sennit_type_bytes(type) << is_complex, inner = order == 4 ? 2 : 1;
  const int64_t outer = (order % 2 ? row_count : column_count) * inner + gap + 1;
  test_matrix matrix = {{NULL, type, row_count, column_count, order % 2 ? inner : outer,
                         order % 2 ? outer : inner, is_complex}};
  sennit_matrix *view = &matrix.view;
  matrix.bytes =
      row_count && column_count
          ? ((row_count - 1) * view->row_stride + (column_count - 1) * view->column_stride + 1) *
                element_bytes
          : 0;
  view->data = matrix.memory = allocate_guarded(matrix.bytes);
  if (matrix.bytes && order == 4) {
    view->data = matrix.memory + (row_count - 1) * view->row_stride * element_bytes;
    view->row_stride = -view->row_stride;
  }
  return matrix;
}

static sennit_matrix fill_matrix(test_matrix matrix, bool is_exact) {
  const sennit_matrix *view = &matrix.view;
  for (int64_t i = 0; i < view->rows * view->columns << view->is_complex; ++i) {
    const int64_t index = i >> view->is_complex;
    store_part(view, index / view->columns, index % view->columns, (int)(i & view->is_complex),
               is_exact ? (double)get_random_int(-4, 4) : get_random_gaussian());
  }
  return *view;
}

typedef struct problem {
  sennit_type a, b, c;
  bool is_complex;
  int64_t m, n, k;
} problem;

static complex_f64 get_random_scalar(problem p) {
  const int64_t choice = get_random_int(0, 3);
  return choice < 2 ? (double)choice
                    : (double)get_random_int(-3, 3) +
                          (p.is_complex ? (double)get_random_int(-2, 2) * I : 0);
}

static void pack_matrix(sennit_matrix *b) {
  sennit_buffer buffer;
  ASSERT_OK(sennit_packed_matrix_bytes(context, b, &buffer.bytes));
  buffer.data = allocate_guarded(buffer.bytes);
  ASSERT_OK(sennit_pack_matrix(context, b, buffer));
  b->data = NULL;
}

/// Operands that must not be read are left NaN, or have no data.
static void check_problem(problem p) {
  const complex_f64 alpha = get_random_int(0, 1) ? 1 : get_random_scalar(p),
                    beta = get_random_scalar(p);
  sennit_matrix a = fill_matrix(make_matrix(p.a, p.is_complex, p.m, p.k), true);
  sennit_matrix b = fill_matrix(make_matrix(p.b, p.is_complex, p.k, p.n), true);
  a.conjugate = get_random_int(0, 1);
  b.conjugate = get_random_int(0, 1);
  const test_matrix c = make_matrix(p.c, p.is_complex, p.m, p.n);
  if (beta != 0)
    fill_matrix(c, true);
  sennit_gemm_options options = {cimag(alpha), cimag(beta), .low = -20, .high = 30};
  options.clamps = !p.is_complex && get_random_int(0, 3) == 0;
  if (get_random_int(0, 3) == 0)
    options.bias =
        fill_matrix(make_matrix(p.c == SENNIT_BF16 ? SENNIT_F32 : p.c, p.is_complex,
                                get_random_int(0, 1) ? p.m : 1, get_random_int(0, 1) ? p.n : 1),
                    true);

  double *lhs = allocate_guarded(p.m * p.k * 16), *rhs = allocate_guarded(p.n * p.k * 16);
  for (int64_t k = 0; k < p.k; ++k) {
    for (int64_t i = 0; i < p.m; ++i)
      ((complex_f64 *)lhs)[i * p.k + k] = load_element(&a, i, k);
    for (int64_t j = 0; j < p.n; ++j)
      ((complex_f64 *)rhs)[j * p.k + k] = load_element(&b, k, j);
  }
  complex_f64 *expected = allocate_guarded(p.m * p.n * 16);
  for (int64_t i = 0; i < p.m * p.n; ++i) {
    const int64_t row = i / p.n, column = i % p.n;
    int64_t real = 0, imaginary = 0;
    const double *x = lhs + row * p.k * 2, *y = rhs + column * p.k * 2;
    for (int64_t k = 0; k < 2 * p.k; k += 2) {
      real += (int64_t)x[k] * (int64_t)y[k] - (int64_t)x[k + 1] * (int64_t)y[k + 1];
      imaginary += (int64_t)x[k] * (int64_t)y[k + 1] + (int64_t)x[k + 1] * (int64_t)y[k];
    }
    complex_f64 value = alpha * ((double)real + (double)imaginary * I) +
                        (beta != 0 ? beta * load_element(&c.view, row, column) : 0);
    value += options.bias.data ? load_element(&options.bias, row, column) : 0;
    value = options.clamps ? fmin(fmax(creal(value), options.low), options.high) : value;
    expected[i] =
        p.c == SENNIT_BF16 || p.c == SENNIT_F16 ? round_to_type(p.c, creal(value)) : value;
  }

  if (!p.is_complex && get_random_int(0, 3) == 0)
    pack_matrix(&b);
  if (alpha == 0)
    a.data = b.data = NULL;
  ASSERT_OK(sennit_gemm(context, creal(alpha), &a, &b, creal(beta), &c.view, &options));
  for (int64_t i = 0; i < p.m * p.n; ++i) {
    const complex_f64 actual = load_element(&c.view, i / p.n, i % p.n);
    if (actual != expected[i])
      fail_msg("%s x %s, %" PRId64 "x%" PRId64 "x%" PRId64 ": result %" PRId64
               " is %g%+gi, not %g%+gi",
               sennit_type_name(p.a), sennit_type_name(p.b), p.m, p.n, p.k, i, creal(actual),
               cimag(actual), creal(expected[i]), cimag(expected[i]));
    memset(get_part_address(&c.view, i / p.n, i % p.n, 0), 0xFF,
           (size_t)sennit_type_bytes(p.c) << p.is_complex);
  }
  for (int64_t i = 0; i < c.bytes; ++i)
    if (c.memory[i] != (char)0xFF)
      fail_msg("a gap in C was written");
  free_guarded_buffers();
}

/// Shapes are tiny, a few tiles, or long in one or two directions. A small L2 cache gives them
/// the plans of large ones.
static void check_random_shape(problem p, int iteration) {
  const int64_t max_size = is_emulated ? 20 : 75, max_long_size = is_emulated ? 70 : 600;
  int64_t *const sizes[] = {&p.m, &p.n, &p.k};
  for (int i = 0; i < 3; ++i) {
    const bool is_long = iteration % 8 >> i & 1;
    *sizes[i] = iteration % 8 == 7 ? get_random_int(1, max_size)
                : is_long ? get_random_int(max_long_size / 4, __builtin_popcount(iteration % 8) == 1
                                                                  ? max_long_size
                                                                  : max_long_size / 2)
                          : get_random_int(iteration % 8 != 0, is_emulated ? 6 : 19);
  }
  const sennit_blocking small = {get_random_int(0, 3) ? get_random_int(1, 20) : 500,
                                 get_random_int(1, 70), get_random_int(1, 40)};
  sennit_context_set_blocking(context, get_random_int(0, 2) ? (sennit_blocking){0} : small);
  context->settings.cpu.level2_bytes = get_random_int(0, 1) ? 1 << 20 : 1 << 10;
  check_problem(p);
}

static void test_gemm_is_exact_for_blas_types(void **state) {
  (void)state;
  for (int iteration = 0; iteration < (is_emulated ? 8 : 64); ++iteration)
    for (int kind = 0; kind < 4; ++kind) {
      const sennit_type type = kind % 2 ? SENNIT_F64 : SENNIT_F32;
      check_random_shape((problem){type, type, type, kind / 2}, iteration);
    }
}

/// Each short size has its own register tile. The planner transposes about half of these.
static void test_gemm_is_exact_for_skinny_shapes(void **state) {
  (void)state;
  for (int64_t short_size = 1; short_size <= (is_emulated ? 3 : 30); ++short_size)
    for (int kind = 0; kind < (short_size <= 16 ? 8 : 2); ++kind) {
      const sennit_type type = kind % 2 ? SENNIT_F64 : SENNIT_F32;
      const bool is_complex = kind >= 6, has_few_rows = get_random_int(0, 1);
      const int64_t long_size = 4 * short_size + get_random_int(64, 100);
      const int64_t min_k = sennit_max(130, 2 * short_size * sennit_type_bytes(type) << is_complex);
      context->settings.cpu.level2_bytes = get_random_int(0, 1) ? 1 << 13 : 1 << 16;
      check_problem((problem){type, type, type, is_complex, has_few_rows ? short_size : long_size,
                              has_few_rows ? long_size : short_size,
                              min_k + get_random_int(0, 140)});
    }
}

static void test_gemm_is_exact_with_split_k(void **state) {
  (void)state;
  for (int iteration = 0; iteration < (is_emulated ? 0 : 24); ++iteration) {
    const sennit_type type = iteration % 2 ? SENNIT_F64 : SENNIT_F32;
    if (iteration < 16)
      check_problem((problem){type, type, type, iteration % 3 == 0, get_random_int(16, 18),
                              get_random_int(1, 5), get_random_int(4096, 4200)});
    else
      check_problem((problem){type, type, type, iteration % 3 == 0, get_random_int(1, 3),
                              get_random_int(97, 110), get_random_int(2048, 2100)});
  }
}

static void test_gemm_is_exact_for_narrow_types(void **state) {
  (void)state;
  static const problem problems[] = {
      {SENNIT_BF16, SENNIT_BF16, SENNIT_F32}, {SENNIT_BF16, SENNIT_BF16, SENNIT_BF16},
      {SENNIT_F16, SENNIT_F16, SENNIT_F16},   {SENNIT_F32, SENNIT_BF16, SENNIT_F32},
      {SENNIT_F32, SENNIT_F32, SENNIT_F16},   {SENNIT_U8, SENNIT_I8, SENNIT_I32},
      {SENNIT_I8, SENNIT_U8, SENNIT_I32},     {SENNIT_I8, SENNIT_I8, SENNIT_F32},
      {SENNIT_I8, SENNIT_I8, SENNIT_I32}};
  for (int iteration = 0; iteration < (is_emulated ? 1 : 8) * COUNT_OF(problems); ++iteration)
    check_random_shape(problems[iteration % COUNT_OF(problems)], is_emulated ? 7 : iteration);
}

static void test_gemm_does_not_depend_on_threads(void **state) {
  (void)state;
  static const int64_t shapes[][3] = {
      {150, 131, 600}, {700, 5, 530}, {3, 641, 520}, {20, 258, 700}};
  for (int iteration = 0; iteration < (is_emulated ? 0 : 16); ++iteration) {
    const int64_t *shape = shapes[iteration % 4];
    const sennit_type type = iteration / 4 % 2 ? SENNIT_F64 : SENNIT_F32;
    const sennit_matrix a =
        fill_matrix(make_matrix(type, iteration >= 12, shape[0], shape[2]), false);
    const sennit_matrix b =
        fill_matrix(make_matrix(type, iteration >= 12, shape[2], shape[1]), false);
    const test_matrix c = make_matrix(type, iteration >= 12, shape[0], shape[1]);
    char *first = allocate_guarded(c.bytes);
    for (int threads = 1; threads <= 3; threads += 2) {
      ASSERT_OK(sennit_context_set_threads(context, threads));
      ASSERT_OK(sennit_gemm(context, 0.7, &a, &b, 0, &c.view, NULL));
      if (threads == 1)
        memcpy(first, c.memory, (size_t)c.bytes);
    }
    assert_memory_equal(first, c.memory, (size_t)c.bytes);
    free_guarded_buffers();
  }
}

static void test_gemm_keeps_nan_and_infinity(void **state) {
  (void)state;
  float a[] = {NAN, 0}, b[] = {1, 0}, c[] = {INFINITY, 2};
  sennit_matrix lhs = sennit_row_major(a, SENNIT_F32, 1, 1), rhs = lhs, out = lhs;
  rhs.data = b;
  out.data = c;
  lhs.is_complex = rhs.is_complex = out.is_complex = true;
  ASSERT_OK(sennit_gemm(context, 0, &lhs, &rhs, 2, &out, NULL));
  assert_true(c[0] == INFINITY && c[1] == 4);
  lhs.is_complex = rhs.is_complex = out.is_complex = false;
  ASSERT_OK(sennit_gemm(context, 1, &lhs, &rhs, 0, &out,
                        &(sennit_gemm_options){.clamps = true, .high = 6}));
  assert_true(isnan(c[0]));
}

static void test_gemm_errors_name_the_argument(void **state) {
  (void)state;
  double data[16] = {0};
  const sennit_matrix square = sennit_row_major(data, SENNIT_F32, 2, 2);
  const sennit_matrix non_square = sennit_row_major(data, SENNIT_F32, 2, 3);
  const sennit_matrix doubles = sennit_row_major(data, SENNIT_F64, 2, 2);
  const sennit_matrix bytes = sennit_row_major(data, SENNIT_I8, 2, 2);
  const sennit_matrix integers = sennit_row_major(data, SENNIT_I32, 2, 2);
  const sennit_matrix complex_matrix = {data, SENNIT_F32, 2, 2, 2, 1, true};
#define GEMM(alpha, a, b, c, ...)                                                                  \
  sennit_gemm(context, alpha, &(a), &(b), 0, &(c), &(sennit_gemm_options){__VA_ARGS__})
  ASSERT_FAILS(GEMM(1, non_square, square, square, 0), "2x3 times 2x2 cannot give 2x2");
  ASSERT_FAILS(GEMM(1, square, doubles, square, 0), "f32 times f64 cannot give f32");
  ASSERT_FAILS(GEMM(1, integers, integers, integers, 0), "i32 times i32 cannot give i32");
  ASSERT_FAILS(GEMM(1, complex_matrix, square, complex_matrix, 0), "must all be real");
  ASSERT_FAILS(GEMM(0.5, bytes, bytes, integers, 0), "not 0.5 and 0");
  ASSERT_FAILS(GEMM(1, square, square, square, .alpha_imaginary = 1), "need a real alpha");
  ASSERT_FAILS(GEMM(1, square, square, square, .bias = non_square), "the bias is 2x3");
  ASSERT_FAILS(GEMM(1, square, square, square, .bias = doubles), "a bias of f64");
  ASSERT_FAILS(GEMM(1, square, square, square, .clamps = true, .low = 1), "from 1 to 0");
  ASSERT_FAILS(GEMM(1, complex_matrix, complex_matrix, complex_matrix, .clamps = true),
               "cannot be clamped");
  sennit_matrix invalid = square;
  invalid.row_stride = 0;
  ASSERT_FAILS(GEMM(1, square, square, invalid, 0), "overlap");
  invalid.data = NULL;
  ASSERT_FAILS(GEMM(1, invalid, square, square, 0), "A: the data is NULL");
  invalid.rows = -1;
  ASSERT_FAILS(GEMM(1, square, invalid, square, 0), "B: -1x2 is no valid shape");
  invalid = non_square;
  pack_matrix(&invalid);
  ASSERT_FAILS(GEMM(1, invalid, square, square, 0), "only B");
  invalid.columns = 2;
  ASSERT_FAILS(GEMM(1, square, invalid, square, 0), "its packed form has 1 of 2x3");
  invalid = complex_matrix;
  ASSERT_FAILS(sennit_pack_matrix(context, &invalid, (sennit_buffer){0}), "complex");
}

int run_gemm_tests(void) {
  const struct CMUnitTest tests[] = {
      TEST(test_gemm_is_exact_for_blas_types),    TEST(test_gemm_is_exact_for_skinny_shapes),
      TEST(test_gemm_is_exact_with_split_k),      TEST(test_gemm_is_exact_for_narrow_types),
      TEST(test_gemm_does_not_depend_on_threads), TEST(test_gemm_keeps_nan_and_infinity),
      TEST(test_gemm_errors_name_the_argument),
  };
  return cmocka_run_group_tests_name("gemm", tests, NULL, NULL);
}
