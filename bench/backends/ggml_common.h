// The code that the matmul and the MoE layer share, on ggml and on its fork ik_llama.cpp.
#ifndef SENNIT_BENCH_GGML_COMMON_H
#define SENNIT_BENCH_GGML_COMMON_H

#include "backends/ggml_repack.h"
#include "harness/operands.h"

#include <string.h>

#ifndef IK_LLAMA
#include <ggml-cpu.h>
#endif

enum { METADATA_BYTES = 1 << 20 };

static inline struct ggml_context *create_ggml_context(void) {
  return ggml_init((struct ggml_init_params){.mem_size = METADATA_BYTES, .no_alloc = true});
}

/// GGML_TYPE_COUNT if ggml has no such format.
static inline enum ggml_type find_ggml_type(const sennit_format *format) {
  static const struct {
    const char *name;
    enum ggml_type type;
  } types[] = {{"mxfp4", GGML_TYPE_MXFP4},   {"nvfp4", GGML_TYPE_NVFP4},  {"q4_0", GGML_TYPE_Q4_0},
               {"q8_0", GGML_TYPE_Q8_0},     {"q4_1", GGML_TYPE_Q4_1},    {"q5_0", GGML_TYPE_Q5_0},
               {"q5_1", GGML_TYPE_Q5_1},     {"q2_k", GGML_TYPE_Q2_K},    {"q3_k", GGML_TYPE_Q3_K},
               {"q4_k", GGML_TYPE_Q4_K},     {"q5_k", GGML_TYPE_Q5_K},    {"q6_k", GGML_TYPE_Q6_K},
               {"iq4_nl", GGML_TYPE_IQ4_NL}, {"iq4_xs", GGML_TYPE_IQ4_XS}};
  for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
    const sennit_format candidate = find_format(types[i].name);
    if (candidate.element == format->element && candidate.scale == format->scale)
      return types[i].type;
  }
  return GGML_TYPE_COUNT;
}

/// In ggml, byte j of the `count` nibbles of a scale holds elements j and j + count / 2.
static inline void reorder_nibbles(const uint8_t *pairs, int64_t count, uint8_t *zeroed_bytes) {
  for (int64_t j = 0; j < count; j++)
    zeroed_bytes[j % (count / 2)] |= (pairs[j / 2] >> j % 2 * 4 & 15) << j / (count / 2) * 4;
}

/// The weights as ggml stores them, where a block is its scales and then its elements.
static inline uint8_t *make_blocks(const problem *problem, const matrix *weights) {
  const sennit_format *format = &weights->operand.format;
  const uint8_t *elements = weights->elements.data, *scales = weights->scales.data;
  const int64_t total_bytes = get_stored_bytes(weights);
  uint8_t *blocks = allocate(problem, total_bytes);
  if (has_block_type(format))
    return memcpy(blocks, elements, total_bytes);
  const int64_t group_count = ggml_blck_size(find_ggml_type(format)) / format->block_depth;
  const int64_t scale_bytes = group_count * sennit_type_bytes(format->scale);
  const int64_t group_bytes =
      format->block_depth / sennit_get_storage_block(format->element).value_count;
  for (uint8_t *out = blocks; out < blocks + total_bytes; scales += scale_bytes) {
    memcpy(out, scales, scale_bytes);
    out += scale_bytes;
    for (int64_t i = 0; i < group_count; i++, out += group_bytes, elements += group_bytes)
      if (group_bytes == format->block_depth)
        memcpy(out, elements, group_bytes);
      else
        reorder_nibbles(elements, format->block_depth, out);
  }
  return blocks;
}

/// Its work data is for sennit_free.
static inline struct ggml_cplan plan_graph(const problem *problem, struct ggml_cgraph *graph) {
#ifdef IK_LLAMA
  struct ggml_cplan plan = ggml_graph_plan(graph, problem->thread_count);
#else
  struct ggml_cplan plan = ggml_graph_plan(graph, problem->thread_count, NULL);
#endif
  plan.work_data = allocate(problem, (int64_t)plan.work_size + 1);
  return plan;
}

#endif
