// RUN: sennit-opt %s --sennit-lower-math | FileCheck %s

// CHECK-LABEL: func.func @f
// CHECK: call @expm1f(%arg0)
// CHECK: %[[ROOT:.*]] = llvm.intr.sqrt
// CHECK: %[[RECIPROCAL:.*]] = arith.divf %{{.*}}, %[[ROOT]]
// CHECK: %[[BELOW:.*]] = llvm.intr.minimum(%[[RECIPROCAL]], %arg2)
// CHECK: llvm.intr.maximum(%[[BELOW]], %arg1)
// CHECK: math.copysign
func.func @f(%x: f32, %low: f32, %high: f32) -> f32 {
  %a = math.expm1 %x : f32
  %b = math.rsqrt %a : f32
  %c = math.clampf %b to [%low, %high] : f32
  %r = math.copysign %c, %x : f32
  return %r : f32
}
