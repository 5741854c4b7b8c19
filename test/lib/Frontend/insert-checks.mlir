// RUN: sennit-opt %s --sennit-insert-checks --canonicalize --cse | FileCheck %s

// CHECK-LABEL: @matmul
// CHECK: %[[K:.*]] = tensor.dim %arg0, %c1
// CHECK: %[[AGREE:.*]] = arith.cmpi eq, %[[K]], %c64
// CHECK: sennit.check %[[AGREE]], "'sennit.matmul_mx' op expected rhs of shape {}x{}, got {}x{}"(%[[K]], %c8, %c64, %c8)
// CHECK-NEXT: sennit.matmul_mx
func.func @matmul(%x: tensor<4x?xf32>, %w: tensor<64x8xf32>, %init: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %r = sennit.matmul_mx lhs<f32>(%x : tensor<4x?xf32>) rhs<f32>(%w : tensor<64x8xf32>) layout(kn)
         outs(%init : tensor<4x8xf32>) -> tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

// CHECK-LABEL: @pairs
// CHECK: sennit.check {{.*}} expected an even K
func.func @pairs(%x: tensor<4x?xf32>) -> tensor<4x?xi8> {
  %q, %s = sennit.quantize %x to<e2m1_pairs, e8m0, 1x32> : tensor<4x?xf32> -> tensor<4x?xi8>, tensor<4x?xi8>
  return %q : tensor<4x?xi8>
}

// CHECK-LABEL: @window
// CHECK: sennit.check {{.*}} "'linalg.conv_1d' op index {} is out of bounds for size {}"
func.func @window(%x: tensor<?xf32>, %w: tensor<3xf32>, %init: tensor<8xf32>) -> tensor<8xf32> {
  %r = linalg.conv_1d ins(%x, %w : tensor<?xf32>, tensor<3xf32>) outs(%init : tensor<8xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// CHECK-LABEL: @shapes
// CHECK: sennit.check {{.*}} "'tensor.cast' op gives a size of {} where its result type has {}"
// CHECK: sennit.check {{.*}} "'tensor.expand_shape' op expected source of shape {}, got {}"
// CHECK: sennit.check {{.*}} "'tensor.insert_slice' op slice of {} from {} by {} is out of bounds
// CHECK: sennit.check {{.*}} "'tensor.insert_slice' op expected source of shape {}, got {}"
func.func @shapes(%x: tensor<?xf32>, %y: tensor<?xf32>, %n: index) -> (tensor<4xf32>, tensor<?x2xf32>, tensor<?xf32>) {
  %a = tensor.cast %x : tensor<?xf32> to tensor<4xf32>
  %b = tensor.expand_shape %y [[0, 1]] output_shape [%n, 2] : tensor<?xf32> into tensor<?x2xf32>
  %c = tensor.insert_slice %x into %y[1] [%n] [1] : tensor<?xf32> into tensor<?xf32>
  return %a, %b, %c : tensor<4xf32>, tensor<?x2xf32>, tensor<?xf32>
}

// CHECK-LABEL: @static
// CHECK-NOT: sennit.check
func.func @static(%x: tensor<8xi32>) -> i32 {
  %c1 = arith.constant 1 : index
  %three = arith.constant 3 : i32
  %slice = tensor.extract_slice %x[2] [3] [2] : tensor<8xi32> to tensor<3xi32>
  %value = tensor.extract %slice[%c1] : tensor<3xi32>
  %r = arith.divsi %value, %three : i32
  return %r : i32
}
