// `sennit import`: writes one MoE layer of a checkpoint as MLIR.
#ifndef SENNIT_TOOL_IMPORT_H
#define SENNIT_TOOL_IMPORT_H

#include "support/options.h"

sennit_status import_layer(sennit_context *context, const options *options);

#endif
