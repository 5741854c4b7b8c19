// The compiler's C API: MLIR in, a program in this process or an object file out.
#ifndef SENNIT_COMPILER_H
#define SENNIT_COMPILER_H

#include "sennit/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/// What to compile. Every field after `path` may be left zero.
typedef struct sennit_compile_options {
  const char *path;  ///< MLIR text or bytecode; "-" is standard input.
  const char *text;  ///< MLIR text to use in place of the file, which `path` then only names.
  const char *entry; ///< The function; NULL means the only public one.
  bool reference;    ///< Decompose the ops into plain linalg in f64, and call no kernel.
  bool core_op;      ///< mm-map-mode=core_op: one runtime call for each matmul.
  /// Lossy: quantizes the constant float weights of each matmul at load, to one of SENNIT_MX_NAMES.
  const char *weights;
  const char *schedule; ///< The path of a file of transform ops, which `reference` ignores.
} sennit_compile_options;

/// Owns the machine code of a program.
typedef struct sennit_jit sennit_jit;

/// Compiles for the context's instruction set. On failure the context's error holds the
/// diagnostics, each with its file and line.
SENNIT_API sennit_status sennit_jit_create(sennit_context *context,
                                           const sennit_compile_options *options, sennit_jit **jit);
SENNIT_API const sennit_program *sennit_jit_program(const sennit_jit *jit);
SENNIT_API void sennit_jit_destroy(sennit_jit *jit);

/// Writes a position-independent object for `triple` (NULL: this machine's) that links with the
/// runtime and exports its sennit_program under the name `symbol` (NULL: `<entry>_program`).
SENNIT_API sennit_status sennit_compile_object(sennit_context *context,
                                               const sennit_compile_options *options,
                                               const char *triple, const char *symbol,
                                               const char *output);

/// Where sennit_compile_model writes, and for what.
typedef struct sennit_model_files {
  const char *name;   ///< A C identifier, which starts the name of all that the object exports.
  const char *triple; ///< NULL: this machine's.
  const char *object;
  const char *header;
} sennit_model_files;

/// Writes an object with plain-pointer functions (`<name>_create`, `<name>_call` and so on), and
/// a header that declares them and needs no other of Sennit's.
SENNIT_API sennit_status sennit_compile_model(sennit_context *context,
                                              const sennit_compile_options *options,
                                              const sennit_model_files *files);

#ifdef __cplusplus
}
#endif

#endif
