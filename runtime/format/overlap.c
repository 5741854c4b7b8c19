// Rejects calls whose outputs share memory with their other arguments.
#include "format/overlap.h"

#include "format/operand.h"

#include <stdlib.h>

/// The multiples of `stride` up to `max_index`.
typedef struct term {
  int64_t stride;
  int64_t max_index;
} term;

/// Whether a sum of one multiple from each term lies from `low` to `high`. Terms have falling
/// strides. Only contrived strides exhaust the `budget`, and then count as an overlap.
static bool has_sum_in_range(const term *terms, int count, int64_t low, int64_t high,
                             int64_t *budget) {
  if (count == 0 || high < 0)
    return low <= 0 && high >= 0;
  int64_t max_rest = 0;
  for (int i = 1; i < count; ++i)
    max_rest += terms[i].stride * terms[i].max_index;
  const int64_t stride = terms->stride, last = sennit_min(high / stride, terms->max_index);
  for (int64_t i = sennit_divide_up(sennit_max(low - max_rest, 0), stride); i <= last; ++i)
    if (--*budget < 0 ||
        has_sum_in_range(terms + 1, count - 1, low - i * stride, high - i * stride, budget))
      return true;
  return false;
}

/// Inserts a term in order, or merges it with one of the same stride. Returns the new count.
static int insert_term(term *terms, int count, term added) {
  int i = 0;
  while (i < count && terms[i].stride > added.stride)
    ++i;
  const bool merges = i < count && terms[i].stride == added.stride;
  if (merges)
    added.max_index += terms[i].max_index;
  else
    memmove(terms + i + 1, terms + i, (size_t)(count - i) * sizeof *terms);
  terms[i] = added;
  return count + !merges;
}

/// Sets the addresses of the first and the last byte. Returns false for an empty footprint.
SENNIT_INLINE bool get_bounds(const sennit_footprint *footprint, int64_t bounds[2]) {
  bounds[0] = (intptr_t)footprint->data;
  bounds[1] = bounds[0] + footprint->unit_bytes - 1;
  for (int i = 0; i < 3; ++i) {
    if (!footprint->data || footprint->unit_bytes <= 0 || footprint->counts[i] <= 0)
      return false;
    const int64_t extent =
        (footprint->counts[i] - 1) * footprint->strides[i] * footprint->unit_bytes;
    bounds[0] += sennit_min(extent, 0);
    bounds[1] += sennit_max(extent, 0);
  }
  return true;
}

bool sennit_has_overlap(const sennit_footprint *first, const sennit_footprint *second) {
  int64_t a[2], b[2], budget = 1 << 24;
  if (!get_bounds(first, a) || !get_bounds(second, b) || a[1] < b[0] || b[1] < a[0])
    return false;
  // They meet if an offset up from the start of one and an offset down from the end of the other
  // add up to the distance between those.
  term terms[6];
  int count = 0;
  for (int i = 0; i < 6; ++i) {
    const sennit_footprint *side = i < 3 ? first : second;
    if (side->counts[i % 3] > 1 && side->strides[i % 3])
      count = insert_term(
          terms, count,
          (term){llabs(side->strides[i % 3]) * side->unit_bytes, side->counts[i % 3] - 1});
  }
  const int64_t distance = b[1] - a[0], slack = first->unit_bytes + second->unit_bytes - 2;
  return has_sum_in_range(terms, count, distance - slack, distance, &budget);
}

/// Compares the first slice along each dimension with the others.
static bool has_self_overlap(const sennit_footprint *whole) {
  const int64_t *counts = whole->counts, *strides = whole->strides;
  if (counts[2] == 1 &&
      (counts[1] == 1 ? strides[0] == 1 : strides[1] == 1 && strides[0] >= counts[1]))
    return false;
  sennit_footprint slice = *whole;
  for (int i = 0; slice.data && i < 3; ++i) {
    if (slice.counts[i] <= 1)
      continue;
    sennit_footprint others = slice;
    others.data = (const char *)slice.data + slice.strides[i] * slice.unit_bytes;
    others.counts[i] -= 1;
    slice.counts[i] = 1;
    if (sennit_has_overlap(&slice, &others))
      return true;
  }
  return false;
}

sennit_status sennit_check_overlap(sennit_context *context, const sennit_footprint *footprints,
                                   int output_count, int count) {
  for (int i = 0; i < output_count; ++i) {
    int64_t a[2], b[2];
    if (!get_bounds(&footprints[i], a))
      continue;
    if (has_self_overlap(&footprints[i]))
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "the memory of %s overlaps itself",
                         footprints[i].name);
    for (int j = i + 1; j < count; ++j)
      if (get_bounds(&footprints[j], b) && a[0] <= b[1] && b[0] <= a[1] &&
          sennit_has_overlap(&footprints[i], &footprints[j]))
        return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "the memory of %s overlaps that of %s",
                           footprints[i].name, footprints[j].name);
  }
  return SENNIT_OK;
}

void sennit_get_operand_footprints(const char *name, const sennit_operand *operand,
                                   sennit_footprint footprints[SENNIT_OPERAND_VIEWS]) {
  const sennit_format *format = &operand->format;
  const sennit_view *views[] = {&operand->elements, &operand->scales, &operand->expert_scales,
                                &operand->zero_points, &operand->group_indices};
  const int64_t block_count = sennit_count_blocks(format, operand->depth);
  // For each view: its unit, and how many it has across rows and along K.
  const int64_t sizes[SENNIT_OPERAND_VIEWS][3] = {
      {sennit_type_bytes(format->element), operand->rows,
       sennit_count_units(format->element, operand->depth)},
      {sennit_type_bytes(format->scale),
       block_count ? sennit_divide_up(operand->rows, format->block_rows) : 0, block_count},
      {sizeof(float), 1, 1},
      {1, operand->rows, block_count},
      {sizeof(int32_t), 1, operand->depth}};
  for (int i = 0; i < SENNIT_OPERAND_VIEWS; ++i)
    footprints[i] =
        (sennit_footprint){name,
                           views[i]->data,
                           sizes[i][0],
                           {operand->experts, sizes[i][1], sizes[i][2]},
                           {views[i]->expert_stride, views[i]->row_stride, views[i]->depth_stride}};
}
