// Models: the lifetime of their shared constants, and calls with plain pointers and sizes.
#include "sennit/model.h"

#include "sennit/steps.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct shared_constants {
  atomic_int reference_count;
  sennit_constants *constants;
} shared_constants;

struct sennit_model {
  const sennit_program *program;
  sennit_context *context;
  shared_constants *shared; ///< NULL if creating the model failed.
  sennit_tensor tensors[];  ///< The arguments and the results of the current call.
};

static sennit_status allocate_model(const sennit_program *program, sennit_model **model) {
  const size_t tensor_count = (size_t)(program->argument_count + program->result_count);
  sennit_context *context = sennit_context_create();
  *model = context ? calloc(1, sizeof **model + tensor_count * sizeof(sennit_tensor)) : NULL;
  if (!*model) {
    sennit_context_destroy(context);
    return SENNIT_OUT_OF_MEMORY;
  }
  (*model)->program = program;
  (*model)->context = context;
  return SENNIT_OK;
}

static void release_constants(shared_constants *shared) {
  if (!shared || atomic_fetch_sub(&shared->reference_count, 1) > 1)
    return;
  sennit_constants_destroy(shared->constants);
  free(shared);
}

sennit_status sennit_model_load(const sennit_program *program, sennit_model **model,
                                sennit_model_opener *open, const void *argument) {
  SENNIT_TRY(allocate_model(program, model));
  sennit_context *context = (*model)->context;
  SENNIT_TRY(sennit_context_set_isa(context, NULL));
  shared_constants *shared = calloc(1, sizeof *shared);
  if (!shared)
    return sennit_fail(context, SENNIT_OUT_OF_MEMORY, "out of memory");
  atomic_init(&shared->reference_count, 1);
  sennit_parameters parameters = {0};
  void (*release)(void *source) = NULL;
  sennit_status status = open ? open(context, argument, &parameters, &release) : SENNIT_OK;
  if (status == SENNIT_OK)
    status = sennit_program_load(context, program, open ? &parameters : NULL, &shared->constants);
  if (release)
    release(parameters.source);
  if (status == SENNIT_OK)
    (*model)->shared = shared;
  else
    release_constants(shared);
  return status;
}

sennit_status sennit_model_create(const sennit_program *program, sennit_model **model) {
  return sennit_model_load(program, model, NULL, NULL);
}

typedef struct finder_callback {
  sennit_model_finder *find;
  void *source;
} finder_callback;

static sennit_status find_with_callback(sennit_context *context, void *source, const char *name,
                                        const sennit_signature *signature, sennit_tensor *tensor) {
  (void)signature;
  const finder_callback *finder = source;
  const int64_t element_bytes = sennit_type_bytes(tensor->type);
  int64_t bytes = element_bytes;
  for (int64_t i = 0; i < tensor->rank; ++i)
    if (__builtin_mul_overflow(bytes, tensor->shape[i], &bytes))
      return sennit_fail(context, SENNIT_OUT_OF_MEMORY, "the parameter '%s' is too large", name);
  tensor->data = (void *)finder->find(finder->source, name, bytes);
  if (!tensor->data)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "no parameter '%s' was found", name);
  if ((uintptr_t)tensor->data % (uintptr_t)element_bytes)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "the parameter '%s' is not aligned to its elements", name);
  return SENNIT_OK;
}

static sennit_status open_callback(sennit_context *context, const void *argument,
                                   sennit_parameters *parameters, void (**release)(void *)) {
  (void)context, (void)release;
  *parameters = (sennit_parameters){find_with_callback, (void *)argument};
  return SENNIT_OK;
}

sennit_status sennit_model_create_from(const sennit_program *program, sennit_model **model,
                                       sennit_model_finder *find, void *source) {
  return sennit_model_load(program, model, find ? open_callback : NULL,
                           &(finder_callback){find, source});
}

static sennit_status fail_not_loaded(const sennit_model *model) {
  return sennit_fail(model->context, SENNIT_INVALID_ARGUMENT, "creating this model failed");
}

static sennit_status check_loaded(const sennit_model *model) {
  if (!model)
    return SENNIT_OUT_OF_MEMORY;
  return model->shared ? SENNIT_OK : fail_not_loaded(model);
}

sennit_status sennit_model_share(sennit_model **model, const sennit_model *original) {
  *model = NULL;
  SENNIT_TRY(original ? allocate_model(original->program, model) : SENNIT_OUT_OF_MEMORY);
  if (!original->shared)
    return fail_not_loaded(*model);
  SENNIT_TRY(sennit_context_set_isa((*model)->context, sennit_context_isa(original->context)));
  atomic_fetch_add(&original->shared->reference_count, 1);
  (*model)->shared = original->shared;
  return SENNIT_OK;
}

void sennit_model_destroy(sennit_model *model) {
  if (!model)
    return;
  release_constants(model->shared);
  sennit_context_destroy(model->context);
  free(model);
}

const char *sennit_model_error(const sennit_model *model) {
  return model ? sennit_context_error(model->context) : "out of memory";
}

sennit_status sennit_model_set_threads(sennit_model *model, int threads) {
  SENNIT_TRY(check_loaded(model));
  return sennit_context_set_threads(model->context, threads);
}

/// Returns the first word after the tensors.
static const sennit_word *read_tensors(const sennit_word *words, const sennit_signature *signatures,
                                       int64_t count, sennit_tensor *tensors) {
  for (int64_t i = 0; i < count; ++i) {
    tensors[i] = (sennit_tensor){(words++)->pointer, signatures[i].type, signatures[i].rank};
    for (int64_t j = 0; j < signatures[i].rank; ++j) {
      const int64_t size = signatures[i].shape[j].value;
      tensors[i].shape[j] = size == SENNIT_DYNAMIC ? (words++)->size : size;
    }
  }
  return words;
}

sennit_status sennit_model_shapes(sennit_model *model, const sennit_word *words) {
  SENNIT_TRY(check_loaded(model));
  const sennit_program *program = model->program;
  sennit_tensor *results = model->tensors + program->argument_count;
  words = read_tensors(words, program->arguments, program->argument_count, model->tensors);
  SENNIT_TRY(sennit_program_shapes(model->context, program, model->shared->constants,
                                   model->tensors, results));
  for (int64_t i = 0; i < program->result_count; ++i) {
    void *shape = results[i].rank > 0 ? (words++)->pointer : NULL;
    if (shape)
      memcpy(shape, results[i].shape, (size_t)results[i].rank * sizeof(int64_t));
  }
  return SENNIT_OK;
}

sennit_status sennit_model_call(sennit_model *model, const sennit_word *words) {
  SENNIT_TRY(check_loaded(model));
  const sennit_program *program = model->program;
  sennit_tensor *results = model->tensors + program->argument_count;
  words = read_tensors(words, program->arguments, program->argument_count, model->tensors);
  read_tensors(words, program->results, program->result_count, results);
  return sennit_program_call(model->context, program, model->shared->constants, model->tensors,
                             results);
}
