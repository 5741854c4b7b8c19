// What the kernels of skinny dense matmuls share. One operand has few lanes and is packed. The
// other is large, and is read once from where it lies, as a few streams that are each fetched a
// little ahead. Vectors run along its adjacent k-groups: skinny_m.h takes lanes, and skinny_n.h
// k-iterations.
#ifndef SENNIT_GENERIC_SKINNY_H
#define SENNIT_GENERIC_SKINNY_H

#include "kernels/generic/microkernel.h"
#include "kernels/generic/prefetch.h"

/// A stream is cut into runs. At an offset in one that is below `switch_offset`, it fetches `near`
/// bytes ahead. After that it fetches `far` bytes ahead, from a later run.
typedef struct stream_lead {
  int64_t switch_offset;
  int64_t near;
  int64_t far;
} stream_lead;

/// Runs start `jump` bytes apart.
SENNIT_INLINE stream_lead make_lead(int64_t distance, int64_t run_bytes, int64_t jump) {
  const int64_t rest = distance % run_bytes, near = distance / run_bytes * jump + rest;
  return (stream_lead){run_bytes - rest, near, near + jump - run_bytes};
}

SENNIT_INLINE uintptr_t get_lead(stream_lead lead, int64_t offset) {
  return (uintptr_t)(offset < lead.switch_offset ? lead.near : lead.far);
}

SENNIT_INLINE void store_parts(int parts, dense_kind kind, const sennit_dense_params *matmul,
                               const char *acc, int64_t apart, char *out, int64_t bytes) {
  const tile_shape shape = {kind, parts, 1, .is_ragged = true};
  for (int64_t offset = 0; offset < bytes; offset += VECTOR_BYTES) {
    tile_acc vector;
    vector[0][0] = load_vec(acc + offset);
    if (parts == 2 && apart) {
      vector[1][0] = load_vec(acc + apart + offset);
      combine_parts(1, shape, matmul, vector);
    }
    store_tile(1, shape, matmul, out + offset, reads_out(parts, matmul),
               sennit_min(bytes - offset, VECTOR_BYTES) / 4, vector);
  }
}

/// Stores `bytes` of a row of the result. Complex sums are two rows `apart` bytes apart, or with 0,
/// one that is already combined.
SENNIT_INLINE void store_row(dense_kind kind, const sennit_dense_params *matmul, const char *acc,
                             int64_t apart, char *out, int64_t bytes) {
  if (matmul->is_complex)
    store_parts(2, kind, matmul, acc, apart, out, bytes);
  else
    store_parts(1, kind, matmul, acc, apart, out, bytes);
}

#endif
