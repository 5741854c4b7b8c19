// Maps a u8 x s8 matmul onto vpdpbusd, with a block of 4 x 64 accumulators in 16 registers. M may have any
// size, or a dynamic one. N should be a multiple of 64.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%model: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %model : (!op) -> !op
    %matmul = transform.structured.match ops{["linalg.generic"]} in %function : (!op) -> !op

    // The loops become (m, n, k, 16, 4), so that n counts vectors and k counts groups of 4.
    %split = transform.structured.pack %matmul packed_sizes = [0, 16, 4] : (!op) -> !op
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op

    // A task takes 128 rows over one panel of weights, four rows at a time.
    %fill = transform.get_producer_of_operand %split[2] : (!op) -> !op
    %task, %tasks = transform.structured.tile_using_forall %split tile_sizes [128, 4]
        : (!op) -> (!op, !op)
    transform.structured.fuse_into_containing_op %fill into %tasks : (!op, !op) -> (!op, !op)
    %block, %m = transform.structured.fuse %task tile_sizes [4]
        : (!op) -> (!op, !transform.op<"scf.for">)

    // Rows that are left over, if there can be any, get a block of their own.
    transform.sequence %m : !transform.op<"scf.for"> failures(suppress) {
    ^bb0(%loop: !transform.op<"scf.for">):
      transform.loop.peel %loop : (!transform.op<"scf.for">) -> (!op, !op)
    }
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op
    %blocks = transform.structured.match ops{["linalg.generic"]} in %function : (!op) -> !op

    %tile, %k, %rows, %vectors = transform.structured.tile_using_for %blocks tile_sizes [1, 1, 1]
        interchange = [2, 0, 1] : (!op) -> (!op, !op, !op, !op)
    transform.sennit.tensorize %tile with "avx512.vpdpbusd" : (!op) -> !op

    // An iteration of K becomes 4 loads, 4 broadcasts and 16 dots, whose results stay in registers.
    transform.loop.unroll %vectors {factor = 4} : !op
    transform.loop.unroll %rows {factor = 4} : !op
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization }
        {apply_cse} : !op
    %loops = transform.structured.match ops{["scf.for"]} in %function : (!op) -> !op
    transform.loop.hoist_loop_invariant_subsets %loops : !op
    transform.yield
  }
}
