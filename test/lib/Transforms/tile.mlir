// RUN: sennit-opt %s --sennit-tile | FileCheck %s
// RUN: sennit-opt %s --sennit-tile="rows=8 columns=64" | FileCheck %s --check-prefix=OVERRIDE

// CHECK: %[[PLAN:.*]] = sennit.plan %arg0, %arg1 :
// CHECK: %[[COUNT:.*]] = tensor.dim %[[PLAN]]
// CHECK: scf.forall (%[[I:.*]]) in (%[[COUNT]]) shared_outs(%[[WHOLE:.*]] = %arg2)
// CHECK:   %[[EXPERT:.*]] = tensor.extract %[[PLAN]][%[[I]],
// CHECK:   %[[TILE:.*]] = tensor.extract_slice %[[WHOLE]][%[[ROW:.*]], %[[COLUMN:.*]]] [%[[ROWS:.*]], %[[COLUMNS:.*]]] [1, 1]
// CHECK:   %[[RESULT:.*]] = sennit.multiply {{.*}} item[%[[EXPERT]], %[[ROW]], %[[COLUMN]]] overwrite outs(%[[TILE]]
// CHECK:   tensor.parallel_insert_slice %[[RESULT]] into %[[WHOLE]][%[[ROW]], %[[COLUMN]]] [%[[ROWS]], %[[COLUMNS]]]
// OVERRIDE: sennit.plan %arg0, %arg1 {columns = 64 : i64, rows = 8 : i64}
func.func @f(%lhs: tensor<?xi8>, %rhs: tensor<?xi8>, %init: tensor<?x16xf32>) -> tensor<?x16xf32> {
  %r = sennit.multiply %lhs, %rhs : tensor<?xi8>, tensor<?xi8> overwrite outs(%init : tensor<?x16xf32>) -> tensor<?x16xf32>
  return %r : tensor<?x16xf32>
}

// In a batch, the multiply writes the destination of its epilogue, which then runs in place.
// CHECK-LABEL: func.func @batches
// CHECK: %[[DESTINATION:.*]] = tensor.extract_slice %{{.*}} : tensor<8x16xf32> to tensor<?x?xf32>
// CHECK: %[[ACCUMULATOR:.*]] = sennit.multiply {{.*}} outs(%[[DESTINATION]]
// CHECK: linalg.generic {{.*}} ins(%[[ACCUMULATOR]] : {{.*}}) outs(%[[ACCUMULATOR]] :
#same = affine_map<(i, j) -> (i, j)>
func.func @batches(%lhs: tensor<?xi8>, %rhs: tensor<?xi8>, %out: tensor<9x8x16xf32>) -> tensor<9x8x16xf32> {
  %r = scf.forall (%i) in (9) shared_outs(%all = %out) -> tensor<9x8x16xf32> {
    %empty = tensor.empty() : tensor<8x16xf32>
    %accumulator = sennit.multiply %lhs, %rhs : tensor<?xi8>, tensor<?xi8> overwrite outs(%empty : tensor<8x16xf32>) -> tensor<8x16xf32>
    %tile = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
              ins(%accumulator : tensor<8x16xf32>) outs(%empty : tensor<8x16xf32>) {
    ^bb0(%sum: f32, %unused: f32):
      %negated = arith.negf %sum : f32
      linalg.yield %negated : f32
    } -> tensor<8x16xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %tile into %all[%i, 0, 0] [1, 8, 16] [1, 1, 1] : tensor<8x16xf32> into tensor<9x8x16xf32>
    }
  } {sennit.batches}
  return %r : tensor<9x8x16xf32>
}

// Gate and up share a plan and get scratch tiles, of which only the accumulating one is initialized.
// The epilogue's loops are transposed, and its index is relative to the whole result.
// CHECK-LABEL: func.func @transposed_epilogue
// CHECK-NOT: sennit.multiply
// CHECK: sennit.plan
// CHECK-NOT: sennit.plan
// CHECK: scf.forall {{.*}} shared_outs(%[[OUT:.*]] = %arg4)
// CHECK:   %[[SCRATCH:.*]] = tensor.empty(%[[ROWS:.*]], %[[COLUMNS:.*]]) :
// CHECK:   %[[GATE:.*]] = sennit.multiply %arg0, %arg1 {{.*}} item[%{{[0-9a-z_]+}}, %[[ROW:[0-9a-z_]+]], %[[COLUMN:[0-9a-z_]+]]] overwrite outs(%[[SCRATCH]] :
// CHECK:   %[[INIT:.*]] = tensor.extract_slice %arg3[%[[ROW]], %[[COLUMN]]]
// CHECK:   %[[COPY:.*]] = linalg.copy ins(%[[INIT]] :
// CHECK:   %[[UP:.*]] = sennit.multiply %arg0, %arg2 {{.*}}] outs(%[[COPY]] :
// CHECK:   %[[TILE:.*]] = tensor.extract_slice %[[OUT]][%[[COLUMN]], %[[ROW]]] [%[[COLUMNS]], %[[ROWS]]]
// CHECK:   %[[RESULT:.*]] = linalg.generic {{.*}} ins(%[[GATE]], %[[UP]] : {{.*}} outs(%[[TILE]] :
// CHECK:     affine.apply {{.*}}%[[COLUMN]]
// CHECK:   tensor.parallel_insert_slice %[[RESULT]] into %[[OUT]][%[[COLUMN]], %[[ROW]]]
#transposed = affine_map<(i, j) -> (j, i)>
func.func @transposed_epilogue(%lhs: tensor<?xi8>, %gate_rhs: tensor<?xi8>, %up_rhs: tensor<?xi8>,
                               %init: tensor<?x16xf32>, %out: tensor<16x?xf32>) -> tensor<16x?xf32> {
  %gate = sennit.multiply %lhs, %gate_rhs : tensor<?xi8>, tensor<?xi8> overwrite outs(%init : tensor<?x16xf32>) -> tensor<?x16xf32>
  %up = sennit.multiply %lhs, %up_rhs : tensor<?xi8>, tensor<?xi8> outs(%init : tensor<?x16xf32>) -> tensor<?x16xf32>
  %r = linalg.generic {indexing_maps = [#transposed, #transposed, #same], iterator_types = ["parallel", "parallel"]}
         ins(%gate, %up : tensor<?x16xf32>, tensor<?x16xf32>) outs(%out : tensor<16x?xf32>) {
  ^bb0(%gate_element: f32, %up_element: f32, %unused: f32):
    %column = linalg.index 0 : index
    %c5 = arith.constant 5 : index
    %is_gate = arith.cmpi ult, %column, %c5 : index
    %value = arith.select %is_gate, %gate_element, %up_element : f32
    linalg.yield %value : f32
  } -> tensor<16x?xf32>
  return %r : tensor<16x?xf32>
}
