// KleidiAI's kernels as backends, each with the packers that its header names.
//
// Weights are packed beforehand, and activations in each call. One call of the kernel takes all of
// an expert, or with "/blocked" after the name, as many columns as fit in the cache.
#include "backend.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "kai/ukernels/matmul/kai_matmul.h"
#include "kai/ukernels/matmul/kai_matmul_pack_lhs.h"
#include "kai/ukernels/matmul/kai_matmul_pack_rhs.h"
#include "kai/ukernels/matmul/matmul_clamp_f32_f16p_qsi4c32p/kai_matmul_clamp_f32_f16p1vlx2_qsi4c32p4vlx2_1vlx4vl_sme2_mopa.h"
#include "kai/ukernels/matmul/matmul_clamp_f32_f32p_f32p/kai_matmul_clamp_f32_f32p2vlx1_f32p2vlx1biasf32_sme2_mopa.h"
#include "kai/ukernels/matmul/matmul_clamp_f32_qai8dxp_qsi4c32p/kai_matmul_clamp_f32_qai8dxp1vlx4_qsi4c32p4vlx4_1vlx4vl_sme2_mopa.h"
#include "kai/ukernels/matmul/matmul_clamp_f32_qai8dxp_qsi4c32p/kai_matmul_clamp_f32_qai8dxp1x4_qsi4c32p4vlx4_1x4vl_sme2_dot.h"
#include "kai/ukernels/matmul/matmul_clamp_f32_qai8dxp_qsi4cxp/kai_matmul_clamp_f32_qai8dxp1x4_qsi4cxp4vlx4_1x4vl_sme2_sdot.h"
#include "kai/ukernels/matmul/matmul_clamp_f32_qsi8d32p_qsi4c32p/kai_matmul_clamp_f32_qsi8d32p1vlx4_qsi4c32p4vlx4_1vlx4vl_sme2_mopa.h"
#include "kai/ukernels/matmul/matmul_clamp_f32_qsi8d32p_qsi4c32p/kai_matmul_clamp_f32_qsi8d32p1x4_qsi4c32p4vlx4_1x4vl_sme2_sdot.h"
#include "kai/ukernels/matmul/matmul_clamp_f32_qsi8d32p_qsi4c32p/kai_matmul_clamp_f32_qsi8d32p1x4_qsi4c32p4x4_1x4_neon_dotprod.h"
#include "kai/ukernels/matmul/matmul_clamp_fp32_bf16p_bf16p/kai_matmul_clamp_f32_bf16p2vlx2_bf16p2vlx2_2vlx2vl_sme2_mopa.h"
#include "kai/ukernels/matmul/pack/kai_lhs_pack_f16pmrx2_f32_neon.h"
#include "kai/ukernels/matmul/pack/kai_lhs_pack_f32p2vlx1_f32_sme.h"
#include "kai/ukernels/matmul/pack/kai_lhs_pack_x16p2vlx2_x16_sme.h"
#include "kai/ukernels/matmul/pack/kai_lhs_quant_pack_qai8dxp_f32.h"
#include "kai/ukernels/matmul/pack/kai_lhs_quant_pack_qsi8d32p_f32.h"
#include "kai/ukernels/matmul/pack/kai_lhs_quant_pack_qsi8d32p_f32_neon.h"
#include "kai/ukernels/matmul/pack/kai_rhs_pack_kxn_bf16p2vlx2b_f32_x32_sme.h"
#include "kai/ukernels/matmul/pack/kai_rhs_pack_kxn_f32p2vlx1biasf32_f32_f32_sme.h"
#include "kai/ukernels/matmul/pack/kai_rhs_pack_nxk_qsi4c32ps1s0nrx4_qsu4c32s1s0_neon.h"
#include "kai/ukernels/matmul/pack/kai_rhs_pack_nxk_qsi4c32ps1s0scalef16_qsu4c32s16s0_neon.h"
#include "kai/ukernels/matmul/pack/kai_rhs_pack_nxk_qsi4c32pscalef16_qsu4c32s16s0.h"
#include "kai/ukernels/matmul/pack/kai_rhs_pack_nxk_qsi4cxps1s0_qsu4cxs1s0_neon.h"

enum { BLOCK = 32, GGML_BLOCK_BYTES = 2 + BLOCK / 2, BLOCKED_BYTES = 4 << 20 };

typedef struct kernel kernel;

/// `rows` by `columns` of the result, from packed operands.
typedef struct call {
  size_t rows, columns, depth;
  const void *lhs, *rhs;
  void *out;
  size_t out_row_bytes;
} call;

struct kernel {
  const char *name;
  sennit_type activations;
  /// Packs PERIOD columns, which is a whole number of any kernel's panels. Returns their size.
  size_t (*pack_rhs)(const problem *problem, void *out);
  void (*pack_lhs)(size_t rows, size_t depth, const void *source, void *out);
  void (*multiply)(const call *call);
  size_t (*mr)(void), (*nr)(void), (*kr)(void), (*sr)(void);
};

static const kernel *chosen;
static size_t mr, nr, kr, sr, period_bytes, periods_per_call;
static char *activations, *packed_lhs, *packed_rhs;
static const float *zeros, *unpacked_rhs;

static problem make_one_period(const problem *problem) {
  struct problem period = *problem;
  period.columns = PERIOD;
  return period;
}

static size_t pack_f32_columns(size_t columns, size_t depth, const float *weights, void *out) {
  kai_run_rhs_pack_kxn_f32p2vlx1biasf32_f32_f32_sme(1, columns, depth, nr, kr, sr, columns * 4,
                                                    weights, zeros, NULL, out, 0, NULL);
  return kai_get_rhs_packed_size_rhs_pack_kxn_f32p2vlx1biasf32_f32_f32_sme(columns, depth);
}

static size_t pack_rhs_f32(const problem *problem, void *out) {
  const struct problem period = make_one_period(problem);
  return pack_f32_columns(PERIOD, problem->depth, transpose_weights(&period), out);
}

static size_t pack_rhs_bf16(const problem *problem, void *out) {
  const struct problem period = make_one_period(problem);
  kai_run_rhs_pack_kxn_bf16p2vlx2b_f32_x32_sme(1, PERIOD, problem->depth, nr, kr, sr,
                                               PERIOD * sizeof(float), transpose_weights(&period),
                                               zeros, NULL, out, 0, NULL);
  return kai_get_rhs_packed_size_rhs_pack_kxn_bf16p2vlx2b_f32_x32_sme(PERIOD, problem->depth);
}

/// For the packers and kernels that come as a table of functions.
static size_t pack_rhs_by(struct kai_matmul_pack_rhs_uker_api packer, const problem *problem,
                          void *out) {
  const struct kai_matmul_pack_rhs_uker_config config = {0};
  const struct kai_matmul_pack_rhs_uker_rhs_packed_dim_args shape = {PERIOD, problem->depth};
  const size_t bytes = sennit_type_bytes(chosen->activations);
  const sennit_operand weights =
      make_operand(problem, problem->weights, (sennit_format){chosen->activations}, 1, PERIOD);
  const struct kai_matmul_pack_rhs_uker_args arguments = {
      .shape = {PERIOD, problem->depth},
      .operand = {.rhs = {weights.elements.data, {problem->depth * bytes, bytes}},
                  .rhs_packed = {out, packer.get_rhs_packed_stride(&config, &shape)},
                  .bias_n = {zeros}}};
  packer.run(&config, &arguments);
  return packer.get_rhs_packed_size(&config, &shape, &arguments.operand.rhs_packed.stride);
}

static void pack_lhs_by(struct kai_matmul_pack_lhs_uker_api packer, size_t rows, size_t depth,
                        const void *source, void *out) {
  const struct kai_matmul_pack_lhs_uker_config config = {0};
  const struct kai_matmul_pack_lhs_uker_lhs_packed_dim_args shape = {rows, depth};
  packer.run(&config, &(struct kai_matmul_pack_lhs_uker_args){
                          .shape = {rows, depth},
                          .operand = {{out, packer.get_lhs_packed_stride(&config, &shape)},
                                      {source, {depth * sennit_type_bytes(chosen->activations)}}}});
}

static void multiply_by(struct kai_matmul_uker_api api, const call *call) {
  const struct kai_matmul_uker_config config = {0};
  const struct kai_matmul_uker_lhs_dim_args lhs = {call->rows, call->depth};
  const struct kai_matmul_uker_rhs_dim_args rhs = {call->columns, call->depth};
  api.run(&config, &(struct kai_matmul_uker_args){
                       .shape = {call->rows, call->columns, call->depth},
                       .operand = {.dst = {call->out, {call->out_row_bytes}},
                                   .lhs = {call->lhs, api.get_lhs_stride(&config, &lhs)},
                                   .rhs = {call->rhs, api.get_rhs_stride(&config, &rhs)},
                                   .bias = {.acc_bias_m = {zeros}, .acc_bias_n = {zeros}}}});
}

static size_t pack_rhs_f32_8vs(const problem *problem, void *out) {
  return pack_rhs_by(kai_matmul_pack_rhs_nxk_x32p4vsx1bx32_x32_x32_sme(), problem, out);
}

static size_t pack_rhs_u8(const problem *problem, void *out) {
  return pack_rhs_by(kai_matmul_pack_rhs_nxk_x8p4vsx4_x8_sme(), problem, out);
}

/// Nibbles are a value plus 8. A byte has adjacent values along K, or values half a block apart.
static float quantize_block(const float *values, int64_t count, bool by_halves, uint8_t *nibbles) {
  float largest = 0;
  for (int64_t k = 0; k < count; ++k)
    largest = fmaxf(largest, fabsf(values[k]));
  for (int64_t k = 0; k < count; ++k) {
    const int code = (int)(values[k] * 7 / largest + 8.5f);
    const bool is_high = by_halves ? k >= count / 2 : k % 2;
    nibbles[by_halves ? k % (count / 2) : k / 2] |= code << 4 * is_high;
  }
  return largest / 7;
}

static uint8_t *make_ggml_blocks(const problem *problem) {
  const int64_t count = PERIOD * problem->depth / BLOCK;
  uint8_t *blocks = allocate(count * GGML_BLOCK_BYTES);
  for (int64_t i = 0; i < count; ++i) {
    uint8_t *block = blocks + i * GGML_BLOCK_BYTES;
    const _Float16 scale =
        (_Float16)quantize_block(problem->weights + i * BLOCK, BLOCK, true, block + 2);
    memcpy(block, &scale, sizeof scale);
  }
  return blocks;
}

static const struct kai_rhs_pack_qs4cxs1s0_param zero_points = {1, 8};

static size_t pack_rhs_f16_scales(const problem *problem, void *out) {
  kai_run_rhs_pack_nxk_qsi4c32ps1s0scalef16_qsu4c32s16s0_neon(1, PERIOD, problem->depth, nr, kr, sr,
                                                              BLOCK, make_ggml_blocks(problem),
                                                              NULL, out, 0, &zero_points);
  return kai_get_rhs_packed_size_rhs_pack_nxk_qsi4c32ps1s0scalef16_qsu4c32s16s0_neon(
      PERIOD, problem->depth, nr, kr, BLOCK);
}

static size_t pack_rhs_for_neon(const problem *problem, void *out) {
  kai_run_rhs_pack_nxk_qsi4c32pscalef16_qsu4c32s16s0(1, PERIOD, problem->depth, nr, kr, sr, BLOCK,
                                                     make_ggml_blocks(problem), NULL, out, 0,
                                                     &zero_points);
  return kai_get_rhs_packed_size_rhs_pack_nxk_qsi4c32pscalef16_qsu4c32s16s0(PERIOD, problem->depth,
                                                                            nr, kr, BLOCK);
}

static size_t pack_rhs_bf16_scales(const problem *problem, void *out) {
  const int64_t depth = problem->depth, count = PERIOD * depth / BLOCK;
  uint8_t *nibbles = allocate(count * BLOCK / 2);
  uint16_t *scales = allocate(count * sizeof *scales);
  for (int64_t i = 0; i < count; ++i) {
    const float scale =
        quantize_block(problem->weights + i * BLOCK, BLOCK, false, nibbles + i * BLOCK / 2);
    memcpy(scales + i, (const char *)&scale + 2, sizeof *scales);
  }
  kai_run_rhs_pack_nxk_qsi4c32ps1s0nrx4_qsu4c32s1s0_neon(
      1, PERIOD, depth, nr, kr, sr, BLOCK, nibbles, depth / 2, NULL, scales, depth / BLOCK * 2, out,
      0, &(struct kai_rhs_pack_nxk_qsi4c32p_qsu4c32s1s0_params){1, 8, kai_dt_bf16});
  return kai_get_rhs_packed_size_rhs_pack_nxk_qsi4c32ps1s0nrx4_qsu4c32s1s0_neon(
      PERIOD, depth, nr, kr, sr, BLOCK, kai_dt_bf16);
}

static size_t pack_rhs_column_scales(const problem *problem, void *out) {
  const int64_t depth = problem->depth;
  uint8_t *nibbles = allocate(PERIOD * depth / 2);
  float scales[PERIOD];
  for (int64_t n = 0; n < PERIOD; ++n)
    scales[n] = quantize_block(problem->weights + n * depth, depth, false, nibbles + n * depth / 2);
  kai_run_rhs_pack_nxk_qsi4cxps1s0_qsu4cxs1s0_neon(1, PERIOD, depth, nr, kr, sr, nibbles, NULL,
                                                   scales, out, 0, &zero_points);
  return kai_get_rhs_packed_size_rhs_pack_nxk_qsi4cxps1s0_qsu4cxs1s0_neon(PERIOD, depth, nr, kr,
                                                                          sr);
}

static void pack_lhs_f32(size_t rows, size_t depth, const void *source, void *out) {
  kai_run_lhs_pack_f32p2vlx1_f32_sme(rows, depth, mr, kr, sr, 0, source, depth * 4, out);
}

static void pack_lhs_f32_8vs(size_t rows, size_t depth, const void *source, void *out) {
  pack_lhs_by(kai_matmul_pack_lhs_mxk_x32p4vsx1_x32_sme(), rows, depth, source, out);
}

static void pack_lhs_bf16(size_t rows, size_t depth, const void *source, void *out) {
  kai_run_lhs_pack_x16p2vlx2_x16_sme(rows, depth, mr, kr, sr, 0, source, depth * 2, out);
}

static void pack_lhs_u8(size_t rows, size_t depth, const void *source, void *out) {
  pack_lhs_by(kai_matmul_pack_lhs_mxk_x8p4vsx4_x8_sme(), rows, depth, source, out);
}

static void pack_lhs_f16(size_t rows, size_t depth, const void *source, void *out) {
  kai_run_lhs_pack_f16pmrx2_f32_neon(rows, depth, BLOCK, mr, kr, sr, 0, source, depth * 4, out);
}

static void pack_lhs_blocks(size_t rows, size_t depth, const void *source, void *out) {
  kai_run_lhs_quant_pack_qsi8d32p_f32_neon(rows, depth, BLOCK, mr, kr, sr, 0, source, depth * 4,
                                           out);
}

static void pack_lhs_for_neon(size_t rows, size_t depth, const void *source, void *out) {
  kai_run_lhs_quant_pack_qsi8d32p_f32(rows, depth, BLOCK, mr, kr, sr, 0, source, depth * 4, out);
}

static void pack_lhs_rows(size_t rows, size_t depth, const void *source, void *out) {
  kai_run_lhs_quant_pack_qai8dxp_f32(rows, depth, mr, kr, sr, 0, source, depth * 4, out);
}

static void multiply_f32_8vs(const call *call) {
  multiply_by(kai_matmul_clamp_f32_f32p4vsx1_f32p4vsx1bf32_8vsx8vs_sme2_mopa(), call);
}

static void multiply_u8(const call *call) {
  multiply_by(kai_matmul_i32_u8p4vsx4_u8p4vsx4_i32_i32_8vsx8vs_sme2_mopa(), call);
}

// KleidiAI spells each of a kernel's functions with the kernel's whole name.
#define KERNEL(type, weights, rows_in, id, ...)                                                    \
  static void multiply_##id(const call *call) {                                                    \
    kai_run_matmul_clamp_f32_##id(call->rows, call->columns, __VA_ARGS__, call->lhs, call->rhs,    \
                                  call->out, call->out_row_bytes, 4, -FLT_MAX, FLT_MAX);           \
  }                                                                                                \
  static const kernel id = {#id,                                                                   \
                            type,                                                                  \
                            pack_rhs_##weights,                                                    \
                            pack_lhs_##rows_in,                                                    \
                            multiply_##id,                                                         \
                            kai_get_mr_matmul_clamp_f32_##id,                                      \
                            kai_get_nr_matmul_clamp_f32_##id,                                      \
                            kai_get_kr_matmul_clamp_f32_##id,                                      \
                            kai_get_sr_matmul_clamp_f32_##id}

KERNEL(SENNIT_F32, f32, f32, f32p2vlx1_f32p2vlx1biasf32_sme2_mopa, call->depth);
KERNEL(SENNIT_BF16, bf16, bf16, bf16p2vlx2_bf16p2vlx2_2vlx2vl_sme2_mopa, call->depth);
KERNEL(SENNIT_F32, f16_scales, f16, f16p1vlx2_qsi4c32p4vlx2_1vlx4vl_sme2_mopa, call->depth, BLOCK);
KERNEL(SENNIT_F32, f16_scales, blocks, qsi8d32p1vlx4_qsi4c32p4vlx4_1vlx4vl_sme2_mopa, call->depth,
       BLOCK);
KERNEL(SENNIT_F32, bf16_scales, rows, qai8dxp1vlx4_qsi4c32p4vlx4_1vlx4vl_sme2_mopa, call->depth,
       BLOCK);
KERNEL(SENNIT_F32, f16_scales, blocks, qsi8d32p1x4_qsi4c32p4vlx4_1x4vl_sme2_sdot, call->depth,
       BLOCK);
KERNEL(SENNIT_F32, bf16_scales, rows, qai8dxp1x4_qsi4c32p4vlx4_1x4vl_sme2_dot, call->depth, BLOCK);
KERNEL(SENNIT_F32, column_scales, rows, qai8dxp1x4_qsi4cxp4vlx4_1x4vl_sme2_sdot, call->depth);
KERNEL(SENNIT_F32, for_neon, for_neon, qsi8d32p1x4_qsi4c32p4x4_1x4_neon_dotprod, call->depth,
       BLOCK);

static const kernel *const kernels[] = {
    &f32p2vlx1_f32p2vlx1biasf32_sme2_mopa,
    &bf16p2vlx2_bf16p2vlx2_2vlx2vl_sme2_mopa,
    &f16p1vlx2_qsi4c32p4vlx2_1vlx4vl_sme2_mopa,
    &qsi8d32p1vlx4_qsi4c32p4vlx4_1vlx4vl_sme2_mopa,
    &qai8dxp1vlx4_qsi4c32p4vlx4_1vlx4vl_sme2_mopa,
    &qsi8d32p1x4_qsi4c32p4vlx4_1x4vl_sme2_sdot,
    &qai8dxp1x4_qsi4c32p4vlx4_1x4vl_sme2_dot,
    &qai8dxp1x4_qsi4cxp4vlx4_1x4vl_sme2_sdot,
    &qsi8d32p1x4_qsi4c32p4x4_1x4_neon_dotprod,
    &(kernel){"f32p4vsx1_f32p4vsx1bf32_8vsx8vs_sme2_mopa", SENNIT_F32, pack_rhs_f32_8vs,
              pack_lhs_f32_8vs, multiply_f32_8vs},
    &(kernel){"u8p4vsx4_u8p4vsx4_i32_i32_8vsx8vs_sme2_mopa", SENNIT_I8, pack_rhs_u8, pack_lhs_u8,
              multiply_u8},
};

static size_t count_periods(const problem *problem) {
  return (problem->columns + PERIOD - 1) / PERIOD;
}

static void run_backend(const problem *problem) {
  const size_t depth = problem->depth, columns = problem->columns, step = periods_per_call * PERIOD;
  if (unpacked_rhs)
    (void)pack_f32_columns(columns, depth, unpacked_rhs, packed_rhs);
  for (int64_t expert = 0, row = 0; expert < problem->experts; row += problem->counts[expert++]) {
    const size_t rows = problem->counts[expert];
    if (rows == 0)
      continue;
    chosen->pack_lhs(rows, depth,
                     activations + row * depth * sennit_type_bytes(chosen->activations),
                     packed_lhs);
    for (size_t column = 0; column < columns; column += step)
      chosen->multiply(
          &(call){rows, columns - column < step ? columns - column : step, depth, packed_lhs,
                  packed_rhs + (expert * count_periods(problem) + column / PERIOD) * period_bytes,
                  (float *)problem->result + row * columns + column, columns * sizeof(float)});
  }
}

static void pack_weights(const problem *problem) {
  char *period = allocate((problem->depth + BLOCK) * PERIOD * sizeof(float));
  period_bytes = chosen->pack_rhs(problem, period);
  const size_t count = problem->experts * count_periods(problem);
  packed_rhs = allocate(count * period_bytes);
  for (size_t i = 0; i < count; ++i)
    memcpy(packed_rhs + i * period_bytes, period, period_bytes);
}

/// "/both" packs f32 weights in each call too, as the published measurements do.
backend *prepare_kleidiai(problem *problem, const char *name) {
  const size_t length = strcspn(name, "/");
  for (size_t i = 0; i < sizeof kernels / sizeof kernels[0]; ++i)
    if (strncmp(kernels[i]->name, name, length) == 0 && !kernels[i]->name[length])
      chosen = kernels[i];
  if (!chosen)
    return NULL;
  if (chosen->mr) {
    mr = chosen->mr();
    nr = chosen->nr();
    kr = chosen->kr();
    sr = chosen->sr();
  }
  problem->is_integer = chosen->activations == SENNIT_I8;
  make_data(problem);
  zeros = allocate((problem->rows + problem->columns + PERIOD) * sizeof *zeros);
  activations = make_operand(problem, problem->activations, (sennit_format){chosen->activations}, 1,
                             problem->rows)
                    .elements.data;
  packed_lhs = allocate((problem->rows + PERIOD) * (problem->depth + BLOCK) * sizeof(float));
  pack_weights(problem);
  periods_per_call = strcmp(name + length, "/blocked") == 0 ? BLOCKED_BYTES / period_bytes + 1
                                                            : count_periods(problem);
  if (strcmp(name + length, "/both") == 0)
    unpacked_rhs = transpose_weights(problem);
  return run_backend;
}
