// The TilingInterface of multiply accepts the work items of a plan, and no other tile.
// RUN: sennit-opt %s --transform-interpreter --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @work_item
// CHECK: %[[PLAN:.*]] = sennit.plan
// CHECK: scf.forall (%[[I:.*]]) in
// CHECK-DAG: %[[ZERO:.*]] = arith.constant 0 : index
// CHECK-DAG: %[[EXPERT:.*]] = tensor.extract %[[PLAN]][%[[I]], %[[ZERO]]]
// CHECK: %[[TILE:.*]] = tensor.extract_slice %arg{{[0-9]+}}[%[[ROW:.*]], %[[COLUMN:.*]]] [%
// CHECK: sennit.multiply %arg0, %arg1 {{.*}} item[%[[EXPERT]], %[[ROW]], %[[COLUMN]]] outs(%[[TILE]] :
!matrix = tensor<?x?xf32>
!plan = tensor<?x5xindex>
func.func @work_item(%lhs: tensor<?xi8>, %rhs: tensor<?xi8>, %init: !matrix, %count: index) -> !matrix {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %plan = sennit.plan %lhs, %rhs : tensor<?xi8>, tensor<?xi8> -> !plan
  %whole = sennit.multiply %lhs, %rhs : tensor<?xi8>, tensor<?xi8> outs(%init : !matrix) -> !matrix
  %r = scf.forall (%i) in (%count) shared_outs(%out = %init) -> !matrix {
    %row = tensor.extract %plan[%i, %c1] : !plan
    %row_count = tensor.extract %plan[%i, %c2] : !plan
    %column = tensor.extract %plan[%i, %c3] : !plan
    %column_count = tensor.extract %plan[%i, %c4] : !plan
    %tile = tensor.extract_slice %whole[%row, %column] [%row_count, %column_count] [1, 1] : !matrix to !matrix
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %tile into %out[%row, %column] [%row_count, %column_count] [1, 1] : !matrix into !matrix
    }
  }
  return %r : !matrix
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %multiply = transform.structured.match ops{["sennit.multiply"]} in %root : (!transform.any_op) -> !transform.any_op
    %loop = transform.structured.match ops{["scf.forall"]} in %root : (!transform.any_op) -> !transform.any_op
    %fused, %new_loop = transform.structured.fuse_into_containing_op %multiply into %loop
        : (!transform.any_op, !transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

func.func @arbitrary_tile(%lhs: tensor<?xi8>, %rhs: tensor<?xi8>, %init: tensor<8x8xf32>) -> tensor<8x8xf32> {
  // expected-error @+2 {{to tile operation}}
  // expected-error @+1 {{failed to generate tiling loops}}
  %r = sennit.multiply %lhs, %rhs : tensor<?xi8>, tensor<?xi8> outs(%init : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %multiply = transform.structured.match ops{["sennit.multiply"]} in %root : (!transform.any_op) -> !transform.any_op
    %tiled, %loops:2 = transform.structured.tile_using_for %multiply tile_sizes [4, 4]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
