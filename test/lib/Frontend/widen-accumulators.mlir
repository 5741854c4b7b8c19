// RUN: sennit-opt %s --sennit-widen-accumulators | FileCheck %s --check-prefixes=CHECK,DEFAULT
// RUN: sennit-opt %s --sennit-widen-accumulators=before-schedule | FileCheck %s --check-prefixes=CHECK,SCHEDULE
// RUN: sennit-opt %s --sennit-widen-accumulators=reference | FileCheck %s --check-prefixes=CHECK,REFERENCE

// CHECK-LABEL: @named_op
// DEFAULT: arith.extf %{{.*}} : bf16 to f32
// DEFAULT: linalg.dot {{.*}} -> tensor<f32>
// DEFAULT: arith.truncf %{{.*}} : f32 to bf16
// SCHEDULE-NEXT: arith.extf %arg1 : tensor<bf16> to tensor<f32>
// SCHEDULE-NEXT: linalg.dot {{.*}} -> tensor<f32>
// SCHEDULE-NEXT: arith.truncf %{{.*}} : tensor<f32> to tensor<bf16>
// REFERENCE: linalg.dot {{.*}} -> tensor<f64>
func.func @named_op(%x: tensor<64xbf16>, %init: tensor<bf16>) -> tensor<bf16> {
  %r = linalg.dot ins(%x, %x : tensor<64xbf16>, tensor<64xbf16>) outs(%init : tensor<bf16>) -> tensor<bf16>
  return %r : tensor<bf16>
}

// CHECK-LABEL: @dynamic_length
// DEFAULT: linalg.reduce {{.*}} outs(%{{.*}} : tensor<f64>)
// DEFAULT: arith.mulf {{.*}} : f32
// DEFAULT: arith.addf {{.*}} : f64
// SCHEDULE-NOT: f64
// REFERENCE: arith.mulf {{.*}} : f64
func.func @dynamic_length(%x: tensor<?xf32>, %init: tensor<f32>) -> tensor<f32> {
  %r = linalg.reduce ins(%x : tensor<?xf32>) outs(%init : tensor<f32>) dimensions = [0]
    (%element: f32, %acc: f32) {
      %square = arith.mulf %element, %element : f32
      %sum = arith.addf %square, %acc : f32
      linalg.yield %sum : f32
    }
  return %r : tensor<f32>
}

// CHECK-LABEL: @maximum_is_exact
// CHECK-NOT: arith.extf
// CHECK: return
func.func @maximum_is_exact(%x: tensor<?xf16>, %init: tensor<f16>) -> tensor<f16> {
  %r = linalg.reduce { arith.maximumf } ins(%x : tensor<?xf16>) outs(%init : tensor<f16>) dimensions = [0]
  return %r : tensor<f16>
}
