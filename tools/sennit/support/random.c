// Generates tensors: normal elements, scales within three binades, valid counts and indices.
#include "random.h"

#include "values.h"

#include <math.h>
#include <string.h>

// Large tensors are drawn from a pool of pregenerated elements, several for each random number.
enum { POOL_BITS = 12, POOL_SIZE = 1 << POOL_BITS, SAMPLES_PER_WORD = 64 / POOL_BITS };

// SplitMix64.
static uint64_t draw_bits(uint64_t *state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

uint64_t hash_name(const char *name) {
  uint64_t seed = 0;
  for (; *name; name++)
    seed = draw_bits(&seed) + (unsigned char)*name;
  return seed;
}

static double draw_uniform(uint64_t *state) { return (double)(draw_bits(state) >> 24) * 0x1p-40; }

// Close to a standard normal, in exact arithmetic: libm's logarithm differs between machines.
static double draw_normal(uint64_t *state) {
  double sum = -6;
  for (int i = 0; i < 12; i++)
    sum += draw_uniform(state);
  return sum;
}

// Wide enough to use most of a format's codes, yet products of scaled elements fit f16.
static double get_standard_deviation(sennit_type type) {
  switch (type) {
  case SENNIT_E4M3:
  case SENNIT_E5M2:
  case SENNIT_I8:
    return 16;
  case SENNIT_E3M2:
    return 8;
  case SENNIT_E2M3:
  case SENNIT_E2M1:
    return 2.5;
  case SENNIT_MXINT8:
    return 0.5;
  default:
    return 1;
  }
}

static void store_element(sennit_type type, void *pool, int64_t index, uint64_t *state) {
  uint8_t *bytes = pool, pair[2];
  switch (type) {
  case SENNIT_E2M1_PAIRS:
    store_element(SENNIT_E2M1, pair, 0, state);
    store_element(SENNIT_E2M1, pair, 1, state);
    bytes[index] = pair[0] | pair[1] << 4;
    break;
  case SENNIT_INT4_PAIRS:
  case SENNIT_U4_AFFINE:
  case SENNIT_U8_AFFINE:
  case SENNIT_U8:
    bytes[index] = draw_bits(state);
    break;
  case SENNIT_BOOL:
  case SENNIT_I16:
  case SENNIT_I32:
  case SENNIT_I64:
    // With no known role, only the smallest integers are safe as sizes or indices.
    store_value(type, pool, index, (double)(draw_bits(state) & 1));
    break;
  default:
    store_value(type, pool, index, get_standard_deviation(type) * draw_normal(state));
  }
}

// From 2^-6 up to 2^-3, and mostly in the middle binade, as in a row of real weights.
static double draw_scale(uint64_t *state) {
  static const int exponents[8] = {-6, -6, -5, -5, -5, -5, -5, -4};
  const int exponent = exponents[draw_bits(state) % 8];
  return ldexp(1 + draw_uniform(state), exponent);
}

static inline __attribute__((always_inline)) void
sample_pool(char *data, int64_t count, const char *pool, int64_t element_bytes, uint64_t state) {
  for (int64_t i = 0; i < count;) {
    uint64_t bits = draw_bits(&state);
    for (int j = 0; j < SAMPLES_PER_WORD && i < count; j++, i++, bits >>= POOL_BITS)
      memcpy(data + i * element_bytes, pool + bits % POOL_SIZE * element_bytes, element_bytes);
  }
}

static void fill_numbers(const sennit_tensor *tensor, sennit_type type, bool is_scale,
                         uint64_t state) {
  const int64_t count = count_elements(tensor), element_bytes = sennit_type_bytes(type);
  _Alignas(double) char pool[POOL_SIZE * sizeof(double)];
  void *destination = count <= POOL_SIZE ? tensor->data : pool;
  for (int64_t i = 0; i < count && i < POOL_SIZE; i++)
    if (is_scale)
      store_value(type, destination, i, draw_scale(&state));
    else
      store_element(type, destination, i, &state);
  if (count <= POOL_SIZE)
    return;
  // A constant element size turns each copy into one move.
  if (element_bytes == 1)
    sample_pool(tensor->data, count, pool, 1, state);
  else if (element_bytes == 2)
    sample_pool(tensor->data, count, pool, 2, state);
  else if (element_bytes == 4)
    sample_pool(tensor->data, count, pool, 4, state);
  else
    sample_pool(tensor->data, count, pool, 8, state);
}

// Each of `limit` rows goes to a random expert.
static void fill_counts(const sennit_tensor *tensor, int64_t limit, uint64_t state) {
  const int64_t expert_count = count_elements(tensor);
  memset(tensor->data, 0, sennit_dense_bytes(tensor));
  for (int64_t row = 0; row < limit && expert_count > 0; row++) {
    const int64_t expert = (int64_t)(draw_bits(&state) % expert_count);
    store_value(tensor->type, tensor->data, expert,
                load_value(tensor->type, tensor->data, expert) + 1);
  }
}

static void fill_indices(const sennit_tensor *tensor, int64_t limit, uint64_t state) {
  for (int64_t i = 0, count = count_elements(tensor); i < count; i++)
    store_value(tensor->type, tensor->data, i, limit > 0 ? (double)(draw_bits(&state) % limit) : 0);
}

// Each row is a shuffle of the indices of consecutive groups, so that no group is overfull.
static void fill_group_indices(const sennit_tensor *tensor, int64_t group_size, uint64_t state) {
  const int64_t k_count = tensor->shape[tensor->rank - 1];
  int32_t *indices = tensor->data;
  for (int64_t i = 0, count = count_elements(tensor); i < count; i++) {
    const int64_t k = i % k_count, other = i - (int64_t)(draw_bits(&state) % (k + 1));
    indices[i] = other == i ? 0 : indices[other];
    indices[other] = group_size > 0 ? (int32_t)(k / group_size) : 0;
  }
}

/// Where the f16 scales of a block type are, and a power of two that keeps its values near 0.1.
typedef struct block_layout {
  int scale_offset, scale_count, exponent;
} block_layout;

static const block_layout block_layouts[SENNIT_TYPE_COUNT] = {
    [SENNIT_Q4_1] = {0, 2, -2},  [SENNIT_Q5_0] = {0, 1, -2},   [SENNIT_Q5_1] = {0, 2, -3},
    [SENNIT_Q2_K] = {80, 2, -2}, [SENNIT_Q3_K] = {108, 1, -4}, [SENNIT_Q4_K] = {0, 2, -7},
    [SENNIT_Q5_K] = {0, 2, -8},  [SENNIT_Q6_K] = {208, 1, -8}, [SENNIT_IQ4_NL] = {0, 1, -4},
    [SENNIT_IQ4_XS] = {0, 1, -8}};

static void fill_blocks(const sennit_tensor *tensor, sennit_type type, uint64_t state) {
  fill_numbers(tensor, SENNIT_U8, false, draw_bits(&state));
  const block_layout layout = block_layouts[type];
  const int64_t block_bytes = sennit_get_storage_block(type).unit_count;
  for (int64_t i = 0, count = count_elements(tensor) / block_bytes; i < count; i++) {
    uint16_t scales[2];
    for (int j = 0; j < layout.scale_count; j++)
      store_value(SENNIT_F16, scales, j, ldexp(draw_scale(&state), layout.exponent));
    memcpy((char *)tensor->data + i * block_bytes + layout.scale_offset, scales,
           layout.scale_count * sizeof *scales);
  }
}

sennit_type get_logical_type(const sennit_signature *signature) {
  const bool holds_codes =
      signature->role == SENNIT_ROLE_ELEMENTS || signature->role == SENNIT_ROLE_SCALES;
  return holds_codes && sennit_type_bytes(signature->holds) == sennit_type_bytes(signature->type)
             ? signature->holds
             : signature->type;
}

void fill_random(const sennit_tensor *tensor, const sennit_signature *signature, int64_t limit,
                 uint64_t seed) {
  const uint64_t state = draw_bits(&seed);
  const sennit_type type = get_logical_type(signature);
  if (signature->role == SENNIT_ROLE_COUNTS)
    fill_counts(tensor, limit, state);
  else if (signature->role == SENNIT_ROLE_INDICES)
    fill_indices(tensor, limit, state);
  else if (signature->role == SENNIT_ROLE_GROUP_INDICES)
    fill_group_indices(tensor, signature->limit.value, state);
  else if (block_layouts[type].scale_count)
    fill_blocks(tensor, type, state);
  else
    fill_numbers(tensor, type, signature->role == SENNIT_ROLE_SCALES || type == SENNIT_E8M0, state);
}
