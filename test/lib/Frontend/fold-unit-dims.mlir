// RUN: sennit-opt %s --sennit-fold-unit-dims | FileCheck %s

#identity = affine_map<(i, j) -> (i, j)>

// CHECK-LABEL: @folded
// CHECK: linalg.generic {{.*}} ins(%{{.*}} : tensor<8xf32>)
func.func @folded(%x: tensor<1x8xf32>) -> tensor<1x8xf32> {
  %r = linalg.generic {indexing_maps = [#identity, #identity], iterator_types = ["parallel", "parallel"]}
         ins(%x : tensor<1x8xf32>) outs(%x : tensor<1x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  } -> tensor<1x8xf32>
  return %r : tensor<1x8xf32>
}

// CHECK-LABEL: @scheduled
// CHECK-NEXT: linalg.generic {{.*}} ins(%arg0 : tensor<1x8xf32>)
func.func @scheduled(%x: tensor<1x8xf32>) -> tensor<1x8xf32> {
  %r = linalg.generic {indexing_maps = [#identity, #identity], iterator_types = ["parallel", "parallel"]}
         ins(%x : tensor<1x8xf32>) outs(%x : tensor<1x8xf32>) attrs = {sennit.scheduled} {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  } -> tensor<1x8xf32>
  return %r : tensor<1x8xf32>
}

// CHECK-LABEL: @writes_one_column
// CHECK-NEXT: linalg.generic {{.*}} outs(%arg1 : tensor<1x8xf32>)
func.func @writes_one_column(%x: tensor<1xf32>, %init: tensor<1x8xf32>) -> tensor<1x8xf32> {
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, 0)>], iterator_types = ["parallel"]}
         ins(%x : tensor<1xf32>) outs(%init : tensor<1x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<1x8xf32>
  return %r : tensor<1x8xf32>
}
