// The backends that run Sennit itself.
#ifndef SENNIT_BENCH_SENNIT_BACKENDS_H
#define SENNIT_BENCH_SENNIT_BACKENDS_H

#include "harness/backend.h"
#include "sennit/compiler.h"

/// A compiled matmul whose weights are packed at load, or are arguments of each call.
extern const backend packed_matmul_backend, unpacked_matmul_backend;

/// The matmul of the call that either of those made when it prepared `state`.
const sennit_op_profile *get_matmul_profile(const void *state);

/// sennit_matmul_packed on cold weights, and sennit_matmul on the problem's own weights. Both use
/// the value that `problem->quantize` had in `create`.
extern const backend direct_matmul_backend, direct_unpacked_backend;

/// Times sennit_pack_weights, and then multiplies by the packed weights so that they are checked.
extern const backend packing_backend;

/// For a moe_problem, with the activations of its config: the layer as `sennit import` writes it,
/// or sennit_moe_run.
extern const backend compiled_moe_backend, c_moe_backend;

/// For a gemm_problem of integers: sennit_gemm.
extern const backend integer_gemm_backend;

/// For a row-major gemm_problem of integers: a compiled model that takes A, and B either as the
/// parameter "b" or as a second argument of the shape [N/16,K/4,16,4]. The state comes from
/// compile_gemm_model, not from `create`.
extern const backend compiled_gemm_backend;
void *compile_gemm_model(sennit_context *context, const sennit_compile_options *source);
const sennit_program *get_gemm_program(const void *state);

#endif
