// The dense kernels for any CPU. A tile is 5 rows by 2 vectors, so that it fits 16 registers.
#include "kernels/portable/vector.h"

enum { MR = 5 };

#include "kernels/generic/dense.h"

SENNIT_DENSE_KERNEL(portable_f32_dense, FLOATS, SENNIT_F32, 0);
SENNIT_DENSE_KERNEL(portable_f64_dense, DOUBLES, SENNIT_F64, 0);
SENNIT_DENSE_KERNEL(portable_int16_dense, WIDENED_BYTES, SENNIT_I8, 0);
