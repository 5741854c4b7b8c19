// An advisory lock for each shared matrix unit of the machine.
#include "thread/matrix_unit.h"

#include "cpu/cpu.h"
#include "thread/spin_wait.h"

#include <stdatomic.h>
#include <stddef.h>

enum { MAX_CPU_COUNT = 512, UNKNOWN = 0, CPU_INDEX_BIAS = 1 - SENNIT_NO_CPU };
static const double lock_timeout_seconds = 0.02;

struct sennit_matrix_unit {
  _Alignas(128) atomic_bool is_locked;
};

// The units belong to the machine, so all contexts share these. A unit's index is its first CPU.
static sennit_matrix_unit units[MAX_CPU_COUNT];
static atomic_int biased_first_cpus[MAX_CPU_COUNT];

static sennit_matrix_unit *find_current_unit(void) {
  const int cpu = sennit_get_current_cpu();
  if (cpu < 0 || cpu >= MAX_CPU_COUNT)
    return NULL;
  if (biased_first_cpus[cpu] == UNKNOWN)
    biased_first_cpus[cpu] = CPU_INDEX_BIAS + sennit_find_first_cpu_of_matrix_unit(cpu);
  const int first_cpu = biased_first_cpus[cpu] - CPU_INDEX_BIAS;
  return first_cpu == SENNIT_NO_CPU ? NULL : &units[first_cpu];
}

static bool try_lock(void *unit) {
  atomic_bool *is_locked = &((sennit_matrix_unit *)unit)->is_locked;
  return !atomic_load_explicit(is_locked, memory_order_relaxed) &&
         !atomic_exchange_explicit(is_locked, true, memory_order_relaxed);
}

sennit_matrix_unit *sennit_lock_matrix_unit(void) {
  sennit_matrix_unit *unit = find_current_unit();
  if (!unit || sennit_spin_until(try_lock, unit, lock_timeout_seconds))
    return unit;
  // The owner may no longer exist, as after a fork.
  sennit_unlock_matrix_unit(unit);
  return NULL;
}

void sennit_unlock_matrix_unit(sennit_matrix_unit *unit) {
  if (unit)
    atomic_store_explicit(&unit->is_locked, false, memory_order_relaxed);
}
