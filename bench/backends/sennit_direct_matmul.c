// Sennit's matmul and weight packing through the C API.
#include "backends/sennit_backends.h"
#include "harness/operands.h"
#include "sennit/files.h"
#include "sennit/matmul.h"

#include <string.h>

typedef struct direct_matmul {
  sennit_format quantize;
  int64_t packed_bytes;
  weight_copies packed;           ///< Without memory if the weights stay unpacked.
  weight_copies elements, scales; ///< The sources of packing_backend.
} direct_matmul;

static void *create_unpacked(const problem *problem) {
  direct_matmul *self = allocate(problem, sizeof *self);
  self->quantize = problem->quantize;
  return self;
}

static void *create_packed(const problem *problem) {
  direct_matmul *self = create_unpacked(problem);
  const sennit_operand *weights = &problem->weights.operand;
  check_status(problem->context,
               sennit_packed_weights_bytes(problem->context, weights, &self->packed_bytes));
  const sennit_buffer packed = {allocate(problem, self->packed_bytes), self->packed_bytes};
  check_status(problem->context, sennit_pack_weights(problem->context, weights, packed));
  self->packed = make_weight_copies(problem, packed.data, packed.bytes,
                                    count_cold_copies(get_stored_bytes(&problem->weights)));
  sennit_free(packed.data);
  return self;
}

static void *create_packing(const problem *problem) {
  direct_matmul *self = create_packed(problem);
  const sennit_tensor *elements = &problem->weights.elements, *scales = &problem->weights.scales;
  const int64_t count = self->packed.count;
  self->elements = make_weight_copies(problem, elements->data, sennit_dense_bytes(elements), count);
  // Otherwise a pack that wrote nothing would pass the check.
  memset(self->packed.memory, 0, count * self->packed.stride);
  if (scales->data)
    self->scales = make_weight_copies(problem, scales->data, sennit_dense_bytes(scales), count);
  return self;
}

static const char *prepare_backend(void *state, const problem *problem) {
  const direct_matmul *self = state;
  const sennit_format *activations =
      self->quantize.element ? &self->quantize : &problem->activations.operand.format;
  const char *name = sennit_kernel_name(problem->context, activations,
                                        &problem->weights.operand.format, problem->m, problem->k);
  return name ? name : "";
}

static sennit_buffer get_next_packed(direct_matmul *self) {
  return (sennit_buffer){self->packed.memory ? get_next_copy(&self->packed) : NULL,
                         self->packed_bytes};
}

static double time_matmul(const direct_matmul *self, const problem *problem, sennit_buffer packed) {
  sennit_context *context = problem->context;
  const sennit_activations activations = {problem->activations.operand, .quantize = self->quantize};
  const sennit_result result = {problem->result, SENNIT_F32, false, problem->m,
                                problem->n,      problem->n, 1};
  const double start = sennit_seconds();
  check_status(context, packed.data ? sennit_matmul_packed(context, &activations, packed, &result)
                                    : sennit_matmul(context, &activations,
                                                    &problem->weights.operand, &result));
  return sennit_seconds() - start;
}

static double run_matmul(void *state, const problem *problem) {
  return time_matmul(state, problem, get_next_packed(state));
}

static double run_packing(void *state, const problem *problem) {
  direct_matmul *self = state;
  sennit_operand weights = problem->weights.operand;
  weights.elements.data = get_next_copy(&self->elements);
  if (self->scales.memory)
    weights.scales.data = get_next_copy(&self->scales);
  const sennit_buffer packed = get_next_packed(self);
  const double start = sennit_seconds();
  check_status(problem->context, sennit_pack_weights(problem->context, &weights, packed));
  const double seconds = sennit_seconds() - start;
  time_matmul(self, problem, packed);
  return seconds;
}

static void destroy_backend(void *state) {
  direct_matmul *self = state;
  recycle_weight_copies(&self->packed);
  recycle_weight_copies(&self->elements);
  recycle_weight_copies(&self->scales);
  sennit_free(self);
}

const backend direct_matmul_backend = {create_packed, prepare_backend, run_matmul, destroy_backend};
const backend direct_unpacked_backend = {create_unpacked, prepare_backend, run_matmul,
                                         destroy_backend};
const backend packing_backend = {create_packing, prepare_backend, run_packing, destroy_backend};
