// Long-lived allocations, and the scratch blocks that a context reuses from call to call.
#include "core/context.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { FREE = -1 };

static void *report_out_of_memory(sennit_context *context, int64_t bytes) {
  (void)sennit_fail(context, SENNIT_OUT_OF_MEMORY, "cannot allocate %" PRId64 " bytes", bytes);
  return NULL;
}

void *sennit_allocate(sennit_context *context, int64_t bytes) {
  const bool is_large = bytes >= SENNIT_HUGE_PAGE;
  void *memory;
  if (bytes < 0 || posix_memalign(&memory, is_large ? SENNIT_HUGE_PAGE : SENNIT_CACHE_LINE,
                                  (size_t)(bytes + !bytes)))
    return report_out_of_memory(context, bytes);
#ifdef MADV_HUGEPAGE
  // Streaming weights through 4 KB pages costs a page walk every 64 cache lines.
  if (is_large)
    (void)madvise(memory, (size_t)(bytes / SENNIT_HUGE_PAGE * SENNIT_HUGE_PAGE), MADV_HUGEPAGE);
#endif
  return memory;
}

void sennit_free(void *memory) { free(memory); }

static sennit_scratch_block *add_block(sennit_scratch *scratch) {
  sennit_scratch_block *blocks =
      realloc(scratch->blocks, (size_t)(scratch->count + 1) * sizeof *blocks);
  if (!blocks)
    return NULL;
  scratch->blocks = blocks;
  blocks[scratch->count] = (sennit_scratch_block){NULL, -1, FREE};
  return &blocks[scratch->count++];
}

// Uses the smallest free block that fits, or else reallocates the largest free one. Blocks only
// grow, so a repeated call soon allocates nothing, and there are no more blocks than were in use at
// once.
void *sennit_scratch_allocate(sennit_context *context, int64_t bytes) {
  sennit_scratch *scratch = &context->scratch;
  sennit_scratch_block *best_fit = NULL, *largest = NULL;
  if (bytes < 0)
    return report_out_of_memory(context, bytes);
  for (int64_t i = 0; i < scratch->count; ++i) {
    sennit_scratch_block *block = &scratch->blocks[i];
    if (block->allocation_mark != FREE)
      continue;
    if (block->bytes >= bytes && (!best_fit || block->bytes < best_fit->bytes))
      best_fit = block;
    if (!largest || block->bytes > largest->bytes)
      largest = block;
  }
  if (!best_fit) {
    best_fit = largest ? largest : add_block(scratch);
    if (!best_fit)
      return report_out_of_memory(context, bytes);
    sennit_free(best_fit->memory);
    best_fit->memory = sennit_allocate(context, bytes);
    best_fit->bytes = best_fit->memory ? bytes : -1;
  }
  if (best_fit->memory)
    best_fit->allocation_mark = scratch->next_mark++;
  return best_fit->memory;
}

void sennit_scratch_free(sennit_context *context, void *memory) {
  for (int64_t i = 0; i < context->scratch.count; ++i)
    if (context->scratch.blocks[i].memory == memory)
      context->scratch.blocks[i].allocation_mark = FREE;
}

int64_t sennit_scratch_mark(const sennit_context *context) { return context->scratch.next_mark; }

void sennit_scratch_release(sennit_context *context, int64_t mark) {
  for (int64_t i = 0; i < context->scratch.count; ++i)
    if (context->scratch.blocks[i].allocation_mark >= mark)
      context->scratch.blocks[i].allocation_mark = FREE;
}

void sennit_destroy_scratch(sennit_scratch *scratch) {
  for (int64_t i = 0; i < scratch->count; ++i)
    sennit_free(scratch->blocks[i].memory);
  free(scratch->blocks);
}
