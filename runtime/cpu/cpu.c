// The names of CPU features, and disabling features by name.
#include "cpu/cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
  sennit_feature feature;
  const char *name;
} feature_names[] = {
    {SENNIT_FEATURE_AVX2, "avx2"},
    {SENNIT_FEATURE_AVX512, "avx512"},
    {SENNIT_FEATURE_AVX512_VBMI, "avx512-vbmi"},
    {SENNIT_FEATURE_AVX512_VNNI, "avx512-vnni"},
    {SENNIT_FEATURE_AVX512_BF16, "avx512-bf16"},
    {SENNIT_FEATURE_NEON, "neon"},
    {SENNIT_FEATURE_NEON_DOT, "neon-dot"},
    {SENNIT_FEATURE_NEON_BF16, "neon-bf16"},
    {SENNIT_FEATURE_SME2, "sme2"},
    {SENNIT_FEATURE_SME_F8F32, "sme-f8f32"},
    {SENNIT_FEATURE_SME_F64F64, "sme-f64f64"},
};

void sennit_format_features(unsigned features, char *text, int64_t capacity) {
  int64_t length = 0;
  text[0] = '\0';
  for (size_t i = 0; i < sizeof feature_names / sizeof *feature_names && length < capacity; ++i)
    if (features & feature_names[i].feature)
      length += snprintf(text + length, (size_t)(capacity - length), length ? " %s" : "%s",
                         feature_names[i].name);
}

/// 0 for an unknown name.
static unsigned find_feature(const char *name, size_t length) {
  for (size_t i = 0; i < sizeof feature_names / sizeof *feature_names; ++i)
    if (strlen(feature_names[i].name) == length && memcmp(feature_names[i].name, name, length) == 0)
      return feature_names[i].feature;
  return 0;
}

const char *sennit_read_disabled_features(unsigned *features) {
  static const char separators[] = ", ";
  const char *list = getenv("SENNIT_DISABLE_FEATURES");
  *features = 0;
  for (const char *name = list; name && *(name += strspn(name, separators));) {
    const size_t length = strcspn(name, separators);
    const unsigned feature = find_feature(name, length);
    if (!feature)
      return list;
    *features |= feature;
    name += length;
  }
  return NULL;
}

sennit_cpu sennit_detect_cpu(void) {
  sennit_cpu cpu = sennit_probe_cpu();
  unsigned disabled;
  (void)sennit_read_disabled_features(&disabled);
  cpu.features &= ~disabled;
  cpu.slow_features &= ~disabled;
  if (!(cpu.features & SENNIT_FEATURE_SME2))
    cpu.streaming_vector_bytes = 0;
  return cpu;
}
