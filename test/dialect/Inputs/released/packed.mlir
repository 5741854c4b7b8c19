func.func @untiled(%x: tensor<?x64xf32>, %w: tensor<2x16x32xi8>, %s: tensor<2x16x2xi8>, %counts: tensor<2xi64>,
                   %rows: tensor<?xi32>, %init: tensor<?x16xf32>) -> tensor<?x16xf32> {
  %rhs = sennit.pack_weights rhs<e2m1_pairs, e8m0, 1x32>(%w : tensor<2x16x32xi8> scales %s : tensor<2x16x2xi8>)
           layout(nk) borrow -> tensor<?xi8>
  %lhs = sennit.pack_activations lhs<f32>(%x : tensor<?x64xf32>) counts(%counts : tensor<2xi64>)
           gather(%rows : tensor<?xi32>) quantize<e4m3, e8m0, 1x32> rule(even) for<e2m1_pairs, e8m0, 1x32> -> tensor<?xi8>
  %r = sennit.multiply %lhs, %rhs : tensor<?xi8>, tensor<?xi8> overwrite outs(%init : tensor<?x16xf32>) -> tensor<?x16xf32>
  return %r : tensor<?x16xf32>
}

func.func @core_op(%x: tensor<4x64xbf16>, %w: tensor<64x16xbf16>, %init: tensor<4x16xf32>) -> tensor<4x16xf32> {
  %rhs = sennit.pack_weights rhs<bf16>(%w : tensor<64x16xbf16>) layout(kn) -> tensor<?xi8>
  %r = sennit.matmul_packed lhs<bf16>(%x : tensor<4x64xbf16>) rhs(%rhs : tensor<?xi8>)
         outs(%init : tensor<4x16xf32>) -> tensor<4x16xf32>
  return %r : tensor<4x16xf32>
}

func.func @bufferized(%x: memref<4x64xf32>, %w: memref<64x16xbf16>, %tile: memref<?x?xf32>, %i: index, %status: i32) {
  %rhs = sennit.pack_weights rhs<bf16>(%w : memref<64x16xbf16>) layout(kn) -> memref<?xi8>
  %lhs = sennit.pack_activations lhs<f32>(%x : memref<4x64xf32>) for<bf16> borrow(%rhs : memref<?xi8>) -> memref<?xi8>
  %plan = sennit.plan %lhs, %rhs {rows = 8 : i64} : memref<?xi8>, memref<?xi8> -> memref<?x5xindex>
  sennit.multiply %lhs, %rhs : memref<?xi8>, memref<?xi8> item[%i, %i, %i] reads(%x : memref<4x64xf32>)
    outs(%tile : memref<?x?xf32>)
  sennit.try %status using(%tile : memref<?x?xf32>)
  return
}

llvm.mlir.global private constant @signature("")
func.func @streamed() -> tensor<?xi8> {
  %rhs = sennit.load_weights ["w"] as<bf16> layout(nk) quantize<e2m1_pairs, e8m0, 1x32> rule(rceil)
           {sennit.signature = [@signature]} -> tensor<?xi8>
  return %rhs : tensor<?xi8>
}
