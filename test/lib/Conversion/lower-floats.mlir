// RUN: sennit-opt %s --sennit-lower-floats | FileCheck %s --implicit-check-not=bf16 --implicit-check-not=unrealized

// CHECK-LABEL: @types(%arg0: tensor<4xi8>, %arg1: tensor<4xi8>) -> (tensor<2xi8>, i16)
// CHECK: arith.constant dense<[1, 15]> : tensor<2xi8>
// CHECK: arith.constant 16256 : i16
func.func @types(%a: tensor<4xf6E2M3FN>, %b: tensor<4xui8>) -> (tensor<2xf4E2M1FN>, bf16) {
  %dense = arith.constant dense<[0.5, -6.0]> : tensor<2xf4E2M1FN>
  %one = arith.constant 1.0 : bf16
  return %dense, %one : tensor<2xf4E2M1FN>, bf16
}

// CHECK-LABEL: @arithmetic(%arg0: i16) -> i16
// CHECK: arith.addf {{.*}} : f32
// CHECK: arith.trunci {{.*}} : i32 to i16
func.func @arithmetic(%x: bf16) -> bf16 {
  %r = arith.addf %x, %x : bf16
  return %r : bf16
}

// CHECK-LABEL: @scaling(%arg0: i8, %arg1: i8) -> f32
// CHECK-COUNT-2: tensor.extract {{.*}} : tensor<256xf32>
// CHECK: arith.mulf
func.func @scaling(%x: f4E2M1FN, %scale: f8E8M0FNU) -> f32 {
  %r = arith.scaling_extf %x, %scale : f4E2M1FN, f8E8M0FNU to f32
  return %r : f32
}
