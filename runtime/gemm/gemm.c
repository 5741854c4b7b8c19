// The native GEMM call: checking its arguments, and handing it to the dense or the packed path.
#include "format/overlap.h"
#include "gemm/dense.h"
#include "gemm/matmul.h"
#include "pack/packed.h"

#include <inttypes.h>

typedef struct gemm_call {
  const sennit_matrix *a;
  const sennit_matrix *b;
  const sennit_packed_weights *packed; ///< Or NULL.
  sennit_format b_format;
  sennit_type acc; ///< In which the epilogue computes.
  sennit_epilogue epilogue;
} gemm_call;

#define REQUIRE(condition, ...)                                                                    \
  do {                                                                                             \
    if (!(condition))                                                                              \
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT, __VA_ARGS__);                           \
  } while (0)

static sennit_operand make_operand(const sennit_matrix *matrix) {
  return (sennit_operand){{matrix->type},
                          1,
                          matrix->rows,
                          matrix->columns,
                          {matrix->data, matrix->row_stride, matrix->column_stride}};
}

static sennit_operand make_weights(const sennit_matrix *b) {
  const sennit_matrix transposed = sennit_transposed(*b);
  return make_operand(&transposed);
}

static sennit_status check_matrix(sennit_context *context, const char *name,
                                  const sennit_matrix *matrix, bool is_used) {
  REQUIRE(matrix->rows >= 0 && matrix->columns >= 0 &&
              ((double)matrix->rows + 256) * ((double)matrix->columns + 256) < 0x1p54,
          "%s: %" PRId64 "x%" PRId64 " is no valid shape", name, matrix->rows, matrix->columns);
  REQUIRE(!matrix->packed.data, "%s is packed, which only B can be", name);
  REQUIRE(matrix->data || !is_used || matrix->rows == 0 || matrix->columns == 0,
          "%s: the data is NULL", name);
  return SENNIT_OK;
}

static sennit_status check_b(sennit_context *context, gemm_call *call, bool is_used) {
  const sennit_matrix *b = call->b;
  call->b_format = (sennit_format){b->type};
  if (!b->packed.data)
    return check_matrix(context, "B", b, is_used);
  SENNIT_TRY(sennit_check_packed(context, SENNIT_PACKED_WEIGHTS, b->packed));
  const sennit_packed_weights *packed = call->packed = b->packed.data;
  call->b_format = packed->format;
  REQUIRE(!b->is_complex, "a complex B cannot be packed");
  REQUIRE(
      packed->expert_count == 1 && packed->k_count == b->rows && packed->column_count == b->columns,
      "B is %" PRId64 "x%" PRId64 " but its packed form has %" PRId64 " of %" PRId64 "x%" PRId64,
      b->rows, b->columns, packed->expert_count, packed->k_count, packed->column_count);
  return SENNIT_OK;
}

static bool is_whole(double factor) {
  return factor >= INT32_MIN && factor <= INT32_MAX && factor == (int32_t)factor;
}

static sennit_status check_types(sennit_context *context, gemm_call *call) {
  sennit_epilogue *epilogue = &call->epilogue;
  const sennit_matrix *a = call->a, *c = &epilogue->out;
  const sennit_type b_type = call->b_format.element;
  const bool is_alike =
      a->type == c->type && b_type == c->type && (c->type == SENNIT_F32 || c->type == SENNIT_F64);
  const sennit_type acc =
      is_alike ? c->type : sennit_sum_type(&(sennit_format){a->type}, &call->b_format);
  REQUIRE(acc != SENNIT_NONE &&
              (c->type == acc || (acc != SENNIT_F64 && sennit_is_plain_float(c->type))),
          "%s times %s cannot give %s", sennit_type_name(a->type), sennit_type_name(b_type),
          sennit_type_name(c->type));
  call->acc = c->type == acc ? acc : SENNIT_F32;
  REQUIRE(a->is_complex == c->is_complex && call->b->is_complex == c->is_complex &&
              (is_alike || !c->is_complex),
          "A, B and C must all be real, all complex f32 or all complex f64");
  REQUIRE(c->is_complex || (epilogue->alpha[1] == 0 && epilogue->beta[1] == 0),
          "real matrices need a real alpha and beta");
  REQUIRE(c->type != SENNIT_I32 || (is_whole(epilogue->alpha[0]) && is_whole(epilogue->beta[0])),
          "an i32 C needs an alpha and a beta that are i32 too, not %g and %g", epilogue->alpha[0],
          epilogue->beta[0]);
  REQUIRE(!c->conjugate && !epilogue->bias.conjugate, "only A and B can be conjugated");
  return SENNIT_OK;
}

static sennit_status check_bias_and_clamp(sennit_context *context, gemm_call *call) {
  sennit_epilogue *epilogue = &call->epilogue;
  const sennit_matrix *c = &epilogue->out;
  REQUIRE(!epilogue->clamps || !c->is_complex, "complex numbers cannot be clamped");
  REQUIRE(!epilogue->clamps || epilogue->low <= epilogue->high, "cannot clamp from %g to %g",
          epilogue->low, epilogue->high);
  sennit_matrix *bias = &epilogue->bias;
  if (bias->type == SENNIT_NONE && !bias->data)
    return SENNIT_OK;
  SENNIT_TRY(check_matrix(context, "the bias", bias, true));
  REQUIRE((bias->rows == 1 || bias->rows == c->rows) &&
              (bias->columns == 1 || bias->columns == c->columns),
          "the bias is %" PRId64 "x%" PRId64 " but C is %" PRId64 "x%" PRId64, bias->rows,
          bias->columns, c->rows, c->columns);
  const bool widens =
      call->acc == SENNIT_F32 && !c->is_complex && sennit_is_plain_float(bias->type);
  REQUIRE(bias->is_complex == c->is_complex && (bias->type == c->type || widens),
          "a bias of %s%s does not suit a C of %s%s", bias->is_complex ? "complex " : "",
          sennit_type_name(bias->type), c->is_complex ? "complex " : "", sennit_type_name(c->type));
  bias->row_stride *= bias->rows != 1;
  bias->column_stride *= bias->columns != 1;
  return SENNIT_OK;
}

static bool is_zero_product(const gemm_call *call) {
  return call->a->columns == 0 || (call->epilogue.alpha[0] == 0 && call->epilogue.alpha[1] == 0);
}

static sennit_footprint get_footprint(const char *name, const sennit_matrix *matrix) {
  if (matrix->packed.data)
    return sennit_get_array_footprint(name, matrix->packed.data, 1, matrix->packed.bytes);
  return (sennit_footprint){name,
                            matrix->data,
                            sennit_type_bytes(matrix->type) << matrix->is_complex,
                            {matrix->rows, matrix->columns, 1},
                            {matrix->row_stride, matrix->column_stride}};
}

static sennit_status check_call(sennit_context *context, gemm_call *call) {
  const sennit_matrix *a = call->a, *b = call->b, *c = &call->epilogue.out;
  SENNIT_TRY(sennit_require_isa(context));
  SENNIT_TRY(check_matrix(context, "A", a, !is_zero_product(call)));
  SENNIT_TRY(check_b(context, call, !is_zero_product(call)));
  SENNIT_TRY(check_matrix(context, "C", c, true));
  REQUIRE(a->columns == b->rows && a->rows == c->rows && b->columns == c->columns,
          "%" PRId64 "x%" PRId64 " times %" PRId64 "x%" PRId64 " cannot give %" PRId64 "x%" PRId64,
          a->rows, a->columns, b->rows, b->columns, c->rows, c->columns);
  SENNIT_TRY(check_types(context, call));
  SENNIT_TRY(check_bias_and_clamp(context, call));
  const sennit_footprint footprints[] = {get_footprint("C", c),
                                         get_footprint("the bias", &call->epilogue.bias),
                                         get_footprint("A", a), get_footprint("B", b)};
  return sennit_check_overlap(context, footprints, 1, is_zero_product(call) ? 2 : 4);
}

static sennit_status run_dense_matmul(sennit_context *context, const gemm_call *call) {
  const sennit_matrix *a = call->a, *b = call->b, *c = &call->epilogue.out;
  const int64_t element_bytes = sennit_get_k_group_bytes(c->type) << c->is_complex;
  const sennit_lane_view rhs =
      call->packed ? sennit_view_panels(sennit_get_expert_panels(call->packed, 0, 0).panels, 0)
                   : (sennit_lane_view){b->data, b->column_stride * element_bytes,
                                        b->row_stride * element_bytes};
  const sennit_dense_matmul params = {
      {{a->data, a->row_stride * element_bytes, a->column_stride * element_bytes},
       rhs,
       c->rows,
       c->columns,
       a->columns,
       .is_complex = c->is_complex,
       .conjugates_lhs = a->conjugate,
       .conjugates_rhs = b->conjugate},
      call->epilogue};
  return sennit_multiply_dense(context, &params);
}

static sennit_status run_matmul(sennit_context *context, gemm_call *call) {
  sennit_activations activations = {make_operand(call->a)};
  sennit_operand weights = make_weights(call->b);
  sennit_buffer packed = call->b->packed;
  if (is_zero_product(call)) {
    activations.operand.depth = weights.depth = 0;
    weights.format = activations.operand.format;
    packed.data = NULL;
    call->epilogue.alpha[0] = 1;
  }
  _Alignas(SENNIT_PACKED_ALIGNMENT) sennit_packed_weights deferred;
  if (!packed.data) {
    packed = (sennit_buffer){&deferred, sizeof deferred};
    SENNIT_TRY(sennit_borrow_weights(context, &weights, packed));
  }
  return sennit_run_matmul(context, &activations, packed, &call->epilogue);
}

sennit_status sennit_gemm(sennit_context *context, double alpha, const sennit_matrix *a,
                          const sennit_matrix *b, double beta, const sennit_matrix *c,
                          const sennit_gemm_options *options) {
  static const sennit_gemm_options defaults;
  options = options ? options : &defaults;
  gemm_call call = {a, b,
                    .epilogue = {*c,
                                 {alpha, options->alpha_imaginary},
                                 {beta, options->beta_imaginary},
                                 options->bias,
                                 options->clamps,
                                 options->low,
                                 options->high}};
  SENNIT_TRY(check_call(context, &call));
  const bool is_dense = a->type == c->type && call.b_format.element == c->type &&
                        c->type == call.acc && !(call.packed && call.packed->is_deferred);
  return is_dense ? run_dense_matmul(context, &call) : run_matmul(context, &call);
}

static sennit_status check_packable(sennit_context *context, const sennit_matrix *b) {
  REQUIRE(!b->is_complex, "a complex B cannot be packed");
  return SENNIT_OK;
}

sennit_status sennit_packed_matrix_bytes(sennit_context *context, const sennit_matrix *b,
                                         int64_t *bytes) {
  SENNIT_TRY(check_packable(context, b));
  const sennit_operand weights = make_weights(b);
  return sennit_packed_weights_bytes(context, &weights, bytes);
}

sennit_status sennit_pack_matrix(sennit_context *context, sennit_matrix *b, sennit_buffer buffer) {
  SENNIT_TRY(check_packable(context, b));
  const sennit_operand weights = make_weights(b);
  SENNIT_TRY(sennit_pack_weights(context, &weights, buffer));
  b->packed = buffer;
  return SENNIT_OK;
}
