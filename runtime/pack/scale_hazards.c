// Finding the scales of weights that the kernels cannot apply, and repairing those that allow it.
#include "pack/packed.h"
#include "pack/weight_scales.h"

/// Tells whether blocks of an expert's weights are all zeros.
typedef struct zero_test {
  sennit_row row; ///< Of the panel's first lane.
  int64_t row_bytes;
  int64_t block_units;
  int64_t full_units; ///< Without a last byte that has only one nibble.
  uint64_t zeros;     ///< The bytes of zeros, and the bits of a byte that matter.
  uint64_t mask;
} zero_test;

static zero_test make_zero_test(const sennit_operand *source, int64_t expert, int64_t first,
                                int64_t block_k) {
  const sennit_type type = source->format.element;
  const sennit_traits *traits = sennit_get_traits(type);
  const bool is_paired = sennit_is_paired(type);
  const uint64_t repeated = is_paired ? 0x1111111111111111 : 0x0101010101010101;
  const int8_t *entry = traits->table ? memchr(traits->table, 0, 16) : NULL;
  return (zero_test){
      sennit_get_element_row(source, expert, first),
      source->elements.row_stride,
      block_k >> is_paired,
      source->depth >> is_paired,
      repeated * (entry ? (uint64_t)(entry - traits->table) : 0),
      repeated * ((1u << (traits->bits - (traits->encoding == SENNIT_ENCODING_FLOAT))) - 1)};
}

SENNIT_INLINE bool has_nonzero_value(const zero_test *test, int64_t lane, int64_t block) {
  const char *data = test->row.data + lane * test->row_bytes;
  const int64_t end = (block + 1) * test->block_units, full_end = sennit_min(end, test->full_units);
  int64_t unit = block * test->block_units;
  uint64_t found = 0;
#pragma GCC unroll 1
  for (uint64_t units; test->row.stride == 1 && unit + 8 <= full_end; unit += 8) {
    memcpy(&units, data + unit, sizeof units);
    found |= units ^ test->zeros;
  }
#pragma GCC unroll 1
  for (; unit < sennit_min(end, test->row.units); ++unit)
    found |=
        ((uint8_t)data[unit * test->row.stride] ^ test->zeros) & (unit < full_end ? 0xFF : 0x0F);
  return found & test->mask;
}

enum { MIN_MODERATE_E8M0 = 127 - 56, MAX_MODERATE_E8M0 = 127 + 56, TINY_EXPONENT = 100 };
typedef uint8_t lanes8 __attribute__((vector_size(8)));

static bool is_moderate_e8m0(int q_value) {
  return q_value >= MIN_MODERATE_E8M0 && q_value <= MAX_MODERATE_E8M0;
}

/// 0xFF in each lane that is not moderate.
SENNIT_INLINE lanes8 find_extreme_lanes(const uint8_t *scales, lanes8 *loaded) {
  memcpy(loaded, scales, sizeof *loaded);
  return (lanes8)(*loaded - MIN_MODERATE_E8M0 > MAX_MODERATE_E8M0 - MIN_MODERATE_E8M0);
}

/// Divides a lane's scales by SENNIT_TINY_SCALE, if that makes them all moderate.
static sennit_hazard raise_e8m0_lane(uint8_t *scales, int64_t width, int64_t block_count) {
  for (int64_t block = 0; block < block_count; ++block)
    if (!is_moderate_e8m0(scales[block * width] + TINY_EXPONENT))
      return SENNIT_HAZARD_ALWAYS;
  for (int64_t block = 0; block < block_count; ++block)
    scales[block * width] += TINY_EXPONENT;
  return SENNIT_HAZARD_RANGE;
}

/// Quantizers give a block of zeros the least E8M0 scale. Such a block takes a neighbour's scale,
/// which keeps its column on the fast path and its super-block rescalable. For up to eight lanes.
static void sanitize_e8m0_lanes(const zero_test *test, int64_t first, int64_t lane_count,
                                uint8_t *scales, int64_t width, int64_t block_count,
                                uint8_t *hazards) {
  lanes8 loaded, previous = {0};
  uint64_t kept = 0; // 0xFF for each lane whose extreme scales matter.
  const uint64_t present = 0x0101010101010101u >> 8 * (8 - lane_count);
  for (int64_t block = 0; block < block_count; ++block)
    for (uint64_t lanes = (uint64_t)find_extreme_lanes(scales + block * width, &loaded) & present;
         lanes; lanes &= lanes - 1) {
      const int64_t lane = __builtin_ctzll(lanes) / 8;
      const bool matters =
          has_nonzero_value(test, first + lane, block) | (scales[block * width + lane] == 255);
      kept |= (uint64_t)(matters * 0xFF) << 8 * lane;
    }
  for (int64_t lane = 0; lane < 8; ++lane) {
    int64_t block = 0;
    while (block < block_count && !is_moderate_e8m0(scales[block * width + lane]))
      ++block;
    previous[lane] = block < block_count ? scales[block * width + lane] : 127;
  }
  for (int64_t block = 0; block < block_count; ++block) {
    const lanes8 replaced = find_extreme_lanes(scales + block * width, &loaded) & ~(lanes8)kept;
    previous = (previous & replaced) | (loaded & ~replaced);
    memcpy(scales + block * width, &previous, sizeof previous);
  }
  for (int64_t lane = 0; lane < lane_count; ++lane)
    hazards[lane] = kept >> 8 * lane & 1 ? raise_e8m0_lane(scales + lane, width, block_count)
                                         : SENNIT_HAZARD_NONE;
}

static bool are_usable_floats(const float *scales, int64_t width, int64_t block_count,
                              float multiplier, float global_scale) {
  bool are_usable = true;
  for (int64_t i = 0; i < block_count * width; i += width)
    are_usable &=
        (scales[i] == 0) | sennit_scale_is_moderate(scales[i] * multiplier * global_scale);
  return are_usable;
}

static sennit_hazard sanitize_f32_lane(float *scales, int64_t width, int64_t block_count,
                                       float global_scale) {
  if (are_usable_floats(scales, width, block_count, 1, global_scale))
    return SENNIT_HAZARD_NONE;
  if (!are_usable_floats(scales, width, block_count, 1 / SENNIT_TINY_SCALE, global_scale))
    return SENNIT_HAZARD_ALWAYS;
  for (int64_t i = 0; i < block_count * width; i += width)
    scales[i] *= 1 / SENNIT_TINY_SCALE;
  return SENNIT_HAZARD_RANGE;
}

void sennit_sanitize_scales(const sennit_isa *isa, const sennit_operand *source, int64_t expert,
                            int64_t first, int64_t lane_count, const sennit_weight_panels *layout,
                            char *scales, uint8_t *hazards) {
  const int64_t width = layout->panels.width;
  const int64_t block_count = sennit_divide_up(layout->panels.k_count, layout->block_k);
  const float global_scale = sennit_get_global_scale(source, expert);
  const bool has_usable_blocks = layout->block_k % SENNIT_MIN_BLOCK_K == 0;
  const bool is_usable =
      layout->scale == SENNIT_NONE ||
      (has_usable_blocks &&
       isa->rows->are_usable_scales(layout->scale, scales, block_count * width, global_scale));
  memset(hazards, is_usable ? SENNIT_HAZARD_NONE : SENNIT_HAZARD_ALWAYS, (size_t)lane_count);
  if (is_usable || !has_usable_blocks || !sennit_scale_is_moderate(global_scale))
    return;
  if (layout->scale == SENNIT_E8M0) {
    const zero_test test = make_zero_test(source, expert, first, layout->block_k);
    for (int64_t lane = 0; lane < lane_count; lane += 8)
      sanitize_e8m0_lanes(&test, lane, sennit_min(8, lane_count - lane), (uint8_t *)scales + lane,
                          width, block_count, hazards + lane);
  } else if (layout->scale == SENNIT_F32) {
    for (int64_t lane = 0; lane < lane_count; ++lane)
      hazards[lane] = sanitize_f32_lane((float *)scales + lane, width, block_count, global_scale);
  }
  // Absent lanes repeat the last column, since kernels choose their path by whole panels.
  const int64_t bytes = layout->record_bytes;
  for (int64_t block = 0; block < block_count && lane_count < width;
       ++block, scales += width * bytes)
    for (int64_t lane = lane_count; lane < width; ++lane)
      memcpy(scales + lane * bytes, scales + (lane_count - 1) * bytes, (size_t)bytes);
}
