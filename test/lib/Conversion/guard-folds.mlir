// RUN: sennit-opt %s --sennit-guard-folds | FileCheck %s

// CHECK-LABEL: @index_truncation
// CHECK: %[[WIDE:.*]] = arith.index_cast %arg0 : index to i64
// CHECK: arith.trunci %[[WIDE]] : i64 to i8
func.func @index_truncation(%x: index) -> i8 {
  %r = arith.index_cast %x : index to i8
  return %r : i8
}

// Only a conversion that may round is guarded.
// CHECK-LABEL: @integer_rounding
// CHECK: %[[EXACT:.*]] = arith.sitofp %arg0 : i8 to f32
// CHECK: %[[ROUNDED:.*]] = arith.sitofp %arg1 : i32 to f32
// CHECK: %[[GUARDED:.*]] = arith.addf %[[ROUNDED]]
// CHECK: return %[[EXACT]], %[[GUARDED]]
func.func @integer_rounding(%byte: i8, %word: i32) -> (f32, f32) {
  %exact = arith.sitofp %byte : i8 to f32
  %rounded = arith.sitofp %word : i32 to f32
  return %exact, %rounded : f32, f32
}

// CHECK-LABEL: @scale_extension
// CHECK: linalg.generic
// CHECK: %[[NAN:.*]] = arith.constant 0x7FC00000 : f32
// CHECK: arith.select %{{.*}}, %[[NAN]]
func.func @scale_extension(%x: tensor<?xf8E8M0FNU>) -> tensor<?xf32> {
  %r = arith.extf %x : tensor<?xf8E8M0FNU> to tensor<?xf32>
  return %r : tensor<?xf32>
}
