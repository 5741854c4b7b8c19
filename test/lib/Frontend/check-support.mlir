// RUN: sennit-opt %s --sennit-pipeline --split-input-file --verify-diagnostics

func.func @dialect(%x: f32) {
  // expected-error @below {{'vector.print' op cannot be lowered}}
  vector.print %x : f32
  return
}

// -----

func.func @torch(%q: tensor<1x4x8xf32>) -> tensor<1x4x8xf32> {
  // expected-error @below {{load the model with attn_implementation="eager"}}
  %r = tm_tensor.attention ins(%q, %q, %q : tensor<1x4x8xf32>, tensor<1x4x8xf32>, tensor<1x4x8xf32>)
         outs(%q : tensor<1x4x8xf32>) -> tensor<1x4x8xf32>
  return %r : tensor<1x4x8xf32>
}

// -----

func.func @torch_in_generic_form(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{'tm_tensor.scan' op cannot be lowered: write cumsum as a matmul}}
  %r = "tm_tensor.scan"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
func.func @unused_global() {
  return
}

// -----

func.func private @elsewhere()
func.func @external() {
  // expected-error @below {{@elsewhere is recursive or has no body}}
  call @elsewhere() : () -> ()
  return
}

// -----

// expected-error @below {{has the unsupported type 'tensor<*xf32>'}}
func.func @unranked(%x: tensor<*xf32>) {
  return
}

// -----

// expected-error @below {{cannot take or return 'tensor<4xi4>'}}
func.func @no_storage(%x: tensor<4xi4>) {
  return
}

// -----

// expected-error @below {{has branches}}
func.func @branches() {
  cf.br ^end
^end:
  return
}

// -----

func.func @elided() -> tensor<4xf32> {
  // expected-error @below {{refers to the resource 'gone', which the file does not contain}}
  %c = arith.constant dense_resource<gone> : tensor<4xf32>
  return %c : tensor<4xf32>
}

// -----

func.func @short() -> tensor<4xf32> {
  // expected-error @below {{needs 16 bytes, but the resource 'short' has 4}}
  %c = arith.constant dense_resource<short> : tensor<4xf32>
  return %c : tensor<4xf32>
}
{-# dialect_resources: { builtin: { short: "0x0400000000000000" } } #-}

// -----

func.func @rounding(%x: f32) -> bf16 {
  // expected-error @below {{can round to 'bf16' only to nearest even}}
  %r = arith.truncf %x upward : f32 to bf16
  return %r : bf16
}

// -----

func.func @no_bufferization(%x: tensor<4xf32>, %i: tensor<2x1xindex>, %y: tensor<2x1xf32>) -> tensor<4xf32> {
  // expected-error @below {{'tensor.scatter' op cannot be lowered}}
  %r = tensor.scatter %y into %x[%i] scatter_dims([0]) unique
         : (tensor<2x1xf32>, tensor<4xf32>, tensor<2x1xindex>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

func.func @integer_softmax(%x: tensor<4xi32>) -> tensor<4xi32> {
  // expected-error @below {{'linalg.softmax' op cannot be lowered}}
  %r = linalg.softmax dimension(0) ins(%x : tensor<4xi32>) outs(%x : tensor<4xi32>) -> tensor<4xi32>
  return %r : tensor<4xi32>
}

// -----

func.func @vector_division(%x: vector<4xi32>) -> vector<4xi32> {
  // expected-error @below {{cannot be checked for a divisor of zero}}
  %r = arith.divsi %x, %x : vector<4xi32>
  return %r : vector<4xi32>
}

// -----

func.func @already_packed(%w: tensor<4xi64>) -> tensor<?xi8> {
  // expected-error @below {{is made by the pipeline}}
  %r = sennit.pack_weights rhs<bf16>(%w : tensor<4xi64>) layout(kn) -> tensor<?xi8>
  return %r : tensor<?xi8>
}
