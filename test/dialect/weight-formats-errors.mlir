// What the verifiers reject of the GGUF block types and the affine types.
// RUN: sennit-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4x144xi8>, %w: tensor<8x256xf32>, %o: tensor<4x8xf32>) {
  // expected-error @below {{expected the weight-only format #sennit.format<q4_k> on rhs, not lhs}}
  %r = sennit.matmul_mx lhs<q4_k>(%x : tensor<4x144xi8>) rhs<f32>(%w : tensor<8x256xf32>)
         layout(nk) outs(%o : tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%x: tensor<4x256xf32>, %w: tensor<8x153xi8>, %o: tensor<4x8xf32>) {
  // expected-error @below {{expected rhs rows of whole q4_k blocks of 144 bytes, got 153 bytes}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x256xf32>) rhs<q4_k>(%w : tensor<8x153xi8>)
         layout(nk) outs(%o : tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%x: tensor<4x256xf32>, %w: tensor<8x420xi8>, %o: tensor<4x8xf32>) {
  // expected-error @below {{expected lhs of shape 4x512, got 4x256}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x256xf32>) rhs<q6_k>(%w : tensor<8x420xi8>)
         layout(nk) outs(%o : tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%w: tensor<8x18xi8>) {
  // expected-error @below {{expected result of shape 8x32, got 8x64}}
  %r = sennit.dequantize from<iq4_nl>(%w : tensor<8x18xi8>)
         -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%w: tensor<8x40xi8>, %z: tensor<8x2xi8>) {
  // expected-error @below {{expected source to have zero_points and group_indices only with u4_affine or u8_affine, got q4_1}}
  %r = sennit.dequantize from<q4_1>(%w : tensor<8x40xi8> zero_points %z : tensor<8x2xi8>)
         -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%w: tensor<8x40xi8>, %s: tensor<8x2xf16>) {
  // expected-error @below {{no format has q4_1 elements and f16 scales: expected no scales}}
  %r = sennit.dequantize from<q4_1, f16, 1x32>(%w : tensor<8x40xi8> scales %s : tensor<8x2xf16>)
         -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%w: tensor<8x32xi8>) {
  // expected-error @below {{expected f16, bf16 or f32 scales in blocks of one row}}
  %r = sennit.dequantize from<u4_affine>(%w : tensor<8x32xi8>)
         -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%w: tensor<8x32xi8>, %s: tensor<8x2xf16>, %z: tensor<8x1xi8>) {
  // expected-error @below {{expected source zero_points of shape 8x2, got 8x1}}
  %r = sennit.dequantize from<u4_affine, f16, 1x32>(%w : tensor<8x32xi8> scales %s : tensor<8x2xf16>
         zero_points %z : tensor<8x1xi8>)
         -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%w: tensor<8x32xi8>, %s: tensor<8x2xf16>, %z: tensor<8x2xf16>) {
  // expected-error @below {{expected source zero_points to hold i8}}
  %r = sennit.dequantize from<u4_affine, f16, 1x32>(%w : tensor<8x32xi8> scales %s : tensor<8x2xf16>
         zero_points %z : tensor<8x2xf16>)
         -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%w: tensor<8x32xi8>, %s: tensor<8x2xf16>, %g: tensor<32xi32>) {
  // expected-error @below {{expected source group_indices of shape 64, got 32}}
  %r = sennit.dequantize from<u4_affine, f16, 1x32>(%w : tensor<8x32xi8> scales %s : tensor<8x2xf16>
         group_indices %g : tensor<32xi32>)
         -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%w: tensor<8x32xi8>, %s: tensor<8x2xf16>, %g: tensor<64xi64>) {
  // expected-error @below {{expected source group_indices to hold i32}}
  %r = sennit.dequantize from<u4_affine, f16, 1x32>(%w : tensor<8x32xi8> scales %s : tensor<8x2xf16>
         group_indices %g : tensor<64xi64>)
         -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%w: tensor<8x32xi8>, %s: tensor<8x2xf16>, %f: tensor<f32>) {
  // expected-error @below {{expected source of u4_affine to have no factor}}
  %r = sennit.dequantize from<u4_affine, f16, 1x32>(%w : tensor<8x32xi8> scales %s : tensor<8x2xf16>
         factor %f : tensor<f32>)
         -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%w: tensor<8x32xi8>, %s: tensor<8x2xf16>) {
  // expected-error @below {{expected source to have a group size that is a multiple of 16 or at least K = 64, got 40}}
  %r = sennit.dequantize from<u4_affine, f16, 1x40>(%w : tensor<8x32xi8> scales %s : tensor<8x2xf16>)
         -> tensor<8x64xf32>
  return
}

// -----

func.func @f(%x: tensor<8x256xf32>) {
  // expected-error @below {{cannot quantize to the weight-only format #sennit.format<q4_k>}}
  %r:2 = sennit.quantize %x to<q4_k> : tensor<8x256xf32> -> tensor<8x144xi8>, tensor<8x1xf16>
  return
}
