// The one step in which ggml and its fork ik_llama.cpp differ.
#ifndef SENNIT_BENCH_GGML_REPACK_H
#define SENNIT_BENCH_GGML_REPACK_H

#include <ggml-backend.h>
#include <ggml.h>

/// Gives `weights` the `blocks` in the library's interleaved layout, perhaps in place. Sets
/// `*buffer` if it takes one, which must outlive the tensor's use. Returns false if the library has
/// no such layout for the type on this CPU; `weights` then has `blocks` as they are.
bool repack_weights(struct ggml_tensor *weights, void *blocks, ggml_backend_buffer_t *buffer);

#endif
