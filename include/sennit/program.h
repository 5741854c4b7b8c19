// A compiled function as generated code describes it, whether JIT-compiled or linked.
#ifndef SENNIT_PROGRAM_H
#define SENNIT_PROGRAM_H

#include "sennit/context.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { SENNIT_MAX_RANK = 8, SENNIT_DYNAMIC = -1 };

/// A dense row-major array.
typedef struct sennit_tensor {
  void *data;
  sennit_type type;
  int64_t rank;
  int64_t shape[SENNIT_MAX_RANK];
} sennit_tensor;

/// What a function does with an argument, from which a tool can generate valid values.
typedef enum sennit_role {
  SENNIT_ROLE_DATA = 0,
  SENNIT_ROLE_ELEMENTS, ///< Integers that hold the bits of `holds`.
  SENNIT_ROLE_SCALES,   ///< Block scales of type `holds`.
  SENNIT_ROLE_COUNTS,   ///< Values that sum to at most `limit`.
  SENNIT_ROLE_INDICES,  ///< Values below `limit`.
  /// Along the last dimension, a permutation of the values k / `limit`, where that is the group
  /// size.
  SENNIT_ROLE_GROUP_INDICES,
} sennit_role;

/// A size: `value` where it is known, else ceil(dimension `dimension` of argument `argument`
/// times `multiplier` / `divisor`). With `argument` -1 too, nothing is known.
typedef struct sennit_extent {
  int64_t value; ///< Or SENNIT_DYNAMIC.
  int64_t argument;
  int64_t dimension;
  int64_t multiplier;
  int64_t divisor;
} sennit_extent;

/// The type of an argument or a result. A dynamic size that must agree with another refers to it;
/// such references never form a cycle.
typedef struct sennit_signature {
  sennit_type type;
  sennit_role role;
  sennit_type holds;
  int64_t rank;
  sennit_extent shape[SENNIT_MAX_RANK];
  sennit_extent limit;
} sennit_signature;

/// A tensor of this type without data, whose dynamic sizes are SENNIT_DYNAMIC.
SENNIT_API sennit_tensor sennit_signature_tensor(const sennit_signature *signature);

/// A source of the tensors that `sennit.parameter` names. `find` gets the expected type and shape
/// in `tensor` and sets its data, which must stay valid until the load returns and no longer.
/// `signature` says what the function does with it; a limit that is not static is SENNIT_DYNAMIC.
typedef struct sennit_parameters {
  sennit_status (*find)(sennit_context *context, void *source, const char *name,
                        const sennit_signature *signature, sennit_tensor *tensor);
  void *source;
  /// Optional, for weights that are only packed, and so need no dense copy. Points `view` at
  /// index `expert` of the first dimension, or at a plain matrix for -1, until the next `release`.
  /// It may take scratch memory. Leaving the data NULL passes the request to `find`.
  sennit_status (*view)(sennit_context *context, void *source, const char *name,
                        const sennit_signature *signature, int64_t expert, sennit_view *view);
  /// Optional: `done` of the `experts` matrices of `name` are packed, so their pages may be
  /// released.
  void (*release)(void *source, const char *name, int64_t done, int64_t experts);
} sennit_parameters;

/// What a function computes from constants and parameters alone, such as packed weights.
/// Read-only once loaded, so that contexts with the same instruction set can share it.
typedef struct sennit_constants sennit_constants;

/// Generated code for a function `f` exports one of these as `f_program`.
typedef struct sennit_program {
  const char *name;
  int64_t argument_count;
  int64_t result_count;
  const sennit_signature *arguments;
  const sennit_signature *results;
  /// Fills `constants`; NULL if there are none. Called through sennit_program_load.
  sennit_status (*load)(sennit_context *context, sennit_constants *constants);
  /// Sets the sizes of `results`; NULL if all are static. Called through sennit_program_shapes.
  sennit_status (*shapes)(sennit_context *context, const sennit_constants *constants,
                          const sennit_tensor *arguments, sennit_tensor *results);
  /// Called through sennit_program_call.
  sennit_status (*call)(sennit_context *context, const sennit_constants *constants,
                        const sennit_tensor *arguments, const sennit_tensor *results);
  /// A bit for each sennit_intrinsic that its schedule requires. Loading and calling check them.
  uint64_t intrinsics;
} sennit_program;

/// Runs the program's constant work. `parameters` may be NULL if it names none.
SENNIT_API sennit_status sennit_program_load(sennit_context *context, const sennit_program *program,
                                             const sennit_parameters *parameters,
                                             sennit_constants **constants);
SENNIT_API void sennit_constants_destroy(sennit_constants *constants);

/// The memory that loaded constants hold.
SENNIT_API int64_t sennit_constants_bytes(const sennit_constants *constants);

/// Checks `arguments` against the program and sets the type and shape of each of `results`.
SENNIT_API sennit_status sennit_program_shapes(sennit_context *context,
                                               const sennit_program *program,
                                               const sennit_constants *constants,
                                               const sennit_tensor *arguments,
                                               sennit_tensor *results);

/// Checks the tensors and runs the program. The caller owns the results, and one that overlaps
/// an argument or another result is an error. Arguments are never written.
SENNIT_API sennit_status sennit_program_call(sennit_context *context, const sennit_program *program,
                                             const sennit_constants *constants,
                                             const sennit_tensor *arguments,
                                             const sennit_tensor *results);

#ifdef __cplusplus
}
#endif

#endif
