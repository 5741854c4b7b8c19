// The public accessors of the type table.
#include "format/types.h"
#include "sennit/quantize.h"

const char *sennit_type_name(sennit_type type) {
  return (unsigned)type < SENNIT_TYPE_COUNT ? sennit_get_traits(type)->name : "unknown";
}

int64_t sennit_type_bytes(sennit_type type) {
  return (unsigned)type < SENNIT_TYPE_COUNT ? sennit_get_unit_bytes(type) : 0;
}

sennit_storage_block sennit_get_storage_block(sennit_type type) {
  if ((unsigned)type >= SENNIT_TYPE_COUNT)
    return (sennit_storage_block){1, 1};
  const int64_t count =
      sennit_max(sennit_get_traits(type)->affine.block_k, 1 + sennit_is_paired(type));
  return (sennit_storage_block){count, sennit_count_units(type, count)};
}

bool sennit_is_weight_only(sennit_type type) {
  return (unsigned)type < SENNIT_TYPE_COUNT && sennit_is_affine(type);
}

sennit_type sennit_mx_element(const char *name) {
  static const char *const names[SENNIT_TYPE_COUNT] = {
      [SENNIT_E4M3] = "mxfp8",      [SENNIT_E5M2] = "mxfp8_e5m2",  [SENNIT_E2M3] = "mxfp6",
      [SENNIT_E3M2] = "mxfp6_e3m2", [SENNIT_E2M1_PAIRS] = "mxfp4", [SENNIT_MXINT8] = "mxint8"};
  for (sennit_type type = 0; type < SENNIT_TYPE_COUNT; ++type)
    if (names[type] && strcmp(names[type], name) == 0)
      return type;
  return SENNIT_NONE;
}
