#map = affine_map<(d0, d1) -> (d0, d1)>
"builtin.module"() ({
  "func.func"() <{function_type = (tensor<?x160xf32>) -> tensor<?x160xf32>, sym_name = "moe"}> ({
  ^bb0(%arg0: tensor<?x160xf32>):
    %0 = "arith.constant"() <{value = 0 : index}> : () -> index
    %1 = "tensor.dim"(%arg0, %0) : (tensor<?x160xf32>, index) -> index
    %2 = "sennit.parameter"() <{key = "moe.1.router.weight"}> : () -> tensor<12x160xf32>
    %3 = "tensor.empty"(%1) : (index) -> tensor<?x12xf32>
    %4 = "sennit.matmul_mx"(%arg0, %2, %3) <{layout = 1 : i32, lhs_format = #sennit.format<f32>, operandSegmentSizes = array<i32: 1, 0, 0, 1, 0, 0, 1>, rhs_format = #sennit.format<f32>}> : (tensor<?x160xf32>, tensor<12x160xf32>, tensor<?x12xf32>) -> tensor<?x12xf32>
    %5:2 = "sennit.route"(%4) <{groups = 1 : i64, normalize, operandSegmentSizes = array<i32: 1, 0, 0>, scale = 1.000000e+00 : f32, scoring = 0 : i32, top_groups = 1 : i64}> : (tensor<?x12xf32>) -> (tensor<?x3xi32>, tensor<?x3xf32>)
    %6:4 = "sennit.dispatch"(%5#0) : (tensor<?x3xi32>) -> (tensor<12xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?x3xi32>)
    %7 = "tensor.dim"(%6#1, %0) : (tensor<?xi32>, index) -> index
    %8 = "sennit.parameter"() <{key = "moe.1.gate.weight"}> : () -> tensor<12x96x80xi8>
    %9 = "sennit.parameter"() <{key = "moe.1.gate.scales"}> : () -> tensor<12x96x10xi8>
    %10 = "sennit.parameter"() <{key = "moe.1.gate.factor"}> : () -> tensor<12xf32>
    %11 = "sennit.dequantize"(%8, %9, %10) <{operandSegmentSizes = array<i32: 1, 1, 1>, source_format = #sennit.format<e2m1_pairs, e4m3, 1x16>}> : (tensor<12x96x80xi8>, tensor<12x96x10xi8>, tensor<12xf32>) -> tensor<12x96x160xf32>
    %12:2 = "sennit.quantize"(%11) <{format = #sennit.format<e2m1_pairs, e8m0, 1x32>, rule = 0 : i32}> : (tensor<12x96x160xf32>) -> (tensor<12x96x80xi8>, tensor<12x96x5xi8>)
    %13 = "tensor.empty"(%7) : (index) -> tensor<?x96xf32>
    %14 = "sennit.group_matmul"(%arg0, %12#0, %12#1, %6#0, %6#1, %13) <{layout = 1 : i32, lhs_format = #sennit.format<f32>, operandSegmentSizes = array<i32: 1, 0, 0, 1, 1, 0, 1, 1, 1>, rhs_format = #sennit.format<e2m1_pairs, e8m0, 1x32>}> : (tensor<?x160xf32>, tensor<12x96x80xi8>, tensor<12x96x5xi8>, tensor<12xi32>, tensor<?xi32>, tensor<?x96xf32>) -> tensor<?x96xf32>
    %15 = "sennit.parameter"() <{key = "moe.1.up.weight"}> : () -> tensor<12x96x80xi8>
    %16 = "sennit.parameter"() <{key = "moe.1.up.scales"}> : () -> tensor<12x96x10xi8>
    %17 = "sennit.parameter"() <{key = "moe.1.up.factor"}> : () -> tensor<12xf32>
    %18 = "sennit.dequantize"(%15, %16, %17) <{operandSegmentSizes = array<i32: 1, 1, 1>, source_format = #sennit.format<e2m1_pairs, e4m3, 1x16>}> : (tensor<12x96x80xi8>, tensor<12x96x10xi8>, tensor<12xf32>) -> tensor<12x96x160xf32>
    %19:2 = "sennit.quantize"(%18) <{format = #sennit.format<e2m1_pairs, e8m0, 1x32>, rule = 0 : i32}> : (tensor<12x96x160xf32>) -> (tensor<12x96x80xi8>, tensor<12x96x5xi8>)
    %20 = "tensor.empty"(%7) : (index) -> tensor<?x96xf32>
    %21 = "sennit.group_matmul"(%arg0, %19#0, %19#1, %6#0, %6#1, %20) <{layout = 1 : i32, lhs_format = #sennit.format<f32>, operandSegmentSizes = array<i32: 1, 0, 0, 1, 1, 0, 1, 1, 1>, rhs_format = #sennit.format<e2m1_pairs, e8m0, 1x32>}> : (tensor<?x160xf32>, tensor<12x96x80xi8>, tensor<12x96x5xi8>, tensor<12xi32>, tensor<?xi32>, tensor<?x96xf32>) -> tensor<?x96xf32>
    %22 = "tensor.empty"(%7) : (index) -> tensor<?x96xf32>
    %23 = "linalg.generic"(%14, %21, %22) <{indexing_maps = [#map, #map, #map], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg1: f32, %arg2: f32, %arg3: f32):
      %32 = "arith.constant"() <{value = -1.000000e+00 : f32}> : () -> f32
      %33 = "arith.mulf"(%arg1, %32) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %34 = "math.exp"(%33) <{fastmath = #arith.fastmath<none>}> : (f32) -> f32
      %35 = "arith.constant"() <{value = 1.000000e+00 : f32}> : () -> f32
      %36 = "arith.addf"(%34, %35) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %37 = "arith.divf"(%arg1, %36) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %38 = "arith.mulf"(%37, %arg2) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%38) : (f32) -> ()
    }) : (tensor<?x96xf32>, tensor<?x96xf32>, tensor<?x96xf32>) -> tensor<?x96xf32>
    %24 = "sennit.parameter"() <{key = "moe.1.down.weight"}> : () -> tensor<12x160x48xi8>
    %25 = "sennit.parameter"() <{key = "moe.1.down.scales"}> : () -> tensor<12x160x6xi8>
    %26 = "sennit.parameter"() <{key = "moe.1.down.factor"}> : () -> tensor<12xf32>
    %27 = "sennit.dequantize"(%24, %25, %26) <{operandSegmentSizes = array<i32: 1, 1, 1>, source_format = #sennit.format<e2m1_pairs, e4m3, 1x16>}> : (tensor<12x160x48xi8>, tensor<12x160x6xi8>, tensor<12xf32>) -> tensor<12x160x96xf32>
    %28:2 = "sennit.quantize"(%27) <{format = #sennit.format<e2m1_pairs, e8m0, 1x32>, rule = 0 : i32}> : (tensor<12x160x96xf32>) -> (tensor<12x160x48xi8>, tensor<12x160x3xi8>)
    %29 = "tensor.empty"(%7) : (index) -> tensor<?x160xf32>
    %30 = "sennit.group_matmul"(%23, %28#0, %28#1, %6#0, %29) <{layout = 1 : i32, lhs_format = #sennit.format<f32>, operandSegmentSizes = array<i32: 1, 0, 0, 1, 1, 0, 1, 0, 1>, rhs_format = #sennit.format<e2m1_pairs, e8m0, 1x32>}> : (tensor<?x96xf32>, tensor<12x160x48xi8>, tensor<12x160x3xi8>, tensor<12xi32>, tensor<?x160xf32>) -> tensor<?x160xf32>
    %31 = "sennit.combine"(%30, %6#3, %5#1) : (tensor<?x160xf32>, tensor<?x3xi32>, tensor<?x3xf32>) -> tensor<?x160xf32>
    "func.return"(%31) : (tensor<?x160xf32>) -> ()
  }) : () -> ()
}) : () -> ()

