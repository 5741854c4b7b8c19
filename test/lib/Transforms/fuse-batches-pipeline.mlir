// RUN: sennit-opt %{source}/test/execution/Inputs/linalg.mlir --sennit-pipeline --mlir-disable-threading \
// RUN:   --mlir-print-ir-after=sennit-fuse-batches -o /dev/null 2>&1 | FileCheck %s

// No tensor holds the scores of all heads.
// CHECK-LABEL: @attention.call
// CHECK: scf.forall
// CHECK-NOT: {{scf.forall|-> tensor<9x}}
// CHECK: sennit.multiply
// CHECK-NOT: {{scf.forall|-> tensor<9x}}
// CHECK: math.exp
// CHECK-NOT: {{scf.forall|-> tensor<9x}}
// CHECK: sennit.multiply
// CHECK: scf.forall.in_parallel

// The weights are packed once, and each row copies its own windows and runs its own epilogue.
// CHECK-LABEL: @long_rows.call
// CHECK: sennit.pack_weights
// CHECK: scf.forall (%{{.*}}, %{{.*}}) in (2, 5)
// CHECK: tensor.extract %arg0
// CHECK: -> tensor<30x3x3x4xf32>
// CHECK: sennit.multiply
// CHECK: math.tanh
// CHECK: scf.forall.in_parallel
