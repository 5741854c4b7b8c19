// The description of a CPU that a context holds. cpu/ fills it in.
#ifndef SENNIT_CPU_INFO_H
#define SENNIT_CPU_INFO_H

#include <stdbool.h>
#include <stdint.h>

typedef struct sennit_cpu {
  unsigned features;      ///< A mask of sennit_feature.
  unsigned slow_features; ///< Present too, but used only when a schedule selects them.
  int64_t level1_bytes;
  int64_t level2_bytes;
  int64_t cluster_l2_bytes;       ///< On Arm: the whole cache, of which `level2_bytes` is per core.
  int64_t streaming_vector_bytes; ///< 0 without SME2.
  bool interleaves_reads;         ///< DRAM bandwidth is higher with several streams than with one.
} sennit_cpu;

#endif
