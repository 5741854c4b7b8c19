// Loads a program repeatedly, and copies its arguments, which may be weights too.
#include "replicas.h"

#include "roofline.h"
#include "sennit/steps.h"

#include <string.h>

sennit_status create_replicas(const invocation *call, int64_t bytes, replica_set *set) {
  double load_seconds[MAX_REPLICAS];
  do {
    replica *copy = &set->replicas[set->count++];
    const double start = sennit_seconds();
    SENNIT_TRY(
        sennit_program_load(call->context, call->program, &call->parameters, &copy->constants));
    load_seconds[set->count - 1] = sennit_seconds() - start;
    bytes -= sennit_constants_bytes(copy->constants);

    copy->arguments = allocate_array(call->program->argument_count, sizeof *copy->arguments);
    for (int64_t i = 0; i < call->program->argument_count; i++) {
      const int64_t size = sennit_dense_bytes(&call->arguments[i]);
      copy->arguments[i] = call->arguments[i];
      SENNIT_TRY(sennit_allocate_dense(call->context, &copy->arguments[i]));
      memcpy(copy->arguments[i].data, call->arguments[i].data, size);
      bytes -= size;
    }
  } while (bytes > 0 && set->count < MAX_REPLICAS);
  set->load_seconds = compute_median(load_seconds, set->count);
  return SENNIT_OK;
}

void destroy_replicas(const invocation *call, replica_set *set) {
  for (int i = 0; i < set->count; i++) {
    sennit_constants_destroy(set->replicas[i].constants);
    free_tensors(set->replicas[i].arguments, call->program->argument_count);
  }
}
