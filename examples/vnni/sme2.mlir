// Maps the same u8 x s8 matmul onto SME2's outer products.
//
//   sennit run examples/vnni/matmul.mlir --schedule examples/vnni/sme2.mlir --emulate sme2
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%model: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %model : (!op) -> !op
    %matmul = transform.structured.match ops{["linalg.generic"]} in %function : (!op) -> !op

    // Both operands become panels of [K/4][32][4]. With 512-bit vectors, 32 x 32 results fill ZA.
    %split = transform.structured.pack %matmul packed_sizes = [32, 32, 4] : (!op) -> !op
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op

    // A tile keeps all of K, so that its accumulator stays in ZA. A fill that it starts with costs nothing.
    %fill = transform.get_producer_of_operand %split[2] : (!op) -> !op
    %tile, %tiles = transform.structured.tile_using_forall %split tile_sizes [1, 1]
        : (!op) -> (!op, !op)
    transform.structured.fuse_into_containing_op %fill into %tiles : (!op, !op) -> (!op, !op)
    transform.sennit.tensorize %tile with "sme2.usmopa" : (!op) -> !op
    transform.yield
  }
}
