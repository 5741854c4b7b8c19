// RUN: sennit-opt %s --sennit-export --split-input-file --verify-diagnostics | FileCheck %s

// The first result is computed in the caller's buffer. The second is an argument, and is copied.
// CHECK: llvm.mlir.global external constant @f_program()
// CHECK: func.constant @f.call
// CHECK: func.func private @f.call(%arg0: !llvm.ptr {sennit.context}, %arg1: !llvm.ptr, %arg2: !llvm.ptr, %arg3: !llvm.ptr) -> i32
// CHECK-NOT: memref.alloc
// CHECK: llvm.load %arg3
// CHECK: linalg.abs
// CHECK: linalg.copy
// CHECK-NOT: linalg.copy
llvm.mlir.global private constant @signatures("")
func.func @f.call(%x: memref<8xf32>) -> (memref<8xf32>, memref<8xf32>)
    attributes {sennit.part_of = "f", sennit.signature = @signatures} {
  %r = memref.alloc() : memref<8xf32>
  linalg.abs ins(%x : memref<8xf32>) outs(%r : memref<8xf32>)
  return %r, %x : memref<8xf32>, memref<8xf32>
}

// -----

// expected-error @below {{must be described}}
func.func @f() {
  return
}
