// The headers of packed weights and packed activations. kernels/panels.h has their panels.
#ifndef SENNIT_PACKED_H
#define SENNIT_PACKED_H

#include "core/context.h"
#include "kernels/kernel.h"

enum { SENNIT_PACKED_ALIGNMENT = 16 };

/// The size of the equal parts, each a multiple of `step`, into which `total` splits when no part
/// may be much above `limit`.
static inline int64_t sennit_split_evenly(int64_t total, int64_t limit, int64_t step) {
  const int64_t parts = sennit_divide_up(total, sennit_round_up(sennit_max(limit, 1), step));
  return sennit_round_up(sennit_divide_up(total, parts), step);
}

/// How both kinds of packed operand begin.
typedef struct sennit_packed_header {
  uint64_t tag; ///< Its kind, instruction set and panel width.
  int64_t bytes;
} sennit_packed_header;

/// What the kernels' results for a column of weights, or for a row of activations, still need.
typedef enum sennit_hazard {
  SENNIT_HAZARD_NONE = 0,
  /// A column's scales are all tiny, and are stored divided by SENNIT_TINY_SCALE. A row has values
  /// that may underflow or overflow in a kernel, which shows in its results.
  SENNIT_HAZARD_RANGE = 1,
  SENNIT_HAZARD_SUBNORMAL = 2, ///< The f64 fallback, but only for bf16 instructions, which flush.
  SENNIT_HAZARD_ALWAYS = 4,    ///< The f64 fallback.
} sennit_hazard;

#define SENNIT_TINY_SCALE 0x1p-100f

/// Followed by a global scale for each expert, any order of K for each expert, a hazard byte for
/// each column, and the panels.
typedef struct sennit_packed_weights {
  sennit_packed_header header;
  sennit_format format; ///< Of the source, canonical.
  int64_t expert_count;
  int64_t column_count;
  int64_t k_count;
  int64_t panels_per_expert;
  int64_t panels_offset; ///< Of the first panel's k-groups.
  sennit_weight_panels
      layout; ///< Without its data, and with the stored type's unit as its global scale.
  /// Deferred weights end here. Each work item packs what it needs of `source`.
  bool is_deferred;
  sennit_operand source;
} sennit_packed_weights;

/// Packs an item's columns of its expert into scratch memory, as weights of their own.
sennit_status sennit_pack_columns(sennit_context *context, const sennit_operand *source,
                                  const sennit_work_item *item, const sennit_packed_weights **out);

static inline float *sennit_get_global_scales(const sennit_packed_weights *weights) {
  return (float *)(weights + 1);
}

enum { SENNIT_NOT_REORDERED = -1 };

/// For types with zero points: the source's k for each packed k, or first SENNIT_NOT_REORDERED.
static inline int32_t *sennit_get_k_order(const sennit_packed_weights *weights, int64_t expert) {
  return (int32_t *)(sennit_get_global_scales(weights) + weights->expert_count) +
         (sennit_has_zero_points(weights->format.element) ? expert * weights->k_count : 0);
}

/// NULL unless the expert's K is sorted by group indices.
static inline const int32_t *sennit_find_k_order(const sennit_packed_weights *weights,
                                                 int64_t expert) {
  if (!sennit_has_zero_points(weights->format.element))
    return NULL;
  const int32_t *order = sennit_get_k_order(weights, expert);
  return *order == SENNIT_NOT_REORDERED ? NULL : order;
}

static inline uint8_t *sennit_get_column_hazards(const sennit_packed_weights *weights,
                                                 int64_t expert) {
  return (uint8_t *)sennit_get_k_order(weights, weights->expert_count) +
         expert * weights->column_count;
}

/// An expert's panels from `panel` on.
static inline sennit_weight_panels sennit_get_expert_panels(const sennit_packed_weights *weights,
                                                            int64_t expert, int64_t panel) {
  sennit_weight_panels panels = weights->layout;
  panels.panels.data = (const char *)weights + weights->panels_offset +
                       (expert * weights->panels_per_expert + panel) * panels.panels.panel_bytes;
  panels.global_scale *= sennit_get_global_scales(weights)[expert];
  return panels;
}

/// The rows of one expert.
typedef struct sennit_group {
  int64_t row;
  int64_t row_count;
  int kernel;
  int64_t first_panel;     ///< Counted over all groups.
  int64_t offset;          ///< Of its panels, from the header.
  int64_t fallback_offset; ///< Of its sennit_fallback_rows, from the header.
  sennit_panels layout;    ///< It has data only if that is the caller's own rows.
} sennit_group;

/// Deferred activations have no panels, since each work item packs its rows or reads them in place.
typedef enum sennit_deferral {
  SENNIT_NOT_DEFERRED,
  SENNIT_DEFERRED_EXCLUSIVE, ///< The weights are small, so each item has all their columns.
  SENNIT_DEFERRED_SHARED,    ///< Items share rows, which cost them nothing to pack.
} sennit_deferral;

typedef struct sennit_packed_activations {
  sennit_packed_header header;
  sennit_format format;  ///< After any quantizing, canonical.
  sennit_format weights; ///< Canonical.
  int64_t row_count;
  int64_t k_count;
  int64_t assigned_rows; ///< The sum of the counts.
  int64_t panel_count;
  bool is_grouped;
  double source_row_bytes;
  sennit_type best_compute_type;
  sennit_activations source; ///< Read only while packing.
  sennit_deferral deferral;
  bool is_prefetched; ///< The source's rows are in the cache.
  int64_t expert_count;
  sennit_group groups[];
} sennit_packed_activations;

/// Whether the blocks of a super-block can share a scale. Integers with bits to spare shift under
/// one.
static inline bool sennit_can_rescale_activations(const sennit_packed_activations *activations) {
  const sennit_format *format = &activations->format;
  return sennit_get_traits(format->element)->bits < 8 ||
         format->block_depth % SENNIT_SUPER_BLOCK_K == 0;
}

/// The other functions on activations take only those that have passed this.
sennit_status sennit_check_activations(sennit_context *context, const sennit_activations *source,
                                       const sennit_format *weights);

/// These two size and write the packed form, or with `deferral` only its header.
sennit_status sennit_measure_activations(sennit_context *context, const sennit_activations *source,
                                         const sennit_format *weights, sennit_deferral deferral,
                                         int64_t *bytes);
sennit_status sennit_write_activations(sennit_context *context, const sennit_activations *source,
                                       const sennit_format *weights, sennit_deferral deferral,
                                       sennit_packed_activations *packed);

/// Whether the kernel can read the caller's own rows, which have no gather.
static inline bool sennit_reads_source_rows(const sennit_kernel *kernel,
                                            const sennit_activations *source) {
  const sennit_operand *rows = &source->operand;
  return kernel->kind == SENNIT_KERNEL_VECTOR_GEMM && source->quantize.element == SENNIT_NONE &&
         sennit_is_plain_float(kernel->compute_type) &&
         rows->format.element == kernel->compute_type && rows->elements.depth_stride == 1 &&
         rows->depth % sennit_get_kr(kernel->compute_type) == 0;
}

/// Packs an item's rows into scratch memory, as the one group of activations of their own.
sennit_status sennit_pack_rows(sennit_context *context, const sennit_packed_activations *deferred,
                               const sennit_work_item *item, bool is_prefetched,
                               const sennit_packed_activations **out);

/// A group's panels from `panel` on.
static inline sennit_panels sennit_get_group_panels(const sennit_packed_activations *activations,
                                                    const sennit_group *group, int64_t panel) {
  sennit_panels panels = group->layout;
  if (!panels.data)
    panels.data = (const char *)activations + group->offset;
  panels.data += panel * panels.panel_bytes;
  return panels;
}

/// The hazard of each row of a group. With SENNIT_HAZARD_ALWAYS, its k-groups hold the bare
/// elements.
typedef struct sennit_fallback_rows {
  uint8_t *hazards;
  double *scales; ///< [row][block]
} sennit_fallback_rows;

static inline sennit_fallback_rows
sennit_get_fallback_rows(const sennit_packed_activations *activations, const sennit_group *group) {
  char *data = (char *)activations + group->fallback_offset;
  return (sennit_fallback_rows){(uint8_t *)data,
                                (double *)(data + sennit_round_up(group->row_count, 8))};
}

typedef enum sennit_packed_kind {
  SENNIT_PACKED_WEIGHTS,
  SENNIT_PACKED_ACTIVATIONS
} sennit_packed_kind;

sennit_packed_header sennit_make_header(const sennit_context *context, sennit_packed_kind kind,
                                        int64_t bytes);

/// Checks that `buffer` can take a packed operand of this size.
sennit_status sennit_check_capacity(sennit_context *context, sennit_packed_kind kind,
                                    sennit_buffer buffer, int64_t bytes);

/// Checks that `buffer` holds a whole packed operand for the context's instruction set.
sennit_status sennit_check_packed(sennit_context *context, sennit_packed_kind kind,
                                  sennit_buffer buffer);

/// Checks both operands, and that they can be multiplied.
sennit_status sennit_check_packed_pair(sennit_context *context, sennit_buffer activations,
                                       sennit_buffer weights);

#endif
