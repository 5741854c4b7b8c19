// The checks on packed operands that come back from a caller.
#include "pack/packed.h"

#include <inttypes.h>

static const char *const kind_names[] = {
    [SENNIT_PACKED_WEIGHTS] = "weights",
    [SENNIT_PACKED_ACTIVATIONS] = "activations",
};

sennit_packed_header sennit_make_header(const sennit_context *context, sennit_packed_kind kind,
                                        int64_t bytes) {
  const sennit_settings *settings = &context->settings;
  const uint64_t width = (uint64_t)sennit_get_panel_width(settings->isa, &settings->cpu);
  const uint64_t magic = 0x53454E4E;
  return (sennit_packed_header){magic << 32 | settings->isa->features << 12 | width << 1 | kind,
                                bytes};
}

sennit_status sennit_check_capacity(sennit_context *context, sennit_packed_kind kind,
                                    sennit_buffer buffer, int64_t bytes) {
  if (!buffer.data || (uintptr_t)buffer.data % SENNIT_PACKED_ALIGNMENT)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "packed %s need a buffer aligned to %d bytes", kind_names[kind],
                       SENNIT_PACKED_ALIGNMENT);
  if (buffer.bytes < bytes)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "packed %s need %" PRId64 " bytes, but the buffer has %" PRId64,
                       kind_names[kind], bytes, buffer.bytes);
  return SENNIT_OK;
}

sennit_status sennit_check_packed(sennit_context *context, sennit_packed_kind kind,
                                  sennit_buffer buffer) {
  const sennit_packed_header *header = buffer.data;
  SENNIT_TRY(sennit_require_isa(context));
  SENNIT_TRY(sennit_check_capacity(context, kind, buffer, sizeof *header));
  if (header->tag != sennit_make_header(context, kind, 0).tag)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT, "the buffer holds no %s packed for %s",
                       kind_names[kind], sennit_context_isa(context));
  return sennit_check_capacity(context, kind, buffer, header->bytes);
}

sennit_status sennit_check_packed_pair(sennit_context *context, sennit_buffer activations,
                                       sennit_buffer weights) {
  SENNIT_TRY(sennit_check_packed(context, SENNIT_PACKED_ACTIVATIONS, activations));
  SENNIT_TRY(sennit_check_packed(context, SENNIT_PACKED_WEIGHTS, weights));
  const sennit_packed_activations *lhs = activations.data;
  const sennit_packed_weights *rhs = weights.data;
  if (lhs->k_count != rhs->k_count)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "K is %" PRId64 " for the activations but %" PRId64 " for the weights",
                       lhs->k_count, rhs->k_count);
  if (lhs->expert_count != rhs->expert_count)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "the weights have %" PRId64 " experts but there are %" PRId64 " counts",
                       rhs->expert_count, lhs->is_grouped ? lhs->expert_count : 0);
  if (lhs->weights.element != rhs->format.element || lhs->weights.scale != rhs->format.scale ||
      lhs->weights.block_depth != rhs->format.block_depth)
    return sennit_fail(context, SENNIT_INVALID_ARGUMENT,
                       "the activations were packed for weights of another format");
  return SENNIT_OK;
}
