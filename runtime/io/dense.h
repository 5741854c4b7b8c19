// Type matching of dense tensors. The rest of dense.c is declared in sennit/files.h.
#ifndef SENNIT_IO_DENSE_H
#define SENNIT_IO_DENSE_H

#include "sennit/files.h"

/// Whether data of type `stored` can be used as `expected`, bit for bit.
bool sennit_is_bit_compatible(sennit_type stored, sennit_type expected);

#endif
