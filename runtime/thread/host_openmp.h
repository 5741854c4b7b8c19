// For libraries that are loaded into other programs: the host's OpenMP in place of a linked one.
//
// A linked OpenMP runtime would spin against the host's, abort because of it, or, when preloaded,
// take over its symbols. The CMake target sennit_host_openmp selects this implementation.
#ifndef SENNIT_HOST_OPENMP_H
#define SENNIT_HOST_OPENMP_H

#include <stdbool.h>

/// Looks for an OpenMP runtime in the scope of `library`, a handle for dlsym. The first that is
/// found runs all later parallel loops, and must stay loaded. Until then, loops run on the
/// runtime's own pool. Returns whether one is in use.
bool sennit_find_host_openmp(void *library);

#endif
