// RUN: sennit-opt %s --sennit-describe --split-input-file | FileCheck %s

// CHECK: func.func @scalars.call(%arg0: tensor<f32>) -> tensor<f32>
// CHECK-SAME: sennit.part_of = "scalars", sennit.signature = @[[SIGNATURE:.*]]}
// CHECK: llvm.mlir.global private constant @[[SIGNATURE]](
// CHECK-NOT: @scalars.shapes
func.func @scalars(%x: f32) -> f32 {
  return %x : f32
}

// -----

// The sizes come from the arguments' alone, with none of the work.
// CHECK-LABEL: func.func @dynamic.shapes(%arg0: tensor<?x64xf32>) -> (index, index)
// CHECK-NOT: sennit.quantize
// CHECK: %[[ROWS:.*]] = tensor.dim %arg0
// CHECK-NEXT: return %[[ROWS]], %c2
func.func @dynamic(%x: tensor<?x64xf32>) -> tensor<?x2xi8> {
  %q, %s = sennit.quantize %x to<e4m3, e8m0, 1x32> : tensor<?x64xf32> -> tensor<?x64xi8>, tensor<?x2xi8>
  return %s : tensor<?x2xi8>
}
