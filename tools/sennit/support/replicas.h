// Copies of a program's constants and arguments. Calls rotate through them to keep caches cold.
#ifndef SENNIT_TOOL_REPLICAS_H
#define SENNIT_TOOL_REPLICAS_H

#include "invocation.h"

typedef struct replica {
  sennit_constants *constants;
  sennit_tensor *arguments;
} replica;

enum { MAX_REPLICAS = 64 };

typedef struct replica_set {
  replica replicas[MAX_REPLICAS];
  int count;
  double load_seconds; ///< The median.
} replica_set;

/// Adds replicas to a zeroed set until they hold `bytes` or number MAX_REPLICAS, and at least one.
/// The set must be destroyed even on failure.
sennit_status create_replicas(const invocation *call, int64_t bytes, replica_set *set);
void destroy_replicas(const invocation *call, replica_set *set);

#endif
