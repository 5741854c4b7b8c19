// One way to compute a problem. A process prepares one backend, and then runs it.
#ifndef SENNIT_BENCH_SME2_BACKEND_H
#define SENNIT_BENCH_SME2_BACKEND_H

#include "problem.h"

/// One call, with all the packing that a model repeats in each.
typedef void backend(const problem *problem);

/// These make the data, pack the weights, and return NULL for a name that is not theirs.
backend *prepare_compiled(problem *problem, const char *library_path);
backend *prepare_kleidiai(problem *problem, const char *name);
backend *prepare_openblas(problem *problem, const char *name);

#endif
