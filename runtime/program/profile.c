// Profiling: the time, the kernels and the counters of each op.
#include "core/context.h"
#include "kernels/table.h"
#include "sennit/intrinsics.h"

#include <stdio.h>
#include <stdlib.h>

/// NULL when memory runs out: the profile then omits an op, and the computation continues.
static sennit_op_profile *find_or_add_op(sennit_profile *profile, const char *location) {
  for (int64_t i = 0; i < profile->count; ++i)
    if (strcmp(profile->ops[i].location, location) == 0)
      return &profile->ops[i];
  sennit_op_profile *ops = realloc(profile->ops, (size_t)(profile->count + 1) * sizeof *ops);
  if (!ops)
    return NULL;
  profile->ops = ops;
  ops[profile->count] = (sennit_op_profile){.location = location};
  return &ops[profile->count++];
}

static void add_kernel_name(sennit_op_profile *op, const char *name) {
  const size_t length = strlen(op->kernel);
  if (!strstr(op->kernel, name))
    (void)snprintf(op->kernel + length, sizeof op->kernel - length, length ? "+%s" : "%s", name);
}

static void accumulate_op(sennit_context *context, double seconds) {
  sennit_op_profile *op = find_or_add_op(&context->profile, context->settings.location);
  const sennit_op_counters *work = &context->work;
  if (!op)
    return;
  op->seconds += seconds;
  op->operations += work->operations;
  op->bytes += work->bytes;
  if (work->arithmetic != SENNIT_NONE)
    op->arithmetic = work->arithmetic;
  for (int i = 0; work->kernels >> i; ++i)
    if (work->kernels >> i & 1)
      add_kernel_name(op, context->settings.isa->kernels[i]->name);
  for (int i = 0; work->fallbacks >> i; ++i)
    if (work->fallbacks >> i & 1)
      add_kernel_name(op, context->settings.isa->kernels[i]->fallback->name);
  for (sennit_intrinsic intrinsic = 0; work->intrinsics >> intrinsic; ++intrinsic)
    if (work->intrinsics >> intrinsic & 1)
      add_kernel_name(op, sennit_describe_intrinsic(intrinsic)->name);
  if (work->used_f64_fallback)
    add_kernel_name(op, "wide_f64");
}

static void record_op(sennit_context *context) {
  const double now = sennit_seconds();
  if (context->settings.location)
    accumulate_op(context, now - context->profile.op_start_seconds);
  context->profile.op_start_seconds = now;
  context->work = (sennit_op_counters){0};
}

void sennit_context_set_profiling(sennit_context *context, bool enabled) {
  context->profile.record_op = enabled ? record_op : NULL;
  context->profile.count = 0;
  context->profile.op_start_seconds = sennit_seconds();
  context->work = (sennit_op_counters){0};
  for (int i = 0; i < context->worker_count; ++i)
    context->workers[i]->work = (sennit_op_counters){0};
}

const sennit_op_profile *sennit_context_profile(const sennit_context *context, int64_t *count) {
  *count = context->profile.count;
  return context->profile.ops;
}
