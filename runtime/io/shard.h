// One mapped file of a checkpoint, and its table of tensors.
#ifndef SENNIT_IO_SHARD_H
#define SENNIT_IO_SHARD_H

#include "io/json.h"

typedef struct stored_tensor {
  char *name;
  const char *path;
  char type_name[16];             ///< As the file spells it.
  sennit_tensor tensor;           ///< Of type SENNIT_NONE if Sennit has no such type.
  const struct gguf_block *block; ///< If set, the type is SENNIT_NONE and the shape counts values.
  void *aligned_copy;             ///< Made on first use if the file's data is not aligned.
} stored_tensor;

typedef struct shard {
  char *path;
  sennit_buffer contents;
  stored_tensor *tensors; ///< Sorted by name.
  int64_t tensor_count;
  json_t *metadata; ///< GGUF's keys, as described in gguf.h. NULL for other formats.
  struct shard *next;
} shard;

/// Maps a safetensors or GGUF file, which its contents identify.
sennit_status sennit_open_shard(sennit_context *context, const char *path, shard **file);
void sennit_close_shard(shard *file);

/// Returns NULL if `file` has no such tensor.
stored_tensor *sennit_find_in_shard(const shard *file, const char *name);

// Each container format fills in the tensors and the metadata of `file` from its contents.
sennit_status sennit_parse_safetensors(sennit_context *context, shard *file);
sennit_status sennit_parse_gguf(sennit_context *context, shard *file);

/// Fails with the tensor's file and name, followed by the message.
__attribute__((format(printf, 4, 5))) sennit_status
sennit_fail_on_tensor(sennit_context *context, sennit_status status, const stored_tensor *stored,
                      const char *format, ...);

#endif
