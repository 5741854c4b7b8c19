// GGUF's tensor types, and its keys as JSON.
#ifndef SENNIT_IO_GGUF_H
#define SENNIT_IO_GGUF_H

#include "io/shard.h"

/// In a shard's metadata, short arrays of numbers are JSON arrays. Any other array is an object
/// with only this key, whose value is the number of elements.
#define GGUF_ARRAY_LENGTH "array_length"

/// A quantized type. Either Sennit has the same block type and `scale` is SENNIT_NONE, or a block
/// is its scales followed by its elements, and those are unpacked.
typedef struct gguf_block {
  int64_t value_count;
  int64_t bytes;
  sennit_type element;
  sennit_type scale;
  /// Copies the elements of `count` consecutive blocks to dense memory, in Sennit's order.
  void (*unpack)(const struct gguf_block *block, const char *source, int64_t count, char *elements);
  int64_t scale_count;
  int64_t scale_offset; ///< In bytes. Of a block type, only the f16 scales count.
} gguf_block;

/// A type with neither `dense` nor `block` is refused by name when a tensor of it is used.
typedef struct gguf_type {
  const char *name;
  sennit_type dense;
  gguf_block block;
} gguf_type;

/// Returns NULL if `id` is unknown.
const gguf_type *sennit_get_gguf_type(uint64_t id);

/// Rows of blocks in `tensor`, `view.row_stride` bytes apart.
typedef struct gguf_rows {
  const stored_tensor *tensor;
  sennit_view view;
  int64_t row_count;
  int64_t blocks_per_row;
} gguf_rows;

sennit_status sennit_unpack_gguf_elements(sennit_context *context, const gguf_rows *rows,
                                          void *elements);

/// Copies NVFP4's unsigned scales to dense memory as E4M3.
sennit_status sennit_unpack_gguf_scales(sennit_context *context, const gguf_rows *rows,
                                        void *scales);

/// Refuses a block of a block type whose f16 scales are not finite.
sennit_status sennit_check_gguf_blocks(sennit_context *context, const gguf_rows *rows);

#endif
