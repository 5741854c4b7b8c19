// Describing the machine, and measuring the two limits of its roofline.
#include "core/context.h"
#include "cpu/cpu.h"
#include "format/operand.h"
#include "kernels/table.h"

sennit_machine sennit_describe_machine(const sennit_context *context) {
  const sennit_cpu *cpu = &context->settings.cpu;
  sennit_machine machine = {
      .level1_bytes = cpu->level1_bytes,
      .level2_bytes = cpu->level2_bytes,
      .streaming_vector_bits = 8 * cpu->streaming_vector_bytes,
  };
  sennit_format_features(cpu->features, machine.features, sizeof machine.features);
  return machine;
}

const char *sennit_kernel_name(const sennit_context *context, const sennit_format *activations,
                               const sennit_format *weights, int64_t rows, int64_t depth) {
  const sennit_settings *settings = &context->settings;
  if (!settings->isa || sennit_sum_type(activations, weights) == SENNIT_NONE)
    return NULL;
  const sennit_format lhs = sennit_canonicalize_format(activations, depth);
  const sennit_format rhs = sennit_canonicalize_format(weights, depth);
  const int index = sennit_choose_kernel(settings->isa, &settings->cpu, &lhs, &rhs, rows);
  return settings->isa->kernels[index]->name;
}

typedef struct peak_params {
  const sennit_kernel *kernel;
  int64_t iteration_count;
  double operations; ///< Of one task.
} peak_params;

static sennit_status run_peak_task(sennit_context *worker, int64_t index, void *closure) {
  (void)worker;
  peak_params *params = closure;
  const double operations = params->kernel->run_peak_loop(params->iteration_count);
  if (index == 0)
    params->operations = operations;
  return SENNIT_OK;
}

/// Doubles the iterations until a run is long enough to time, whatever the speed of the machine.
static sennit_status measure_kernel_peak(sennit_context *context, const sennit_kernel *kernel,
                                         double *operations_per_second) {
  const int64_t task_count = 16 * (int64_t)context->threads;
  for (peak_params params = {kernel, 4};; params.iteration_count *= 2) {
    const double start = sennit_seconds();
    SENNIT_TRY(sennit_parallel_for(context, task_count, run_peak_task, &params));
    const double seconds = sennit_seconds() - start;
    *operations_per_second =
        fmax(*operations_per_second, params.operations * (double)task_count / seconds);
    // A short run can also be long because a thread was slow to wake.
    if (seconds > 0.1 || (seconds > 0.004 && params.iteration_count >= 1 << 14))
      return SENNIT_OK;
  }
}

sennit_status sennit_measure_peak(sennit_context *context, sennit_type arithmetic,
                                  double *operations_per_second) {
  SENNIT_TRY(sennit_require_isa(context));
  *operations_per_second = 0;
  for (const sennit_kernel *const *kernel = context->settings.isa->kernels; *kernel; ++kernel)
    if ((*kernel)->compute_type == arithmetic && (*kernel)->run_peak_loop &&
        !((*kernel)->features & ~context->settings.cpu.features))
      return measure_kernel_peak(context, *kernel, operations_per_second);
  return SENNIT_OK;
}

/// Not a power of two, so that the streams of a task fall in different cache sets.
enum { STREAM_BYTES = (4 << 20) + (4 << 10) };

typedef struct bandwidth_params {
  sennit_buffer memory;
  bool interleaves;
} bandwidth_params;

static sennit_status run_bandwidth_task(sennit_context *worker, int64_t index, void *closure) {
  const bandwidth_params *params = closure;
  const int64_t offset = index * STREAM_BYTES;
  (void)worker->settings.isa->rows->stream((const char *)params->memory.data + offset,
                                           sennit_min(STREAM_BYTES, params->memory.bytes - offset),
                                           params->interleaves);
  return SENNIT_OK;
}

sennit_status sennit_measure_bandwidth(sennit_context *context, sennit_buffer memory,
                                       double *bytes_per_second) {
  SENNIT_TRY(sennit_require_isa(context));
  if (!memory.data || memory.bytes <= 0)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "`memory` is NULL or has no bytes to read");
  // Which access pattern is faster depends on the CPU, so each gets half of the memory.
  *bytes_per_second = 0;
  for (int half = 0; half < 2; ++half) {
    const int64_t bytes = memory.bytes / 2;
    bandwidth_params params = {{(char *)memory.data + half * bytes, bytes}, half};
    const double start = sennit_seconds();
    SENNIT_TRY(sennit_parallel_for(context, sennit_divide_up(bytes, STREAM_BYTES),
                                   run_bandwidth_task, &params));
    *bytes_per_second = fmax(*bytes_per_second, (double)bytes / (sennit_seconds() - start));
  }
  return SENNIT_OK;
}
