// Gate and up share a pack, a plan and a loop, and neither is materialized or copied.
// DEFINE: %{print-before} = sennit-opt %{source}/test/execution/Inputs/fusion.mlir --sennit-pipeline -o /dev/null 2>&1 --mlir-print-ir-before
// RUN: %{print-before}=sennit-lower-to-runtime | FileCheck %s

// CHECK-LABEL: func.func @clamped.call
// CHECK: sennit.pack_activations {{.*}} outs(%[[LHS:.*]] :
// CHECK-NOT: sennit.pack_activations
// CHECK-NOT: scf.forall
// CHECK: sennit.plan %[[LHS]]
// CHECK-NOT: sennit.plan
// CHECK: %[[RESULT:.*]] = memref.alloc
// CHECK-NEXT: scf.forall
// CHECK-NOT: memref.copy
// CHECK:   %[[UP:.*]] = memref.alloc(%[[ROWS:.*]], %[[COLUMNS:.*]]) {
// CHECK:   sennit.multiply %[[LHS]], {{.*}} overwrite outs(%[[UP]] :
// CHECK:   %[[GATE:.*]] = memref.alloc(%[[ROWS]], %[[COLUMNS]])
// CHECK:   sennit.multiply %[[LHS]], {{.*}} overwrite outs(%[[GATE]] :
// CHECK:   %[[TILE:.*]] = memref.subview %[[RESULT]][%{{.*}}, %[[COLUMN:.*]]] [%[[ROWS]], %[[COLUMNS]]]
// CHECK:   linalg.generic {{.*}} ins(%[[UP]], %{{.*}}, %[[GATE]] : {{.*}} outs(%[[TILE]] :
// CHECK:     %[[INDEX:.*]] = linalg.index 1
// CHECK:     affine.apply {{.*}}(%[[COLUMN]])[%[[INDEX]]]
// CHECK:     linalg.yield
// CHECK-NEXT: }
// CHECK-NEXT: }
// CHECK-NEXT: return %[[RESULT]]

// CHECK-LABEL: func.func @swiglu.call
// CHECK: scf.forall
// CHECK-COUNT-2: sennit.multiply
// CHECK:   math.exp
// CHECK:   linalg.yield %{{.*}} : i16
// CHECK-NEXT: }
// CHECK-NEXT: }
// CHECK-NEXT: return
