// Writes a problem as MLIR.
#ifndef SENNIT_BENCH_MATMUL_IR_H
#define SENNIT_BENCH_MATMUL_IR_H

#include "harness/backend.h"

/// Returns the text, for free(), of a function of any number of rows. It takes the activations and
/// their scales; the weights and theirs are further arguments or the parameters "w" and "w_scales".
char *write_matmul_ir(const problem *problem, bool weights_are_arguments);

#endif
