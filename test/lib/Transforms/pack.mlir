// RUN: sennit-opt %{source}/test/execution/Inputs/sennit.mlir --sennit-pack | FileCheck %s
// RUN: sennit-opt %{source}/test/execution/Inputs/sennit.mlir --sennit-pack=mm-map-mode=core_op \
// RUN:   | FileCheck %s --check-prefix=CORE --implicit-check-not=pack_activations
// RUN: sennit-opt %s --sennit-pack | FileCheck %s --check-prefix=INEXACT

// A zero init is never read.
// CHECK-LABEL: @block_scaled
// CHECK: %[[BYTES:.*]] = sennit.packed_weights_bytes rhs<e4m3, f32, 128x128>{{.*}} borrow
// CHECK: %[[INIT:.*]] = tensor.empty(%[[BYTES]])
// CHECK: %[[RHS:.*]] = sennit.pack_weights rhs<e4m3, f32, 128x128>{{.*}} borrow outs(%[[INIT]] :
// CHECK: %[[EMPTY:.*]] = tensor.empty
// CHECK: %[[LHS:.*]] = sennit.pack_activations lhs<f32>({{.*}}) for<e4m3, f32, 128x128>
// CHECK: sennit.multiply %[[LHS]], %[[RHS]] {{.*}} overwrite outs(%[[EMPTY]]
// CORE-LABEL: @block_scaled
// CORE: %[[RHS:.*]] = sennit.pack_weights
// CORE: sennit.matmul_packed lhs<f32>({{.*}}) rhs(%[[RHS]] : tensor<?xi8>) overwrite

// CHECK-LABEL: @fake_quantized
// CHECK-NOT: sennit.dequantize
// CHECK: sennit.pack_weights rhs<e2m1_pairs, e8m0, 1x32>
// CHECK: sennit.pack_activations lhs<f32>(%arg0 : tensor<?x96xf32>) quantize<e4m3, e8m0, 1x32> rule(even)

// Gate and up share their activations.
// CHECK-LABEL: @gated
// CHECK-NOT: sennit.quantize
// CHECK: %[[LHS:.*]] = sennit.pack_activations {{.*}} counts({{.*}}) gather({{.*}}) quantize<i8, f32, 1x32>
// CHECK: sennit.multiply %[[LHS]],
// CHECK: sennit.multiply %[[LHS]],

// CHECK-LABEL: @views
// CHECK: scf.for
// CHECK: sennit.pack_weights
// CHECK: sennit.multiply {{.*}} tensor<?xi8> outs

// Weights are hoisted out of a loop that they do not depend on.
// CHECK-LABEL: @batched
// CHECK: sennit.pack_weights {{.*}} layout({{..}}) outs(
// CHECK: scf.forall

// Dequantizing with f32 scales is inexact, so it is not folded.
// INEXACT: %[[WEIGHTS:.*]] = sennit.dequantize
// INEXACT: sennit.pack_weights rhs<f32>(%[[WEIGHTS]]
func.func @inexact_dequantize(%x: tensor<4x32xf32>, %q: tensor<8x32xi8>, %s: tensor<8x1xf32>, %init: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %w = sennit.dequantize from<i8, f32, 1x32>(%q : tensor<8x32xi8> scales %s : tensor<8x1xf32>) -> tensor<8x32xf32>
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x32xf32>) rhs<f32>(%w : tensor<8x32xf32>) layout(nk)
         outs(%init : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}
