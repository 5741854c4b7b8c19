// RUN: sennit-opt %s --sennit-pack --sennit-tile | FileCheck %s
// RUN: sennit-opt %s --sennit-pack --sennit-tile --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --check-prefix=BUFFERS

// Activations with one multiply get `borrow`, so their buffer cannot also be its destination.
// CHECK-LABEL: @residual
// CHECK: %[[WEIGHTS:.*]] = sennit.pack_weights
// CHECK: %[[BYTES:.*]] = sennit.packed_activations_bytes {{.*}} borrow(%[[WEIGHTS]]
// CHECK: %[[INIT:.*]] = tensor.empty(%[[BYTES]])
// CHECK: sennit.pack_activations {{.*}} borrow(%[[WEIGHTS]] {{.*}} outs(%[[INIT]] :
// CHECK: sennit.multiply {{.*}} reads(%arg0 : tensor<300x32xf32>)
// BUFFERS-LABEL: @residual
// BUFFERS: sennit.pack_activations {{.*}} outs(%{{.*}} : memref<?xi8>){{$}}
// BUFFERS: memref.copy %arg0, %[[RESULT:.*]] :
// BUFFERS: %[[TILE:.*]] = memref.subview %[[RESULT]]
// BUFFERS: sennit.multiply {{.*}} reads(%arg0 {{.*}} outs(%[[TILE]]
func.func @residual(%x: tensor<300x32xf32>, %w: tensor<32x32xf32>) -> tensor<300x32xf32> {
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<300x32xf32>) rhs<f32>(%w : tensor<32x32xf32>) layout(nk)
         outs(%x : tensor<300x32xf32>) -> tensor<300x32xf32>
  return %r : tensor<300x32xf32>
}

// CHECK-LABEL: @shared
// CHECK: sennit.pack_activations
// CHECK-NOT: {{borrow\(|reads\(|pack_activations}}
func.func @shared(%x: tensor<300x32xf32>, %v: tensor<8x32xf32>, %w: tensor<8x32xf32>)
    -> (tensor<300x8xf32>, tensor<300x8xf32>) {
  %init = tensor.empty() : tensor<300x8xf32>
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<300x32xf32>) rhs<f32>(%v : tensor<8x32xf32>) layout(nk)
         outs(%init : tensor<300x8xf32>) -> tensor<300x8xf32>
  %s = sennit.matmul_mx lhs<f32>(%x : tensor<300x32xf32>) rhs<f32>(%w : tensor<8x32xf32>) layout(nk)
         outs(%init : tensor<300x8xf32>) -> tensor<300x8xf32>
  return %r, %s : tensor<300x8xf32>, tensor<300x8xf32>
}
