// MoE layer 1: each token goes to 3 of 12 experts.
#each = affine_map<(row, column) -> (row, column)>
#row = affine_map<(row, column) -> (row)>

func.func @moe(%x: tensor<?x160xf32>) -> tensor<?x160xf32> {
  %c0 = arith.constant 0 : index
  %token_count = tensor.dim %x, %c0 : tensor<?x160xf32>
  %router_weight = sennit.parameter "moe.1.router.weight" : tensor<12x160xf32>
  %router_init = tensor.empty(%token_count) : tensor<?x12xf32>
  %router = sennit.matmul_mx
      lhs<f32>(%x : tensor<?x160xf32>)
      rhs<f32>(%router_weight : tensor<12x160xf32>) layout(nk)
      outs(%router_init : tensor<?x12xf32>) -> tensor<?x12xf32>
  %ids, %weights = sennit.route softmax %router normalize
      : tensor<?x12xf32> -> tensor<?x3xi32>, tensor<?x3xf32>
  %counts, %tokens, %experts, %places = sennit.dispatch %ids
      : tensor<?x3xi32> -> tensor<12xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?x3xi32>
  %row_count = tensor.dim %tokens, %c0 : tensor<?xi32>

  %gate_weight = sennit.parameter "moe.1.gate.weight" : tensor<12x96x80xi8>
  %gate_scales = sennit.parameter "moe.1.gate.scales" : tensor<12x96x10xi8>
  %gate_factor = sennit.parameter "moe.1.gate.factor" : tensor<12xf32>
  %gate_floats = sennit.dequantize from<e2m1_pairs, e4m3, 1x16>(%gate_weight : tensor<12x96x80xi8>
          scales %gate_scales : tensor<12x96x10xi8> factor %gate_factor : tensor<12xf32>) -> tensor<12x96x160xf32>
  %gate_quantized, %gate_quantized_scales = sennit.quantize %gate_floats to<e2m1_pairs, e8m0, 1x32>
      : tensor<12x96x160xf32> -> tensor<12x96x80xi8>, tensor<12x96x5xi8>
  %gate_init = tensor.empty(%row_count) : tensor<?x96xf32>
  %gate = sennit.group_matmul
      lhs<f32>(%x : tensor<?x160xf32>)
      rhs<e2m1_pairs, e8m0, 1x32>(%gate_quantized : tensor<12x96x80xi8>
          scales %gate_quantized_scales : tensor<12x96x5xi8>) layout(nk)
      counts(%counts : tensor<12xi32>) gather(%tokens : tensor<?xi32>)
      outs(%gate_init : tensor<?x96xf32>) -> tensor<?x96xf32>

  %up_weight = sennit.parameter "moe.1.up.weight" : tensor<12x96x80xi8>
  %up_scales = sennit.parameter "moe.1.up.scales" : tensor<12x96x10xi8>
  %up_factor = sennit.parameter "moe.1.up.factor" : tensor<12xf32>
  %up_floats = sennit.dequantize from<e2m1_pairs, e4m3, 1x16>(%up_weight : tensor<12x96x80xi8>
          scales %up_scales : tensor<12x96x10xi8> factor %up_factor : tensor<12xf32>) -> tensor<12x96x160xf32>
  %up_quantized, %up_quantized_scales = sennit.quantize %up_floats to<e2m1_pairs, e8m0, 1x32>
      : tensor<12x96x160xf32> -> tensor<12x96x80xi8>, tensor<12x96x5xi8>
  %up_init = tensor.empty(%row_count) : tensor<?x96xf32>
  %up = sennit.group_matmul
      lhs<f32>(%x : tensor<?x160xf32>)
      rhs<e2m1_pairs, e8m0, 1x32>(%up_quantized : tensor<12x96x80xi8>
          scales %up_quantized_scales : tensor<12x96x5xi8>) layout(nk)
      counts(%counts : tensor<12xi32>) gather(%tokens : tensor<?xi32>)
      outs(%up_init : tensor<?x96xf32>) -> tensor<?x96xf32>

  %gated_init = tensor.empty(%row_count) : tensor<?x96xf32>
  %gated = linalg.generic
      {indexing_maps = [#each, #each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%gate, %up : tensor<?x96xf32>, tensor<?x96xf32>)
      outs(%gated_init : tensor<?x96xf32>) {
  ^bb0(%gate_sum: f32, %up_sum: f32, %unused: f32):
    %slope = arith.constant -1.0 : f32
    %exponent = arith.mulf %gate_sum, %slope : f32
    %power = math.exp %exponent : f32
    %one = arith.constant 1.0 : f32
    %divisor = arith.addf %power, %one : f32
    %swish = arith.divf %gate_sum, %divisor : f32
    %value = arith.mulf %swish, %up_sum : f32
    linalg.yield %value : f32
  } -> tensor<?x96xf32>

  %down_weight = sennit.parameter "moe.1.down.weight" : tensor<12x160x48xi8>
  %down_scales = sennit.parameter "moe.1.down.scales" : tensor<12x160x6xi8>
  %down_factor = sennit.parameter "moe.1.down.factor" : tensor<12xf32>
  %down_floats = sennit.dequantize from<e2m1_pairs, e4m3, 1x16>(%down_weight : tensor<12x160x48xi8>
          scales %down_scales : tensor<12x160x6xi8> factor %down_factor : tensor<12xf32>) -> tensor<12x160x96xf32>
  %down_quantized, %down_quantized_scales = sennit.quantize %down_floats to<e2m1_pairs, e8m0, 1x32>
      : tensor<12x160x96xf32> -> tensor<12x160x48xi8>, tensor<12x160x3xi8>
  %down_init = tensor.empty(%row_count) : tensor<?x160xf32>
  %down = sennit.group_matmul
      lhs<f32>(%gated : tensor<?x96xf32>)
      rhs<e2m1_pairs, e8m0, 1x32>(%down_quantized : tensor<12x160x48xi8>
          scales %down_quantized_scales : tensor<12x160x3xi8>) layout(nk)
      counts(%counts : tensor<12xi32>)
      outs(%down_init : tensor<?x160xf32>) -> tensor<?x160xf32>
  %routed = sennit.combine %down, %places, %weights
      : tensor<?x160xf32>, tensor<?x3xi32>, tensor<?x3xf32> -> tensor<?x160xf32>
  return %routed : tensor<?x160xf32>
}
