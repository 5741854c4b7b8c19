// Polling for a condition that another thread will soon make true.
#ifndef SENNIT_SPIN_WAIT_H
#define SENNIT_SPIN_WAIT_H

#include "sennit/machine.h"

#include <sched.h>

/// Returns true once `condition(argument)` does, or false after `timeout_seconds`. It yields the
/// CPU between batches of polls, in case the other thread is waiting for it.
static inline bool sennit_spin_until(bool (*condition)(void *), void *argument,
                                     double timeout_seconds) {
  enum { POLLS_PER_YIELD = 256 };
  if (condition(argument))
    return true;
  for (const double start = sennit_seconds(); sennit_seconds() - start < timeout_seconds;) {
    for (int poll = 0; poll < POLLS_PER_YIELD; ++poll) {
      if (condition(argument))
        return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    sched_yield();
  }
  return false;
}

#endif
