// What the verifiers of the hfusion ops reject.
// RUN: sennit-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<4x64xf8E4M3FN>, %b: tensor<64x16xf8E4M3FN>, %sa: tensor<4x3xi8>, %sb: tensor<3x16xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected scales of shapes 4x2 and 16x2, per-tensor scales of shape 1, or static grids that evenly tile 4x64 and 64x16 with as many blocks along K, got 4x3 and 3x16}}
  %r = hfusion.matmul_mx ins(%a, %b, %sa, %sb : tensor<4x64xf8E4M3FN>, tensor<64x16xf8E4M3FN>, tensor<4x3xi8>, tensor<3x16xi8>)
         outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x64xf8E4M3FN>, %b: tensor<64x16xf8E4M3FN>, %sa: tensor<2x2xi8>, %sb: tensor<4x4xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{got 2x2 and 4x4}}
  %r = hfusion.matmul_mx ins(%a, %b, %sa, %sb : tensor<4x64xf8E4M3FN>, tensor<64x16xf8E4M3FN>, tensor<2x2xi8>, tensor<4x4xi8>)
         outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<?x64xf8E4M3FN>, %b: tensor<64x16xf8E4M3FN>, %sa: tensor<2x2xi8>, %sb: tensor<2x4xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected scales of shapes ?x2 and 16x2}}
  %r = hfusion.matmul_mx ins(%a, %b, %sa, %sb : tensor<?x64xf8E4M3FN>, tensor<64x16xf8E4M3FN>, tensor<2x2xi8>, tensor<2x4xi8>)
         outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x64xf8E4M3FN>, %b: tensor<32x16xf8E4M3FN>, %sa: tensor<4x2xi8>, %sb: tensor<16x2xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected rhs of shape 64x16, got 32x16}}
  %r = hfusion.matmul_mx ins(%a, %b, %sa, %sb : tensor<4x64xf8E4M3FN>, tensor<32x16xf8E4M3FN>, tensor<4x2xi8>, tensor<16x2xi8>)
         outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x64xf8E4M3FN>, %b: tensor<64x16xf8E4M3FN>, %sa: tensor<4x2xi8>, %sb: tensor<16x2xi8>, %o: tensor<16x4xf32>) {
  // expected-error @below {{expected outs of shape 4x16, got 16x4}}
  %r = hfusion.matmul_mx ins(%a, %b, %sa, %sb : tensor<4x64xf8E4M3FN>, tensor<64x16xf8E4M3FN>, tensor<4x2xi8>, tensor<16x2xi8>)
         outs(%o : tensor<16x4xf32>) -> tensor<16x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x64xi8>, %b: tensor<64x16xf8E4M3FN>, %sa: tensor<4x2xi8>, %sb: tensor<16x2xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected lhsFormat to be 1 (E5M2), 2 (E4M3) or 3 (E2M1)}}
  %r = hfusion.matmul_mx ins(%a, %b, %sa, %sb : tensor<4x64xi8>, tensor<64x16xf8E4M3FN>, tensor<4x2xi8>, tensor<16x2xi8>)
         outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x64xf8E4M3FN>, %b: tensor<64x16xf8E4M3FN>, %sa: tensor<4x2xi8>, %sb: tensor<16x2xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{expected rhsFormat to be 1 (E5M2), 2 (E4M3) or 3 (E2M1)}}
  %r = hfusion.matmul_mx {rhsFormat = 4 : i32} ins(%a, %b, %sa, %sb : tensor<4x64xf8E4M3FN>, tensor<64x16xf8E4M3FN>, tensor<4x2xi8>, tensor<16x2xi8>)
         outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x64xf8E4M3FN>, %b: tensor<64x16xf8E4M3FN>, %sa: tensor<4x2xi8>, %sb: tensor<16x2xi8>, %o: tensor<4x16xf32>) {
  // expected-error @below {{lhsFormat is e5m2, but the operand has elements of 'f8E4M3FN'}}
  %r = hfusion.matmul_mx {lhsFormat = 1 : i32} ins(%a, %b, %sa, %sb : tensor<4x64xf8E4M3FN>, tensor<64x16xf8E4M3FN>, tensor<4x2xi8>, tensor<16x2xi8>)
         outs(%o : tensor<4x16xf32>) -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4xi8>, %o: tensor<4xf16>) {
  // expected-error @below {{expected outs with the shape and element width of 'tensor<4xi8>', got 'tensor<4xf16>'}}
  %r = hfusion.bitcast ins(%x : tensor<4xi8>) outs(%o : tensor<4xf16>) -> tensor<4xf16>
  return
}

// -----

func.func @f(%w: tensor<2x8x4xf32>, %x: tensor<5x7xf32>, %c: tensor<2xi64>, %o: tensor<5x4xf32>) {
  // expected-error @below {{expected rhs of shape 2x7x4, got 2x8x4}}
  %r = hfusion.group_matmul ins(%w, %x, %c : tensor<2x8x4xf32>, tensor<5x7xf32>, tensor<2xi64>) outs(%o : tensor<5x4xf32>)
  return
}

// -----

func.func @f(%w: tensor<2x8x4xf32>, %x: tensor<5x8xf32>, %c: tensor<3xi64>, %o: tensor<5x4xf32>) {
  // expected-error @below {{expected counts of shape 2, got 3}}
  %r = hfusion.group_matmul ins(%w, %x, %c : tensor<2x8x4xf32>, tensor<5x8xf32>, tensor<3xi64>) outs(%o : tensor<5x4xf32>)
  return
}

// -----

func.func @f(%w: tensor<2x8x4xf32>, %x: tensor<5x8xf128>, %c: tensor<2xi64>, %o: tensor<5x4xf32>) {
  // expected-error @below {{does not support lhs of 'f128'}}
  %r = hfusion.group_matmul ins(%w, %x, %c : tensor<2x8x4xf32>, tensor<5x8xf128>, tensor<2xi64>) outs(%o : tensor<5x4xf32>)
  return
}
