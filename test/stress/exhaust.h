// Makes each allocation of a function fail in turn. The linker redirects the allocator's calls
// here.
#ifndef SENNIT_TEST_EXHAUST_H
#define SENNIT_TEST_EXHAUST_H

#include "sennit/context.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/// Frees all that it allocates, except for the context's own memory.
typedef sennit_status tested_function(sennit_context *context, const void *argument,
                                      float *results);

/// Asserts that each failure is reported with a message or has no effect, that the same context
/// then gives the same `count` results as without a failure, and that nothing leaks.
void fail_each_allocation(tested_function *run, const void *argument, int64_t count);

#endif
