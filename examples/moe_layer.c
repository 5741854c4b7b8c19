// Runs one MoE layer of a checkpoint from C, without the compiler.
// Usage: moe_layer CHECKPOINT LAYER INPUT.npy > OUTPUT.npy
#include <sennit/files.h>
#include <sennit/moe.h>
#include <sennit/steps.h>

#include <stdlib.h>

static sennit_status load_layer(sennit_context *context, const char *path, int64_t layer_index,
                                sennit_moe_config *config, sennit_moe **layer) {
  sennit_checkpoint *checkpoint;
  SENNIT_TRY(sennit_checkpoint_open(context, path, &checkpoint));
  sennit_status status = sennit_checkpoint_describe_moe(context, checkpoint, layer_index, config);
  // Set config->activations or config->quantize here, before the load.
  const sennit_parameters parameters = sennit_checkpoint_parameters(checkpoint);
  if (status == SENNIT_OK)
    status = sennit_moe_load(context, config, &parameters, layer);
  sennit_checkpoint_close(checkpoint);
  return status;
}

static sennit_status run_layer(sennit_context *context, char **arguments, sennit_moe **layer,
                               sennit_tensor *input, sennit_tensor *output) {
  sennit_moe_config config;
  SENNIT_TRY(load_layer(context, arguments[0], strtoll(arguments[1], NULL, 10), &config, layer));
  SENNIT_TRY(sennit_read_npy(context, arguments[2], SENNIT_F32, input));
  if (input->type != SENNIT_F32 || input->rank != 2 || input->shape[1] != config.hidden)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "%s must be ?x%lldxf32", arguments[2],
                       (long long)config.hidden);
  *output = *input;
  SENNIT_TRY(sennit_allocate_dense(context, output));
  const sennit_batch batch = {
      .tokens = input->shape[0], .input = input->data, .output = output->data};
  SENNIT_TRY(sennit_moe_run(context, *layer, &batch));
  if (!sennit_write_npy(stdout, output))
    return sennit_fail(context, SENNIT_IO_ERROR, "cannot write the result");
  return SENNIT_OK;
}

int main(int argc, char **argv) {
  sennit_context *context = argc == 4 ? sennit_context_create() : NULL;
  if (!context) {
    fputs("usage: moe_layer CHECKPOINT LAYER INPUT.npy > OUTPUT.npy\n", stderr);
    return 2;
  }
  sennit_moe *layer = NULL;
  sennit_tensor input = {0}, output = {0};
  const sennit_status status = run_layer(context, argv + 1, &layer, &input, &output);
  if (status != SENNIT_OK)
    fprintf(stderr, "%s\n", sennit_context_error(context));
  sennit_free(input.data);
  sennit_free(output.data);
  sennit_moe_destroy(layer);
  sennit_context_destroy(context);
  return status != SENNIT_OK;
}
