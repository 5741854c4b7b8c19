// The dense kernels for AVX-512. A tile is 6 rows by 4 vectors: 24 of the 32 registers hold sums.
#include "kernels/x86/avx512/vector.h"

enum { MR = 6 };

#include "kernels/generic/dense.h"

SENNIT_DENSE_KERNEL(avx512_f32_dense, FLOATS, SENNIT_F32, SENNIT_FEATURE_AVX512);
SENNIT_DENSE_KERNEL(avx512_f64_dense, DOUBLES, SENNIT_F64, SENNIT_FEATURE_AVX512);
SENNIT_DENSE_KERNEL(avx512_int8_dense, BYTES, SENNIT_U8, SENNIT_FEATURE_AVX512_VNNI);
SENNIT_DENSE_KERNEL(avx512_int16_dense, WIDENED_BYTES, SENNIT_I8, SENNIT_FEATURE_AVX512);
