// Counts the CPUs that the scheduler may run this process on.
#include "cpu/cpu_count.h"

#include <string.h>
#include <unistd.h>

#ifdef __APPLE__
#include <sys/sysctl.h>

/// Efficiency cores share a matrix unit so slow that their first work items would finish last.
int sennit_count_usable_cpus(void) {
  char name[32] = "";
  int efficiency_count = 0;
  size_t name_size = sizeof name - 1, count_size = sizeof efficiency_count;
  (void)sysctlbyname("hw.perflevel1.name", name, &name_size, NULL, 0);
  if (strcmp(name, "Efficiency") == 0)
    (void)sysctlbyname("hw.perflevel1.logicalcpu", &efficiency_count, &count_size, NULL, 0);
  return (int)sysconf(_SC_NPROCESSORS_ONLN) - efficiency_count;
}
#else
#include <sched.h>

int sennit_count_usable_cpus(void) {
  cpu_set_t mask[8]; // Linux supports up to 8192 CPUs, and one set holds 1024.
  return sched_getaffinity(0, sizeof mask, mask) == 0 ? CPU_COUNT_S(sizeof mask, mask)
                                                      : (int)sysconf(_SC_NPROCESSORS_ONLN);
}
#endif
