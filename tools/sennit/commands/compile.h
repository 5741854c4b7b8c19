// `sennit compile`: a model becomes an object or a shared library, with a C header beside it.
#ifndef SENNIT_TOOL_COMPILE_H
#define SENNIT_TOOL_COMPILE_H

#include "sennit/compiler.h"
#include "support/options.h"

sennit_status compile_to_file(sennit_context *context, const sennit_compile_options *source,
                              const options *options);

#endif
