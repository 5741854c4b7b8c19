// What the verifiers of the sennit ops reject.
// RUN: sennit-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xf8E4M3FN>, %s: tensor<16x2xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected rhs of shape 64x64, got 16x64}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x64xf32>) rhs<e4m3, e8m0, 1x32>(%w : tensor<16x64xf8E4M3FN> scales %s : tensor<16x2xi8>)
         layout(kn) outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xf8E4M3FN>, %s: tensor<2x16xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected rhs scales of shape 16x2, got 2x16}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x64xf32>) rhs<e4m3, e8m0, 1x32>(%w : tensor<16x64xf8E4M3FN> scales %s : tensor<2x16xi8>)
         layout(nk) outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xi8>, %s: tensor<16x4xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected lhs of shape 4x128, got 4x64}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x64xf32>) rhs<e2m1_pairs, e8m0, 1x32>(%w : tensor<16x64xi8> scales %s : tensor<16x4xi8>)
         layout(nk) outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<?x64xf32>, %w: tensor<16x64xf8E4M3FN>, %s: tensor<16x2xi8>, %o: tensor<4x8xf32>) {
  // expected-error @below {{expected outs of shape ?x16, got 4x8}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<?x64xf32>) rhs<e4m3, e8m0, 1x32>(%w : tensor<16x64xf8E4M3FN> scales %s : tensor<16x2xi8>)
         layout(nk) outs(%o : tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xf8E4M3FN>, %s: tensor<16x2xi8>, %o: tensor<4x16xi32>) {
  // expected-error @below {{expected outs of f32, bf16, f16 or f64}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x64xf32>) rhs<e4m3, e8m0, 1x32>(%w : tensor<16x64xf8E4M3FN> scales %s : tensor<16x2xi8>)
         layout(nk) outs(%o : tensor<4x16xi32>) -> tensor<4x16xi32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xf8E4M3FN>, %s: tensor<16x2xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected lhs to hold bf16}}
  %r = sennit.matmul_mx lhs<bf16>(%x : tensor<4x64xf32>) rhs<e4m3, e8m0, 1x32>(%w : tensor<16x64xf8E4M3FN> scales %s : tensor<16x2xi8>)
         layout(nk) outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xf8E4M3FN>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected rhs to have scales}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x64xf32>) rhs<e4m3, e8m0, 1x32>(%w : tensor<16x64xf8E4M3FN>)
         layout(nk) outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xf8E4M3FN>, %s: tensor<16x2xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected rhs to have no scales}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x64xf32>) rhs<e4m3>(%w : tensor<16x64xf8E4M3FN> scales %s : tensor<16x2xi8>)
         layout(nk) outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xf8E4M3FN>, %s: tensor<16x2xf32>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected rhs scales to hold e8m0}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x64xf32>) rhs<e4m3, e8m0, 1x32>(%w : tensor<16x64xf8E4M3FN> scales %s : tensor<16x2xf32>)
         layout(nk) outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xf8E4M3FN>, %s: tensor<16x2xi8>, %g: tensor<f32>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected rhs to have a factor only with e4m3, f16 or f32 scales}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x64xf32>) rhs<e4m3, e8m0, 1x32>(%w : tensor<16x64xf8E4M3FN> scales %s : tensor<16x2xi8> factor %g : tensor<f32>)
         layout(nk) outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xf8E4M3FN>, %s: tensor<16x2xi8>, %g: tensor<1xf32>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected rhs factor of shape [], got 1}}
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x64xf32>) rhs<e4m3, e4m3, 1x32>(%w : tensor<16x64xf8E4M3FN> scales %s : tensor<16x2xi8> factor %g : tensor<1xf32>)
         layout(nk) outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>, %w: tensor<16x64xf8E4M3FN>, %s: tensor<16x2xi8>, %c: tensor<2xi64>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected rhs of rank 3}}
  %r = sennit.group_matmul lhs<f32>(%x : tensor<4x64xf32>) rhs<e4m3, e8m0, 1x32>(%w : tensor<16x64xf8E4M3FN> scales %s : tensor<16x2xi8>)
         layout(nk) counts(%c : tensor<2xi64>) outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>, %w: tensor<3x16x64xf8E4M3FN>, %s: tensor<3x16x2xi8>, %c: tensor<2xi64>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected counts of shape 3, got 2}}
  %r = sennit.group_matmul lhs<f32>(%x : tensor<4x64xf32>) rhs<e4m3, e8m0, 1x32>(%w : tensor<3x16x64xf8E4M3FN> scales %s : tensor<3x16x2xi8>)
         layout(nk) counts(%c : tensor<2xi64>) outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>) {
  // expected-error @below {{expected result scales of shape 4x2, got 4x?}}
  %q, %s = sennit.quantize %x to<e4m3, e8m0, 1x32> : tensor<4x64xf32> -> tensor<4x64xf8E4M3FN>, tensor<4x?xi8>
  return
}

// -----

func.func @f(%x: tensor<4x64xf64>) {
  // expected-error @below {{expected source of f32, bf16 or f16}}
  %q, %s = sennit.quantize %x to<e4m3, e8m0, 1x32> : tensor<4x64xf64> -> tensor<4x64xf8E4M3FN>, tensor<4x2xi8>
  return
}

// -----

func.func @f(%x: tensor<64xf32>) {
  // expected-error @below {{expected source of rank 2 or 3}}
  %q, %s = sennit.quantize %x to<e4m3, e8m0, 1x32> : tensor<64xf32> -> tensor<4x64xf8E4M3FN>, tensor<4x2xi8>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>) {
  // expected-error @below {{cannot quantize to}}
  %q, %s = sennit.quantize %x to<e4m3, e8m0, 2x32> : tensor<4x64xf32> -> tensor<4x64xf8E4M3FN>, tensor<4x2xi8>
  return
}

// -----

func.func @f(%x: tensor<4x64xf32>) {
  // expected-error @below {{takes a rule only with e8m0 scales}}
  %q, %s = sennit.quantize %x to<e4m3, f32, 1x32> rule(even) : tensor<4x64xf32> -> tensor<4x64xf8E4M3FN>, tensor<4x2xf32>
  return
}

// -----

func.func @f(%x: tensor<4x33xf32>) {
  // expected-error @below {{expected an even K for a format of pairs, got 33}}
  %q, %s = sennit.quantize %x to<e2m1_pairs, e8m0, 1x32> : tensor<4x33xf32> -> tensor<4x17xi8>, tensor<4x2xi8>
  return
}

// -----

func.func @f(%q: tensor<4x8xi8>) {
  // expected-error @below {{expected result of shape 4x16, got 4x8}}
  %d = sennit.dequantize from<e2m1_pairs>(%q : tensor<4x8xi8>) -> tensor<4x8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{expected a static shape}}
  %w = sennit.parameter "w" : tensor<?xf32>
  return
}

// -----

func.func @f(%c: i1) {
  // expected-error @below {{expected one value for each}}
  sennit.check %c, "got {}"
  return
}

// -----

// expected-error @below {{unknown type 'e9m9' in a format}}
module attributes {sennit.format = #sennit.format<e9m9>} {}

// -----

// expected-error @below {{expected a block size such as 1x32}}
module attributes {sennit.format = #sennit.format<e4m3, e8m0, 1x0>} {}

// -----

// expected-error @below {{no format has e4m3 elements and i32 scales}}
module attributes {sennit.format = #sennit.format<e4m3, i32, 1x32>} {}

// -----

func.func @borrowed(%x: tensor<4x32xf32>, %w: tensor<?xi8>, %init: tensor<4x8xf32>) {
  %packed = sennit.pack_activations lhs<f32>(%x : tensor<4x32xf32>) for<f32> borrow(%w : tensor<?xi8>) -> tensor<?xi8>
  // expected-error @+1 {{expected `reads` to list the inputs of its pack_activations with `borrow`}}
  %r = sennit.multiply %packed, %w : tensor<?xi8>, tensor<?xi8> outs(%init : tensor<4x8xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @windows_past_the_end(%pixels: tensor<39xf32>) -> tensor<8x12xf32> {
  // expected-error @+1 {{expected the last window to end within the source}}
  %rows = sennit.windows %pixels step 4 : tensor<39xf32> -> tensor<8x12xf32>
  return %rows : tensor<8x12xf32>
}

// -----

func.func @pack_without_outs_or_result(%w: memref<8x32xf32>) {
  // expected-error @+1 {{expected outs or a result}}
  sennit.pack_weights rhs<f32>(%w : memref<8x32xf32>) layout(nk)
  return
}

// -----

func.func @pack_result_differs_from_outs(%w: tensor<8x32xf32>, %init: tensor<64xi8>) {
  // expected-error @+1 {{expected a result of 'tensor<64xi8>'}}
  %packed = sennit.pack_weights rhs<f32>(%w : tensor<8x32xf32>) layout(nk) outs(%init : tensor<64xi8>) -> tensor<?xi8>
  return
}

// -----

func.func @pack_into_memref_with_result(%x: memref<8x32xf32>, %init: memref<?xi8>) {
  // expected-error @+1 {{expected no result with outs of 'memref<?xi8>'}}
  %packed = sennit.pack_activations lhs<f32>(%x : memref<8x32xf32>) for<f32> outs(%init : memref<?xi8>) -> memref<?xi8>
  return
}
