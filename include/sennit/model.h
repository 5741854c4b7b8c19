// The implementation of the functions in a header from `sennit compile`: a program together with
// its constants and its own context.
#ifndef SENNIT_MODEL_H
#define SENNIT_MODEL_H

#include "sennit/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/// One thread at a time may use a model. The functions that create one set `*model` even when they
/// fail, so that the caller can read its error, and then destroy it.
typedef struct sennit_model sennit_model;

/// Opens the source of a model's parameters. `release`, if set, is called at the end of the load.
typedef sennit_status sennit_model_opener(sennit_context *context, const void *argument,
                                          sennit_parameters *parameters,
                                          void (**release)(void *source));

/// `open` may be NULL for a program without parameters.
SENNIT_API sennit_status sennit_model_load(const sennit_program *program, sennit_model **model,
                                           sennit_model_opener *open, const void *argument);
SENNIT_API sennit_status sennit_model_create(const sennit_program *program, sennit_model **model);

/// Returns the `bytes` of the parameter `name`, or NULL. They are read only until the model is
/// created.
typedef const void *sennit_model_finder(void *source, const char *name, int64_t bytes);
SENNIT_API sennit_status sennit_model_create_from(const sennit_program *program,
                                                  sennit_model **model, sennit_model_finder *find,
                                                  void *source);

/// Reads the parameters from a checkpoint. This function is in the library sennit_files.
SENNIT_API sennit_status sennit_model_open(const sennit_program *program, sennit_model **model,
                                           const char *checkpoint);

/// Creates a model with the same constants, for another thread. Either may be destroyed first.
SENNIT_API sennit_status sennit_model_share(sennit_model **model, const sennit_model *original);
SENNIT_API void sennit_model_destroy(sennit_model *model);

SENNIT_API const char *sennit_model_error(const sennit_model *model);
SENNIT_API sennit_status sennit_model_set_threads(sennit_model *model, int threads);

/// A tensor as a list of words is its data and then its dynamic sizes.
typedef union sennit_word {
  void *pointer;
  int64_t size;
} sennit_word;

/// `words` has the arguments, and then an output array for the shape of each non-scalar result.
SENNIT_API sennit_status sennit_model_shapes(sennit_model *model, const sennit_word *words);

/// `words` has the arguments and then the results.
SENNIT_API sennit_status sennit_model_call(sennit_model *model, const sennit_word *words);

#ifdef __cplusplus
}
#endif

#endif
