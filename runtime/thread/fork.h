// Detecting forks. A child has none of its parent's threads, so a pool of the parent would hang it.
#ifndef SENNIT_FORK_H
#define SENNIT_FORK_H

/// 0 in a process that has not been forked since its last exec. Every fork increases it in the
/// child, so threads that were started at another value no longer exist.
unsigned sennit_get_fork_generation(void);

#endif
