// RUN: sennit-opt %s --sennit-use-scratch | FileCheck %s --implicit-check-not=memref.alloc

// A view keeps its buffer alive.
// CHECK-LABEL: @view
// CHECK: %[[STATUS:.*]] = llvm.call @sennit_scratch_array(%arg0,
// CHECK-NEXT: sennit.try %[[STATUS]]
// CHECK-NOT: sennit_scratch_free
// CHECK: memref.load
// CHECK: llvm.call @sennit_scratch_free(%arg0,
// CHECK: arith.addf
func.func @view(%n: index) -> f32 {
  %buffer = memref.alloc(%n) : memref<?xf32>
  %view = memref.cast %buffer : memref<?xf32> to memref<4xf32>
  %value = memref.load %view[%n] : memref<4xf32>
  %r = arith.addf %value, %value : f32
  return %r : f32
}

// CHECK-LABEL: @leaves
// CHECK: llvm.call @sennit_scratch_array
// CHECK-NOT: llvm.call @sennit_scratch_free
func.func @leaves(%condition: i1, %other: memref<4xf32>) -> memref<4xf32> {
  %r = scf.if %condition -> memref<4xf32> {
    %buffer = memref.alloc() : memref<4xf32>
    scf.yield %buffer : memref<4xf32>
  } else {
    scf.yield %other : memref<4xf32>
  }
  return %r : memref<4xf32>
}

// The previous buffer is freed unless it is the initial one or is yielded.
// CHECK-LABEL: @carried
// CHECK: scf.for {{.*}} iter_args(%[[OLD:.*]] = %[[INIT:.*]]) ->
// CHECK:   memref.copy %[[OLD]], %[[NEW:.*]] :
// CHECK:   memref.extract_aligned_pointer_as_index %[[OLD]]
// CHECK:   memref.extract_aligned_pointer_as_index %[[INIT]]
// CHECK:   arith.select
// CHECK:   memref.extract_aligned_pointer_as_index %[[NEW]]
// CHECK:   arith.select
// CHECK:   llvm.call @sennit_scratch_free
// CHECK-NEXT: scf.yield %[[NEW]]
func.func @carried(%first: index, %end: index, %step: index, %init: memref<4xf32>) -> memref<4xf32> {
  %r = scf.for %i = %first to %end step %step iter_args(%old = %init) -> memref<4xf32> {
    %new = memref.alloc() : memref<4xf32>
    memref.copy %old, %new : memref<4xf32> to memref<4xf32>
    scf.yield %new : memref<4xf32>
  }
  return %r : memref<4xf32>
}
