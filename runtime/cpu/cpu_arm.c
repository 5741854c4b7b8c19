// Features, caches and floating-point state of 64-bit Arm CPUs, on Linux and macOS.
#include "cpu/cpu.h"

#include "core/support.h"

#include <arm_sme.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __APPLE__
#include <pthread.h>
#include <sys/sysctl.h>
#else
#include <sched.h>
#include <sys/auxv.h>
#endif

/// How each system reports a feature. The bits are those of Linux's <asm/hwcap.h>, whose
/// installed copy is often older than the running kernel.
typedef struct feature_flag {
  sennit_feature feature;
  const char *sysctl;
  int hwcap_word;
  int hwcap_bit;
} feature_flag;

static const feature_flag feature_flags[] = {
    {SENNIT_FEATURE_NEON_DOT, "hw.optional.arm.FEAT_DotProd", 1, 20},
    {SENNIT_FEATURE_NEON_BF16, "hw.optional.arm.FEAT_BF16", 2, 14},
    {SENNIT_FEATURE_SME2, "hw.optional.arm.FEAT_SME2", 2, 37},
    {SENNIT_FEATURE_SME_F8F32, "hw.optional.arm.FEAT_SME_F8F32", 2, 59},
    {SENNIT_FEATURE_SME_F64F64, "hw.optional.arm.FEAT_SME_F64F64", 2, 25},
};

#ifdef __APPLE__
/// 0 for a name that this system lacks. A 32-bit value fills the low half.
static int64_t read_sysctl(const char *name) {
  int64_t value = 0;
  size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, NULL, 0) == 0 ? value : 0;
}

static bool has_feature(const feature_flag *flag) { return read_sysctl(flag->sysctl) != 0; }

/// Level 0 has the fastest cores.
static int64_t read_perflevel_sysctl(int64_t level, const char *key) {
  char name[64];
  (void)snprintf(name, sizeof name, "hw.perflevel%d.%s", (int)level, key);
  return read_sysctl(name);
}

static int64_t read_cache_bytes(int level) {
  return read_perflevel_sysctl(0, level == 1 ? "l1dcachesize" : "l2cachesize");
}

static int64_t count_cpus_per_l2(void) { return read_perflevel_sysctl(0, "cpusperl2"); }

int sennit_get_current_cpu(void) {
  size_t cpu;
  return pthread_cpu_number_np(&cpu) == 0 ? (int)cpu : SENNIT_NO_CPU;
}

/// A cluster has one unit and one level 2 cache. CPUs are numbered from the slowest up.
int sennit_find_first_cpu_of_matrix_unit(int cpu) {
  int64_t first = 0;
  for (int64_t level = read_sysctl("hw.nperflevels") - 1; level >= 0; --level) {
    const int64_t count = read_perflevel_sysctl(level, "logicalcpu_max");
    if (cpu < first + count)
      return (int)(cpu - (cpu - first) % sennit_max(read_perflevel_sysctl(level, "cpusperl2"), 1));
    first += count;
  }
  return SENNIT_NO_CPU;
}
#else
static bool has_feature(const feature_flag *flag) {
  return getauxval(flag->hwcap_word == 1 ? AT_HWCAP : AT_HWCAP2) >> flag->hwcap_bit & 1;
}

typedef struct text_line {
  char text[256];
} text_line;

/// Empty if there is no such file.
static text_line read_cpu_file(int cpu, const char *name) {
  char path[128];
  (void)snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/%s", cpu, name);
  text_line line = {""};
  FILE *file = fopen(path, "re");
  if (file) {
    (void)fgets(line.text, sizeof line.text, file);
    (void)fclose(file);
  }
  return line;
}

/// sysconf knows no cache sizes on Arm. Entry 1 is the instruction cache, and sizes read "64K".
static int64_t read_cache_bytes(int level) {
  const text_line size = read_cpu_file(0, level == 1 ? "cache/index0/size" : "cache/index2/size");
  return strtol(size.text, NULL, 10) << 10;
}

/// The map is a comma-separated list of 32-bit words in hexadecimal.
static int64_t count_cpus_per_l2(void) {
  text_line map = read_cpu_file(0, "cache/index2/shared_cpu_map");
  int64_t count = 0;
  for (char *rest = map.text; rest;)
    count += __builtin_popcountl(strtoul(strsep(&rest, ","), NULL, 16));
  return count;
}

int sennit_get_current_cpu(void) { return sched_getcpu(); }

/// The two affinity fields of a CPU's SMIDR_EL1, or -1 if its matrix unit is not shared.
static int64_t read_unit_affinity(int cpu) {
  enum { BY_AFFINITY = 0, SHARED = 3 };
  const text_line text = read_cpu_file(cpu, "regs/identification/smidr_el1");
  const uint64_t id = strtoull(text.text, NULL, 16), sharing = id >> 13 & 3;
  const int64_t affinity = (int64_t)(id & 0xFFFFF00000FFF);
  return sharing == SHARED || (sharing == BY_AFFINITY && affinity) ? affinity : -1;
}

int sennit_find_first_cpu_of_matrix_unit(int cpu) {
  const int64_t affinity = read_unit_affinity(cpu);
  if (affinity < 0)
    return SENNIT_NO_CPU;
  int first = 0;
  while (first < cpu && read_unit_affinity(first) != affinity)
    ++first;
  return first;
}
#endif

static __attribute__((target("sme"), noinline)) int64_t read_streaming_vector_bytes(void) {
  return (int64_t)svcntsb();
}

sennit_cpu sennit_probe_cpu(void) {
  const int64_t l1_bytes = read_cache_bytes(1), l2_bytes = read_cache_bytes(2);
  sennit_cpu cpu = {.features = SENNIT_FEATURE_NEON,
                    .level1_bytes = l1_bytes > 0 ? l1_bytes : 64 << 10,
                    .cluster_l2_bytes = l2_bytes > 0 ? l2_bytes : 1 << 20};
  cpu.level2_bytes = cpu.cluster_l2_bytes / sennit_max(count_cpus_per_l2(), 1);
  for (size_t i = 0; i < sizeof feature_flags / sizeof *feature_flags; ++i)
    if (has_feature(&feature_flags[i]))
      cpu.features |= feature_flags[i].feature;
  if (cpu.features & SENNIT_FEATURE_SME2)
    cpu.streaming_vector_bytes = read_streaming_vector_bytes();
  return cpu;
}

// An FPCR of zero is the default in every field. FPSR is restored too, because entering and leaving
// streaming mode sets all of its flags.
sennit_float_state sennit_enter_default_float_state(void) {
  const sennit_float_state state = {__builtin_arm_rsr64("fpcr"), __builtin_arm_rsr64("fpsr")};
  if (state.control != 0)
    __builtin_arm_wsr64("fpcr", 0);
  return state;
}

void sennit_restore_float_state(sennit_float_state state) {
  if (state.control != 0)
    __builtin_arm_wsr64("fpcr", state.control);
  __builtin_arm_wsr64("fpsr", state.status);
}
