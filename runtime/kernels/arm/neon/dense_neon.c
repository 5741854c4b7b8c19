// The dense kernels for NEON. A tile is 8 rows by 2 vectors: 16 sums cover four pipelines that take
// four cycles each.
#include "kernels/arm/neon/vector.h"

enum { MR = 8 };

#include "kernels/generic/dense.h"

SENNIT_DENSE_KERNEL(neon_f32_dense, FLOATS, SENNIT_F32, SENNIT_FEATURE_NEON);
SENNIT_DENSE_KERNEL(neon_f64_dense, DOUBLES, SENNIT_F64, SENNIT_FEATURE_NEON);
SENNIT_DENSE_KERNEL(neon_int8_dense, BYTES, SENNIT_I8, SENNIT_FEATURE_NEON_DOT);
SENNIT_DENSE_KERNEL(neon_int16_dense, WIDENED_BYTES, SENNIT_I8, SENNIT_FEATURE_NEON);
