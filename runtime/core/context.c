// The state of a context that every layer uses: errors, the current op and its counters.
#include "core/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

sennit_context *sennit_create_worker(void) {
  sennit_context *worker = calloc(1, sizeof *worker);
  if (worker) {
    worker->threads = 1;
    worker->is_worker = true;
  }
  return worker;
}

void sennit_context_destroy(sennit_context *context) {
  if (!context)
    return;
  for (int i = 0; i < context->worker_count; ++i)
    sennit_context_destroy(context->workers[i]);
  sennit_destroy_scratch(&context->scratch);
  free(context->profile.ops);
  free((void *)context->workers);
  free(context);
}

const char *sennit_context_error(const sennit_context *context) { return context->error; }

sennit_status sennit_fail(sennit_context *context, sennit_status status, const char *format, ...) {
  // The arguments may quote the previous error.
  char message[sizeof context->error - 1024];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  const char *location = context->settings.location;
  (void)snprintf(context->error, sizeof context->error, "%.1000s%s%s", location ? location : "",
                 location ? ": " : "", message);
  return status;
}

sennit_status sennit_require_isa(sennit_context *context) {
  if (context->settings.isa)
    return SENNIT_OK;
  if (context->is_worker)
    return sennit_fail(context, SENNIT_UNSUPPORTED, "the context has no usable instruction set");
  return sennit_fail(context, context->isa_status, "%s", context->isa_error);
}

void sennit_context_set_blocking(sennit_context *context, sennit_blocking blocking) {
  context->settings.blocking = blocking;
}

void sennit_enter_op(sennit_context *context, const char *location) {
  if (context->profile.record_op)
    context->profile.record_op(context);
  context->settings.location = location;
}

double sennit_seconds(void) {
  struct timespec now;
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void sennit_move_counters(sennit_op_counters *from, sennit_op_counters *total) {
  total->kernels |= from->kernels;
  total->fallbacks |= from->fallbacks;
  total->intrinsics |= from->intrinsics;
  total->used_f64_fallback |= from->used_f64_fallback;
  total->operations += from->operations;
  total->bytes += from->bytes;
  if (from->arithmetic != SENNIT_NONE)
    total->arithmetic = from->arithmetic;
  *from = (sennit_op_counters){0};
}
