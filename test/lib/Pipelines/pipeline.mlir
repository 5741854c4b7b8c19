// The whole pipeline leaves LLVM IR that calls nothing but the runtime, and copies no result.
// DEFINE: %{check} = FileCheck %s --implicit-check-not=malloc --implicit-check-not=abort --implicit-check-not=memcpy
// RUN: sennit-opt %s --sennit-pipeline | mlir-translate --mlir-to-llvmir | %{check} --check-prefixes=CHECK,MACRO
// RUN: sennit-opt %s --sennit-pipeline=mm-map-mode=core_op | mlir-translate --mlir-to-llvmir | %{check} --check-prefixes=CHECK,CORE
// RUN: sennit-opt %s --sennit-pipeline=reference | mlir-translate --mlir-to-llvmir \
// RUN:   | %{check} --check-prefix=REFERENCE --implicit-check-not=sennit_pack --implicit-check-not=sennit_quantize
// RUN: sennit-opt %s --sennit-pipeline="rows=8 columns=32" --mlir-print-ir-after=sennit-tile 2>&1 | FileCheck %s --check-prefix=PINNED

// CHECK: @layer_program = constant
// CHECK: define internal i32 @layer.load(
// CHECK: call i32 @sennit_constants_array(
// CHECK: call i32 @sennit_constants_weights(
// CHECK: define internal i32 @layer.shapes(
// CHECK: define internal i32 @layer.call(
// CHECK-NOT: call i32 @sennit_{{constants|pack}}_weights(
// MACRO: call i32 @sennit_borrow_activations(
// MACRO: call i32 @sennit_parallel_for({{.*}} @layer.call.task
// MACRO: define internal i32 @layer.call.task(
// MACRO: call i32 @sennit_multiply_block(
// CORE: call i32 @sennit_matmul_packed(
// CORE-NOT: sennit_parallel_for
// REFERENCE: fmul double
// PINNED: sennit.plan {{.*}} {columns = 32 : i64, rows = 8 : i64}
func.func @layer(%x: tensor<?x64xbf16>) -> tensor<?x16xf32> {
  %w = sennit.parameter "w" : tensor<16x64xf32>
  %q, %s = sennit.quantize %w to<e4m3, e8m0, 1x32> : tensor<16x64xf32> -> tensor<16x64xf8E4M3FN>, tensor<16x2xi8>
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x64xbf16>
  %init = tensor.empty(%rows) : tensor<?x16xf32>
  %r = sennit.matmul_mx lhs<bf16>(%x : tensor<?x64xbf16>)
         rhs<e4m3, e8m0, 1x32>(%q : tensor<16x64xf8E4M3FN> scales %s : tensor<16x2xi8>) layout(nk)
         outs(%init : tensor<?x16xf32>) -> tensor<?x16xf32>
  return %r : tensor<?x16xf32>
}
