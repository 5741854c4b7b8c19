// Maps a u8 x s8 matmul onto vpdpbusd, one instruction at a time. docs/schedules.md has the IR
// after each step.
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%model: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %model : (!op) -> !op
    %matmul = transform.structured.match ops{["linalg.generic"]} in %function : (!op) -> !op

    // 1. Split N by 16 and K by 4. The weights' pack cancels the model's unpack.
    %split = transform.structured.pack %matmul packed_sizes = [0, 16, 4] : (!op) -> !op
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op

    // 2. Reorder (m, n, k, 16, 4) to (n, m, k, 16, 4), so that all rows use a panel of weights.
    %ordered = transform.structured.interchange %split iterator_interchange = [1, 0, 2, 3, 4]
        : (!op) -> !op

    // 3. Hoist the initialisation out of the reduction: zero the accumulator, then loop over K.
    %fill = transform.get_producer_of_operand %ordered[2] : (!op) -> !op
    %strip, %n = transform.structured.tile_using_forall %ordered tile_sizes [1]
        : (!op) -> (!op, !op)
    transform.structured.fuse_into_containing_op %fill into %n : (!op, !op) -> (!op, !op)
    %row, %m = transform.structured.fuse %strip tile_sizes [0, 1] : (!op) -> (!op, !op)
    %tile, %k = transform.structured.tile_using_for %row tile_sizes [0, 0, 1] : (!op) -> (!op, !op)

    // 4. Tensorize.
    transform.sennit.tensorize %tile with "avx512.vpdpbusd" : (!op) -> !op

    // 5. Keep the accumulator in a register, and unroll K.
    transform.apply_patterns to %function { transform.apply_patterns.canonicalization } : !op
    transform.loop.hoist_loop_invariant_subsets %k : !op
    transform.loop.unroll %k {factor = 4} : !op

    transform.yield
  }
}
