// RUN: sennit-opt %s --sennit-quantize-weights=format=mxfp4 | FileCheck %s

// Blocks run along K, so weights that have it first are transposed.
// CHECK-LABEL: @layer
// CHECK: %[[ROWS:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<8x40xf32>)
// CHECK: sennit.quantize %[[ROWS]] to<e2m1_pairs, e8m0, 1x32> : {{.*}} -> tensor<8x20xi8>, tensor<8x2xi8>
// CHECK: sennit.matmul_mx lhs<f32>(%arg0 {{.*}} rhs<e2m1_pairs, e8m0, 1x32>{{.*}} layout(nk)
// CHECK-NEXT: sennit.matmul_mx lhs<f32>(%arg0 {{.*}} rhs<f32>(%arg1
func.func @layer(%x: tensor<4x40xf32>, %v: tensor<40x8xf32>, %init: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %w = sennit.parameter "w" : tensor<40x8xf32>
  %0 = sennit.matmul_mx lhs<f32>(%x : tensor<4x40xf32>) rhs<f32>(%w : tensor<40x8xf32>) layout(kn)
         outs(%init : tensor<4x8xf32>) -> tensor<4x8xf32>
  %1 = sennit.matmul_mx lhs<f32>(%x : tensor<4x40xf32>) rhs<f32>(%v : tensor<40x8xf32>) layout(kn)
         outs(%0 : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %1 : tensor<4x8xf32>
}
