// An MoE layer as MLIR, which is what `sennit import` writes. Link sennit_compiler.
#ifndef SENNIT_IMPORT_H
#define SENNIT_IMPORT_H

#include "sennit/moe.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Sets `*text` to the function @moe for `config`, as a string for sennit_free. With
/// `takes_routing` it has no router, and takes the expert ids and their weights after the tokens.
SENNIT_API sennit_status sennit_build_moe_ir(sennit_context *context,
                                             const sennit_moe_config *config, bool takes_routing,
                                             char **text);

#ifdef __cplusplus
}
#endif

#endif
