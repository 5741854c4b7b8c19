// A checkpoint as a set of shards, and tensor lookup across them.
#ifndef SENNIT_IO_CHECKPOINT_H
#define SENNIT_IO_CHECKPOINT_H

#include "io/shard.h"

struct sennit_checkpoint {
  char path[PATH_MAX];      ///< For messages: the index if there is one, else as given.
  char directory[PATH_MAX]; ///< Ends with a slash, or is empty.
  json_t *weight_map;       ///< The index's shard name for each tensor name, or NULL.
  shard *shards;            ///< Those that are open.
  sennit_progress progress;
  /// What a higher layer caches for this checkpoint. Closing the checkpoint destroys it.
  void *cache;
  void (*destroy_cache)(void *cache);
};

/// Sets `path` to the file `name` in the checkpoint's directory. Returns whether that file exists,
/// and otherwise sets errno.
bool sennit_find_sibling(const sennit_checkpoint *checkpoint, const char *name,
                         char path[PATH_MAX]);

/// Opens the shard that the index lists for the tensor `name`, unless it is open.
sennit_status sennit_open_indexed_shard(sennit_context *context, sennit_checkpoint *checkpoint,
                                        const char *name, const shard **file);

/// Whether the index, or else a shard, lists the tensor. This opens no shard.
bool sennit_has_tensor(const sennit_checkpoint *checkpoint, const char *name);

sennit_status sennit_find_tensor(sennit_context *context, sennit_checkpoint *checkpoint,
                                 const char *name, stored_tensor **stored);

#endif
