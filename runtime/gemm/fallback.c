// Finishing the results of rows and columns with a hazard: a check, or the f64 fallback.
#include "gemm/fallback.h"

#include "pack/affine_weights.h"

enum { ROWS_AT_ONCE = 32 };

/// From the item's first row.
static const uint8_t *get_row_hazards(const sennit_item_operands *operands) {
  return sennit_get_fallback_rows(operands->activations, operands->group).hazards +
         (operands->item.row - operands->group->row);
}

/// The hazards that make the item's kernel useless.
static unsigned get_fatal_hazards(const sennit_item_operands *operands) {
  return SENNIT_HAZARD_ALWAYS |
         (operands->kernel->compute_type == SENNIT_BF16 ? SENNIT_HAZARD_SUBNORMAL : 0);
}

sennit_fallback_extent sennit_find_fallback_extent(const sennit_item_operands *operands,
                                                   const uint8_t *column_hazards) {
  const uint8_t *row_hazards = get_row_hazards(operands);
  const unsigned fatal = get_fatal_hazards(operands);
  uint8_t in_any = 0, in_all = UINT8_MAX;
  for (int64_t column = 0; column < operands->item.columns; ++column) {
    in_any |= column_hazards[column];
    in_all &= column_hazards[column];
  }
  for (int64_t row = 0; row < operands->item.rows; ++row)
    in_any |= row_hazards[row];
  if (in_any & fatal)
    return in_all & fatal ? SENNIT_FALLBACK_ALL : SENNIT_FALLBACK_SOME;
  return in_any & SENNIT_HAZARD_RANGE ? SENNIT_FALLBACK_CHECK : SENNIT_FALLBACK_NONE;
}

static bool has_subnormal_bf16(const sennit_item_operands *operands, int64_t row) {
  const sennit_panels panels = sennit_get_group_panels(operands->activations, operands->group, 0);
  bool found = false;
  for (int64_t k = 0; k < panels.k_count; k += 2) {
    uint16_t pair[2];
    memcpy(pair, sennit_get_k_group(&panels, operands->item.row - operands->group->row + row, k),
           sizeof pair);
    for (int i = 0; i < 2; ++i)
      found |= (pair[i] & 0x7F80) == 0 && (pair[i] & 0x7F) != 0;
  }
  return found;
}

/// The least magnitude of a result that shows that underflow in a row did no harm.
static float get_min_trusted_result(const sennit_item_operands *operands, int64_t row) {
  // Such weights have no scale to magnify an error, but no bound either.
  if (sennit_is_plain_float(operands->weights->format.element))
    return operands->kernel->compute_type == SENNIT_BF16 && has_subnormal_bf16(operands, row)
               ? INFINITY
               : 0;
  // Each product errs by at most 2^-126 times a weight or a scale, which is below 2^72. Beside
  // such a result, that takes a quarter of what the accuracy promise allows.
  return 0x1p-28f;
}

bool sennit_check_results(const sennit_item_operands *operands, const uint8_t *column_hazards,
                          float *acc, int64_t acc_stride) {
  const uint8_t *row_hazards = get_row_hazards(operands);
  const int64_t row_count = operands->item.rows, column_count = operands->item.columns;
  uint32_t has_failures = false;
  for (int64_t row = 0; row < row_count; ++row) {
    if (row_hazards[row] != SENNIT_HAZARD_RANGE)
      continue;
    const float min = get_min_trusted_result(operands, row);
    float *results = acc + row * acc_stride;
    for (int64_t column = 0; column < column_count; ++column) {
      const bool is_trusted = (fabsf(results[column]) >= min) & (fabsf(results[column]) < INFINITY);
      results[column] = is_trusted ? results[column] : NAN;
      has_failures |= !is_trusted;
    }
  }
  for (int64_t column = 0; column < column_count; ++column)
    for (int64_t row = 0; column_hazards[column] == SENNIT_HAZARD_RANGE && row < row_count; ++row) {
      float *result = acc + row * acc_stride + column;
      has_failures |= !isfinite(*result);
      *result = isfinite(*result) ? *result * SENNIT_TINY_SCALE : NAN;
    }
  return !has_failures;
}

/// Sets `values` to those in a lane's k-groups. Only nibbles need a `table`.
static void read_lane(const sennit_panels *panels, const int8_t *table, int64_t lane,
                      const sennit_row_values *row, double *values) {
  const int64_t k_group_count = panels->k_count / sennit_get_kr(panels->element);
  const sennit_row lane_k_groups = {(char *)sennit_get_k_group(panels, lane, 0), 4, panels->width,
                                    k_group_count};
  const uint8_t *q_values = sennit_read_row(lane_k_groups, row->scratch);
  if (!table)
    row->routines->decode(panels->element, q_values, panels->k_count, row->elements);
  for (int64_t k = 0; k < row->k_count; ++k)
    values[k] =
        table ? (double)table[q_values[k / 8 * 4 + k % 4] >> (k & 4) & 15] : row->elements[k];
}

static void scale_block(const sennit_row_values *row, int64_t block, int64_t block_k, double scale,
                        double *values) {
  const int64_t end = sennit_min((block + 1) * block_k, row->k_count);
  for (int64_t k = block * block_k; k < end; ++k)
    values[k] *= scale;
}

static void read_weights(const sennit_weight_panels *weights, int64_t column,
                         const sennit_row_values *row, double *values) {
  if (sennit_is_affine(weights->panels.element)) {
    sennit_read_affine_column(weights, column, row->k_count, values);
    return;
  }
  read_lane(&weights->panels, weights->panels.element == SENNIT_NIBBLES ? weights->table : NULL,
            column, row, values);
  for (int64_t k = 0; k < row->k_count; ++k)
    values[k] *= weights->global_scale;
  if (weights->scale == SENNIT_NONE)
    return;
  const sennit_row scales = {(char *)sennit_get_scales(weights, column),
                             sennit_get_unit_bytes(weights->scale), weights->panels.width,
                             sennit_divide_up(row->k_count, weights->block_k)};
  row->routines->decode(weights->scale, sennit_read_row(scales, row->scratch), scales.units,
                        row->scales);
  for (int64_t block = 0; block < scales.units; ++block)
    scale_block(row, block, weights->block_k, row->scales[block], values);
}

void sennit_read_packed_row(const sennit_item_operands *operands, int64_t index,
                            const sennit_row_values *row, double *values) {
  const sennit_group *group = operands->group;
  const int64_t width = group->layout.width, lane = index % width;
  const sennit_panels panel = sennit_get_group_panels(operands->activations, group, index / width);
  read_lane(&panel, NULL, lane, row, values);
  if (panel.element == SENNIT_I8) {
    const sennit_integer_scale *scales = sennit_get_integer_scales(&panel).blocks;
    for (int64_t block = 0; block < panel.k_count / SENNIT_INTEGER_BLOCK_K; ++block)
      scale_block(row, block, SENNIT_INTEGER_BLOCK_K, scales[block * width + lane].scale, values);
  }
  const sennit_format *format = &operands->activations->format;
  const sennit_fallback_rows fallback = sennit_get_fallback_rows(operands->activations, group);
  const int64_t block_count = fallback.hazards[index] == SENNIT_HAZARD_ALWAYS
                                  ? sennit_count_blocks(format, row->k_count)
                                  : 0;
  for (int64_t block = 0; block < block_count; ++block)
    scale_block(row, block, format->block_depth, fallback.scales[index * block_count + block],
                values);
}

static float dot(const double *lhs, const double *rhs, int64_t k_count) {
  enum { CHAINS = 8 };
  double chains[CHAINS] = {0}, sum = 0;
  int64_t k = 0;
  for (; k + CHAINS <= k_count; k += CHAINS)
    for (int i = 0; i < CHAINS; ++i)
      chains[i] += lhs[k + i] * rhs[k + i];
  for (; k < k_count; ++k)
    sum += lhs[k] * rhs[k];
  for (int i = 0; i < CHAINS; ++i)
    sum += chains[i];
  return (float)sum;
}

/// Scratch memory for the values of one column, and of up to ROWS_AT_ONCE rows.
typedef struct exact_values {
  sennit_row_values floats;
  double *column;
  double *rows;
  bool has_row[ROWS_AT_ONCE];
} exact_values;

static void read_column(const sennit_item_operands *operands, int64_t column, uint8_t hazard,
                        exact_values *values) {
  const sennit_weight_panels weights =
      sennit_get_expert_panels(operands->weights, operands->item.expert, 0);
  const int32_t *order = sennit_find_k_order(operands->weights, operands->item.expert);
  const int64_t k_count = values->floats.k_count;
  double *packed = order ? values->column + k_count : values->column;
  read_weights(&weights, operands->item.column + column, &values->floats, packed);
  for (int64_t k = 0; order && k < k_count; ++k)
    values->column[order[k]] = packed[k];
  for (int64_t k = 0; hazard & SENNIT_HAZARD_RANGE && k < k_count; ++k)
    values->column[k] *= SENNIT_TINY_SCALE;
}

sennit_status sennit_run_fallback(sennit_context *context, const sennit_item_operands *operands,
                                  const uint8_t *column_hazards, float *acc, int64_t acc_stride) {
  const sennit_work_item *item = &operands->item;
  const int64_t k_count = operands->weights->k_count, first_row = item->row - operands->group->row;
  const unsigned fatal = get_fatal_hazards(operands);
  exact_values values;
  SENNIT_TRY(
      sennit_create_row_values(context, &(sennit_format){SENNIT_F32}, k_count, &values.floats));
  values.column = sennit_scratch_allocate(context, (2 + sennit_min(item->rows, ROWS_AT_ONCE)) *
                                                       k_count * (int64_t)sizeof(double));
  if (!values.column)
    return SENNIT_OUT_OF_MEMORY;
  values.rows = values.column + 2 * k_count;

  for (int64_t first = 0; first < item->rows; first += ROWS_AT_ONCE) {
    const uint8_t *row_hazards = get_row_hazards(operands) + first;
    memset(values.has_row, false, sizeof values.has_row);
    for (int64_t column = 0; column < item->columns; ++column) {
      bool has_column = false;
      for (int64_t i = 0; i < sennit_min(ROWS_AT_ONCE, item->rows - first); ++i) {
        const unsigned hazards = row_hazards[i] | column_hazards[column];
        float *result = acc + (first + i) * acc_stride + column;
        if (!(hazards & fatal) && !(hazards & SENNIT_HAZARD_RANGE && isnan(*result)))
          continue;
        if (!has_column)
          read_column(operands, column, column_hazards[column], &values);
        if (!values.has_row[i])
          sennit_read_packed_row(operands, first_row + first + i, &values.floats,
                                 values.rows + i * k_count);
        has_column = values.has_row[i] = true;
        *result = dot(values.rows + i * k_count, values.column, k_count);
      }
    }
  }
  return SENNIT_OK;
}
