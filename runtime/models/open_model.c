// Creates a model whose parameters come from a checkpoint.
#include "sennit/files.h"
#include "sennit/model.h"
#include "sennit/steps.h"

static void close_checkpoint(void *checkpoint) { sennit_checkpoint_close(checkpoint); }

static sennit_status open_checkpoint(sennit_context *context, const void *path,
                                     sennit_parameters *parameters, void (**release)(void *)) {
  sennit_checkpoint *checkpoint;
  SENNIT_TRY(sennit_checkpoint_open(context, path, &checkpoint));
  *parameters = sennit_checkpoint_parameters(checkpoint);
  *release = close_checkpoint;
  return SENNIT_OK;
}

sennit_status sennit_model_open(const sennit_program *program, sennit_model **model,
                                const char *checkpoint) {
  return sennit_model_load(program, model, checkpoint ? open_checkpoint : NULL, checkpoint);
}
