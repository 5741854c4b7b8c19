// What the files that run in streaming mode share.
//
// An Apple M4 has no SVE outside streaming mode and no NEON inside it. So these files hold nothing
// but streaming loops, and call nothing: a call would leave the mode, or copy memory with NEON.
#ifndef SENNIT_SME2_STREAMING_H
#define SENNIT_SME2_STREAMING_H

#include "kernels/table.h"

#include <arm_sme.h>

/// For a function that is called in streaming mode and works on its caller's ZA.
#define SENNIT_ON_ZA __arm_streaming __arm_inout("za")

/// For a function that enters streaming mode with a ZA of zeros, and leaves it on return.
#define SENNIT_ENTERS_STREAMING __arm_locally_streaming __arm_new("za")

/// The 32-bit lanes of a streaming vector, which is half the width of a panel.
SENNIT_INLINE int64_t count_vector_lanes(void) __arm_streaming { return (int64_t)svcntw(); }
SENNIT_INLINE int64_t get_vector_bytes(void) __arm_streaming { return (int64_t)svcntb(); }

#endif
