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
  %router_bias = sennit.parameter "moe.1.router.bias" : tensor<12xf32>
  %ids, %weights = sennit.route softmax %router bias(%router_bias : tensor<12xf32>) normalize
      : tensor<?x12xf32> -> tensor<?x3xi32>, tensor<?x3xf32>
  %counts, %tokens, %experts, %places = sennit.dispatch %ids
      : tensor<?x3xi32> -> tensor<12xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?x3xi32>
  %row_count = tensor.dim %tokens, %c0 : tensor<?xi32>

  %gate_weight = sennit.parameter "moe.1.gate.weight" : tensor<12x96x80xi8>
  %gate_scales = sennit.parameter "moe.1.gate.scales" : tensor<12x96x5xi8>
  %gate_init = tensor.empty(%row_count) : tensor<?x96xf32>
  %gate = sennit.group_matmul
      lhs<f32>(%x : tensor<?x160xf32>)
      rhs<e2m1_pairs, e8m0, 1x32>(%gate_weight : tensor<12x96x80xi8>
          scales %gate_scales : tensor<12x96x5xi8>) layout(nk)
      counts(%counts : tensor<12xi32>) gather(%tokens : tensor<?xi32>)
      outs(%gate_init : tensor<?x96xf32>) -> tensor<?x96xf32>

  %up_weight = sennit.parameter "moe.1.up.weight" : tensor<12x96x80xi8>
  %up_scales = sennit.parameter "moe.1.up.scales" : tensor<12x96x5xi8>
  %up_init = tensor.empty(%row_count) : tensor<?x96xf32>
  %up = sennit.group_matmul
      lhs<f32>(%x : tensor<?x160xf32>)
      rhs<e2m1_pairs, e8m0, 1x32>(%up_weight : tensor<12x96x80xi8>
          scales %up_scales : tensor<12x96x5xi8>) layout(nk)
      counts(%counts : tensor<12xi32>) gather(%tokens : tensor<?xi32>)
      outs(%up_init : tensor<?x96xf32>) -> tensor<?x96xf32>

  %gate_bias = sennit.parameter "moe.1.gate.bias" : tensor<12x96xf32>
  %up_bias = sennit.parameter "moe.1.up.bias" : tensor<12x96xf32>
  %gated_init = tensor.empty(%row_count) : tensor<?x96xf32>
  %gated = linalg.generic
      {indexing_maps = [#each, #each, #row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%gate, %up, %experts : tensor<?x96xf32>, tensor<?x96xf32>, tensor<?xi32>)
      outs(%gated_init : tensor<?x96xf32>) {
  ^bb0(%gate_sum: f32, %up_sum: f32, %id: i32, %unused: f32):
    %expert = arith.index_cast %id : i32 to index
    %column = linalg.index 1 : index
    %gate_offset = tensor.extract %gate_bias[%expert, %column] : tensor<12x96xf32>
    %gate_value = arith.addf %gate_sum, %gate_offset : f32
    %up_offset = tensor.extract %up_bias[%expert, %column] : tensor<12x96xf32>
    %up_value = arith.addf %up_sum, %up_offset : f32
    %most = arith.constant 7.0 : f32
    %least = arith.constant -7.0 : f32
    %gate_capped = arith.minimumf %gate_value, %most : f32
    %up_capped = arith.minimumf %up_value, %most : f32
    %up_clamped = arith.maximumf %up_capped, %least : f32
    %offset = arith.constant 1.0 : f32
    %up_shifted = arith.addf %up_clamped, %offset : f32
    %slope = arith.constant -1.702 : f32
    %exponent = arith.mulf %gate_capped, %slope : f32
    %power = math.exp %exponent : f32
    %one = arith.constant 1.0 : f32
    %divisor = arith.addf %power, %one : f32
    %swish = arith.divf %gate_capped, %divisor : f32
    %value = arith.mulf %swish, %up_shifted : f32
    linalg.yield %value : f32
  } -> tensor<?x96xf32>

  %down_weight = sennit.parameter "moe.1.down.weight" : tensor<12x160x48xi8>
  %down_scales = sennit.parameter "moe.1.down.scales" : tensor<12x160x3xi8>
  %down_init = tensor.empty(%row_count) : tensor<?x160xf32>
  %down = sennit.group_matmul
      lhs<f32>(%gated : tensor<?x96xf32>)
      rhs<e2m1_pairs, e8m0, 1x32>(%down_weight : tensor<12x160x48xi8>
          scales %down_scales : tensor<12x160x3xi8>) layout(nk)
      counts(%counts : tensor<12xi32>)
      outs(%down_init : tensor<?x160xf32>) -> tensor<?x160xf32>
  %down_bias = sennit.parameter "moe.1.down.bias" : tensor<12x160xf32>
  %biased_init = tensor.empty(%row_count) : tensor<?x160xf32>
  %biased = linalg.generic
      {indexing_maps = [#each, #row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%down, %experts : tensor<?x160xf32>, tensor<?xi32>)
      outs(%biased_init : tensor<?x160xf32>) {
  ^bb0(%down_sum: f32, %id: i32, %unused: f32):
    %expert = arith.index_cast %id : i32 to index
    %column = linalg.index 1 : index
    %down_offset = tensor.extract %down_bias[%expert, %column] : tensor<12x160xf32>
    %down_value = arith.addf %down_sum, %down_offset : f32
    linalg.yield %down_value : f32
  } -> tensor<?x160xf32>
  %routed = sennit.combine %biased, %places, %weights
      : tensor<?x160xf32>, tensor<?x3xi32>, tensor<?x3xf32> -> tensor<?x160xf32>
  return %routed : tensor<?x160xf32>
}
