// The SME2 kernels for many rows. Ordinary vector instructions are slow in streaming mode, so NEON
// prepares the weights an rhs block at a time, and the matrix unit does little but outer products.
#include "kernels/arm/sme2/rhs_block.h"
#include "kernels/table.h"
#include "thread/matrix_unit.h"

enum {
  /// Sums of this many products of two int8 cannot overflow.
  MAX_RHS_BLOCK_K = 1 << 16,
  /// Each core that shares the L2 cache holds an rhs block there.
  RHS_BLOCK_VALUES = 1 << 18,
  /// The larger kc is, the less likely that its scales are close enough to rescale.
  RESCALED_K = 3072,
  RESCALED_BYTES = (sizeof(sennit_rescaled_panel) / SENNIT_CACHE_LINE + 1) * SENNIT_CACHE_LINE,
};

/// Which forms the block's panels of activations come in.
typedef struct forms {
  bool floats;
  bool bytes;
} forms;

static sennit_rescaled_panel *get_rescaled_panel(const sennit_panels *panels, int64_t panel) {
  return (sennit_rescaled_panel *)(panels->data + panel * panels->panel_bytes +
                                   sennit_get_metadata_offset(panels));
}

/// A panel's metadata is its sennit_rescaled_panel, and then any copy of it in the other form.
static int64_t get_copy_offset(const sennit_panels *panel) {
  return sennit_get_metadata_offset(panel) + RESCALED_BYTES;
}

static int64_t get_floats_offset(const sennit_panels *panel) {
  return panel->element == SENNIT_I8 ? get_copy_offset(panel) : 0;
}

/// Fills in the rhs block's weight panels. Returns whether any had to be expanded.
static bool prepare_weights(const sennit_kernel_params *block, int64_t first_column, forms needed,
                            sennit_rhs_block *rhs_block, float *scales) {
  const sennit_panels *panels = &block->weights.panels;
  const int64_t width = panels->width, values = width * rhs_block->k_count;
  char *scratch = block->scratch;
  bool uses_floats = false;
  for (int64_t column = 0; column < rhs_block->column_count; column += width) {
    const sennit_weight_kc_block kc_block = {&block->weights, first_column + column,
                                             rhs_block->first_k, rhs_block->k_count};
    sennit_rhs_panel panel = {.scales = scales + column};
    if (needed.bytes)
      panel.bytes = sennit_sme2_rescale_weights(&kc_block, scratch, scales + column);
    if (panel.bytes) {
      panel.byte_type = sennit_is_paired(panels->element) ? SENNIT_I8 : panels->element;
      scratch += values;
    }
    if (panels->element == rhs_block->compute_type) {
      panel.floats = sennit_get_k_group(panels, kc_block.column, kc_block.first_k);
    } else if (needed.floats || !panel.bytes) {
      sennit_sme2_expand(&kc_block, rhs_block->compute_type, scratch);
      panel.floats = scratch;
      scratch += sennit_get_array_bytes(rhs_block->compute_type, values);
      uses_floats = true;
    }
    rhs_block->weights[column / width] = panel;
  }
  return uses_floats;
}

/// Returns whether any tile was multiplied as floats.
static bool multiply_rhs_blocks(const sennit_kernel_params *block, forms needed) {
  // Both operands are padded with zeros to more than this.
  const int64_t end = block->first_k + sennit_round_up(block->k_count, 8);
  float scales[SENNIT_RHS_BLOCK_COLUMNS];
  sennit_rhs_block rhs_block = {
      .activations = block->activations.data,
      .panel_bytes = block->activations.panel_bytes,
      .metadata_offset = needed.bytes ? sennit_get_metadata_offset(&block->activations) : 0,
      .floats_offset = get_floats_offset(&block->activations),
      .compute_type = block->activations.element == SENNIT_BF16 ? SENNIT_BF16 : SENNIT_F32,
      .row_count = block->row_count,
      .acc_stride = block->acc_stride,
  };
  const int64_t pair = 2 * block->weights.panels.width;
  const int64_t nc = sennit_min(sennit_max(RHS_BLOCK_VALUES / block->k_count / pair, 1) * pair,
                                SENNIT_RHS_BLOCK_COLUMNS);
  bool used_floats = false;
  for (rhs_block.first_k = block->first_k; rhs_block.first_k < end;
       rhs_block.first_k += MAX_RHS_BLOCK_K)
    for (int64_t column = 0; column < block->column_count; column += nc) {
      rhs_block.k_count = sennit_min(end - rhs_block.first_k, MAX_RHS_BLOCK_K);
      rhs_block.column_count = sennit_min(block->column_count - column, nc);
      rhs_block.acc = block->acc + column;
      used_floats |= prepare_weights(block, column, needed, &rhs_block, scales);
      sennit_matrix_unit *unit = sennit_lock_matrix_unit();
      sennit_sme2_multiply_rhs_block(&rhs_block);
      sennit_unlock_matrix_unit(unit);
    }
  return used_floats;
}

static void multiply_floats(const sennit_kernel_params *block) {
  (void)multiply_rhs_blocks(block, (forms){.floats = true});
}

static void multiply_rescaled(const sennit_kernel_params *block) {
  forms needed = {0};
  for (int64_t panel = 0; panel * block->activations.width < block->row_count; ++panel) {
    const bool is_rescaled = get_rescaled_panel(&block->activations, panel)->type != SENNIT_NONE;
    needed.bytes |= is_rescaled;
    needed.floats |= !is_rescaled;
  }
  *block->fell_back |= multiply_rhs_blocks(block, needed);
}

/// A weight takes at most four bytes: as f32, or as both bf16 and a byte.
static int64_t get_rhs_block_bytes(int64_t column_count, int64_t k_count) {
  return sennit_min(sennit_round_up(column_count, SENNIT_MAX_PANEL_WIDTH),
                    SENNIT_RHS_BLOCK_COLUMNS) *
         sennit_min(k_count, MAX_RHS_BLOCK_K) * 4;
}

static int64_t get_metadata_bytes(const sennit_panels *panel) {
  (void)panel;
  return RESCALED_BYTES;
}

static int64_t get_metadata_and_copy_bytes(const sennit_panels *panel) {
  return RESCALED_BYTES + panel->k_count * panel->width * (panel->element == SENNIT_I8 ? 4 : 1);
}

static void write_row_scales(const sennit_panels *panel, sennit_type weights) {
  (void)weights;
  sennit_rescaled_panel *rescaled = get_rescaled_panel(panel, 0);
  const sennit_integer_scale *first_block = sennit_get_integer_scales(panel).blocks;
  *rescaled = (sennit_rescaled_panel){.type = SENNIT_I8};
  for (int64_t lane = 0; lane < panel->width; ++lane)
    rescaled->scales[lane] = first_block[lane].scale;
}

/// The floats are for the weights that do not rescale.
static void write_row_scales_and_floats(const sennit_panels *panel, sennit_type weights) {
  write_row_scales(panel, weights);
  sennit_sme2_expand_integers(panel, get_rescaled_panel(panel, 0)->scales,
                              (char *)panel->data + get_copy_offset(panel));
}

static bool rescale(const sennit_panels *panel, sennit_type type) {
  sennit_rescaled_panel *rescaled = get_rescaled_panel(panel, 0);
  rescaled->offset = get_copy_offset(panel);
  const bool is_exact = sennit_sme2_rescale_activations(
      panel, type, (char *)panel->data + rescaled->offset, rescaled->scales);
  rescaled->type = is_exact ? type : SENNIT_NONE;
  return is_exact;
}

static void rescale_to_i8(const sennit_panels *panel, sennit_type weights) {
  (void)weights;
  (void)rescale(panel, SENNIT_I8);
}

static void rescale_to_fp8(const sennit_panels *panel, sennit_type weights) {
  (void)weights;
  if (!rescale(panel, SENNIT_E4M3))
    (void)rescale(panel, SENNIT_E5M2);
}

/// A canonical format has blocks deeper than any operand if it has one scale along K, or none.
static bool has_row_scales(const sennit_format *format) { return format->block_depth >> 56; }

static bool have_row_scales(const sennit_format *activations, const sennit_format *weights) {
  return has_row_scales(activations) && has_row_scales(weights);
}

static bool are_rows_by_mx(const sennit_format *activations, const sennit_format *weights) {
  return has_row_scales(activations) && weights->scale == SENNIT_E8M0;
}

static bool are_integers(const sennit_format *activations, const sennit_format *weights) {
  return sennit_get_traits(activations->element)->unit != 0 &&
         sennit_get_traits(weights->element)->unit != 0;
}

static bool are_minifloats(const sennit_format *activations, const sennit_format *weights) {
  const sennit_traits *traits = sennit_get_traits(activations->element);
  const sennit_type packed_type = sennit_get_traits(weights->element)->packed_type;
  return traits->encoding == SENNIT_ENCODING_FLOAT && traits->bits <= 8 &&
         (packed_type == SENNIT_E4M3 || packed_type == SENNIT_E5M2);
}

static double run_f32_peak_loop(int64_t rounds) {
  return sennit_sme2_run_peak_loop(SENNIT_F32, rounds);
}
static double run_bf16_peak_loop(int64_t rounds) {
  return sennit_sme2_run_peak_loop(SENNIT_BF16, rounds);
}
static double run_i8_peak_loop(int64_t rounds) {
  return sennit_sme2_run_peak_loop(SENNIT_I8, rounds);
}

// Flat tiles take two weight panels. The unit bypasses the L1 cache, so kc blocks can be deep
// enough to hide the moves of their sums.
#define SME2_GEMM(kernel_name, more_features, type, k_count)                                       \
  .name = (kernel_name), .features = SENNIT_FEATURE_SME2 | (more_features),                        \
  .compute_type = (type), .kind = SENNIT_KERNEL_MATRIX_GEMM, .tile_panels = 2, .kc = (k_count),    \
  .get_scratch_bytes = get_rhs_block_bytes

const sennit_kernel sennit_sme2_f32_gemm = {
    SME2_GEMM("sme2_f32_gemm", 0, SENNIT_F32, 4096),
    .multiply = multiply_floats,
    .run_peak_loop = run_f32_peak_loop,
};

const sennit_kernel sennit_sme2_bf16_gemm = {
    SME2_GEMM("sme2_bf16_gemm", 0, SENNIT_BF16, 4096),
    .multiply = multiply_floats,
    .run_peak_loop = run_bf16_peak_loop,
};

/// Integers that have one scale for each row to begin with.
const sennit_kernel sennit_sme2_int8_gemm = {
    SME2_GEMM("sme2_int8_gemm", 0, SENNIT_I8, 4096),
    .multiply = multiply_rescaled,
    .run_peak_loop = run_i8_peak_loop,
    .accepts = have_row_scales,
    .metadata = &(const sennit_panel_metadata){get_metadata_bytes, write_row_scales},
};

/// Such activations, times MX weights wherever their scales are close enough to rescale into int8.
const sennit_kernel sennit_sme2_int8_by_mx_gemm = {
    SME2_GEMM("sme2_int8_by_mx_gemm", 0, SENNIT_I8, RESCALED_K),
    .multiply = multiply_rescaled,
    .accepts = are_rows_by_mx,
    .metadata =
        &(const sennit_panel_metadata){get_metadata_and_copy_bytes, write_row_scales_and_floats},
    .fallback = &sennit_sme2_f32_gemm,
};

/// MX formats of integers, wherever both sides rescale.
const sennit_kernel sennit_sme2_folded_gemm = {
    SME2_GEMM("sme2_folded_int8_gemm", 0, SENNIT_BF16, RESCALED_K),
    .multiply = multiply_rescaled,
    .accepts = are_integers,
    .metadata = &(const sennit_panel_metadata){get_metadata_and_copy_bytes, rescale_to_i8},
    .fallback = &sennit_sme2_bf16_gemm,
};

/// FP8, wherever moving each block to its row's largest scale loses no bit.
const sennit_kernel sennit_sme2_fp8_gemm = {
    SME2_GEMM("sme2_fp8_gemm", SENNIT_FEATURE_SME_F8F32, SENNIT_BF16, RESCALED_K),
    .multiply = multiply_rescaled,
    .accepts = are_minifloats,
    .metadata = &(const sennit_panel_metadata){get_metadata_and_copy_bytes, rescale_to_fp8},
    .fallback = &sennit_sme2_bf16_gemm,
};
