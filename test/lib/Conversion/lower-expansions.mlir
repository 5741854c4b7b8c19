// RUN: sennit-opt %s --sennit-lower-expansions | FileCheck %s

// CHECK: %[[STRIDE:.*]] = arith.muli %strides#0, %arg2
// CHECK: memref.reinterpret_cast %base_buffer to offset: [%offset], sizes: [%arg1, %arg2, 8], strides: [%[[STRIDE]], 16, 1]
func.func @two_dynamic_sizes(%x: memref<?x8xf32, strided<[16, 1], offset: ?>>, %batch: index, %tokens: index)
    -> memref<?x?x8xf32, strided<[?, 16, 1], offset: ?>> {
  %r = memref.expand_shape %x [[0, 1], [2]] output_shape [%batch, %tokens, 8]
         : memref<?x8xf32, strided<[16, 1], offset: ?>> into memref<?x?x8xf32, strided<[?, 16, 1], offset: ?>>
  return %r : memref<?x?x8xf32, strided<[?, 16, 1], offset: ?>>
}

// CHECK-LABEL: @reshape
// CHECK: memref.reinterpret_cast %arg0 to offset: [0], sizes: [4, %[[SIZE:.*]]], strides: [%{{.*}}, 1]
func.func @reshape(%x: memref<?xf32>, %shape: memref<2xindex>) -> memref<4x?xf32> {
  %r = memref.reshape %x(%shape) : (memref<?xf32>, memref<2xindex>) -> memref<4x?xf32>
  return %r : memref<4x?xf32>
}
