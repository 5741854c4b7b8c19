// RUN: sennit-opt %s --sennit-disambiguate-shapes | FileCheck %s

// CHECK-LABEL: @slices
// CHECK: tensor.extract_slice {{.*}} to tensor<?x1x5xf32>
// CHECK-NEXT: tensor.collapse_shape %{{.*}} {{\[}}[0, 1], [2]]
// CHECK-NEXT: tensor.expand_shape %{{.*}} {{\[}}[0, 1], [2]] output_shape [%arg1, 1, 5]
// CHECK-NEXT: tensor.insert_slice {{.*}} tensor<?x1x5xf32> into
// CHECK-NEXT: tensor.extract_slice {{.*}} to tensor<?x5xf32>
func.func @slices(%x: tensor<4x4x8xf32>, %n: index) -> tensor<?x5xf32> {
  %slice = tensor.extract_slice %x[0, 0, 0] [%n, 1, 5] [1, 1, 1] : tensor<4x4x8xf32> to tensor<?x5xf32>
  %y = tensor.insert_slice %slice into %x[0, 1, 0] [%n, 1, 5] [1, 1, 1] : tensor<?x5xf32> into tensor<4x4x8xf32>
  %unambiguous = tensor.extract_slice %y[0, 0, 0] [1, %n, 5] [1, 1, 1] : tensor<4x4x8xf32> to tensor<?x5xf32>
  return %unambiguous : tensor<?x5xf32>
}

// CHECK-LABEL: @loop
// CHECK: %[[COPY:.*]] = bufferization.alloc_tensor() copy(%arg0)
// CHECK: iter_args(%{{.*}} = %[[COPY]], %{{.*}} = %arg0)
func.func @loop(%x: tensor<?xf32>, %n: index, %value: f32) -> tensor<?xf32> {
  %r:2 = scf.for %i = %n to %n step %n iter_args(%growing = %x, %fixed = %x) -> (tensor<?xf32>, tensor<?xf32>) {
    %longer = tensor.concat dim(0) %growing, %fixed : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    %updated = tensor.insert %value into %fixed[%i] : tensor<?xf32>
    scf.yield %longer, %updated : tensor<?xf32>, tensor<?xf32>
  }
  return %r#0 : tensor<?xf32>
}
