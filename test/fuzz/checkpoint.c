// Fuzzes the safetensors and GGUF readers, from opening a directory to running its layer 1. An
// input is config.json, a zero byte, the shard index, a zero byte, and the file of tensors.
#include "harness.h"

#include <stdlib.h>
#include <string.h>

static void run_layer(sennit_checkpoint *checkpoint) {
  sennit_moe_config config;
  const sennit_parameters parameters = sennit_checkpoint_parameters(checkpoint);
  sennit_moe *layer;
  if (!check_status(sennit_checkpoint_describe_moe(context, checkpoint, 1, &config)) ||
      !check_status(sennit_moe_load(context, &config, &parameters, &layer)))
    return;
  float *token = calloc(2 * config.hidden, sizeof *token);
  if (!token)
    abort();
  token[0] = 1;
  // A layer that loads must also run.
  if (sennit_moe_run(context, layer, &(sennit_batch){1, token, token + config.hidden}) != SENNIT_OK)
    abort();
  free(token);
  sennit_moe_destroy(layer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *const json_files[] = {"config.json", "model.safetensors.index.json"};
  for (int i = 0; i < 2; i++) {
    const size_t length = strnlen((const char *)data, size), consumed = length + (length < size);
    write_file(json_files[i], data, length);
    data += consumed;
    size -= consumed;
  }
  // The contents decide the format, and not the name.
  write_file("model.safetensors", data, size);
  sennit_checkpoint *checkpoint;
  if (check_status(sennit_checkpoint_open(context, directory, &checkpoint)))
    run_layer(checkpoint);
  sennit_checkpoint_close(checkpoint);
  return 0;
}
