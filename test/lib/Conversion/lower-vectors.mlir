// RUN: sennit-opt %s --sennit-lower-vectors | FileCheck %s --implicit-check-not=vector.transfer

// CHECK-LABEL: @dense_tile
// CHECK: vector.load {{.*}} vector<64xi8>
// CHECK-NOT: vector.load
func.func @dense_tile(%x: memref<32x4xi8>, %row: index) -> vector<16x4xi8> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i8
  %r = vector.transfer_read %x[%row, %c0], %zero {in_bounds = [true, true]} : memref<32x4xi8>, vector<16x4xi8>
  return %r : vector<16x4xi8>
}

// CHECK-LABEL: @strided_tile
// CHECK-COUNT-2: vector.store {{.*}} vector<4xf32>
func.func @strided_tile(%x: memref<8x8xf32>, %tile: vector<2x4xf32>, %row: index) {
  vector.transfer_write %tile, %x[%row, %row] {in_bounds = [true, true]} : vector<2x4xf32>, memref<8x8xf32>
  return
}

// CHECK-LABEL: @reduction
// CHECK-NOT: vector.multi_reduction
// CHECK-COUNT-2: arith.addf {{.*}} : vector<4xf32>
func.func @reduction(%x: vector<2x4xf32>, %init: vector<4xf32>) -> vector<4xf32> {
  %r = vector.multi_reduction <add>, %x, %init [0] : vector<2x4xf32> to vector<4xf32>
  return %r : vector<4xf32>
}
