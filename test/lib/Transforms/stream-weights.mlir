// RUN: sennit-opt %s --sennit-stream-weights | FileCheck %s

// CHECK-LABEL: @stored
// CHECK-NEXT: sennit.load_weights ["w", "s"] as<e4m3, e8m0, 1x32> layout(kn) -> tensor<?xi8>
// CHECK-NEXT: return
func.func @stored() -> tensor<?xi8> {
  %w = sennit.parameter "w" : tensor<3x64x8xi8>
  %s = sennit.parameter "s" : tensor<3x8x2xi8>
  %p = sennit.pack_weights rhs<e4m3, e8m0, 1x32>(%w : tensor<3x64x8xi8> scales %s : tensor<3x8x2xi8>)
         layout(kn) -> tensor<?xi8>
  return %p : tensor<?xi8>
}

// CHECK-LABEL: @requantized
// CHECK-NEXT: sennit.load_weights ["w", "s"] as<e4m3, f32, 8x64> layout(nk) quantize<e2m1_pairs, e8m0, 1x32> rule(rceil)
// CHECK-NEXT: return
func.func @requantized() -> tensor<?xi8> {
  %w = sennit.parameter "w" : tensor<8x64xi8>
  %s = sennit.parameter "s" : tensor<1x1xf32>
  %f = sennit.dequantize from<e4m3, f32, 8x64>(%w : tensor<8x64xi8> scales %s : tensor<1x1xf32>) -> tensor<8x64xf32>
  %q:2 = sennit.quantize %f to<e2m1_pairs, e8m0, 1x32> rule(rceil) : tensor<8x64xf32> -> tensor<8x32xi8>, tensor<8x2xi8>
  %p = sennit.pack_weights rhs<e2m1_pairs, e8m0, 1x32>(%q#0 : tensor<8x32xi8> scales %q#1 : tensor<8x2xi8>)
         layout(nk) -> tensor<?xi8>
  return %p : tensor<?xi8>
}

// CHECK-LABEL: @scales_from_the_caller
// CHECK: sennit.pack_weights
func.func @scales_from_the_caller(%s: tensor<8x2xi8>) -> tensor<?xi8> {
  %w = sennit.parameter "w" : tensor<8x64xi8>
  %p = sennit.pack_weights rhs<e4m3, e8m0, 1x32>(%w : tensor<8x64xi8> scales %s : tensor<8x2xi8>)
         layout(nk) -> tensor<?xi8>
  return %p : tensor<?xi8>
}
