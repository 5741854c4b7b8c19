// Every allocation of the runtime fails in turn. Given checkpoints, so does each of the readers'.
#include "exhaust.h"
#include "sennit/files.h"
#include "workloads.h"

static char **checkpoints;

static sennit_status run_job(sennit_context *context, const void *argument, float *results) {
  const workload *entry = argument;
  workload_resources resources = {0};
  sennit_status status = entry->prepare(context, &resources);
  if (status == SENNIT_OK)
    status = entry->run(context, &resources, results);
  release_resources(&resources);
  return status;
}

static void test_runtime_handles_allocation_failures(void **state) {
  (void)state;
  make_operands();
  for (const workload *entry = workloads; entry->name; ++entry) {
    print_message("%s\n", entry->name);
    fail_each_allocation(run_job, entry, RESULTS);
  }
}

static sennit_status run_checkpoint(sennit_context *context, const void *path, float *results) {
  static const float token[RESULTS] = {1, -2, 3};
  sennit_checkpoint *checkpoint = NULL;
  sennit_moe *layer = NULL;
  sennit_moe_config config;
  sennit_status status = sennit_checkpoint_open(context, path, &checkpoint);
  if (status == SENNIT_OK)
    status = sennit_checkpoint_describe_moe(context, checkpoint, 1, &config);
  if (status == SENNIT_OK) {
    const sennit_parameters parameters = sennit_checkpoint_parameters(checkpoint);
    status = sennit_moe_load(context, &config, &parameters, &layer);
  }
  sennit_checkpoint_close(checkpoint);
  if (status == SENNIT_OK)
    status = sennit_moe_run(context, layer, &(sennit_batch){1, token, results});
  sennit_moe_destroy(layer);
  return status;
}

static void test_readers_handle_allocation_failures(void **state) {
  (void)state;
  for (char **path = checkpoints; *path; ++path)
    fail_each_allocation(run_checkpoint, *path, RESULTS);
}

int main(int argc, char **argv) {
  checkpoints = argv + 1;
  const struct CMUnitTest tests[] = {
      argc > 1 ? (struct CMUnitTest)cmocka_unit_test(test_readers_handle_allocation_failures)
               : (struct CMUnitTest)cmocka_unit_test(test_runtime_handles_allocation_failures)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
