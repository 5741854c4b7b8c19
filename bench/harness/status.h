// Exiting on a failed call of the runtime.
#ifndef SENNIT_BENCH_STATUS_H
#define SENNIT_BENCH_STATUS_H

#include "sennit/context.h"

#include <err.h>

static inline void check_status(const sennit_context *context, sennit_status status) {
  if (status != SENNIT_OK)
    errx(1, "%s", sennit_context_error(context));
}

#endif
