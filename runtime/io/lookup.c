// Looks up a checkpoint's tensors by name.
#include "io/checkpoint.h"
#include "io/dense.h"

#include <string.h>

bool sennit_has_tensor(const sennit_checkpoint *checkpoint, const char *name) {
  if (checkpoint->weight_map)
    return json_object_get(checkpoint->weight_map, name);
  const shard *file = checkpoint->shards;
  while (file && !sennit_find_in_shard(file, name))
    file = file->next;
  return file;
}

sennit_status sennit_find_tensor(sennit_context *context, sennit_checkpoint *checkpoint,
                                 const char *name, stored_tensor **stored) {
  const shard *indexed = NULL;
  if (checkpoint->weight_map)
    SENNIT_TRY(sennit_open_indexed_shard(context, checkpoint, name, &indexed));
  *stored = indexed ? sennit_find_in_shard(indexed, name) : NULL;
  for (const shard *file = checkpoint->shards; file && !indexed; file = file->next) {
    stored_tensor *found = sennit_find_in_shard(file, name);
    if (found && *stored)
      return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                         "tensor '%s' is in both %s and %s: name one of them", name,
                         (*stored)->path, file->path);
    *stored = found ? found : *stored;
  }
  if (*stored)
    return SENNIT_OK;
  (void)sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s: no tensor '%s'",
                    indexed ? indexed->path : checkpoint->path, sennit_sanitize_string(name).text);
  return SENNIT_INVALID_ARGUMENT;
}

/// Whether each expected size is one stored size or the product of consecutive ones.
static bool can_collapse_shape(const sennit_tensor *stored, const sennit_tensor *expected) {
  int64_t stored_axis = 0;
  for (int64_t axis = 0; axis < expected->rank; axis++) {
    int64_t size = stored_axis < stored->rank ? stored->shape[stored_axis++] : -1;
    while (size < expected->shape[axis] && stored_axis < stored->rank)
      size *= stored->shape[stored_axis++];
    if (size != expected->shape[axis])
      return false;
  }
  while (stored_axis < stored->rank && stored->shape[stored_axis] == 1)
    stored_axis++;
  return stored_axis == stored->rank;
}

sennit_status sennit_checkpoint_find(sennit_context *context, sennit_checkpoint *checkpoint,
                                     const char *name, sennit_tensor *tensor) {
  stored_tensor *stored;
  SENNIT_TRY(sennit_find_tensor(context, checkpoint, name, &stored));
  const sennit_tensor *found = &stored->tensor;
  if (found->type == SENNIT_NONE)
    return sennit_fail_on_tensor(context, SENNIT_UNSUPPORTED, stored, "has the unsupported type %s",
                                 stored->type_name);
  if (!sennit_is_bit_compatible(found->type, tensor->type) || !can_collapse_shape(found, tensor))
    return sennit_fail_on_tensor(
        context, SENNIT_INVALID_ARGUMENT, stored, "is %s, but the model expects %s",
        sennit_describe_dense(found).text, sennit_describe_dense(tensor).text);
  if ((uintptr_t)found->data % sennit_type_bytes(found->type) != 0) {
    sennit_tensor copy = *found;
    SENNIT_TRY(sennit_allocate_dense(context, &copy));
    memcpy(copy.data, found->data, sennit_dense_bytes(found));
    stored->tensor.data = stored->aligned_copy = copy.data;
  }
  tensor->data = found->data;
  return SENNIT_OK;
}
