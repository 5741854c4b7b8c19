// Tensors in files: NumPy arrays and checkpoints. Link sennit_files, which needs Jansson.
#ifndef SENNIT_FILES_H
#define SENNIT_FILES_H

#include "sennit/moe.h"

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The size of a tensor's data, or -1 if a size is negative or their product overflows.
SENNIT_API int64_t sennit_dense_bytes(const sennit_tensor *tensor);

/// Sets the data of `tensor` to memory from sennit_allocate that fits its type and shape.
SENNIT_API sennit_status sennit_allocate_dense(sennit_context *context, sennit_tensor *tensor);

/// A tensor's shape and type as text, such as "4x?xf32".
typedef struct sennit_type_text {
  char text[SENNIT_MAX_RANK * 21 + 16];
} sennit_type_text;
SENNIT_API sennit_type_text sennit_describe_dense(const sennit_tensor *tensor);

/// Reads a .npy file of any version, order and byte order into memory for sennit_free. The type is
/// `expected` if the file holds that type or its bits, and otherwise the file's own.
SENNIT_API sennit_status sennit_read_npy(sennit_context *context, const char *path,
                                         sennit_type expected, sennit_tensor *tensor);

/// Writes `tensor` as NumPy with ml_dtypes would. On failure it returns false and sets errno.
SENNIT_API bool sennit_write_npy(FILE *stream, const sennit_tensor *tensor);

/// Named tensors in memory-mapped files. One thread at a time may use it.
typedef struct sennit_checkpoint sennit_checkpoint;

/// Opens a safetensors or GGUF file, a shard index (*.json) or a directory of these, from which
/// it selects files as `transformers` does. Any part of a split GGUF file opens all parts. The
/// shards of an index are opened on the first lookup of one of their tensors.
SENNIT_API sennit_status sennit_checkpoint_open(sennit_context *context, const char *path,
                                                sennit_checkpoint **checkpoint);
SENNIT_API void sennit_checkpoint_close(sennit_checkpoint *checkpoint);

/// Sets the data of `tensor`, whose type and shape the caller gives, to that of the tensor `name`.
/// Integers may hold the bits of a narrow float, and consecutive stored dimensions may be collapsed
/// into one. The data is read-only and aligned for its type. It is a view of the file, valid until
/// the checkpoint is closed.
SENNIT_API sennit_status sennit_checkpoint_find(sennit_context *context,
                                                sennit_checkpoint *checkpoint, const char *name,
                                                sennit_tensor *tensor);

/// Reads the settings and checks the tensors of an MoE layer. Safetensors need their config.json.
/// A tensor of the layer, or a key that affects it, that Sennit cannot apply is an error.
SENNIT_API sennit_status sennit_checkpoint_describe_moe(sennit_context *context,
                                                        sennit_checkpoint *checkpoint,
                                                        int64_t layer, sennit_moe_config *config);

/// Provides the checkpoint's tensors as sennit_checkpoint_find does, and the parts of its MoE
/// layers by the names of sennit_describe_moe_parameter, whatever their layout in the files.
SENNIT_API sennit_parameters sennit_checkpoint_parameters(sennit_checkpoint *checkpoint);

/// `report`, unless it is NULL, is called each time one more expert of `name` has been packed.
typedef struct sennit_progress {
  void (*report)(void *argument, const char *name, int64_t done, int64_t experts);
  void *argument;
} sennit_progress;
SENNIT_API void sennit_checkpoint_set_progress(sennit_checkpoint *checkpoint,
                                               sennit_progress progress);

#ifdef __cplusplus
}
#endif

#endif
