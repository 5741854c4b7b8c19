// oneDNN's dense GEMM: a matmul primitive that is created beforehand, and dnnl_sgemm.
#include "backends/onednn_common.h"
#include "harness/gemm_problem.h"

typedef struct onednn_gemm {
  device cpu;
  dnnl_primitive_t matmul;
  dnnl_exec_arg_t arguments[3];
  void *packed_b;
  char method[METHOD_BYTES];
} onednn_gemm;

static dnnl_memory_desc_t describe_strided(int64_t rows, int64_t columns, dnnl_data_type_t type,
                                           const int64_t strides[2]) {
  dnnl_memory_desc_t layout;
  check_dnnl(dnnl_memory_desc_create_with_strides(&layout, 2, (dnnl_dims_t){rows, columns}, type,
                                                  (dnnl_dims_t){strides[0], strides[1]}));
  return layout;
}

/// oneDNN is fastest with a row-major C, and a column-major GEMM is the row-major C' = B' A'.
static gemm_problem make_row_major(const gemm_problem *gemm) {
  if (!gemm->is_column_major || gemm->type == 'i')
    return *gemm;
  return (gemm_problem){{.m = gemm->base.n, .n = gemm->base.m, .k = gemm->base.k},
                        gemm->type,
                        .transposes_a = gemm->transposes_b,
                        .transposes_b = gemm->transposes_a,
                        .accumulates = gemm->accumulates,
                        .a = gemm->b,
                        .b = gemm->a,
                        .c = gemm->c};
}

static dnnl_primitive_attr_t create_attributes(bool accumulates) {
  dnnl_post_ops_t ops;
  check_dnnl(dnnl_post_ops_create(&ops));
  if (accumulates)
    check_dnnl(dnnl_post_ops_append_sum(ops, 1, 0, dnnl_data_type_undef));
  return convert_to_attributes(ops);
}

static void *create_matmul(const problem *problem) {
  const gemm_problem gemm = make_row_major(get_gemm(problem));
  const bool is_integer = gemm.type == 'i';
  if (gemm.type != 's' && !is_integer)
    return NULL;
  onednn_gemm *self = allocate(problem, sizeof *self);
  self->cpu = create_device();
  const int64_t m = gemm.base.m, n = gemm.base.n, k = gemm.base.k;
  const gemm_strides strides = get_gemm_strides(&gemm);
  dnnl_memory_desc_t a = describe_strided(m, k, is_integer ? dnnl_u8 : dnnl_f32, strides.a);
  dnnl_memory_desc_t b = describe_strided(k, n, is_integer ? dnnl_s8 : dnnl_f32, strides.b);
  dnnl_memory_desc_t c = describe_strided(m, n, is_integer ? dnnl_s32 : dnnl_f32, strides.c);
  dnnl_memory_desc_t any_b = describe_layout(k, n, dnnl_s8, dnnl_format_tag_any);
  dnnl_primitive_attr_t attributes = create_attributes(gemm.accumulates);
  dnnl_primitive_desc_t plan;
  check_dnnl(dnnl_matmul_primitive_desc_create(&plan, self->cpu.engine, a, is_integer ? any_b : b,
                                               NULL, c, attributes));
  check_dnnl(dnnl_primitive_create(&self->matmul, plan));
  describe_method(plan, self->method);

  const_dnnl_memory_desc_t chosen_b = dnnl_primitive_desc_query_md(plan, dnnl_query_weights_md, 0);
  if (is_integer)
    self->packed_b = reorder_values(&self->cpu, problem, gemm.b, b, chosen_b);
  else
    dnnl_memory_desc_destroy(b);
  self->arguments[0] = (dnnl_exec_arg_t){DNNL_ARG_SRC, wrap_memory(&self->cpu, a, gemm.a)};
  self->arguments[1] = (dnnl_exec_arg_t){
      DNNL_ARG_WEIGHTS, wrap_memory(&self->cpu, chosen_b, is_integer ? self->packed_b : gemm.b)};
  self->arguments[2] = (dnnl_exec_arg_t){DNNL_ARG_DST, wrap_memory(&self->cpu, c, gemm.c)};
  dnnl_primitive_desc_destroy(plan);
  dnnl_primitive_attr_destroy(attributes);
  dnnl_memory_desc_destroy(any_b);
  dnnl_memory_desc_destroy(c);
  dnnl_memory_desc_destroy(a);
  return self;
}

static const char *prepare_matmul(void *state, const problem *problem) {
  (void)problem;
  return ((onednn_gemm *)state)->method;
}

static double run_matmul(void *state, const problem *problem) {
  const onednn_gemm *self = state;
  const double start = sennit_seconds();
  for (int64_t i = 0; i < problem->call_count; ++i)
    check_dnnl(dnnl_primitive_execute(self->matmul, self->cpu.stream, 3, self->arguments));
  check_dnnl(dnnl_stream_wait(self->cpu.stream));
  return sennit_seconds() - start;
}

static void destroy_matmul(void *state) {
  onednn_gemm *self = state;
  dnnl_primitive_destroy(self->matmul);
  for (int i = 0; i < 3; ++i)
    dnnl_memory_destroy(self->arguments[i].memory);
  destroy_device(&self->cpu);
  sennit_free(self->packed_b);
  sennit_free(self);
}

const backend gemm_backend = {create_matmul, prepare_matmul, run_matmul, destroy_matmul};

static void *create_sgemm(const problem *problem) {
  if (get_gemm(problem)->type != 's')
    return NULL;
  gemm_problem *gemm = allocate(problem, sizeof *gemm);
  *gemm = make_row_major(get_gemm(problem));
  return gemm;
}

static const char *prepare_sgemm(void *state, const problem *problem) {
  (void)state, (void)problem;
  return "dnnl_sgemm";
}

static double run_sgemm(void *state, const problem *problem) {
  const gemm_problem *gemm = state;
  const gemm_strides strides = get_gemm_strides(gemm);
  const double start = sennit_seconds();
  for (int64_t i = 0; i < problem->call_count; ++i)
    check_dnnl(dnnl_sgemm(gemm->transposes_a ? 'T' : 'N', gemm->transposes_b ? 'T' : 'N',
                          gemm->base.m, gemm->base.n, gemm->base.k, 1, gemm->a,
                          strides.a[gemm->transposes_a], gemm->b, strides.b[gemm->transposes_b],
                          gemm->accumulates, gemm->c, gemm->base.n));
  return sennit_seconds() - start;
}

const backend sgemm_backend = {create_sgemm, prepare_sgemm, run_sgemm, sennit_free};
