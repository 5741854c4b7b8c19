// Filling panels of activations from the rows of their source.
#ifndef SENNIT_ACTIVATION_PANEL_H
#define SENNIT_ACTIVATION_PANEL_H

#include "pack/packed.h"

/// The panels of a group from `first` to `end`.
typedef struct sennit_panel_range {
  const sennit_packed_activations *packed;
  const sennit_group *group;
  int64_t first;
  int64_t end;
} sennit_panel_range;

/// Writes the panels, but not their metadata. `converted_rows`, unless NULL, has each row of the
/// source converted, as a panel of its own. This leaves scratch memory for the caller to release.
sennit_status sennit_fill_activation_panels(sennit_context *worker, sennit_panel_range range,
                                            const sennit_packed_activations *converted_rows);

/// Whether the kernel's panels hold the source's quantized values, with no look at their values.
bool sennit_is_copy_packing(const sennit_kernel *kernel, const sennit_packed_activations *packed);

/// Notes which rows need the f64 fallback, for panels that hold the source's quantized values.
void sennit_check_copied_panels(const sennit_isa *isa, sennit_panel_range range);

#endif
