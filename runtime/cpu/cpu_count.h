// How many CPUs the process may use.
#ifndef SENNIT_CPU_COUNT_H
#define SENNIT_CPU_COUNT_H

/// The CPUs in the calling thread's affinity mask. On macOS, those that are no efficiency cores.
int sennit_count_usable_cpus(void);

/// The smallest CPU quota of the process's cgroups (v1 or v2) and of their ancestors, rounded up to
/// whole CPUs, or INT_MAX if there is none. `proc_directory` is "/proc/self" except in tests.
int sennit_read_cpu_quota(const char *proc_directory);

#endif
