// Sennit's u8 x s8 GEMM through sennit_gemm, with B packed beforehand.
#include "backends/sennit_backends.h"
#include "harness/gemm_problem.h"
#include "sennit/gemm.h"

static void *create_backend(const problem *problem) {
  const gemm_problem *gemm = get_gemm(problem);
  if (gemm->type != 'i')
    return NULL;
  const gemm_strides strides = get_gemm_strides(gemm);
  sennit_matrix *b = allocate(problem, sizeof *b);
  *b = (sennit_matrix){gemm->b, SENNIT_I8, problem->k, problem->n, strides.b[0], strides.b[1]};
  sennit_buffer packed;
  check_status(problem->context, sennit_packed_matrix_bytes(problem->context, b, &packed.bytes));
  packed.data = allocate(problem, packed.bytes);
  check_status(problem->context, sennit_pack_matrix(problem->context, b, packed));
  return b;
}

static const char *prepare_backend(void *state, const problem *problem) {
  (void)state, (void)problem;
  return "sennit_gemm";
}

static double run_backend(void *b, const problem *problem) {
  const gemm_problem *gemm = get_gemm(problem);
  const gemm_strides strides = get_gemm_strides(gemm);
  const sennit_matrix a = {gemm->a, SENNIT_U8, problem->m, problem->k, strides.a[0], strides.a[1]};
  const sennit_matrix c = {gemm->c, SENNIT_I32, problem->m, problem->n, strides.c[0], strides.c[1]};
  const double start = sennit_seconds();
  for (int64_t i = 0; i < problem->call_count; ++i)
    check_status(problem->context,
                 sennit_gemm(problem->context, 1, &a, b, gemm->accumulates, &c, NULL));
  return sennit_seconds() - start;
}

static void destroy_backend(void *b) {
  sennit_free(((sennit_matrix *)b)->packed.data);
  sennit_free(b);
}

const backend integer_gemm_backend = {create_backend, prepare_backend, run_backend,
                                      destroy_backend};
