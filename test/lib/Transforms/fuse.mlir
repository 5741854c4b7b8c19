// RUN: sennit-opt %s --convert-elementwise-to-linalg --linalg-generalize-named-ops \
// RUN:   | sennit-opt --sennit-fuse | FileCheck %s
!matrix = tensor<8x32xf32>

// A value with two users is computed once when both end up in one op.
// CHECK-LABEL: func.func @diamond
// CHECK: linalg.generic {{.*}} ins(%arg0 :
// CHECK: math.exp
// CHECK-NEXT: math.tanh
// CHECK-NEXT: arith.mulf
// CHECK-NOT: linalg.generic
func.func @diamond(%x: !matrix) -> !matrix {
  %a = math.exp %x : !matrix
  %b = math.tanh %a : !matrix
  %c = arith.mulf %a, %b : !matrix
  return %c : !matrix
}

// A broadcast is read through, but its producer is not recomputed.
// CHECK-LABEL: func.func @broadcast
// CHECK: %[[ROOTS:.*]] = linalg.generic
// CHECK:   math.sqrt
// CHECK: linalg.generic {{.*}} ins(%arg0, %[[ROOTS]] : tensor<8x32xf32>, tensor<8xf32>)
// CHECK-NOT: linalg.generic
func.func @broadcast(%x: !matrix, %y: tensor<8xf32>) -> !matrix {
  %roots = math.sqrt %y : tensor<8xf32>
  %wide = linalg.broadcast ins(%roots : tensor<8xf32>) outs(%x : !matrix) dimensions = [1]
  %r = arith.divf %x, %wide : !matrix
  return %r : !matrix
}

// CHECK-LABEL: func.func @reduction
// CHECK: linalg.generic {{.*}}"reduction"]} ins(%arg0 :
// CHECK: arith.mulf
// CHECK-NEXT: arith.addf
// CHECK-NOT: linalg.generic
func.func @reduction(%x: !matrix, %init: tensor<8xf32>) -> tensor<8xf32> {
  %squares = arith.mulf %x, %x : !matrix
  %r = linalg.reduce { arith.addf } ins(%squares : !matrix) outs(%init : tensor<8xf32>) dimensions = [1]
  return %r : tensor<8xf32>
}

// CHECK-LABEL: func.func @expanded_multiply
// CHECK: %[[MULTIPLY:.*]] = sennit.multiply
// CHECK: %[[RESULT:.*]] = linalg.generic {{.*}} ins(%[[MULTIPLY]] :
// CHECK: tensor.expand_shape %[[RESULT]]
func.func @expanded_multiply(%lhs: tensor<?xi8>, %rhs: tensor<?xi8>, %init: !matrix) -> tensor<2x4x32xf32> {
  %product = sennit.multiply %lhs, %rhs : tensor<?xi8>, tensor<?xi8> outs(%init : !matrix) -> !matrix
  %batches = tensor.expand_shape %product [[0, 1], [2]] output_shape [2, 4, 32] : !matrix into tensor<2x4x32xf32>
  %r = math.erf %batches : tensor<2x4x32xf32>
  return %r : tensor<2x4x32xf32>
}

// Windows are read from the image itself, unless the padding would cut through vectors.
// CHECK-LABEL: func.func @padding
// CHECK-NOT: tensor.pad
// CHECK: linalg.generic
// CHECK: %[[IN_BOUNDS:.*]] = arith.cmpi ult
// CHECK: %[[PIXEL:.*]] = tensor.extract %arg0
// CHECK: arith.select %[[IN_BOUNDS]], %[[PIXEL]], %arg3
// CHECK: tensor.pad %arg0 low[0, 1, 1]
func.func @padding(%x: tensor<1x9x16xf32>, %window: tensor<3xf32>, %init: tensor<1x9x18xf32>, %padding: f32,
                   %same: tensor<1x9x16xf32>) -> (tensor<1x9x16xf32>, tensor<1x9x18xf32>) {
  %rows = tensor.pad %x low[0, 1, 0] high[0, 1, 0] {
  ^bb0(%n: index, %i: index, %c: index):
    tensor.yield %padding : f32
  } : tensor<1x9x16xf32> to tensor<1x11x16xf32>
  %a = linalg.pooling_nwc_max ins(%rows, %window : tensor<1x11x16xf32>, tensor<3xf32>)
         outs(%same : tensor<1x9x16xf32>) -> tensor<1x9x16xf32>
  %both = tensor.pad %x low[0, 1, 1] high[0, 1, 1] {
  ^bb0(%n: index, %i: index, %c: index):
    tensor.yield %padding : f32
  } : tensor<1x9x16xf32> to tensor<1x11x18xf32>
  %b = linalg.pooling_nwc_max ins(%both, %window : tensor<1x11x18xf32>, tensor<3xf32>)
         outs(%init : tensor<1x9x18xf32>) -> tensor<1x9x18xf32>
  return %a, %b : tensor<1x9x16xf32>, tensor<1x9x18xf32>
}
