// What generated code calls: the steps of a matmul one by one, the parallel loop and scratch
// memory.
//
// sennit_matmul_packed is these steps in order: borrow the activations, plan, and multiply each
// work item in a parallel loop.
#ifndef SENNIT_STEPS_H
#define SENNIT_STEPS_H

#include "sennit/matmul.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Returns from the calling function when `call` fails.
#define SENNIT_TRY(call)                                                                           \
  do {                                                                                             \
    const sennit_status try_status = (call);                                                       \
    if (try_status != SENNIT_OK)                                                                   \
      return try_status;                                                                           \
  } while (0)

/// Sets the context's error, after the location of the current op if any, and returns `status`.
SENNIT_API __attribute__((format(printf, 3, 4))) sennit_status sennit_fail(sennit_context *context,
                                                                           sennit_status status,
                                                                           const char *format, ...);

/// Names the op that the following calls work for, in errors and in the profile. NULL ends it.
/// The text must outlive its use by the context.
SENNIT_API void sennit_enter_op(sennit_context *context, const char *location);

/// One iteration of a parallel loop. `worker` is a context of the calling thread's own.
typedef sennit_status (*sennit_task)(sennit_context *worker, int64_t index, void *closure);

/// Runs `task` for each index below `count`, with the default floating-point modes. Stops at a
/// failure and returns it. Loops nested in a task run on that task's thread.
///
/// Each thread starts on a range of its own, whose data so come as one stream and stay in its
/// caches, and then helps with the others. The last few tasks, which should be the smallest, go in
/// order to whichever thread is free.
SENNIT_API sennit_status sennit_parallel_for(sennit_context *context, int64_t count,
                                             sennit_task task, void *closure);

/// The same for tasks of equal size, all of which lie in the ranges.
SENNIT_API sennit_status sennit_parallel_shares(sennit_context *context, int64_t count,
                                                sennit_task task, void *closure);

/// Temporary memory, aligned to 64 bytes, that the context keeps for reuse. Returns NULL and sets
/// the context's error when memory runs out. What a task takes is released when it returns.
SENNIT_API void *sennit_scratch_allocate(sennit_context *context, int64_t bytes);
/// Ignores NULL, memory that is not scratch, and memory that is already free.
SENNIT_API void sennit_scratch_free(sennit_context *context, void *memory);

/// sennit_scratch_release frees all that was allocated since the mark was taken.
SENNIT_API int64_t sennit_scratch_mark(const sennit_context *context);
SENNIT_API void sennit_scratch_release(sennit_context *context, int64_t mark);

/// Whether a matmul operand may have this format. Block sizes need only be positive.
SENNIT_API bool sennit_format_is_valid(const sennit_format *format);

/// The type in which a matmul of these formats sums: I32 for unscaled I8 or U8 on both sides, F64
/// for F64 on both sides, and otherwise F32. NONE if they cannot be multiplied, as U8 and F64
/// cannot by anything else, or if the activations have a weight-only type.
SENNIT_API sennit_type sennit_sum_type(const sennit_format *activations,
                                       const sennit_format *weights);

/// Whether sennit_quantize can write this format.
SENNIT_API bool sennit_format_is_quantizable(const sennit_format *format);

/// Stands in for sennit_pack_weights where the weights serve one matmul. It packs nothing: each
/// work item then packs its own columns, into the cache, or reads them in place, and experts
/// without rows are never read. The weights must stay as they are until the last item is done.
SENNIT_API sennit_status sennit_borrow_weights(sennit_context *context,
                                               const sennit_operand *weights, sennit_buffer buffer);
SENNIT_API int64_t sennit_borrowed_weights_bytes(void);

/// The size of the packed form of `activations`. This reads and checks their counts.
SENNIT_API sennit_status sennit_packed_activations_bytes(sennit_context *context,
                                                         const sennit_activations *activations,
                                                         const sennit_format *weights,
                                                         int64_t *bytes);

/// Picks each expert's kernel from its row count and lays its rows out for that kernel. The result
/// serves any weights of the given format. `packed` must be aligned to 16 bytes.
SENNIT_API sennit_status sennit_pack_activations(sennit_context *context,
                                                 const sennit_activations *activations,
                                                 const sennit_format *weights,
                                                 sennit_buffer packed);

/// These two stand in for those above where the activations serve one matmul, by these `weights`.
/// Where that is faster, nothing is packed: each work item then packs its own rows, into the
/// cache, or reads them in place. So the activations and their `gather` must stay as they are until
/// the last item is done.
SENNIT_API sennit_status sennit_borrowed_activations_bytes(sennit_context *context,
                                                           const sennit_activations *activations,
                                                           sennit_buffer weights, int64_t *bytes);
SENNIT_API sennit_status sennit_borrow_activations(sennit_context *context,
                                                   const sennit_activations *activations,
                                                   sennit_buffer weights, sennit_buffer buffer);

/// A block of the result that one thread computes over all of K.
typedef struct sennit_work_item {
  int64_t expert; ///< -1 for the rows past the sum of the counts.
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
} sennit_work_item;

/// Checks that two packed operands agree, and splits their result into work items that cover it
/// exactly once. Sets `count`; writes the items too unless `items` is NULL. Non-zero `rows` and
/// `columns` in `pinned` override the planner. The plan also serves other weights of the same
/// shape and format.
SENNIT_API sennit_status sennit_plan(sennit_context *context, sennit_buffer activations,
                                     sennit_buffer weights, const sennit_blocking *pinned,
                                     sennit_work_item *items, int64_t *count);

/// Computes one item of a plan. `tile` is the item's own rows and columns of the result.
SENNIT_API sennit_status sennit_multiply_block(sennit_context *context, sennit_buffer activations,
                                               sennit_buffer weights, const sennit_work_item *item,
                                               const sennit_result *tile);

#ifdef __cplusplus
}
#endif

#endif
