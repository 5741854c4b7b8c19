// RUN: sennit-opt %{source}/test/execution/Inputs/hfusion.mlir --sennit-import | FileCheck %s

// CHECK-LABEL: @mx
// CHECK: sennit.matmul_mx lhs<e4m3, e8m0, 1x32>(%arg0 {{.*}} scales %arg2 {{.*}}) rhs<e4m3, e8m0, 1x32>(%arg1 {{.*}} scales %arg3 {{.*}}) layout(kn) outs(%arg4

// CHECK-LABEL: @grid
// CHECK: %[[SCALES:.*]] = linalg.transpose ins(%arg3 : tensor<2x4xui8>)
// CHECK: sennit.matmul_mx lhs<e4m3, e8m0, 8x16>({{.*}}) rhs<e4m3, e8m0, 16x16>(%arg1 {{.*}} scales %[[SCALES]] : tensor<4x2xui8>)

// CHECK-LABEL: @group
// CHECK: linalg.reduce {{.*}} ins(%arg2
// CHECK: %[[CLEARED:.*]] = linalg.generic {{.*}} ins(%arg3,
// CHECK: arith.select
// CHECK: sennit.group_matmul lhs<f32>(%arg1 {{.*}}) rhs<f32>(%arg0 {{.*}}) layout(kn) counts(%arg2 : tensor<1xi64>) outs(%[[CLEARED]]

// CHECK-LABEL: @fp4_bytes
// CHECK: sennit.matmul_mx lhs<e2m1_pairs, e8m0, 1x32>({{.*}}) rhs<e5m2, e8m0, 1x32>

// CHECK-LABEL: @fp8_accumulator
// CHECK: %[[WIDE:.*]] = arith.extf %arg3
// CHECK: %[[SUM:.*]] = sennit.matmul_mx {{.*}} outs(%[[WIDE]] : tensor<1x1xf32>)
// CHECK: arith.truncf %[[SUM]]
