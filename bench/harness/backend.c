// Memory and cold copies of weights, for every backend.
#include "harness/backend.h"

#include "support/roofline.h"

#include <string.h>

enum { PAGE_BYTES = 4096, MAX_RECYCLED_COUNT = 8 };

static weight_copies recycled[MAX_RECYCLED_COUNT];
static int recycled_count;

static void *allocate_uninitialized(const problem *problem, int64_t bytes) {
  void *memory = sennit_allocate(problem->context, bytes);
  if (!memory)
    errx(1, "%s", sennit_context_error(problem->context));
  return memory;
}

void *allocate(const problem *problem, int64_t bytes) {
  return memset(allocate_uninitialized(problem, bytes), 0, bytes);
}

static int64_t cold_bytes = COLD_BYTES;

void set_cold_bytes(int64_t bytes) { cold_bytes = bytes; }

int64_t count_cold_copies(int64_t bytes) { return (cold_bytes + bytes - 1) / bytes; }

void recycle_weight_copies(const weight_copies *copies) {
  if (copies->capacity >= cold_bytes && recycled_count < MAX_RECYCLED_COUNT)
    recycled[recycled_count++] = *copies;
  else
    sennit_free(copies->memory);
}

static weight_copies allocate_copies(const problem *problem, int64_t stride, int64_t count) {
  const int64_t bytes = stride * count;
  if (recycled_count > 0 && bytes >= cold_bytes) {
    const weight_copies *last = &recycled[--recycled_count];
    if (last->capacity >= bytes)
      return (weight_copies){last->memory, stride, count, .capacity = last->capacity};
    sennit_free(last->memory);
  }
  // The margin lets weights of other sizes reuse the memory. Untouched pages cost nothing.
  const int64_t capacity = bytes + bytes / 4;
  return (weight_copies){allocate_uninitialized(problem, capacity), stride, count,
                         .capacity = capacity};
}

weight_copies make_weight_copies(const problem *problem, const void *weights, int64_t bytes,
                                 int64_t count) {
  const int64_t stride = (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
  weight_copies copies = allocate_copies(problem, stride, count);
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++)
    memcpy(copies.memory + i * stride, weights, bytes);
  return copies;
}

void *get_next_copy(weight_copies *copies) {
  return copies->memory + copies->next_index++ % copies->count * copies->stride;
}
