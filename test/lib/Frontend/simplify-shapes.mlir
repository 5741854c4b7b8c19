// RUN: sennit-opt %s --sennit-simplify-shapes | FileCheck %s

// view(batch * tokens, 384) as (batch, tokens, -1, 32)
// CHECK-LABEL: @heads
// CHECK: tensor.expand_shape %{{.*}} {{\[}}[0, 1], [2, 3]]
// CHECK-NOT: tensor.reshape
func.func @heads(%x: tensor<?x?x384xf32>) -> tensor<?x?x12x32xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c12 = arith.constant 12 : index
  %c32 = arith.constant 32 : index
  %batch = tensor.dim %x, %c0 : tensor<?x?x384xf32>
  %tokens = tensor.dim %x, %c1 : tensor<?x?x384xf32>
  %rows = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x?x384xf32> into tensor<?x384xf32>
  %is_inferred = arith.cmpi slt, %tokens, %c0 : index
  %size = arith.select %is_inferred, %c1, %tokens : index
  %shape = tensor.from_elements %batch, %size, %c12, %c32 : tensor<4xindex>
  %r = tensor.reshape %rows(%shape) : (tensor<?x384xf32>, tensor<4xindex>) -> tensor<?x?x12x32xf32>
  return %r : tensor<?x?x12x32xf32>
}

// CHECK-LABEL: @unrelated_size
// CHECK: tensor.reshape
func.func @unrelated_size(%x: tensor<?x?xf32>, %size: index) -> tensor<?x?xf32> {
  %shape = tensor.from_elements %size, %size : tensor<2xindex>
  %r = tensor.reshape %x(%shape) : (tensor<?x?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

// Only %x is known to be as long as the result.
// CHECK-LABEL: @broadcast
// CHECK: linalg.generic {{.*}} ins(%arg0 : tensor<1x?xf32>)
// CHECK-NOT: tensor.extract %arg0
// CHECK: tensor.extract %arg1
func.func @broadcast(%x: tensor<1x?xf32>, %y: tensor<1x?xf32>) -> tensor<4x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = tensor.dim %x, %c1 : tensor<1x?xf32>
  %init = tensor.empty(%size) : tensor<4x?xf32>
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
         outs(%init : tensor<4x?xf32>) {
  ^bb0(%unused: f32):
    %j = linalg.index 1 : index
    %is_one = arith.cmpi eq, %size, %c1 : index
    %column = arith.select %is_one, %c0, %j : index
    %a = tensor.extract %x[%c0, %column] : tensor<1x?xf32>
    %b = tensor.extract %y[%c0, %column] : tensor<1x?xf32>
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<4x?xf32>
  return %r : tensor<4x?xf32>
}
