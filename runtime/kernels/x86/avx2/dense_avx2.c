// The dense kernels for AVX2. A tile is 6 rows by 2 vectors: 12 of the 16 registers hold sums.
// vpmaddubsw saturates, so bytes are widened to 16 bits first.
#include "kernels/x86/avx2/vector.h"

enum { MR = 6 };

#include "kernels/generic/dense.h"

SENNIT_DENSE_KERNEL(avx2_f32_dense, FLOATS, SENNIT_F32, SENNIT_FEATURE_AVX2);
SENNIT_DENSE_KERNEL(avx2_f64_dense, DOUBLES, SENNIT_F64, SENNIT_FEATURE_AVX2);
SENNIT_DENSE_KERNEL(avx2_int16_dense, WIDENED_BYTES, SENNIT_I8, SENNIT_FEATURE_AVX2);
