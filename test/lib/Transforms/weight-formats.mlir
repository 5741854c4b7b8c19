// The GGUF block types and the affine types, through printing, checks, packing and streaming.
// RUN: sennit-opt %s --mlir-print-op-generic | sennit-opt --emit-bytecode | sennit-opt --sennit-pack --sennit-stream-weights | FileCheck %s
// RUN: sennit-opt %s --sennit-insert-checks | FileCheck %s --check-prefix=DYNAMIC
// RUN: sennit-opt %s --sennit-decompose | FileCheck %s --check-prefix=REFERENCE --implicit-check-not=sennit.matmul_mx --implicit-check-not=sennit.dequantize

// CHECK-LABEL: @arguments
// CHECK: sennit.pack_weights rhs<u8_affine, bf16, 1x40>(%arg1 : {{.*}} scales %arg2 : {{.*}} zero_points %arg3 : {{.*}} group_indices %arg4 : tensor<?xi32>) layout(nk) borrow
// DYNAMIC-LABEL: @arguments
// DYNAMIC: sennit.check {{.*}} expected rhs to have a group size that is a multiple of 16 or at least K = {}, got {}
// DYNAMIC: sennit.check {{.*}} expected rhs zero_points of shape
// DYNAMIC: sennit.check {{.*}} expected rhs group_indices of shape
// REFERENCE-LABEL: @arguments
// REFERENCE: sennit.check {{.*}} "group index {} is {}, but there are {} groups"
// REFERENCE: sennit.check {{.*}} "the group indices put more than {} values in group {}"
func.func @arguments(%x: tensor<4x?xf32>, %w: tensor<8x?xi8>, %s: tensor<8x?xbf16>, %z: tensor<8x?xi8>,
                     %g: tensor<?xi32>, %init: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x?xf32>)
         rhs<u8_affine, bf16, 1x40>(%w : tensor<8x?xi8> scales %s : tensor<8x?xbf16>
           zero_points %z : tensor<8x?xi8> group_indices %g : tensor<?xi32>)
         layout(nk) outs(%init : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

// CHECK-LABEL: @parameters
// CHECK-NEXT: sennit.load_weights ["w", "s", "", "", "g"] as<u4_affine, f16, 1x32> layout(nk)
func.func @parameters(%x: tensor<4x64xf32>, %init: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %w = sennit.parameter "w" : tensor<8x32xi8>
  %s = sennit.parameter "s" : tensor<8x2xf16>
  %g = sennit.parameter "g" : tensor<64xi32>
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x64xf32>)
         rhs<u4_affine, f16, 1x32>(%w : tensor<8x32xi8> scales %s : tensor<8x2xf16> group_indices %g : tensor<64xi32>)
         layout(nk) outs(%init : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

// Q6_K is exact in f32, so the matmul reads its blocks, but only as weights.
// CHECK-LABEL: @exact_dequantize
// CHECK: %[[VALUES:.*]] = sennit.dequantize from<q6_k>
// CHECK: sennit.pack_weights rhs<q6_k>(%arg0 :
// CHECK: sennit.pack_activations lhs<f32>(%[[VALUES]] :
// DYNAMIC-LABEL: @exact_dequantize
// DYNAMIC: sennit.check {{.*}} expected source rows of whole q6_k blocks of 210 bytes, got {} bytes
func.func @exact_dequantize(%w: tensor<8x?xi8>, %init: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %v = sennit.dequantize from<q6_k>(%w : tensor<8x?xi8>) -> tensor<8x?xf32>
  %r = sennit.matmul_mx lhs<f32>(%v : tensor<8x?xf32>) rhs<f32>(%v : tensor<8x?xf32>)
         layout(nk) outs(%init : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}

// Subtracting the minimum of Q4_K rounds.
// CHECK-LABEL: @inexact_dequantize
// CHECK: sennit.pack_weights rhs<f32>
func.func @inexact_dequantize(%x: tensor<4x256xf32>, %w: tensor<8x144xi8>, %init: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %v = sennit.dequantize from<q4_k>(%w : tensor<8x144xi8>) -> tensor<8x256xf32>
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x256xf32>) rhs<f32>(%v : tensor<8x256xf32>)
         layout(nk) outs(%init : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}
