// `sennit import`: writes one MoE layer of a checkpoint as MLIR.
#include "import.h"

#include "sennit/files.h"
#include "sennit/import.h"
#include "sennit/quantize.h"
#include "sennit/steps.h"
#include "support/outputs.h"

static bool write_text(FILE *stream, int index, const void *text) {
  (void)index;
  return fputs(text, stream) != EOF;
}

sennit_status import_layer(sennit_context *context, const options *options) {
  sennit_checkpoint *checkpoint;
  SENNIT_TRY(sennit_checkpoint_open(context, options->checkpoint, &checkpoint));
  sennit_moe_config config;
  sennit_status status =
      sennit_checkpoint_describe_moe(context, checkpoint, options->layer, &config);
  sennit_checkpoint_close(checkpoint);
  SENNIT_TRY(status);
  if (options->weights)
    config.quantize = sennit_parse_weight_format(options->weights);
  config.activations = options->activations;
  config.activation_block_depth = options->activation_block_k;
  char *text;
  SENNIT_TRY(sennit_build_moe_ir(context, &config, options->no_router, &text));
  const char *path = options->destination ? options->destination : "-";
  status = write_files(context, (path_list){&path, 1}, write_text, text);
  sennit_free(text);
  return status;
}
