func.func @windows(%pixels: tensor<40xf32>, %w: tensor<12x5xf32>, %init: tensor<8x5xf32>) -> tensor<8x5xf32> {
  %c0 = arith.constant 0 : index
  %first = tensor.extract %pixels[%c0] : tensor<40xf32>
  %is_number = arith.cmpf ord, %first, %first : f32
  sennit.check %is_number, "pixel {} is NaN"(%c0)
  %rows = sennit.windows %pixels step 4 : tensor<40xf32> -> tensor<8x12xf32>
  %r = sennit.matmul_mx lhs<f32>(%rows : tensor<8x12xf32>) rhs<f32>(%w : tensor<12x5xf32>) layout(kn)
         outs(%init : tensor<8x5xf32>) -> tensor<8x5xf32>
  return %r : tensor<8x5xf32>
}
