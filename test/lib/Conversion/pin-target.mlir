// RUN: sennit-opt %s --sennit-pin-target --split-input-file | FileCheck %s

// CHECK: llvm.func @declared(){{$}}
// CHECK: llvm.func @vnni() {{.*}}#llvm.target_features<["+avx512vnni", "+avx512f",
module attributes {sennit.intrinsics = 1 : i64} {
  llvm.func @declared()
  llvm.func @vnni() {
    llvm.return
  }
}

// -----

// The SME2 intrinsics run in the runtime, so their callers need no feature.
// CHECK: llvm.func @sme2() {{[{]$}}
module attributes {sennit.intrinsics = 4 : i64} {
  llvm.func @sme2() {
    llvm.return
  }
}
