// The models that the execution tests run, as raising leaves them.
// RUN: sennit-opt %{source}/test/execution/Inputs/linalg.mlir --sennit-pipeline --mlir-disable-threading \
// RUN:   --mlir-print-ir-before=sennit-pack -o /dev/null 2>&1 | FileCheck %s

// The narrower operand is widened, since the kernels for f32 would sum in f32.
// CHECK-LABEL: @doubles.call
// CHECK: arith.extf
// CHECK: sennit.matmul_mx lhs<f64>{{.*}} rhs<f64>(%arg1

// CHECK-LABEL: @matvec.call
// CHECK: sennit.matmul_mx lhs<f16>(%{{.*}} : tensor<1x?xf16>) rhs<bf16>(%arg0 {{.*}} layout(nk)

// CHECK-LABEL: @batches.call
// CHECK: sennit.group_matmul lhs<f16>{{.*}} rhs<i8>(%arg1 {{.*}} layout(kn)

// CHECK-LABEL: @linear.call
// CHECK-NOT: linalg.generic
// CHECK: sennit.matmul_mx lhs<f32>(%{{.*}} : tensor<38x40xf32>) rhs<bf16>(%arg1 {{.*}} layout(nk)

// Heads are read without a copy.
// CHECK-LABEL: @attention.call
// CHECK-NOT: linalg.generic
// CHECK: scf.forall (%[[HEAD:.*]]) in (9)
// CHECK: tensor.extract_slice %arg0[0, %[[HEAD]], 0]
// CHECK: sennit.matmul_mx
// CHECK: sennit.batches

// CHECK-LABEL: @unsigned_by_signed.call
// CHECK: sennit.matmul_mx lhs<u8>(%arg0 {{.*}} rhs<i8>(%arg1 {{.*}} -> tensor<?x?xi32>

// CHECK-LABEL: @zero_points.call
// CHECK: sennit.matmul_mx lhs<i8>(%arg0 {{.*}} rhs<i8>(%arg1

// CHECK-LABEL: @scaling_extf.call
// CHECK-NOT: linalg.generic
// CHECK: sennit.matmul_mx lhs<f32>(%arg0 {{.*}} rhs<e2m1, e8m0, 1x32>(%arg1 {{.*}} scales %arg2

// CHECK-LABEL: @scaling_by_column.call
// CHECK: arith.scaling_extf
// CHECK: sennit.matmul_mx lhs<f32>(%arg0 {{.*}} rhs<f32>

// CHECK-LABEL: @tosa_block_scaled.call
// CHECK: sennit.group_matmul lhs<e4m3, e8m0, 1x32>{{.*}} rhs<e4m3, e8m0, 1x32>(%arg2 {{.*}} scales %arg3

// CHECK-LABEL: @convolutions.call
// CHECK: sennit.matmul_mx {{.*}} -> tensor<?x20xf32>
// CHECK: tensor.pad %{{.*}} low[0, 1, 0, 0] high[0, 1, 2, 0]
// CHECK: sennit.matmul_mx lhs<f32>(%{{.*}} : tensor<?x120xf32>) {{.*}} -> tensor<?x6xf32>

// CHECK-LABEL: @overlapping_windows.call
// CHECK: sennit.windows {{.*}} step 30 : tensor<810xf32> -> tensor<26x45xf32>
// CHECK: sennit.windows {{.*}} step 9 : tensor<252xi8> -> tensor<26x27xi8>
