// RUN: sennit-opt %s --sennit-hoist-constants --split-input-file | FileCheck %s

// CHECK-LABEL: func.func @layer.load() -> (tensor<?xi8>, tensor<4x8xf32>)
// CHECK: %[[W:.*]] = sennit.parameter "w"
// CHECK: %[[DOUBLED:.*]] = arith.addf %[[W]], %[[W]]
// CHECK: %[[PACKED:.*]] = sennit.pack_weights rhs<f32>(%[[DOUBLED]]
// CHECK: %[[BIAS:.*]] = sennit.parameter "bias"
// CHECK: return %[[PACKED]], %[[BIAS]]
// CHECK-LABEL: func.func @layer(
// CHECK-SAME: %arg1: tensor<?xi8> {sennit.constant = 0 : i64}, %arg2: tensor<4x8xf32> {sennit.constant = 1 : i64})
// CHECK-NEXT: sennit.matmul_packed {{.*}} rhs(%arg1 : tensor<?xi8>) outs(%arg2
func.func @layer(%x: tensor<4x32xf32>) -> tensor<4x8xf32> {
  %w = sennit.parameter "w" : tensor<8x32xf32>
  %doubled = arith.addf %w, %w : tensor<8x32xf32>
  %packed = sennit.pack_weights rhs<f32>(%doubled : tensor<8x32xf32>) layout(nk) -> tensor<?xi8>
  %bias = sennit.parameter "bias" : tensor<4x8xf32>
  %r = sennit.matmul_packed lhs<f32>(%x : tensor<4x32xf32>) rhs(%packed : tensor<?xi8>)
         outs(%bias : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

// -----

// Fills and constants are not hoisted.
// CHECK-NOT: @nothing_to_hoist.load
// CHECK-LABEL: func.func @nothing_to_hoist() ->
func.func @nothing_to_hoist() -> (tensor<64xf32>, tensor<2xf32>) {
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : tensor<64xf32>
  %ones = linalg.fill ins(%one : f32) outs(%empty : tensor<64xf32>) -> tensor<64xf32>
  %table = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %ones, %table : tensor<64xf32>, tensor<2xf32>
}
