// RUN: sennit-opt %s --sennit-lower-tosa --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not='= tosa.'

// No folder runs, so a product with zero is still computed.
// CHECK-LABEL: @multiply_by_zero
// CHECK: arith.mulf
func.func @multiply_by_zero(%x: tensor<3xf32>) -> tensor<3xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<3xf32>} : () -> tensor<3xf32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %r = tosa.mul %x, %zero, %shift : (tensor<3xf32>, tensor<3xf32>, tensor<1xi8>) -> tensor<3xf32>
  return %r : tensor<3xf32>
}

// -----

// Unsigned tensors are bitcast only where they enter and leave a chain of TOSA ops. Dynamic sizes
// that are known to be equal need no run-time broadcast.
// CHECK-LABEL: @unsigned_chain
// CHECK: tensor.bitcast %arg0 : tensor<?xui8> to tensor<?xi8>
// CHECK: arith.xori
// CHECK-NOT: {{tensor.extract|to tensor<\?xui8>}}
// CHECK: arith.maxui
// CHECK: tensor.bitcast %{{.*}} : tensor<?xi8> to tensor<?xui8>
func.func @unsigned_chain(%x: tensor<?xui8>) -> tensor<?xui8> {
  %inverted = tosa.bitwise_not %x : (tensor<?xui8>) -> tensor<?xui8>
  %r = tosa.maximum %x, %inverted : (tensor<?xui8>, tensor<?xui8>) -> tensor<?xui8>
  return %r : tensor<?xui8>
}

// -----

// CHECK-LABEL: @dynamic_broadcast
// CHECK: sennit.check %{{.*}}, "'tosa.add' op cannot broadcast size {} to {} in dimension 0"
// CHECK: tensor.extract %arg0
func.func @dynamic_broadcast(%x: tensor<?xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %r = tosa.add %x, %y : (tensor<?xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

func.func @quantized(%x: tensor<4x!quant.uniform<i8:f32, 0.5>>) {
  // expected-error @+1 {{'tosa.abs' op does not support the element type !quant.uniform}}
  %r = tosa.abs %x : (tensor<4x!quant.uniform<i8:f32, 0.5>>) -> tensor<4x!quant.uniform<i8:f32, 0.5>>
  return
}

// -----

func.func @unranked_argument(%x: tensor<*xf32>) {
  // expected-error @+1 {{'tosa.abs' op needs a rank for operand 0}}
  %r = tosa.abs %x : (tensor<*xf32>) -> tensor<*xf32>
  return
}

// -----

func.func @contradictory_result(%x: tensor<3xf32>) {
  %hidden = tosa.abs %x : (tensor<3xf32>) -> tensor<?xf32>
  // expected-error @+1 {{computes a tensor<3xf32>, but declares a tensor<4xf32>}}
  %r = tosa.abs %hidden : (tensor<?xf32>) -> tensor<4xf32>
  return
}

// -----

// CHECK-LABEL: @unsigned_resource
// CHECK: arith.constant dense_resource<bytes> : tensor<2xi8>
// CHECK: arith.uitofp
func.func @unsigned_resource() -> tensor<2xf32> {
  %bytes = "tosa.const"() {values = dense_resource<bytes> : tensor<2xui8>} : () -> tensor<2xui8>
  %r = tosa.cast %bytes : (tensor<2xui8>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
{-# dialect_resources: { builtin: { bytes: "0x0100000001FF" } } #-}
