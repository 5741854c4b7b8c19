// RUN: sennit-opt %s --sennit-vectorize | FileCheck %s
// RUN: sennit-opt %s --sennit-vectorize --sennit-approximate-math | FileCheck %s --check-prefix=POLYNOMIAL

// CHECK-LABEL: func.func @elementwise
// CHECK: scf.forall
// CHECK:   llvm.load {{.*}} -> vector<16xf32>
// CHECK-NOT: llvm.load
// CHECK:   math.exp %{{.*}} : vector<16xf32>
// CHECK:   llvm.store
// CHECK:   llvm.intr.masked.load
// CHECK:   llvm.intr.masked.store
// POLYNOMIAL-NOT: math.exp
// POLYNOMIAL: llvm.intr.fmuladd({{.*}} -> vector<16xf32>
// POLYNOMIAL-NOT: math.exp
func.func @elementwise(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.exp ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}

// Too little work for threads, and no remainder.
// CHECK-LABEL: func.func @row_sums
// CHECK-NOT: scf.forall
// CHECK: scf.for {{.*}} -> (vector<16xf32>)
// CHECK-NOT: masked
// CHECK: vector.shuffle
// CHECK: llvm.store %{{.*}} : f32
func.func @row_sums(%x: memref<4x64xf32>, %y: memref<4xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<4x64xf32>) outs(%y : memref<4xf32>) dimensions = [1]
  return
}

// CHECK-LABEL: func.func @column_sums
// CHECK: scf.for {{.*}} -> (vector<16xf32>)
// CHECK-NOT: vector.shuffle
// CHECK: llvm.store %{{.*}} : vector<16xf32>
func.func @column_sums(%x: memref<4x64xf32>, %y: memref<64xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<4x64xf32>) outs(%y : memref<64xf32>) dimensions = [0]
  return
}

// CHECK-LABEL: func.func @transpose
// CHECK: llvm.intr.masked.gather
func.func @transpose(%x: memref<32x64xf32>, %y: memref<64x32xf32>) {
  linalg.transpose ins(%x : memref<32x64xf32>) outs(%y : memref<64x32xf32>) permutation = [1, 0]
  return
}

// Inactive lanes divide by one.
// CHECK-LABEL: func.func @division
// CHECK: arith.select
// CHECK-NEXT: %[[DIVISOR:.*]] = arith.select
// CHECK-NEXT: arith.divsi %{{.*}}, %[[DIVISOR]] : vector<16xi32>
func.func @division(%x: memref<5xi32>, %y: memref<5xi32>) {
  linalg.div ins(%x, %y : memref<5xi32>, memref<5xi32>) outs(%y : memref<5xi32>)
  return
}
