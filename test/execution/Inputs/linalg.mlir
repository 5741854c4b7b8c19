// Models as exporters write them. The matmuls of each must reach the kernels.

func.func @matmul(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

func.func @doubles(%a: tensor<?x?xf32>, %b: tensor<?x?xf64>, %c: tensor<?x?xf64>) -> tensor<?x?xf64> {
  %r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf64>) outs(%c : tensor<?x?xf64>) -> tensor<?x?xf64>
  return %r : tensor<?x?xf64>
}

func.func @matvec(%a: tensor<?x?xbf16>, %x: tensor<?xf16>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %r = linalg.matvec ins(%a, %x : tensor<?x?xbf16>, tensor<?xf16>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

func.func @batches(%a: tensor<?x?x?xf16>, %b: tensor<?x?x?xi8>, %c: tensor<?x?x?xf32>) -> tensor<?x?x?xf32> {
  %r = linalg.batch_matmul ins(%a, %b : tensor<?x?x?xf16>, tensor<?x?x?xi8>)
         outs(%c : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
  return %r : tensor<?x?x?xf32>
}

// Weights that are transposed, widened and broadcast to each batch, as torch.nn.Linear is exported.
func.func @linear(%x: tensor<2x19x40xf32>, %w: tensor<35x40xbf16>, %bias: tensor<35xf32>) -> tensor<2x19x35xf32> {
  %0 = tensor.empty() : tensor<40x35xbf16>
  %t = linalg.transpose ins(%w : tensor<35x40xbf16>) outs(%0 : tensor<40x35xbf16>) permutation = [1, 0]
  %wide = arith.extf %t : tensor<40x35xbf16> to tensor<40x35xf32>
  %1 = tensor.empty() : tensor<2x40x35xf32>
  %each = linalg.broadcast ins(%wide : tensor<40x35xf32>) outs(%1 : tensor<2x40x35xf32>) dimensions = [0]
  %2 = tensor.empty() : tensor<2x19x35xf32>
  %init = linalg.broadcast ins(%bias : tensor<35xf32>) outs(%2 : tensor<2x19x35xf32>) dimensions = [0, 1]
  %r = linalg.batch_matmul ins(%x, %each : tensor<2x19x40xf32>, tensor<2x40x35xf32>)
         outs(%init : tensor<2x19x35xf32>) -> tensor<2x19x35xf32>
  %y = math.tanh %r : tensor<2x19x35xf32>
  return %y : tensor<2x19x35xf32>
}

// Two loops each along M and K, in another order on each side.
func.func @contract(%a: tensor<5x?x3x7xf32>, %b: tensor<7x?x5xf32>, %c: tensor<3x?x?xf32>) -> tensor<3x?x?xf32> {
  %r = linalg.contract indexing_maps = [affine_map<(m, p, n, k, l) -> (k, m, p, l)>,
                                        affine_map<(m, p, n, k, l) -> (l, n, k)>,
                                        affine_map<(m, p, n, k, l) -> (p, n, m)>]
         ins(%a, %b : tensor<5x?x3x7xf32>, tensor<7x?x5xf32>) outs(%c : tensor<3x?x?xf32>) -> tensor<3x?x?xf32>
  return %r : tensor<3x?x?xf32>
}

func.func @attention(%q: tensor<?x9x16xf32>, %k: tensor<?x9x16xf32>, %v: tensor<?x9x16xf32>) -> tensor<?x9x16xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %queries = tensor.dim %q, %c0 : tensor<?x9x16xf32>
  %keys = tensor.dim %k, %c0 : tensor<?x9x16xf32>
  %0 = tensor.empty(%queries, %keys) : tensor<9x?x?xf32>
  %1 = linalg.fill ins(%zero : f32) outs(%0 : tensor<9x?x?xf32>) -> tensor<9x?x?xf32>
  %scores = linalg.contract indexing_maps = [affine_map<(h, i, j, d) -> (i, h, d)>,
                                             affine_map<(h, i, j, d) -> (j, h, d)>,
                                             affine_map<(h, i, j, d) -> (h, i, j)>]
              ins(%q, %k : tensor<?x9x16xf32>, tensor<?x9x16xf32>) outs(%1 : tensor<9x?x?xf32>) -> tensor<9x?x?xf32>
  %p = linalg.softmax dimension(2) ins(%scores : tensor<9x?x?xf32>) outs(%0 : tensor<9x?x?xf32>) -> tensor<9x?x?xf32>
  %2 = linalg.fill ins(%zero : f32) outs(%q : tensor<?x9x16xf32>) -> tensor<?x9x16xf32>
  %r = linalg.contract indexing_maps = [affine_map<(h, i, j, d) -> (h, i, j)>,
                                        affine_map<(h, i, j, d) -> (j, h, d)>,
                                        affine_map<(h, i, j, d) -> (i, h, d)>]
         ins(%p, %v : tensor<9x?x?xf32>, tensor<?x9x16xf32>) outs(%2 : tensor<?x9x16xf32>) -> tensor<?x9x16xf32>
  return %r : tensor<?x9x16xf32>
}

func.func @unsigned_by_signed(%a: tensor<?x?xi8>, %b: tensor<?x?xi8>, %c: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %r = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                                        affine_map<(m, n, k) -> (m, n)>],
                       iterator_types = ["parallel", "parallel", "reduction"]}
         ins(%a, %b : tensor<?x?xi8>, tensor<?x?xi8>) outs(%c : tensor<?x?xi32>) {
  ^bb0(%x: i8, %w: i8, %sum: i32):
    %0 = arith.extui %x : i8 to i32
    %1 = arith.extsi %w : i8 to i32
    %2 = arith.muli %0, %1 : i32
    %3 = arith.addi %2, %sum : i32
    linalg.yield %3 : i32
  } -> tensor<?x?xi32>
  return %r : tensor<?x?xi32>
}

func.func @zero_points(%a: tensor<?x?xi8>, %b: tensor<?x?xi8>, %p: i32, %q: i8, %c: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %r = linalg.quantized_matmul ins(%a, %b, %p, %q : tensor<?x?xi8>, tensor<?x?xi8>, i32, i8)
         outs(%c : tensor<?x?xi32>) -> tensor<?x?xi32>
  return %r : tensor<?x?xi32>
}

func.func @wrapping(%a: tensor<?x?xi8>, %b: tensor<?x?xi8>, %c: tensor<?x?xi16>) -> tensor<?x?xi16> {
  %r = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : tensor<?x?xi8>, tensor<?x?xi8>)
         outs(%c : tensor<?x?xi16>) -> tensor<?x?xi16>
  return %r : tensor<?x?xi16>
}

func.func @scaling_extf(%x: tensor<?x96xf32>, %w: tensor<21x96xf4E2M1FN>, %s: tensor<21x3xf8E8M0FNU>,
                        %c: tensor<?x21xf32>) -> tensor<?x21xf32> {
  %0 = tensor.empty() : tensor<21x3x32xf8E8M0FNU>
  %each = linalg.broadcast ins(%s : tensor<21x3xf8E8M0FNU>) outs(%0 : tensor<21x3x32xf8E8M0FNU>) dimensions = [2]
  %scales = tensor.collapse_shape %each [[0], [1, 2]] : tensor<21x3x32xf8E8M0FNU> into tensor<21x96xf8E8M0FNU>
  %wide = arith.scaling_extf %w, %scales : tensor<21x96xf4E2M1FN>, tensor<21x96xf8E8M0FNU> to tensor<21x96xf32>
  %1 = tensor.empty() : tensor<96x21xf32>
  %t = linalg.transpose ins(%wide : tensor<21x96xf32>) outs(%1 : tensor<96x21xf32>) permutation = [1, 0]
  %r = linalg.matmul ins(%x, %t : tensor<?x96xf32>, tensor<96x21xf32>) outs(%c : tensor<?x21xf32>) -> tensor<?x21xf32>
  return %r : tensor<?x21xf32>
}

// One scale for all of K is no MX block, so these weights are expanded first.
func.func @scaling_by_column(%x: tensor<?x40xf32>, %w: tensor<40x21xf8E5M2>, %s: tensor<21xf8E8M0FNU>,
                             %c: tensor<?x21xf32>) -> tensor<?x21xf32> {
  %0 = tensor.empty() : tensor<40x21xf8E8M0FNU>
  %scales = linalg.broadcast ins(%s : tensor<21xf8E8M0FNU>) outs(%0 : tensor<40x21xf8E8M0FNU>) dimensions = [0]
  %wide = arith.scaling_extf %w, %scales : tensor<40x21xf8E5M2>, tensor<40x21xf8E8M0FNU> to tensor<40x21xf32>
  %r = linalg.matmul ins(%x, %wide : tensor<?x40xf32>, tensor<40x21xf32>) outs(%c : tensor<?x21xf32>) -> tensor<?x21xf32>
  return %r : tensor<?x21xf32>
}

func.func @tosa_block_scaled(%a: tensor<2x9x64xf8E4M3FN>, %sa: tensor<2x9x2xf8E8M0FNU>,
                             %b: tensor<2x20x64xf8E4M3FN>, %sb: tensor<2x20x2xf8E8M0FNU>) -> tensor<2x9x20xf32> {
  %r = tosa.matmul_t_block_scaled %a, %sa, %b, %sb {block_size = #tosa.block_size<BLOCK_SIZE_32> : i32}
         : (tensor<2x9x64xf8E4M3FN>, tensor<2x9x2xf8E8M0FNU>, tensor<2x20x64xf8E4M3FN>, tensor<2x20x2xf8E8M0FNU>)
         -> tensor<2x9x20xf32>
  return %r : tensor<2x9x20xf32>
}

func.func @tosa_network(%x: tensor<2x9x8x5xf32>, %w: tensor<18x3x3x5xf32>, %bias: tensor<18xf32>,
                        %v: tensor<2x18x7xf32>) -> tensor<2x16x7xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %0 = tosa.conv2d %x, %w, %bias, %zero, %zero
         {acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
         : (tensor<2x9x8x5xf32>, tensor<18x3x3x5xf32>, tensor<18xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x9x8x18xf32>
  %1 = tosa.clamp %0 {min_val = 0.0 : f32, max_val = 6.0 : f32} : (tensor<2x9x8x18xf32>) -> tensor<2x9x8x18xf32>
  %2 = tosa.max_pool2d %1 {kernel = array<i64: 3, 2>, stride = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>}
         : (tensor<2x9x8x18xf32>) -> tensor<2x4x4x18xf32>
  %shape = tosa.const_shape {values = dense<[2, 16, 18]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %3 = tosa.reshape %2, %shape : (tensor<2x4x4x18xf32>, !tosa.shape<3>) -> tensor<2x16x18xf32>
  %4 = tosa.matmul %3, %v, %zero, %zero
         : (tensor<2x16x18xf32>, tensor<2x18x7xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x16x7xf32>
  %5 = tosa.sigmoid %4 : (tensor<2x16x7xf32>) -> tensor<2x16x7xf32>
  return %5 : tensor<2x16x7xf32>
}

func.func @tosa_integers(%x: tensor<1x7x7x6xi8>, %w: tensor<10x3x3x6xi8>, %bias: tensor<10xi32>) -> tensor<1x4x4x10xi32> {
  %p = "tosa.const"() {values = dense<-128> : tensor<1xi8>} : () -> tensor<1xi8>
  %q = "tosa.const"() {values = dense<3> : tensor<1xi8>} : () -> tensor<1xi8>
  %r = tosa.conv2d %x, %w, %bias, %p, %q
         {acc_type = i32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 2, 2>, dilation = array<i64: 1, 1>}
         : (tensor<1x7x7x6xi8>, tensor<10x3x3x6xi8>, tensor<10xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x4x4x10xi32>
  return %r : tensor<1x4x4x10xi32>
}

// The image between the convolutions has its channels last.
func.func @convolutions(%x: tensor<?x3x23x21xf32>, %w: tensor<20x3x3x3xf32>, %v: tensor<6x20x2x3xf32>,
                        %y: tensor<?x6x11x8xf32>) -> tensor<?x6x11x8xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %images = tensor.dim %x, %c0 : tensor<?x3x23x21xf32>
  %0 = tensor.empty(%images) : tensor<?x20x11x10xf32>
  %1 = linalg.fill ins(%zero : f32) outs(%0 : tensor<?x20x11x10xf32>) -> tensor<?x20x11x10xf32>
  %2 = linalg.conv_2d_nchw_fchw {strides = dense<2> : vector<2xi64>}
         ins(%x, %w : tensor<?x3x23x21xf32>, tensor<20x3x3x3xf32>) outs(%1 : tensor<?x20x11x10xf32>) -> tensor<?x20x11x10xf32>
  %3 = arith.maximumf %2, %1 : tensor<?x20x11x10xf32>
  %4 = tensor.pad %3 low[0, 0, 1, 0] high[0, 0, 1, 2] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<?x20x11x10xf32> to tensor<?x20x13x12xf32>
  %r = linalg.conv_2d_nchw_fchw {dilations = dense<2> : vector<2xi64>}
         ins(%4, %v : tensor<?x20x13x12xf32>, tensor<6x20x2x3xf32>) outs(%y : tensor<?x6x11x8xf32>) -> tensor<?x6x11x8xf32>
  return %r : tensor<?x6x11x8xf32>
}

func.func @grouped_convolution(%x: tensor<2x3x4x9x9xf32>, %w: tensor<3x5x4x3x3xf32>,
                               %y: tensor<2x3x5x7x7xf32>) -> tensor<2x3x5x7x7xf32> {
  %r = linalg.conv_2d_ngchw_gfchw ins(%x, %w : tensor<2x3x4x9x9xf32>, tensor<3x5x4x3x3xf32>)
         outs(%y : tensor<2x3x5x7x7xf32>) -> tensor<2x3x5x7x7xf32>
  return %r : tensor<2x3x5x7x7xf32>
}

func.func @long_rows(%x: tensor<2x11x32x4xf32>, %w: tensor<3x3x4x10xf32>, %y: tensor<2x5x30x10xf32>) -> tensor<2x5x30x10xf32> {
  %0 = linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : vector<2xi64>}
         ins(%x, %w : tensor<2x11x32x4xf32>, tensor<3x3x4x10xf32>) outs(%y : tensor<2x5x30x10xf32>) -> tensor<2x5x30x10xf32>
  %1 = math.tanh %0 : tensor<2x5x30x10xf32>
  return %1 : tensor<2x5x30x10xf32>
}

// No padded image is ever stored, and the depthwise weights are transposed at load.
func.func @padded_windows(%x: tensor<?x9x26x19xf32>, %w: tensor<3x3x19x18xf32>) -> tensor<?x5x13x18xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %half = arith.constant 0.5 : f32
  %images = tensor.dim %x, %c0 : tensor<?x9x26x19xf32>
  %0 = tensor.pad %x low[0, 2, 1, 0] high[0, 0, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %half : f32
  } : tensor<?x9x26x19xf32> to tensor<?x11x28x19xf32>
  %1 = tensor.empty(%images) : tensor<?x9x26x18xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%1 : tensor<?x9x26x18xf32>) -> tensor<?x9x26x18xf32>
  %2 = linalg.conv_2d_nhwc_hwcf ins(%0, %w : tensor<?x11x28x19xf32>, tensor<3x3x19x18xf32>)
         outs(%zeros : tensor<?x9x26x18xf32>) -> tensor<?x9x26x18xf32>

  %3 = tensor.pad %2 low[0, 1, 0, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %zero : f32
  } : tensor<?x9x26x18xf32> to tensor<?x11x27x18xf32>
  %v = tensor.generate {
  ^bb0(%c: index, %i: index, %j: index):
    %number = affine.apply affine_map<(c, i, j) -> ((c * 6 + i * 2 + j) mod 7)>(%c, %i, %j)
    %integer = arith.index_cast %number : index to i32
    %weight = arith.sitofp %integer : i32 to f32
    tensor.yield %weight : f32
  } : tensor<18x3x2xf32>
  %4 = linalg.generic {indexing_maps = [affine_map<(n, y, x, c, i, j) -> (n, y + i, x + j, c)>,
                                        affine_map<(n, y, x, c, i, j) -> (c, i, j)>,
                                        affine_map<(n, y, x, c, i, j) -> (n, y, x, c)>],
                       iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction", "reduction"]}
         ins(%3, %v : tensor<?x11x27x18xf32>, tensor<18x3x2xf32>) outs(%zeros : tensor<?x9x26x18xf32>) {
  ^bb0(%pixel: f32, %weight: f32, %sum: f32):
    %product = arith.mulf %pixel, %weight : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<?x9x26x18xf32>

  %r = tosa.max_pool2d %4 {kernel = array<i64: 3, 3>, stride = array<i64: 2, 2>, pad = array<i64: 1, 1, 1, 0>}
         : (tensor<?x9x26x18xf32>) -> tensor<?x5x13x18xf32>
  return %r : tensor<?x5x13x18xf32>
}

// With constant weights, a row's windows overlap in memory. The stride leaves a pixel unread.
func.func @overlapping_windows(%x: tensor<?x12x54x5xf32>, %b: tensor<1x10x28x3xi8>, %y: tensor<?x8x26x7xf32>,
                               %c: tensor<1x8x26x4xi32>) -> (tensor<?x8x26x7xf32>, tensor<1x8x26x4xi32>) {
  %w = tensor.generate {
  ^bb0(%i: index, %j: index, %k: index, %n: index):
    %number = affine.apply affine_map<(i, j, k, n) -> ((i * 29 + j * 17 + k * 7 + n) mod 13 - 6)>(%i, %j, %k, %n)
    %integer = arith.index_cast %number : index to i8
    tensor.yield %integer : i8
  } : tensor<3x3x5x7xi8>
  %wide = arith.sitofp %w : tensor<3x3x5x7xi8> to tensor<3x3x5x7xf32>
  %r = linalg.conv_2d_nhwc_hwcf {strides = dense<[1, 2]> : vector<2xi64>, dilations = dense<[2, 1]> : vector<2xi64>}
         ins(%x, %wide : tensor<?x12x54x5xf32>, tensor<3x3x5x7xf32>) outs(%y : tensor<?x8x26x7xf32>) -> tensor<?x8x26x7xf32>
  %few = tensor.extract_slice %w[0, 0, 0, 0] [3, 3, 3, 4] [1, 1, 1, 1] : tensor<3x3x5x7xi8> to tensor<3x3x3x4xi8>
  %s = linalg.conv_2d_nhwc_hwcf ins(%b, %few : tensor<1x10x28x3xi8>, tensor<3x3x3x4xi8>)
         outs(%c : tensor<1x8x26x4xi32>) -> tensor<1x8x26x4xi32>
  return %r, %s : tensor<?x8x26x7xf32>, tensor<1x8x26x4xi32>
}

// The last element of each row is never read.
func.func @one_window(%x: tensor<7x3x3xf32>, %w: tensor<2x3x10xf32>, %y: tensor<7x1x10xf32>) -> tensor<7x1x10xf32> {
  %r = linalg.conv_1d_nwc_wcf {strides = dense<2> : vector<1xi64>}
         ins(%x, %w : tensor<7x3x3xf32>, tensor<2x3x10xf32>) outs(%y : tensor<7x1x10xf32>) -> tensor<7x1x10xf32>
  return %r : tensor<7x1x10xf32>
}

// The remaining functions have no matmul.

func.func @gather(%x: tensor<3x2xf32>, %i: tensor<?x1xi64>) -> (tensor<?x2xf32>, tensor<?x3x1xf32>) {
  %rows = tensor.gather %x[%i] gather_dims([0]) : (tensor<3x2xf32>, tensor<?x1xi64>) -> tensor<?x2xf32>
  %columns = tensor.gather %x[%i] gather_dims([1]) : (tensor<3x2xf32>, tensor<?x1xi64>) -> tensor<?x3x1xf32>
  return %rows, %columns : tensor<?x2xf32>, tensor<?x3x1xf32>
}

func.func @first_columns(%x: tensor<2x?xf32>, %count: index) -> tensor<2x?xf32> {
  %r = tensor.extract_slice %x[0, 0] [2, %count] [1, 1] : tensor<2x?xf32> to tensor<2x?xf32>
  return %r : tensor<2x?xf32>
}
