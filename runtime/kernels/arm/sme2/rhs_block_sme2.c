// The streaming half of the SME2 GEMMs: the loops over the tiles of an rhs block.
#include "kernels/arm/sme2/accumulators.h"
#include "kernels/arm/sme2/products.h"
#include "kernels/arm/sme2/rhs_block.h"
#include "kernels/arm/sme2/tile.h"

typedef struct tile {
  const char *activations;
  const sennit_rhs_panel *first_panel;
  /// The panel of half 1, which is `first_panel` again in a square.
  const sennit_rhs_panel *second_panel;
  bool is_flat;
  half_tile halves[2];
} tile;

SENNIT_INLINE void multiply_floats(const sennit_rhs_block *rhs_block,
                                   const tile *params) SENNIT_ON_ZA {
  const int64_t kr = rhs_block->compute_type == SENNIT_BF16 ? 2 : 1,
                k_iter_count = rhs_block->k_count / kr;
  const char *activations = params->activations + rhs_block->floats_offset +
                            rhs_block->first_k / kr * 2 * get_vector_bytes();
  const char *first_panel = params->first_panel->floats,
             *second_panel = params->is_flat ? params->second_panel->floats : NULL;
  if (rhs_block->first_k > 0) {
    load_acc(params->halves[0]);
    load_acc(params->halves[1]);
  } else {
    svzero_za();
  }
  if (rhs_block->compute_type == SENNIT_BF16)
    multiply_tile(add_bf16_products, activations, first_panel, second_panel, k_iter_count);
  else
    multiply_tile(add_f32_products, activations, first_panel, second_panel, k_iter_count);
  store_acc(params->halves[0]);
  store_acc(params->halves[1]);
}

/// A function of its own has registers enough for its loops. The call stays in streaming mode.
static __attribute__((noinline)) void store_scaled_half(const half_tile *half,
                                                        const sum_scales *scales) SENNIT_ON_ZA {
  for (int side = 0; side < 2; ++side) {
    if (scales->are_integers)
      store_scaled_tile(true, *half, side, *scales);
    else
      store_scaled_tile(false, *half, side, *scales);
  }
}

SENNIT_INLINE void multiply_bytes(const sennit_rhs_block *rhs_block, const tile *params,
                                  const sennit_rescaled_panel *rescaled) SENNIT_ON_ZA {
  const char *activations =
      params->activations + rescaled->offset + rhs_block->first_k / 4 * 2 * get_vector_bytes();
  const char *first_panel = params->first_panel->bytes,
             *second_panel = params->is_flat ? params->second_panel->bytes : NULL;
  svzero_za();
  sum_scales scales = {rescaled->scales, params->first_panel->scales, rescaled->type == SENNIT_I8,
                       rhs_block->first_k > 0 ? params->halves[0].row_count : 0};
  if (scales.are_integers) {
    multiply_tile(add_i8_products, activations, first_panel, second_panel, rhs_block->k_count / 4);
  } else {
    select_fp8_formats(rescaled->type, params->first_panel->byte_type);
    multiply_tile(add_fp8_products, activations, first_panel, second_panel, rhs_block->k_count / 4);
  }
  const half_tile halves[2] = {params->halves[0], params->halves[1]};
  store_scaled_half(&halves[0], &scales);
  scales.rows += params->is_flat ? 0 : count_vector_lanes();
  scales.columns = params->second_panel->scales;
  scales.earlier_rows = rhs_block->first_k > 0 ? halves[1].row_count : 0;
  store_scaled_half(&halves[1], &scales);
}

/// Lays ZA over the result at `row` and `column`. A flat tile takes the next weight panel too, if
/// there is one in the same form. Otherwise its second half repeats the first, and is dropped.
SENNIT_INLINE void position_tile(const sennit_rhs_block *rhs_block, int64_t row, int64_t column,
                                 tile *params) __arm_streaming {
  const int64_t lane_count = count_vector_lanes(), width = 2 * lane_count,
                stride = rhs_block->acc_stride;
  const int64_t row_count = rhs_block->row_count - row,
                column_count = rhs_block->column_count - column;
  float *acc = rhs_block->acc + row * stride + column;
  params->first_panel = params->second_panel = &rhs_block->weights[column / width];
  params->is_flat = row_count <= lane_count;
  params->halves[0] =
      (half_tile){0, acc, stride, params->is_flat ? row_count : lane_count, column_count};
  params->halves[1] = (half_tile){1, acc, stride, 0, column_count};
  if (!params->is_flat) {
    params->halves[1].acc += lane_count * stride;
    params->halves[1].row_count = row_count < width ? row_count - lane_count : lane_count;
  } else if (column_count > width &&
             params->first_panel[1].byte_type == params->first_panel->byte_type) {
    params->second_panel = params->first_panel + 1;
    params->halves[1] = (half_tile){1, acc + width, stride, row_count, column_count - width};
  }
}

SENNIT_ENTERS_STREAMING void
sennit_sme2_multiply_rhs_block(const sennit_rhs_block *restrict rhs_block) {
  const int64_t width = 2 * count_vector_lanes();
  tile params;
  params.activations = rhs_block->activations;
  for (int64_t row = 0; row < rhs_block->row_count;
       row += width, params.activations += rhs_block->panel_bytes) {
    const sennit_rescaled_panel *rescaled =
        (const void *)(params.activations + rhs_block->metadata_offset);
    const bool has_bytes = rhs_block->metadata_offset && rescaled->type != SENNIT_NONE;
    for (int64_t column = 0; column < rhs_block->column_count;
         column += (params.second_panel - params.first_panel + 1) * width) {
      position_tile(rhs_block, row, column, &params);
      if (has_bytes && params.first_panel->byte_type != SENNIT_NONE)
        multiply_bytes(rhs_block, &params, rescaled);
      else
        multiply_floats(rhs_block, &params);
    }
  }
}

SENNIT_INLINE void run_peak_loop(outer_products *multiply, int64_t rounds) SENNIT_ON_ZA {
  const svuint8_t zeros = svdup_u8(0);
  for (int64_t round = 0; round < rounds; ++round)
    multiply(zeros, zeros, zeros, zeros, zeros, zeros);
}

SENNIT_ENTERS_STREAMING double sennit_sme2_run_peak_loop(sennit_type compute_type, int64_t rounds) {
  const int64_t kr = compute_type == SENNIT_I8 ? 4 : compute_type == SENNIT_BF16 ? 2 : 1;
  if (compute_type == SENNIT_I8)
    run_peak_loop(add_i8_products, rounds);
  else if (compute_type == SENNIT_BF16)
    run_peak_loop(add_bf16_products, rounds);
  else
    run_peak_loop(add_f32_products, rounds);
  return 2.0 * (double)(rounds * 4 * count_vector_lanes() * count_vector_lanes() * kr);
}
