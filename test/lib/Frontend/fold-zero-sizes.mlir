// RUN: sennit-opt %s --sennit-fold-zero-sizes | FileCheck %s

// CHECK-LABEL: @concat
// CHECK-NEXT: tensor.concat dim(0) %arg0, %arg0 :
func.func @concat(%x: tensor<3xf32>, %empty: tensor<0xf32>) -> tensor<6xf32> {
  %r = tensor.concat dim(0) %x, %x, %empty : (tensor<3xf32>, tensor<3xf32>, tensor<0xf32>) -> tensor<6xf32>
  return %r : tensor<6xf32>
}

// CHECK-LABEL: @pad
// CHECK: tensor.generate
// CHECK: tensor.yield %arg1
func.func @pad(%empty: tensor<0xf32>, %value: f32) -> tensor<2xf32> {
  %r = tensor.pad %empty low[2] high[0] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<0xf32> to tensor<2xf32>
  return %r : tensor<2xf32>
}

// CHECK-LABEL: @collapse
// CHECK: %[[EMPTY:.*]] = tensor.empty(
// CHECK: return %[[EMPTY]]
func.func @collapse(%empty: tensor<?x0xf32>) -> tensor<?xf32> {
  %r = tensor.collapse_shape %empty [[0, 1]] : tensor<?x0xf32> into tensor<?xf32>
  return %r : tensor<?xf32>
}
