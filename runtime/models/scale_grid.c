// Infers the quantization blocks of a weight matrix from the shape of its scales.
#include "models/scale_grid.h"

#include "io/gguf.h"
#include "models/tensor_names.h"

#include <inttypes.h>

typedef struct grid_query {
  const stored_matrix *weight, *scales;
  bool is_concatenated, is_interleaved; ///< How the matrix holds gate and up, if it does.
} grid_query;

// These two return the size of `count` blocks that cover `size`, or 0.

static int64_t fit_declared_size(int64_t size, int64_t count, int64_t declared) {
  if (declared <= 0 || (size - 1) / declared + 1 != count)
    return 0;
  return declared == WHOLE_DIMENSION ? size : declared;
}

/// Only a power of two is accepted, because another quotient may come from partial blocks.
static int64_t infer_size(int64_t size, int64_t count) {
  const int64_t quotient = size / count;
  return count == 1 || (size % count == 0 && (quotient & (quotient - 1)) == 0) ? quotient : 0;
}

static scale_grid fit_rows(const grid_query *query, const weight_scheme *scheme) {
  const int64_t size = query->weight->row_count, count = query->scales->row_count;
  const bool may_restart = query->is_concatenated && size % 2 == 0 && count % 2 == 0;
  int64_t rows = fit_declared_size(size, count, scheme->block_rows);
  if (rows)
    return (scale_grid){rows};
  rows = may_restart ? fit_declared_size(size / 2, count / 2, scheme->block_rows) : 0;
  if (rows || (scheme->is_binding && scheme->block_rows))
    return (scale_grid){rows, .restarts_at_up = true};
  // Two scales for interleaved rows could be one for gate and one for up.
  if (query->is_interleaved && count != 1 && count != size)
    return (scale_grid){0};
  rows = infer_size(size, count);
  if (rows || !may_restart)
    return (scale_grid){rows};
  return (scale_grid){infer_size(size / 2, count / 2), .restarts_at_up = true};
}

static int64_t fit_k(const grid_query *query, const weight_scheme *scheme) {
  const stored_matrix *scales = query->scales;
  const int64_t k = sennit_get_matrix_k(query->weight), count = scales->column_count;
  if (scheme->is_binding && scheme->block_k)
    return fit_declared_size(k, count, scheme->block_k);
  // NVFP4 and the MX formats define their block size.
  const bool is_mx = scales->type == SENNIT_E8M0 && scales->row_count == query->weight->row_count;
  const int64_t standard = scales->type == SENNIT_E4M3 ? 16 : is_mx ? 32 : 0;
  int64_t size = fit_declared_size(k, count, standard);
  size = size ? size : fit_declared_size(k, count, scheme->block_k);
  return size ? size : infer_size(k, count);
}

static bool fits_elements(const grid_query *query, element_class declared) {
  const sennit_type type = query->weight->type, scale = query->scales->type;
  if (sennit_is_weight_only(type))
    return declared == ELEMENT_INTEGER;
  if (type != SENNIT_E2M1_PAIRS)
    return declared == ELEMENT_ANY ||
           declared == (type == SENNIT_I8 ? ELEMENT_INTEGER : ELEMENT_FP8);
  // Unsigned bytes with float scales are usually integers, so FP4 must be declared for them.
  const bool is_evident =
      query->weight->source->tensor.type != SENNIT_U8 || !sennit_is_unquantized(scale);
  return declared == ELEMENT_FP4 || (declared == ELEMENT_ANY && is_evident);
}

/// Along a dimension with a single block, the block size has no effect.
static bool are_equivalent(const grid_query *query, scale_grid lhs, scale_grid rhs) {
  const bool same_rows =
      lhs.block_rows == rhs.block_rows && lhs.restarts_at_up == rhs.restarts_at_up;
  return (query->scales->row_count == 1 || same_rows) &&
         (query->scales->column_count == 1 || lhs.block_k == rhs.block_k);
}

static sennit_status fail_on_grid(sennit_context *context, const grid_query *query,
                                  const char *problem) {
  const stored_matrix *weight = query->weight, *scales = query->scales;
  return sennit_fail_on_tensor(
      context, SENNIT_UNSUPPORTED, scales->source,
      "has %" PRId64 "x%" PRId64 " %s scales, which fit %s of %" PRId64 "x%" PRId64 " %s weights",
      scales->row_count, scales->column_count, sennit_type_name(scales->type), problem,
      weight->row_count, sennit_get_matrix_k(weight), sennit_type_name(weight->type));
}

static sennit_status select_grid(sennit_context *context, const stored_layer *layer,
                                 const grid_query *query, const scheme_list *list,
                                 scale_grid *grid) {
  const char *unsupported_key = NULL;
  bool has_element_match = false;
  for (const weight_scheme *scheme = list->schemes; scheme < list->schemes + list->count;
       scheme++) {
    unsupported_key = scheme->unsupported_key ? scheme->unsupported_key : unsupported_key;
    if (scheme->unsupported_key || !fits_elements(query, scheme->element))
      continue;
    has_element_match = true;
    scale_grid candidate = fit_rows(query, scheme);
    candidate.block_k = fit_k(query, scheme);
    if (!candidate.block_rows || !candidate.block_k)
      continue;
    if (grid->block_rows && !are_equivalent(query, *grid, candidate))
      return fail_on_grid(context, query, "several config_groups, with different blocks,");
    *grid = candidate;
  }
  const stored_tensor *weight = query->weight->source;
  if (grid->block_rows)
    return SENNIT_OK;
  if (unsupported_key)
    return sennit_fail_on_option(context, &layer->quantization, unsupported_key, weight);
  if (!has_element_match)
    return sennit_fail_on_tensor(context, SENNIT_UNSUPPORTED, weight,
                                 "is %s with %s scales, and quantization_config declares no "
                                 "supported type and num_bits that match",
                                 weight->type_name, query->scales->source->type_name);
  return fail_on_grid(context, query,
                      list->schemes->is_binding ? "no block size in quantization_config"
                                                : "no known blocks");
}

sennit_status sennit_infer_scale_grid(sennit_context *context, const stored_layer *layer,
                                      sennit_projection projection, const stored_matrix *weight,
                                      const stored_matrix *scales, scale_grid *grid) {
  *grid = (scale_grid){0};
  if (weight->source->block) {
    *grid = (scale_grid){1, sennit_get_matrix_k(weight) / scales->column_count};
    if (weight->source->block->scale == SENNIT_NONE)
      return sennit_fail_on_tensor(context, SENNIT_UNSUPPORTED, scales->source,
                                   "scales weights of type %s, whose blocks hold their own scales",
                                   weight->source->type_name);
    return SENNIT_OK;
  }
  const stored_projection *stored = &layer->projections[projection];
  const bool interleaves = layer->settings.architecture->interleaves_gate_up;
  const grid_query query = {weight, scales, stored->is_fused && !interleaves,
                            stored->is_fused && interleaves};
  const scheme_list list =
      sennit_find_schemes(&layer->quantization, sennit_format_expert_name(&stored->module, 0).text);
  return select_grid(context, layer, &query, &list, grid);
}
