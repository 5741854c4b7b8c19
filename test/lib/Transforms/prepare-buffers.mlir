// RUN: sennit-opt %s --sennit-prepare-buffers | FileCheck %s

// CHECK: @f(%arg0: tensor<8xf32> {bufferization.writable = false})
// CHECK: linalg.fill
// CHECK: %[[FIRST:.*]] = tensor.empty
// CHECK-NEXT: linalg.add {{.*}} outs(%[[FIRST]]
// CHECK: %[[SECOND:.*]] = tensor.empty
// CHECK-NEXT: linalg.mul {{.*}} outs(%[[SECOND]]
func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {
  %twos = arith.constant dense<2.0> : tensor<8xf32>
  %empty = tensor.empty() : tensor<8xf32>
  %sum = linalg.add ins(%x, %twos : tensor<8xf32>, tensor<8xf32>) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  %r = linalg.mul ins(%x, %sum : tensor<8xf32>, tensor<8xf32>) outs(%empty : tensor<8xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}
