// RUN: sennit-opt %s --sennit-outline-loops --canonicalize | FileCheck %s --implicit-check-not=scf.forall

// CHECK-LABEL: func.func @f(%arg0: !llvm.ptr {sennit.context}
// CHECK-DAG: %[[COUNT:.*]] = arith.constant 12 : i64
// CHECK-DAG: %[[CLOSURE:.*]] = llvm.alloca {{.*}} x !llvm.struct<(f32, struct<
// CHECK: %[[STATUS:.*]] = llvm.call @sennit_parallel_shares(%arg0, %[[COUNT]], %{{.*}}, %[[CLOSURE]])
// CHECK-NEXT: sennit.try %[[STATUS]]
// CHECK-LABEL: func.func private @f.task(%arg0: !llvm.ptr {sennit.context}, %arg1: i64, %arg2: !llvm.ptr) -> i32
// CHECK: arith.remui
// CHECK: memref.store
func.func @f(%out: memref<8x8xf32>, %value: f32) {
  scf.forall (%i, %j) = (2, 0) to (6, 8) step (1, 3) {
    memref.store %value, %out[%i, %j] : memref<8x8xf32>
  }
  return
}
