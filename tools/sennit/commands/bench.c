// `sennit bench`: timed calls in rounds. A round measures the machine's limits, which flushes the
// caches, and then calls each replica of the weights once.
#include "sennit/steps.h"
#include "support/replicas.h"
#include "support/report.h"
#include "table.h"

#include <stdlib.h>
#include <string.h>

enum { MIN_CALLS = 5, EMULATED_CALLS = 3, MAX_CALLS = 1024 };
static const double budget_seconds = 1;

typedef struct benchmark {
  invocation call;
  replica_set replicas;
  sennit_tensor *results; ///< Of the timed calls, which must equal those of the first call.
  double call_seconds[MAX_CALLS];
  double (*op_seconds)[MAX_CALLS];
  bench_report report;
} benchmark;

// Every call has the same arguments, and so the same ops.
static void record_ops(benchmark *bench) {
  bench_report *report = &bench->report;
  int64_t count;
  const sennit_op_profile *ops = sennit_context_profile(bench->call.context, &count);
  if (!report->ops) {
    report->op_count = count;
    report->ops = allocate_array(count, sizeof *ops);
    bench->op_seconds = allocate_array(count, sizeof *bench->op_seconds);
  }
  for (int64_t i = 0; i < count && i < report->op_count; i++) {
    report->ops[i] = ops[i];
    bench->op_seconds[i][report->call_count] = ops[i].seconds;
  }
}

static sennit_status time_call(benchmark *bench, const replica *copy) {
  const invocation *call = &bench->call;
  // A result that the call failed to write must not retain the previous call's values.
  for (int64_t i = 0; i < call->program->result_count; i++)
    memset(bench->results[i].data, 0xFF, sennit_dense_bytes(&bench->results[i]));
  sennit_context_set_profiling(call->context, true);
  const double start = sennit_seconds();
  SENNIT_TRY(sennit_program_call(call->context, call->program, copy->constants, copy->arguments,
                                 bench->results));
  bench->call_seconds[bench->report.call_count] = sennit_seconds() - start;
  record_ops(bench);
  sennit_context_set_profiling(call->context, false);
  bench->report.call_count++;

  for (int i = 0; i < call->program->result_count; i++)
    if (memcmp(bench->results[i].data, call->results[i].data,
               sennit_dense_bytes(&call->results[i])) != 0)
      return sennit_fail(call->context, SENNIT_INVALID_ARGUMENT,
                         "result %d of a timed call differs from that of the first call", i);
  return SENNIT_OK;
}

static bool needs_more_calls(const bench_report *report, double elapsed) {
  if (report->emulated)
    return report->call_count < EMULATED_CALLS && elapsed < budget_seconds;
  return report->call_count < MIN_CALLS ||
         (report->call_count < MAX_CALLS && elapsed < budget_seconds);
}

static sennit_status measure_calls(benchmark *bench) {
  const invocation *call = &bench->call;
  bench_report *report = &bench->report;
  SENNIT_TRY(create_replicas(call, report->emulated ? 0 : COLD_BYTES, &bench->replicas));
  bench->results = allocate_array(call->program->result_count, sizeof *bench->results);
  for (int64_t i = 0; i < call->program->result_count; i++) {
    bench->results[i] = call->results[i];
    SENNIT_TRY(sennit_allocate_dense(call->context, &bench->results[i]));
  }
  if (!report->emulated)
    SENNIT_TRY(sample_limits(call->context, &report->limits));

  const double start = sennit_seconds();
  do {
    const int replica_index = report->call_count % bench->replicas.count;
    if (replica_index == 0 && !report->emulated)
      SENNIT_TRY(sample_limits(call->context, &report->limits));
    SENNIT_TRY(time_call(bench, &bench->replicas.replicas[replica_index]));
  } while (needs_more_calls(report, sennit_seconds() - start));

  report->median_seconds = compute_median(bench->call_seconds, report->call_count);
  for (int64_t i = 0; i < report->op_count; i++)
    report->ops[i].seconds = compute_median(bench->op_seconds[i], report->call_count);
  report->load_seconds = bench->replicas.load_seconds;
  report->constant_bytes = sennit_constants_bytes(call->constants);
  return SENNIT_OK;
}

sennit_status execute_bench(sennit_context *context, const options *options,
                            const sennit_program *program) {
  benchmark bench = {.report = {.entry = program->name,
                                .isa = sennit_context_isa(context),
                                .threads = sennit_context_threads(context),
                                .emulated = options->emulated_bits != 0}};
  sennit_status status = start_invocation(&bench.call, context, options, program);
  if (status == SENNIT_OK)
    status = measure_calls(&bench);
  if (status == SENNIT_OK)
    status = check_and_write_results(&bench.call, options);
  if (status == SENNIT_OK)
    (options->json ? print_json_report : print_report)(&bench.report);

  free(bench.report.ops);
  free(bench.op_seconds);
  destroy_limits(&bench.report.limits);
  free_tensors(bench.results, program->result_count);
  destroy_replicas(&bench.call, &bench.replicas);
  destroy_invocation(&bench.call);
  return status;
}
