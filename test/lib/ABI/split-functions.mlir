// RUN: awk '{ for (n = / repeated$/ ? 300 : 1; n > 0; --n) print }' %s \
// RUN: | sennit-opt --sennit-split-functions | FileCheck %s

// CHECK-LABEL: func.func @long(
// CHECK: %[[FRAME:.*]] = llvm.alloca {{.*}} x !llvm.array<8 x i8>
// CHECK-NOT: memref
// CHECK: %[[STATUS:.*]] = call @long.part(%arg0, %arg1, %[[FRAME]])
// CHECK-NEXT: sennit.try %[[STATUS]]
// CHECK-NEXT: %[[STATUS:.*]] = call @long.part_0(%arg0, %arg1, %[[FRAME]])
// CHECK-NEXT: sennit.try %[[STATUS]]
// CHECK-NEXT: return
func.func @long(%context: !llvm.ptr {sennit.context}, %out: memref<i32>) -> i32 {
  %one = arith.constant 1 : i32
  %first = memref.load %out[] : memref<i32>
  %doubled = arith.addi %first, %first : i32
  memref.store %one, %out[] : memref<i32> // repeated
  memref.store %doubled, %out[] : memref<i32>
  %success = arith.constant 0 : i32
  return %success : i32
}

// Stack memory would not outlive its chunk.
// CHECK-LABEL: func.func @stack(
// CHECK-NOT: call
// CHECK: return
func.func @stack(%context: !llvm.ptr {sennit.context}) -> i32 {
  %one = arith.constant 1 : i32
  %cell = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
  llvm.store %one, %cell : i32, !llvm.ptr // repeated
  %success = arith.constant 0 : i32
  return %success : i32
}

// CHECK-LABEL: func.func private @long.part(
// CHECK-SAME: passthrough = ["noinline"]
// CHECK-NEXT: %[[FIRST:.*]] = memref.load %arg1[]
// CHECK-NEXT: llvm.store %[[FIRST]], %arg2

// An op without effects is sunk to its first use.
// CHECK-LABEL: func.func private @long.part_0(
// CHECK: %[[FIRST:.*]] = llvm.load %arg2
// CHECK-NEXT: %[[DOUBLED:.*]] = arith.addi %[[FIRST]], %[[FIRST]]
// CHECK-NEXT: memref.store %[[DOUBLED]], %arg1[]
