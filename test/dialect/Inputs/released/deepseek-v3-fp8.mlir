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
  %router_selection_bias = sennit.parameter "moe.1.router.selection_bias" : tensor<12xf32>
  %ids, %weights = sennit.route sigmoid %router
      selection_bias(%router_selection_bias : tensor<12xf32>) groups(2 of 4) normalize scale(2.5)
      : tensor<?x12xf32> -> tensor<?x3xi32>, tensor<?x3xf32>
  %counts, %tokens, %experts, %places = sennit.dispatch %ids
      : tensor<?x3xi32> -> tensor<12xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?x3xi32>
  %row_count = tensor.dim %tokens, %c0 : tensor<?xi32>

  %gate_weight = sennit.parameter "moe.1.gate.weight" : tensor<12x96x160xi8>
  %gate_scales = sennit.parameter "moe.1.gate.scales" : tensor<12x1x2xf32>
  %gate_init = tensor.empty(%row_count) : tensor<?x96xf32>
  %gate = sennit.group_matmul
      lhs<f32>(%x : tensor<?x160xf32>)
      rhs<e4m3, f32, 128x128>(%gate_weight : tensor<12x96x160xi8>
          scales %gate_scales : tensor<12x1x2xf32>) layout(nk)
      counts(%counts : tensor<12xi32>) gather(%tokens : tensor<?xi32>)
      outs(%gate_init : tensor<?x96xf32>) -> tensor<?x96xf32>

  %up_weight = sennit.parameter "moe.1.up.weight" : tensor<12x96x160xi8>
  %up_scales = sennit.parameter "moe.1.up.scales" : tensor<12x1x2xf32>
  %up_init = tensor.empty(%row_count) : tensor<?x96xf32>
  %up = sennit.group_matmul
      lhs<f32>(%x : tensor<?x160xf32>)
      rhs<e4m3, f32, 128x128>(%up_weight : tensor<12x96x160xi8>
          scales %up_scales : tensor<12x1x2xf32>) layout(nk)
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

  %down_weight = sennit.parameter "moe.1.down.weight" : tensor<12x160x96xi8>
  %down_scales = sennit.parameter "moe.1.down.scales" : tensor<12x2x1xf32>
  %down_init = tensor.empty(%row_count) : tensor<?x160xf32>
  %down = sennit.group_matmul
      lhs<f32>(%gated : tensor<?x96xf32>)
      rhs<e4m3, f32, 128x128>(%down_weight : tensor<12x160x96xi8>
          scales %down_scales : tensor<12x2x1xf32>) layout(nk)
      counts(%counts : tensor<12xi32>)
      outs(%down_init : tensor<?x160xf32>) -> tensor<?x160xf32>
  %routed = sennit.combine %down, %places, %weights
      : tensor<?x160xf32>, tensor<?x3xi32>, tensor<?x3xf32> -> tensor<?x160xf32>

  %shared_gate_weight = sennit.parameter "moe.1.shared_gate.weight" : tensor<96x160xi8>
  %shared_gate_scales = sennit.parameter "moe.1.shared_gate.scales" : tensor<1x2xf32>
  %shared_gate_init = tensor.empty(%token_count) : tensor<?x96xf32>
  %shared_gate = sennit.matmul_mx
      lhs<f32>(%x : tensor<?x160xf32>)
      rhs<e4m3, f32, 128x128>(%shared_gate_weight : tensor<96x160xi8>
          scales %shared_gate_scales : tensor<1x2xf32>) layout(nk)
      outs(%shared_gate_init : tensor<?x96xf32>) -> tensor<?x96xf32>

  %shared_up_weight = sennit.parameter "moe.1.shared_up.weight" : tensor<96x160xi8>
  %shared_up_scales = sennit.parameter "moe.1.shared_up.scales" : tensor<1x2xf32>
  %shared_up_init = tensor.empty(%token_count) : tensor<?x96xf32>
  %shared_up = sennit.matmul_mx
      lhs<f32>(%x : tensor<?x160xf32>)
      rhs<e4m3, f32, 128x128>(%shared_up_weight : tensor<96x160xi8>
          scales %shared_up_scales : tensor<1x2xf32>) layout(nk)
      outs(%shared_up_init : tensor<?x96xf32>) -> tensor<?x96xf32>

  %shared_gated_init = tensor.empty(%token_count) : tensor<?x96xf32>
  %shared_gated = linalg.generic
      {indexing_maps = [#each, #each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%shared_gate, %shared_up : tensor<?x96xf32>, tensor<?x96xf32>)
      outs(%shared_gated_init : tensor<?x96xf32>) {
  ^bb0(%shared_gate_sum: f32, %shared_up_sum: f32, %unused: f32):
    %slope = arith.constant -1.0 : f32
    %exponent = arith.mulf %shared_gate_sum, %slope : f32
    %power = math.exp %exponent : f32
    %one = arith.constant 1.0 : f32
    %divisor = arith.addf %power, %one : f32
    %swish = arith.divf %shared_gate_sum, %divisor : f32
    %value = arith.mulf %swish, %shared_up_sum : f32
    linalg.yield %value : f32
  } -> tensor<?x96xf32>

  %shared_down_weight = sennit.parameter "moe.1.shared_down.weight" : tensor<160x96xi8>
  %shared_down_scales = sennit.parameter "moe.1.shared_down.scales" : tensor<2x1xf32>
  %shared_down = sennit.matmul_mx
      lhs<f32>(%shared_gated : tensor<?x96xf32>)
      rhs<e4m3, f32, 128x128>(%shared_down_weight : tensor<160x96xi8>
          scales %shared_down_scales : tensor<2x1xf32>) layout(nk)
      outs(%routed : tensor<?x160xf32>) -> tensor<?x160xf32>
  return %shared_down : tensor<?x160xf32>
}
