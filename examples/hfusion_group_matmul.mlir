// HFusion's group_matmul with dynamic shapes. Weights are [E,K,N], tokens [T,K] and counts [E], so
// there is one expert here. The results overwrite their rows of %out.
//
//   sennit run examples/hfusion_group_matmul.mlir --input random:1x40x24 --input random:10x40
func.func @experts(%w: tensor<?x?x?xf32>, %tokens: tensor<?x?xf32>, %counts: tensor<1xi64>,
                   %out: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %r = hfusion.group_matmul ins(%w, %tokens, %counts : tensor<?x?x?xf32>, tensor<?x?xf32>, tensor<1xi64>)
                            outs(%out : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}
