// The epilogue of every matmul: out = clamp(alpha * accumulators + beta * out + bias), rounded
// once.
#include "gemm/epilogue.h"

#include "core/context.h"
#include "format/operand.h"
#include "kernels/kernel.h"

typedef float unaligned_float __attribute__((aligned(1)));
typedef double unaligned_double __attribute__((aligned(1)));
typedef uint32_t unaligned_uint32 __attribute__((aligned(1)));
typedef int32_t unaligned_int32 __attribute__((aligned(1)));

enum { PREFETCHED_RESULTS = 1024, MIN_TRANSPOSED_ROWS = 4, TRANSPOSED_COLUMNS = 256 };

static sennit_row get_matrix_row(const sennit_matrix *matrix, int64_t row, int64_t column) {
  const int64_t bytes = sennit_type_bytes(matrix->type) << matrix->is_complex;
  const int64_t first = row * matrix->row_stride + column * matrix->column_stride;
  return (sennit_row){matrix->data ? (char *)matrix->data + first * bytes : NULL, bytes,
                      matrix->column_stride, matrix->columns};
}

sennit_epilogue sennit_slice_epilogue(const sennit_epilogue *epilogue, int64_t row,
                                      int64_t row_count, int64_t column, int64_t column_count) {
  sennit_epilogue slice = *epilogue;
  slice.out.data = get_matrix_row(&epilogue->out, row, column).data;
  slice.bias.data = get_matrix_row(&epilogue->bias, row, column).data;
  slice.out.rows = slice.bias.rows = row_count;
  slice.out.columns = slice.bias.columns = column_count;
  return slice;
}

sennit_epilogue sennit_transpose_epilogue(const sennit_epilogue *epilogue) {
  sennit_epilogue transposed = *epilogue;
  transposed.out = sennit_transposed(epilogue->out);
  transposed.bias = sennit_transposed(epilogue->bias);
  return transposed;
}

/// A row as adjacent values of `type`. `scratch` has 16 bytes for each.
static const void *read_values(const sennit_row_routines *routines, sennit_type type,
                               const sennit_matrix *matrix, int64_t index, float *scratch) {
  const sennit_row row = get_matrix_row(matrix, index, 0);
  if (matrix->type == type)
    return sennit_read_row(row, scratch);
  routines->decode(matrix->type, sennit_read_row(row, scratch + row.units), row.units, scratch);
  return scratch;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type.
/// A real factor leaves the other part of a complex number alone, even if that is infinite.
#define BLEND(type, a, b)                                                                          \
  do {                                                                                             \
    type *restrict x = values;                                                                     \
    const type *restrict y = others;                                                               \
    for (int64_t i = 0; !is_complex && i < count; ++i)                                             \
      x[i] = !y ? (a) * x[i] : is_sum ? x[i] + y[i] : (a) * x[i] + (b) * y[i];                     \
    for (int64_t i = 0; is_complex && i < count; i += 2) {                                         \
      const type rotated[2] = {-x[i + 1], x[i]};                                                   \
      for (int64_t j = i; j < i + 2; ++j)                                                          \
        x[j] = (a) * x[j] + (alpha[1] != 0 ? (type)alpha[1] * rotated[j - i] : 0) +                \
               (y ? (b) * y[j] : 0) +                                                              \
               (y && beta[1] != 0 ? (type)beta[1] * (j == i ? -y[i + 1] : y[i]) : 0);              \
    }                                                                                              \
  } while (0)

#define CLAMP(type, min, max)                                                                      \
  for (int64_t i = 0; i < count; ++i) {                                                            \
    const type given = ((type *)values)[i], raised = given < (min) ? (min) : given;                \
    ((type *)values)[i] = raised > (max) ? (max) : raised;                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// values = alpha * values + beta * others, for `count` reals. `others` is NULL if beta is 0.
static void blend(sennit_type type, const double alpha[2], void *values, const double beta[2],
                  const void *others, int64_t count) {
  const bool is_complex = alpha[1] != 0 || beta[1] != 0, is_sum = alpha[0] == 1 && beta[0] == 1;
  if (type == SENNIT_I32) {
    const uint32_t a = (uint32_t)(int32_t)alpha[0], b = (uint32_t)(int32_t)beta[0];
    BLEND(unaligned_uint32, a, b);
  } else if (type == SENNIT_F64) {
    const double a = alpha[0], b = beta[0];
    BLEND(unaligned_double, a, b);
  } else {
    const float a = (float)alpha[0], b = (float)beta[0];
    BLEND(unaligned_float, a, b);
  }
}

static int32_t saturate(double value) { return (int32_t)fmin(fmax(value, INT32_MIN), INT32_MAX); }

static void clamp(sennit_type type, void *values, int64_t count, double low, double high) {
  if (type == SENNIT_I32) {
    const int32_t min = saturate(ceil(low)), max = saturate(floor(high));
    CLAMP(unaligned_int32, min, max)
  } else if (type == SENNIT_F64) {
    CLAMP(unaligned_double, low, high)
  } else {
    CLAMP(unaligned_float, (float)low, (float)high)
  }
}

/// `acc` is NULL for rows that the kernel has stored.
static sennit_status apply_to_rows(sennit_context *worker, const sennit_epilogue *epilogue,
                                   sennit_type type, const sennit_accumulators *acc) {
  static const double one[2] = {1};
  const sennit_row_routines *routines = worker->settings.isa->rows;
  const sennit_matrix *out = &epilogue->out, *bias = &epilogue->bias;
  const int64_t column_count = out->columns, count = column_count << out->is_complex;
  float *scratch = sennit_scratch_allocate(worker, 3 * column_count * 16);
  if (!scratch)
    return SENNIT_OUT_OF_MEMORY;
  const bool reads_out = epilogue->beta[0] != 0 || epilogue->beta[1] != 0;
  const int64_t ahead = sennit_divide_up(PREFETCHED_RESULTS, column_count);
  const void *addends = NULL;
  for (int64_t i = 0; i < out->rows; ++i) {
    const sennit_row row = get_matrix_row(out, i, 0);
    void *values = !acc        ? row.data
                   : acc->data ? acc->data + i * acc->row_bytes
                               : memset(scratch + 4 * column_count, 0, (size_t)(16 * column_count));
    if (acc && out->data && i + ahead < out->rows)
      sennit_prefetch_row(get_matrix_row(out, i + ahead, 0));
    if (acc && (reads_out || !sennit_has_unit_factors(epilogue)))
      blend(type, epilogue->alpha, values, epilogue->beta,
            reads_out ? read_values(routines, type, out, i, scratch) : NULL, count);
    if (bias->type != SENNIT_NONE && (i == 0 || bias->row_stride != 0))
      addends = read_values(routines, type, bias, i, scratch + 8 * column_count);
    if (addends)
      blend(type, one, values, one, addends, count);
    if (epilogue->clamps)
      clamp(type, values, count, epilogue->low, epilogue->high);
    if (!acc)
      continue;
    void *staged = sennit_get_staging_buffer(row, scratch);
    if (type == SENNIT_F32)
      routines->encode(out->type, values, count, staged);
    else
      memcpy(staged, values, (size_t)(column_count * row.unit_bytes));
    sennit_write_row(row, staged);
  }
  sennit_scratch_free(worker, scratch);
  return SENNIT_OK;
}

/// For a result whose rows are adjacent: the accumulators are transposed to match.
static sennit_status apply_to_columns(sennit_context *worker, const sennit_epilogue *epilogue,
                                      sennit_accumulators acc) {
  const sennit_isa *isa = worker->settings.isa;
  const int64_t row_count = epilogue->out.rows, column_count = epilogue->out.columns;
  const int64_t element_bytes = sennit_get_unit_bytes(acc.type) << epilogue->out.is_complex,
                stride = sennit_compute_row_stride(row_count * element_bytes);
  char *transposed =
      sennit_scratch_allocate(worker, sennit_min(column_count, TRANSPOSED_COLUMNS) * stride);
  const char **starts =
      (const char **)sennit_scratch_allocate(worker, row_count * (int64_t)sizeof *starts);
  if (!transposed || !starts)
    return SENNIT_OUT_OF_MEMORY;
  for (int64_t column = 0; column < column_count; column += TRANSPOSED_COLUMNS) {
    const int64_t count = sennit_min(TRANSPOSED_COLUMNS, column_count - column);
    for (int64_t i = 0; i < row_count; ++i)
      starts[i] = acc.data + i * acc.row_bytes + column * element_bytes;
    if (element_bytes == 4)
      isa->transpose(starts, row_count, count, transposed, stride / element_bytes);
    else
      isa->rows->transpose_large_units(element_bytes, starts, row_count, count, transposed,
                                       stride / element_bytes);
    sennit_epilogue slice = sennit_slice_epilogue(epilogue, 0, row_count, column, count);
    slice = sennit_transpose_epilogue(&slice);
    SENNIT_TRY(apply_to_rows(worker, &slice, acc.type, &(sennit_accumulators){transposed, stride}));
  }
  return SENNIT_OK;
}

sennit_status sennit_apply_epilogue(sennit_context *worker, const sennit_epilogue *epilogue,
                                    sennit_accumulators acc) {
  const sennit_matrix *out = &epilogue->out;
  if (!acc.data && !acc.stored_columns) {
    acc.type = out->type == SENNIT_F64 || out->type == SENNIT_I32 ? out->type : SENNIT_F32;
    acc.stored_columns = epilogue->beta[0] == 1 && epilogue->beta[1] == 0 &&
                                 out->column_stride == 1 && out->type == acc.type
                             ? out->columns
                             : 0;
  }
  if (acc.stored_columns && sennit_has_bias_or_clamp(epilogue)) {
    const sennit_epilogue stored =
        sennit_slice_epilogue(epilogue, 0, out->rows, 0, acc.stored_columns);
    SENNIT_TRY(apply_to_rows(worker, &stored, acc.type, NULL));
  }
  if (acc.stored_columns == out->columns)
    return SENNIT_OK;
  const sennit_epilogue rest = sennit_slice_epilogue(epilogue, 0, out->rows, acc.stored_columns,
                                                     out->columns - acc.stored_columns);
  if (!acc.data)
    return apply_to_rows(worker, &rest, acc.type, &acc);
  acc.data += acc.stored_columns * sennit_get_unit_bytes(acc.type);
  return out->column_stride != 1 && out->row_stride == 1 && out->rows >= MIN_TRANSPOSED_ROWS
             ? apply_to_columns(worker, &rest, acc)
             : apply_to_rows(worker, &rest, acc.type, &acc);
}
