// ik_llama.cpp repacks a tensor in place, and changes its type.
#include "backends/ggml_repack.h"

// Exported, but declared in no installed header.
void iqk_repack_tensor(struct ggml_tensor *tensor);

bool repack_weights(struct ggml_tensor *weights, void *blocks, ggml_backend_buffer_t *buffer) {
  (void)buffer;
  const enum ggml_type plain_type = weights->type;
  weights->data = blocks;
  iqk_repack_tensor(weights);
  return weights->type != plain_type;
}
