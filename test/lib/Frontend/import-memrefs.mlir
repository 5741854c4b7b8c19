// RUN: sennit-opt %s --sennit-import-memrefs --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @written_argument(%arg0: tensor<4xf32>, %arg1: tensor<8xf32>) -> (f32, tensor<8xf32>)
// CHECK: %[[UPDATED:.*]] = tensor.insert_slice %arg0 into %arg1[2] [4] [1]
// CHECK: %[[ELEMENT:.*]] = tensor.extract %[[UPDATED]]
// CHECK: return %[[ELEMENT]], %[[UPDATED]]
func.func @written_argument(%x: memref<4xf32>, %y: memref<8xf32>) -> f32 {
  %view = memref.subview %y[2] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 2>>
  memref.copy %x, %view : memref<4xf32> to memref<4xf32, strided<[1], offset: 2>>
  %c3 = arith.constant 3 : index
  %element = memref.load %y[%c3] : memref<8xf32>
  return %element : f32
}

// -----

func.func @write_in_branch(%x: memref<f32>, %value: f32, %condition: i1) {
  scf.if %condition {
    // expected-error @below {{writes a memref from inside a loop or a branch}}
    memref.store %value, %x[] : memref<f32>
  }
  return
}

// -----

func.func @unsupported_op(%x: memref<4xf32>, %value: f32) {
  // expected-error @below {{'linalg.fill' op cannot be lowered on memrefs}}
  linalg.fill ins(%value : f32) outs(%x : memref<4xf32>)
  return
}
