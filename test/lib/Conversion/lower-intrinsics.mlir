// RUN: sennit-opt %s --sennit-lower-intrinsics --split-input-file --verify-diagnostics | FileCheck %s

// The profile gets the 8 x 16 x 4 multiplications of the whole loop in one call.
// CHECK: module attributes {sennit.intrinsics = 1 : i64}
// CHECK-LABEL: func.func @dot
// CHECK: llvm.call @sennit_enter_op
// CHECK: arith.constant 512 : index
// CHECK: llvm.call @sennit_record_intrinsic
// CHECK: scf.for
// CHECK: llvm.call_intrinsic "llvm.x86.avx512.vpdpbusd.512"
func.func @dot(%lhs: vector<4xi8>, %rhs: vector<16x4xi8>, %init: vector<16xi32>) -> vector<16xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %r = scf.for %k = %c0 to %c8 step %c1 iter_args(%acc = %init) -> vector<16xi32> {
    %next = isa.dot "avx512.vpdpbusd" %lhs, %rhs, %acc : vector<4xi8>, vector<16x4xi8>, vector<16xi32>
    scf.yield %next : vector<16xi32>
  }
  return %r : vector<16xi32>
}

// -----

// CHECK-LABEL: func.func @outer_products
// CHECK: %[[STATUS:.*]] = llvm.call @sennit_add_outer_products
// CHECK: sennit.try %[[STATUS]]
func.func @outer_products(%lhs: memref<9x5xf32>, %rhs: memref<9x7xf32>, %acc: memref<5x7xf32>) {
  isa.outer_products "sme2.fmopa" %lhs, %rhs : memref<9x5xf32>, memref<9x7xf32> outs(%acc : memref<5x7xf32>)
  return
}

// -----

func.func @tensors(%lhs: tensor<9x5xf32>, %rhs: tensor<9x7xf32>, %acc: tensor<5x7xf32>) -> tensor<5x7xf32> {
  // expected-error @+1 {{must be bufferized first}}
  %r = isa.outer_products "sme2.fmopa" %lhs, %rhs : tensor<9x5xf32>, tensor<9x7xf32>
         outs(%acc : tensor<5x7xf32>) -> tensor<5x7xf32>
  return %r : tensor<5x7xf32>
}
