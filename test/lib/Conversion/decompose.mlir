// RUN: sennit-opt %{source}/test/execution/Inputs/sennit.mlir --sennit-decompose --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=sennit.matmul_mx --implicit-check-not=sennit.group_matmul \
// RUN:       --implicit-check-not=sennit.quantize --implicit-check-not=sennit.dequantize

// Narrow floats are decoded by table, and the products are summed in f64.
// CHECK-LABEL: @block_scaled
// CHECK: %[[TABLE:.*]] = arith.constant dense<{{.*}}> : tensor<256xf32>
// CHECK: tensor.extract %[[TABLE]]
// CHECK: iterator_types = ["parallel", "reduction", "parallel"]
// CHECK-SAME: tensor<1x128xf64>, tensor<128x130xf64>
// CHECK: arith.truncf {{.*}} : f64 to f32

// CHECK-LABEL: @gathered
// CHECK: sennit.check {{.*}} which is negative
// CHECK: sennit.check {{.*}} which brings their sum
// CHECK: sennit.check {{.*}} "gather[{}] is {}
// CHECK: scf.for
// CHECK: tensor.insert_slice
