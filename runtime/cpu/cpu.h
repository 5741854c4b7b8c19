// The features, caches and floating-point state of the host CPU.
#ifndef SENNIT_CPU_H
#define SENNIT_CPU_H

#include "core/cpu_info.h"

typedef enum sennit_feature {
  SENNIT_FEATURE_AVX2 = 1 << 0,   ///< With FMA and F16C.
  SENNIT_FEATURE_AVX512 = 1 << 1, ///< F, BW, DQ and VL.
  SENNIT_FEATURE_AVX512_VBMI = 1 << 2,
  SENNIT_FEATURE_AVX512_VNNI = 1 << 3,
  SENNIT_FEATURE_AVX512_BF16 = 1 << 4,
  SENNIT_FEATURE_NEON = 1 << 5,
  SENNIT_FEATURE_NEON_DOT = 1 << 6,
  SENNIT_FEATURE_NEON_BF16 = 1 << 7,
  SENNIT_FEATURE_SME2 = 1 << 8,
  SENNIT_FEATURE_SME_F8F32 = 1 << 9,
  SENNIT_FEATURE_SME_F64F64 = 1 << 10,
} sennit_feature;

/// Everything that the CPU and the operating system support.
sennit_cpu sennit_probe_cpu(void);

/// The same, without the features that SENNIT_DISABLE_FEATURES names.
sennit_cpu sennit_detect_cpu(void);

enum { SENNIT_NO_CPU = -1 };

/// These two exist on Arm only. The second returns SENNIT_NO_CPU unless the system reports that
/// `cpu` shares its matrix unit.
int sennit_get_current_cpu(void);
int sennit_find_first_cpu_of_matrix_unit(int cpu);

/// Parses SENNIT_DISABLE_FEATURES. Returns NULL, or its value if that contains an unknown name.
const char *sennit_read_disabled_features(unsigned *features);

/// Writes the names of `features`, separated by spaces.
void sennit_format_features(unsigned features, char *text, int64_t capacity);

/// The calling thread's floating-point control and status registers.
typedef struct sennit_float_state {
  uint64_t control;
  uint64_t status;
} sennit_float_state;

/// Selects rounding to nearest, gradual underflow and no traps. Returns the previous state.
sennit_float_state sennit_enter_default_float_state(void);
void sennit_restore_float_state(sennit_float_state state);

#endif
