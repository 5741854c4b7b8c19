// RUN: sennit-opt %s --sennit-fuse-batches | FileCheck %s
#identity = affine_map<(b, i, j) -> (b, i, j)>
!batches = tensor<9x4x8xf32>
!matrix = tensor<4x8xf32>

// The producer and the consumer lose their batch dimension, and a broadcast operand is not sliced.
// CHECK-LABEL: func.func @producer_and_consumer
// CHECK-NOT: linalg.generic
// CHECK: scf.forall (%[[B:.*]]) in (9)
// CHECK:   %[[X:.*]] = tensor.extract_slice %arg0[%[[B]], 0, 0] [1, 4, 8] [1, 1, 1] : {{.*}} to tensor<4x8xf32>
// CHECK:   %[[SUM:.*]] = linalg.generic {{.*}} ins(%[[X]], %arg1 : tensor<4x8xf32>, tensor<8xf32>)
// CHECK:   %[[EXP:.*]] = math.exp %[[SUM]]
// CHECK:   %[[RESULT:.*]] = linalg.generic {{.*}} ins(%[[EXP]] : tensor<4x8xf32>)
// CHECK:   tensor.parallel_insert_slice %[[RESULT]] into %{{.*}}[%[[B]], 0, 0]
// CHECK-NOT: {{scf.forall |linalg.generic}}
func.func @producer_and_consumer(%x: !batches, %bias: tensor<8xf32>) -> !batches {
  %empty = tensor.empty() : !batches
  %sums = linalg.generic {indexing_maps = [#identity, affine_map<(b, i, j) -> (j)>, #identity],
                          iterator_types = ["parallel", "parallel", "parallel"]}
            ins(%x, %bias : !batches, tensor<8xf32>) outs(%empty : !batches) {
  ^bb0(%element: f32, %offset: f32, %unused: f32):
    %sum = arith.addf %element, %offset : f32
    linalg.yield %sum : f32
  } -> !batches
  %powers = scf.forall (%b) in (9) shared_outs(%out = %empty) -> !batches {
    %batch = tensor.extract_slice %sums[%b, 0, 0] [1, 4, 8] [1, 1, 1] : !batches to !matrix
    %power = math.exp %batch : !matrix
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %power into %out[%b, 0, 0] [1, 4, 8] [1, 1, 1] : !matrix into !batches
    }
  } {sennit.batches}
  %r = linalg.generic {indexing_maps = [#identity, #identity], iterator_types = ["parallel", "parallel", "parallel"]}
         ins(%powers : !batches) outs(%empty : !batches) {
  ^bb0(%element: f32, %unused: f32):
    %negated = arith.negf %element : f32
    linalg.yield %negated : f32
  } -> !batches
  return %r : !batches
}

// A reversal is read by index. The producer of an operand with an extra unit dimension is fused too.
// CHECK-LABEL: func.func @reversal_and_unit_dimension
// CHECK-NOT: linalg.generic
// CHECK: scf.forall
// CHECK:   %[[ROOTS:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<4x1xf32>)
// CHECK:     math.sqrt
// CHECK:   %[[COLUMN:.*]] = tensor.extract_slice %[[ROOTS]]{{.*}} to tensor<4xf32>
// CHECK:   linalg.generic {{.*}} ins(%[[COLUMN]] : tensor<4xf32>)
// CHECK:     tensor.extract %arg0[
func.func @reversal_and_unit_dimension(%x: !batches, %y: tensor<9x4x1xf32>) -> !batches {
  %empty = tensor.empty() : !batches
  %roots = linalg.generic {indexing_maps = [#identity, #identity], iterator_types = ["parallel", "parallel", "parallel"]}
             ins(%y : tensor<9x4x1xf32>) outs(%y : tensor<9x4x1xf32>) {
  ^bb0(%element: f32, %unused: f32):
    %root = math.sqrt %element : f32
    linalg.yield %root : f32
  } -> tensor<9x4x1xf32>
  %scaled = linalg.generic {indexing_maps = [affine_map<(b, i, j) -> (8 - b, i, j)>, affine_map<(b, i, j) -> (b, i, 0)>, #identity],
                            iterator_types = ["parallel", "parallel", "parallel"]}
              ins(%x, %roots : !batches, tensor<9x4x1xf32>) outs(%empty : !batches) {
  ^bb0(%element: f32, %root: f32, %unused: f32):
    %quotient = arith.divf %element, %root : f32
    linalg.yield %quotient : f32
  } -> !batches
  %r = scf.forall (%b) in (9) shared_outs(%out = %empty) -> !batches {
    %batch = tensor.extract_slice %scaled[%b, 0, 0] [1, 4, 8] [1, 1, 1] : !batches to !matrix
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %batch into %out[%b, 0, 0] [1, 4, 8] [1, 1, 1] : !matrix into !batches
    }
  } {sennit.batches}
  return %r : !batches
}

// A producer with another user, or with an empty loop, stays outside.
// CHECK-LABEL: func.func @not_fused
// CHECK-COUNT-2: linalg.generic
// CHECK: scf.forall
// CHECK-NOT: linalg.generic
func.func @not_fused(%x: !batches, %none: tensor<9x4x8x0xf32>) -> (!batches, !batches) {
  %negated = linalg.generic {indexing_maps = [#identity], iterator_types = ["parallel", "parallel", "parallel"]}
               outs(%x : !batches) {
  ^bb0(%element: f32):
    %value = arith.negf %element : f32
    linalg.yield %value : f32
  } -> !batches
  %sums = linalg.generic {indexing_maps = [affine_map<(b, i, j, k) -> (b, i, j, k)>, affine_map<(b, i, j, k) -> (b, i, j)>],
                          iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
            ins(%none : tensor<9x4x8x0xf32>) outs(%x : !batches) {
  ^bb0(%element: f32, %accumulator: f32):
    %sum = arith.addf %element, %accumulator : f32
    linalg.yield %sum : f32
  } -> !batches
  %r = scf.forall (%b) in (9) shared_outs(%out = %x) -> !batches {
    %first = tensor.extract_slice %negated[%b, 0, 0] [1, 4, 8] [1, 1, 1] : !batches to !matrix
    %second = tensor.extract_slice %sums[%b, 0, 0] [1, 4, 8] [1, 1, 1] : !batches to !matrix
    %sum = arith.addf %first, %second : !matrix
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %sum into %out[%b, 0, 0] [1, 4, 8] [1, 1, 1] : !matrix into !batches
    }
  } {sennit.batches}
  return %r, %negated : !batches, !batches
}
