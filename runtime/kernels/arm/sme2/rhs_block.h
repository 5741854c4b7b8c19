// What the NEON half of an SME2 GEMM prepares for its streaming half.
#ifndef SENNIT_SME2_RHS_BLOCK_H
#define SENNIT_SME2_RHS_BLOCK_H

#include "kernels/kernel.h"

enum {
  SENNIT_RHS_BLOCK_COLUMNS = 256,
  SENNIT_MIN_SME2_PANEL_WIDTH = 8, ///< With 128-bit vectors.
};

/// A panel as one byte for each value and one scale for each lane, which outer products take at
/// twice the rate of floats. Its sums then need scaling only when they leave ZA.
typedef struct sennit_rescaled_panel {
  sennit_type type; ///< I8, E4M3 or E5M2; SENNIT_NONE where the values do not allow it.
  int64_t offset;   ///< Of an activation panel's bytes, from its start.
  _Alignas(16) float scales[SENNIT_MAX_PANEL_WIDTH];
} sennit_rescaled_panel;

/// One kc block of a weight panel, in the forms that the activations call for.
typedef struct sennit_rhs_panel {
  const char *floats; ///< K-groups of the kernel's compute type, with their scales multiplied in.
  const char *bytes;  ///< K-groups of `byte_type`.
  sennit_type byte_type; ///< SENNIT_NONE where it is not rescaled.
  const float *scales;
} sennit_rhs_panel;

/// All the rows of a block, times as many of its columns as stay in the L2 cache. Two panels
/// are multiplied as bytes if both are rescaled, and otherwise as floats.
typedef struct sennit_rhs_block {
  const char *activations;
  int64_t panel_bytes;
  int64_t metadata_offset;  ///< Of each activation panel's sennit_rescaled_panel; 0 without one.
  int64_t floats_offset;    ///< Of each activation panel's floats.
  sennit_type compute_type; ///< Of the floats.
  int64_t row_count;
  int64_t column_count;
  int64_t first_k;
  int64_t k_count; ///< A multiple of 8.
  float *acc;
  int64_t acc_stride;
  sennit_rhs_panel weights[SENNIT_RHS_BLOCK_COLUMNS / SENNIT_MIN_SME2_PANEL_WIDTH];
} sennit_rhs_block;

/// Enters streaming mode once, and multiplies the whole rhs block.
void sennit_sme2_multiply_rhs_block(const sennit_rhs_block *rhs_block);

/// Runs outer products of F32, BF16 or I8 at the peak rate, and returns the operations done.
double sennit_sme2_run_peak_loop(sennit_type compute_type, int64_t rounds);

/// `k_count` values of K from `first_k`, of the weight panel that starts at `column`.
typedef struct sennit_weight_kc_block {
  const sennit_weight_panels *weights;
  int64_t column;
  int64_t first_k;
  int64_t k_count;
} sennit_weight_kc_block;

/// Writes the kc block as k-groups of F32 or BF16.
void sennit_sme2_expand(const sennit_weight_kc_block *kc_block, sennit_type compute_type,
                        char *out);

/// Writes a panel of I8 activations as F32, times each lane's scale.
void sennit_sme2_expand_integers(const sennit_panels *panel, const float *scales, char *out);

/// Returns the kc block as bytes, in place or in `scratch`, and writes each lane's scale. Returns
/// NULL if that would change a value. Scales are E8M0 unless one covers all of K. Nibbles become
/// I8.
const char *sennit_sme2_rescale_weights(const sennit_weight_kc_block *kc_block, char *scratch,
                                        float *scales);

/// Tries to write a panel of BF16 as bytes of `type`, with a power of two as each lane's scale.
bool sennit_sme2_rescale_activations(const sennit_panels *panel, sennit_type type, char *rescaled,
                                     float *scales);

#endif
