// RUN: sennit-opt %s --sennit-return-status --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @f(%arg0: !llvm.ptr {sennit.context}, %arg1: i1, %arg2: index, %arg3: i32)
// CHECK:   cf.cond_br %arg1, ^[[CHECKED:.*]], ^[[BAD_SIZE:.*]]
// CHECK: ^[[CHECKED]]:
// CHECK:   cf.cond_br %arg1, ^[[ASSERTED:.*]], ^{{.*}}
// CHECK: ^[[ASSERTED]]:
// CHECK:   cf.cond_br %{{.*}}, ^{{.*}}, ^[[FAILED:.*]]
// CHECK: ^[[FAILED]]:
// CHECK-NEXT: return %arg3
// CHECK: ^[[BAD_SIZE]]:
// CHECK:   llvm.call @sennit_enter_op
// CHECK:   %[[STATUS:.*]] = llvm.call @sennit_fail(%arg0,
// CHECK-NEXT: return %[[STATUS]]
// CHECK-DAG: "100%%s {}\00"
// CHECK-DAG: "got %lld rows\00"
func.func @f(%fine: i1, %rows: index, %status: i32) -> i32 {
  sennit.check %fine, "got {} rows"(%rows)
  cf.assert %fine, "100%s {}"
  sennit.try %status
  %ok = arith.constant 0 : i32
  return %ok : i32
}

// -----

func.func @no_status(%fine: i1) {
  // expected-error @below {{must be directly inside a function that returns an i32 status}}
  cf.assert %fine, "no"
  return
}
