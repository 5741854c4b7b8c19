// The passes that check a model and raise it to sennit ops.
include "PassBase.td"

def ImportMemRefsPass : Pass<"sennit-import-memrefs", "ModuleOp"> {
  let summary = "Convert entry functions with memref arguments to tensors";
  let description = [{
    Each memref argument becomes a tensor argument. The final contents of each that the function
    writes become an additional result, in the order of the arguments.

    Converts `bufferization.to_tensor`, `bufferization.materialize_in_destination`,
    `hfusion.matmul_mx` and the memref ops `alloc`, `alloca`, `dealloc`, `copy`, `load`, `store`,
    `dim`, `cast`, `subview` and `reinterpret_cast` (of a buffer of rank 1). A buffer can be written
    only in the block that defines it.
  }];
  let dependentDialects = TensorDialects;
}

def ImportPass : TensorPass<"sennit-import"> {
  let summary = "Convert hfusion ops to sennit ops, and expand ops that have no lowering";
  let description = [{
    Makes the formats, block sizes and layouts of `hfusion.matmul_mx` and `hfusion.group_matmul`
    explicit. Also expands `linalg.softmax`, `linalg.pack`, `linalg.unpack`, `tensor.gather`,
    `tensor.bitcast`, `affine.for` and `affine.if`, which have no lowering of their own on tensors.
    A softmax of a type narrower than f32 is computed in f32.
  }];
  let options = [Option<"keepPacks", "keep-packs", "bool", "false",
                        "Leave linalg.pack and linalg.unpack for a schedule to see">];
}

def CheckSupportPass : Pass<"sennit-check-support", "ModuleOp"> {
  let summary = "Report ops and types that the pipeline cannot lower";
  let description = [{
    Accepts the sennit, linalg, tensor, arith, math, scf, affine and index dialects and `cf.assert`
    on scalars and ranked tensors, in functions whose calls have been inlined. Also accepts what
    schedules make: the isa dialect, and vector ops that reach tensors through transfers alone.
  }];
  let options = [Option<"lowered", "lowered", "bool", "false", "Accept only the LLVM dialect">];
}

def SimplifyShapesPass : TensorPass<"sennit-simplify-shapes"> {
  let summary = "Rewrite the reshapes and broadcasts of dynamic exports";
  let description = [{
    Traces each size back to a product of constants and the arguments' sizes. Where those match, a
    `tensor.reshape` becomes a collapse and an expansion, and a `tensor.extract` at the indices of
    its `linalg.generic` becomes an operand. Tests for negative sizes fold.

    Where a window of one tap, or a single window, leaves part of an image unread, the image is sliced
    to size, which `linalg-fold-unit-extent-dims` assumes.
  }];
}

def DisambiguateShapesPass : TensorPass<"sennit-disambiguate-shapes"> {
  let summary = "Protect rank-changing slices and loop-carried shapes from canonicalization";
  let description = [{
    A slice that drops a dimension after one that is or may become 1 becomes a slice of full rank
    and a reshape. An `scf.for` that may change the dynamic shape of an iteration argument starts
    from a `bufferization.alloc_tensor` copy of its initial value.
  }];
}

def InsertChecksPass : TensorPass<"sennit-insert-checks"> {
  let summary = "Check at run time what verifiers cannot";
  let description = [{
    Puts a `sennit.check` before each op whose dynamic shapes may disagree, whose indices may be out
    of bounds, whose integer division may trap or whose loop may never end. The messages contain the
    offending values.
  }];
}

def FoldUnitDimsPass : TensorPass<"sennit-fold-unit-dims"> {
  let summary = "Drop dimensions of size 1 from linalg ops";
  let description = [{
    As `linalg-fold-unit-extent-dims`, but the loops that a schedule made stay as they are, and so
    do ops that write only some elements of a result.
  }];
}

def RaisePass : TensorPass<"sennit-raise"> {
  let summary = "Raise linalg contractions and convolutions to the sennit matmuls";
  let description = [{
    Matches each `linalg.generic` that sums products, through transposes, broadcasts, reshapes,
    widening casts and `arith.scaling_extf`. Operands are read in place where strides can describe
    them; the windows of a convolution are copied to rows. Batches become an `scf.forall`, or the
    experts of a `group_matmul` if they are few or their weights are constant. A convolution with
    long rows and small weights is such a loop over its rows. If those weights are constant, its
    windows overlap in memory, through `sennit.windows`.

    A result keeps the matmul's order, and the transpose that restores it sinks below elementwise
    ops, pooling and padding. Ops on windows that are not raised get their constants with the
    result's last dimension last. Named ops must have been generalized.
  }];
}

def WidenAccumulatorsPass : TensorPass<"sennit-widen-accumulators"> {
  let summary = "Accumulate float sums in f32 or f64, and round once";
  let description = [{
    A linalg op that accumulates with rounding in a type narrower than f32 gets an f32 init, and a
    truncation after it. Everything in its body that depends on the accumulator is computed in f32,
    also through `scf` ops, and so are the products and sums that make up each term. Vector
    reductions and contractions of f16 are widened too.

    The accumulator is f64 for more than 65,536 terms, and for a dynamic number of terms unless the
    op is a matmul or convolution. Ops that a schedule made keep f32.
  }];
  let options = [
    Option<"reference", "reference", "bool", "false", "Compute all sums and their terms in f64">,
    Option<"beforeSchedule", "before-schedule", "bool", "false",
           "Widen to f32 only, and convert tensors with arith ops instead of linalg ops">
  ];
}

def FoldZeroSizesPass : TensorPass<"sennit-fold-zero-sizes"> {
  let summary = "Fold concatenations, padding and collapses of tensors without elements";
  let description = [{
    Drops the empty operands of a `tensor.concat`, turns a `tensor.pad` of an empty tensor into a
    `tensor.generate`, and replaces an empty result by `tensor.empty`. Upstream bufferizes these ops
    to subviews and types that do not verify.
  }];
}
