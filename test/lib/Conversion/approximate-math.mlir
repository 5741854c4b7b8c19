// RUN: sennit-opt %s --sennit-approximate-math | FileCheck %s

// CHECK-LABEL: @polynomials
// CHECK-NOT: {{math.(exp|tanh|erf|log) }}
// CHECK: llvm.intr.fmuladd
// CHECK-NOT: {{math.(exp|tanh|erf|log) }}
// CHECK: math.exp %arg1 : f64
func.func @polynomials(%x: vector<16xf32>, %y: f64) -> (vector<16xf32>, f64) {
  %0 = math.exp %x : vector<16xf32>
  %1 = math.tanh %0 : vector<16xf32>
  %2 = math.erf %1 : vector<16xf32>
  %3 = math.log %2 : vector<16xf32>
  %4 = math.exp %y : f64
  return %3, %4 : vector<16xf32>, f64
}

// CHECK-LABEL: @cube
// CHECK: %[[X:.*]] = arith.extf %arg0 : vector<16xf16> to vector<16xf32>
// CHECK: %[[SQUARE:.*]] = arith.mulf %[[X]], %[[X]]
// CHECK: %[[CUBE:.*]] = arith.mulf %[[SQUARE]], %[[X]]
// CHECK: arith.truncf %[[CUBE]]
func.func @cube(%x: vector<16xf16>) -> vector<16xf16> {
  %three = arith.constant dense<3.0> : vector<16xf16>
  %r = math.powf %x, %three : vector<16xf16>
  return %r : vector<16xf16>
}

// CHECK-LABEL: @large_exponent
// CHECK: math.powf
func.func @large_exponent(%x: f32) -> f32 {
  %nine = arith.constant 9.0 : f32
  %r = math.powf %x, %nine : f32
  return %r : f32
}
