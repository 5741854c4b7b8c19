// Each op prints as it is written, also through the generic form and bytecode.
// RUN: sennit-opt %s | sennit-opt | FileCheck %s
// RUN: sennit-opt %s --mlir-print-op-generic | sennit-opt | FileCheck %s
// RUN: sennit-opt %s --emit-bytecode | sennit-opt | FileCheck %s

// CHECK-LABEL: @models
func.func @models(%x: tensor<?x64xf32>, %w: tensor<8x16x32xi8>, %s: tensor<8x16x4xf8E4M3FN>,
                  %f: tensor<8xf32>, %counts: tensor<8xi64>, %rows: tensor<?xi32>, %init: tensor<?x16xbf16>) {
  // CHECK: sennit.parameter "dense" : tensor<64x16xf16>
  %dense = sennit.parameter "dense" : tensor<64x16xf16>
  // CHECK: sennit.quantize %arg0 to<e2m3, e8m0, 1x32> rule(rceil) : tensor<?x64xf32> -> tensor<?x64xf6E2M3FN>, tensor<?x2xui8>
  %q, %qs = sennit.quantize %x to<e2m3, e8m0, 1x32> rule(rceil)
              : tensor<?x64xf32> -> tensor<?x64xf6E2M3FN>, tensor<?x2xui8>
  // CHECK: sennit.dequantize from<e2m1_pairs, e4m3, 1x16>(%arg1 : {{.*}} scales %arg2 : {{.*}} factor %arg3 : tensor<8xf32>) -> tensor<8x16x64xf32>
  %d = sennit.dequantize from<e2m1_pairs, e4m3, 1x16>(%w : tensor<8x16x32xi8>
         scales %s : tensor<8x16x4xf8E4M3FN> factor %f : tensor<8xf32>) -> tensor<8x16x64xf32>
  // CHECK: sennit.matmul_mx lhs<e2m3, e8m0, 1x32>({{.*}}) rhs<f16>({{.*}}) layout(kn) outs(%arg6 : tensor<?x16xbf16>) -> tensor<?x16xbf16>
  %p = sennit.matmul_mx lhs<e2m3, e8m0, 1x32>(%q : tensor<?x64xf6E2M3FN> scales %qs : tensor<?x2xui8>)
         rhs<f16>(%dense : tensor<64x16xf16>) layout(kn) outs(%init : tensor<?x16xbf16>) -> tensor<?x16xbf16>
  // CHECK: sennit.group_matmul lhs<f32>({{.*}}) layout(nk) counts(%arg4 : tensor<8xi64>) gather(%arg5 : tensor<?xi32>) outs
  %g = sennit.group_matmul lhs<f32>(%x : tensor<?x64xf32>) rhs<f32>(%d : tensor<8x16x64xf32>) layout(nk)
         counts(%counts : tensor<8xi64>) gather(%rows : tensor<?xi32>)
         outs(%init : tensor<?x16xbf16>) -> tensor<?x16xbf16>
  return
}

// CHECK-LABEL: @packed_ops
func.func @packed_ops(%x: memref<4x64xf32>, %w: memref<64x16xbf16>, %out: memref<4x16xf32>, %i: index,
                 %is_valid: i1, %status: i32) {
  // CHECK: sennit.packed_weights_bytes rhs<bf16>(%arg1 : memref<64x16xbf16>) layout(kn) borrow
  %rhs_bytes = sennit.packed_weights_bytes rhs<bf16>(%w : memref<64x16xbf16>) layout(kn) borrow
  %rhs = memref.alloc(%rhs_bytes) : memref<?xi8>
  // CHECK: sennit.pack_weights rhs<bf16>(%arg1 : memref<64x16xbf16>) layout(kn) borrow outs(%[[RHS:.*]] : memref<?xi8>)
  sennit.pack_weights rhs<bf16>(%w : memref<64x16xbf16>) layout(kn) borrow outs(%rhs : memref<?xi8>)
  // CHECK: sennit.packed_activations_bytes lhs<f32>({{.*}}) quantize<e4m3, e8m0, 1x32> rule(even) for<bf16>
  %lhs_bytes = sennit.packed_activations_bytes lhs<f32>(%x : memref<4x64xf32>) quantize<e4m3, e8m0, 1x32> rule(even)
                 for<bf16>
  %lhs = memref.alloc(%lhs_bytes) : memref<?xi8>
  // CHECK: sennit.pack_activations lhs<f32>({{.*}}) quantize<e4m3, e8m0, 1x32> rule(even) for<bf16> outs(%{{.*}} : memref<?xi8>)
  sennit.pack_activations lhs<f32>(%x : memref<4x64xf32>) quantize<e4m3, e8m0, 1x32> rule(even)
    for<bf16> outs(%lhs : memref<?xi8>)
  // CHECK: sennit.plan {{.*}} {rows = 8 : i64} : memref<?xi8>, memref<?xi8> -> memref<?x5xindex>
  %plan = sennit.plan %lhs, %rhs {rows = 8} : memref<?xi8>, memref<?xi8> -> memref<?x5xindex>
  // CHECK: sennit.multiply {{.*}} item[%arg3, %arg3, %arg3] overwrite outs(%arg2 : memref<4x16xf32>)
  sennit.multiply %lhs, %rhs : memref<?xi8>, memref<?xi8> item[%i, %i, %i] overwrite outs(%out : memref<4x16xf32>)
  // CHECK: sennit.matmul_packed lhs<f32>({{.*}}) rhs(%[[RHS]] : memref<?xi8>) outs(%arg2 : memref<4x16xf32>)
  sennit.matmul_packed lhs<f32>(%x : memref<4x64xf32>) rhs(%rhs : memref<?xi8>) outs(%out : memref<4x16xf32>)
  // CHECK: sennit.check %arg4, "got {}"(%arg3)
  sennit.check %is_valid, "got {}"(%i)
  // CHECK: sennit.try %arg5 using(%arg2 : memref<4x16xf32>)
  sennit.try %status using(%out : memref<4x16xf32>)
  return
}

// CHECK-LABEL: @optional_arrow
// CHECK: hfusion.group_matmul {{.*}} outs(%arg3 : tensor<5x4xf32>) -> tensor<5x4xf32>
func.func @optional_arrow(%w: tensor<2x8x4xbf16>, %x: tensor<5x8xbf16>, %c: tensor<2xi32>, %out: tensor<5x4xf32>) {
  %r = hfusion.group_matmul ins(%w, %x, %c : tensor<2x8x4xbf16>, tensor<5x8xbf16>, tensor<2xi32>)
                            outs(%out : tensor<5x4xf32>)
  return
}
