// RUN: sennit-opt %s --sennit-lower-to-runtime --split-input-file --verify-diagnostics | FileCheck %s

// The size query and the pack share one descriptor and one entry in the profile.
// CHECK-LABEL: func.func @pack(%arg0: !llvm.ptr {sennit.context}, %arg1: memref<8x32xf32>)
// CHECK: llvm.call @sennit_enter_op(%arg0,
// CHECK: %[[STATUS:.*]] = llvm.call @sennit_packed_weights_bytes(%arg0, %[[WEIGHTS:[0-9]+]],
// CHECK-NEXT: sennit.try %[[STATUS]] using(%arg1 :
// CHECK-NOT: sennit_enter_op
// CHECK: %[[PACKED:.*]] = memref.alloc(%{{.*}}) : memref<?xi8>
// CHECK-NOT: sennit_enter_op
// CHECK: llvm.call @sennit_pack_weights(%arg0, %[[WEIGHTS]],
// CHECK-NEXT: sennit.try %{{.*}} using(%arg1, %[[PACKED]] :
// CHECK: llvm.call @sennit_enter_op(%arg0,
// CHECK: return %[[PACKED]]
// CHECK: llvm.mlir.global {{.*}}"model.mlir:4:8\00"
func.func @pack(%w: memref<8x32xf32>) -> memref<?xi8> {
  %bytes = sennit.packed_weights_bytes rhs<f32>(%w : memref<8x32xf32>) layout(nk) loc("model.mlir":4:8)
  %packed = memref.alloc(%bytes) : memref<?xi8>
  sennit.pack_weights rhs<f32>(%w : memref<8x32xf32>) layout(nk) outs(%packed : memref<?xi8>) loc("model.mlir":4:8)
  return %packed : memref<?xi8>
}

// -----

// The size of the runtime's private struct is not a constant of the generated code. A pack with
// other inputs than the query builds its own descriptor.
// CHECK-LABEL: func.func @borrow
// CHECK: %[[BYTES:.*]] = llvm.call @sennit_borrowed_weights_bytes() : () -> i64
// CHECK: %[[SIZE:.*]] = arith.index_cast %[[BYTES]]
// CHECK: memref.alloc(%[[SIZE]])
// CHECK: "llvm.intr.memset"(%[[WEIGHTS:[0-9]+]],
// CHECK: llvm.call @sennit_borrow_weights(%arg0, %[[WEIGHTS]],
func.func @borrow(%w: memref<8x32xf32>) -> memref<?xi8> {
  %bytes = sennit.packed_weights_bytes rhs<f32>(%w : memref<8x32xf32>) layout(nk) borrow
  %packed = memref.alloc(%bytes) : memref<?xi8>
  sennit.pack_weights rhs<f32>(%w : memref<8x32xf32>) layout(kn) borrow outs(%packed : memref<?xi8>)
  return %packed : memref<?xi8>
}

// -----

// CHECK-LABEL: func.func @copies
// CHECK: memref.copy %arg0, %arg1
// CHECK: linalg.copy ins(%arg2
func.func @copies(%a: memref<4xf32>, %b: memref<4xf32>, %strided: memref<4xf32, strided<[2]>>) {
  memref.copy %a, %b : memref<4xf32> to memref<4xf32>
  memref.copy %strided, %b : memref<4xf32, strided<[2]>> to memref<4xf32>
  return
}

// -----

func.func @untiled(%packed: memref<?xi8>, %out: memref<4x4xf32>) {
  // expected-error @below {{must be tiled first}}
  sennit.multiply %packed, %packed : memref<?xi8>, memref<?xi8> outs(%out : memref<4x4xf32>)
  return
}
