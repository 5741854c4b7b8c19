// The passes that pack, fuse, tile and vectorize.
include "PassBase.td"

def QuantizeWeightsPass : TensorPass<"sennit-quantize-weights"> {
  let summary = "Quantize constant weights to an MX format";
  let description = [{
    Lossy. Puts a `sennit.quantize` with the `floor` rule in front of the rhs of each matmul
    whose weights are f32, bf16 or f16 and are known at load time.
  }];
  let options = [Option<"format", "format", "std::string", "",
                        "mxfp8, mxfp8_e5m2, mxfp6, mxfp6_e3m2, mxfp4 or mxint8">];
}

def PackPass : TensorPass<"sennit-pack"> {
  let summary = "Make the packing of matmul operands explicit";
  let description = [{
    Splits each matmul into `pack_weights`, `pack_activations` and `multiply`; with
    `mm-map-mode=core_op`, into `pack_weights` and `matmul_packed`. Each pack op gets a
    destination whose size is queried at run time. Equal packs are shared, and weights of static
    shape are packed outside the loops that they do not depend on.

    A `quantize` that feeds the lhs is fused into its packing, and an exact `dequantize` becomes
    a scaled operand. A zero or undefined `init` becomes `overwrite`.
  }];
  let options = [Option<"mode", "mm-map-mode", "MapMode", "MapMode::MacroInstruction",
                        "How to map matmuls: macro_instr (default) or core_op", "getMapModeValues()">];
}

def StreamWeightsPass : TensorPass<"sennit-stream-weights"> {
  let summary = "Pack weights directly from their parameters";
  let description = [{
    Turns a `pack_weights` of parameters into `load_weights`. A `quantize` between them, and a
    `dequantize` to f32 in front of that, are fused into it too.
  }];
}

def HoistConstantsPass : Pass<"sennit-hoist-constants", "ModuleOp"> {
  let summary = "Move work on constants and parameters into a load function";
  let description = [{
    `@f.load` returns each tensor that `@f` computed from constants and parameters alone, and `@f`
    takes it as an argument marked `sennit.constant`. Fills are not hoisted.
  }];
}

def FusePass : TensorPass<"sennit-fuse"> {
  let summary = "Fuse elementwise ops into their consumers";
  let description = [{
    Each `linalg.generic` reads through fills, broadcasts and transposes. An elementwise op is fused
    into its consumers when they all become one op and read each of its elements once, so nothing
    is computed twice. An `expand_shape` between a multiply and its consumers moves after them. A
    `pad` is fused into the ops that read windows of it, if it does not pad the last dimension.
  }];
}

def FuseBatchesPass : TensorPass<"sennit-fuse-batches"> {
  let summary = "Fuse producers and consumers into each loop over batches";
  let description = [{
    Applies to the loops that `sennit-raise` marked `sennit.batches`. Fuses the elementwise op that
    is the loop's only user, and each `linalg.generic` or other such loop that only this loop
    reads, one batch in each iteration. An attention head, or a row of a convolution, then stays in
    one thread's cache.
  }];
}

def TilePass : TensorPass<"sennit-tile"> {
  let summary = "Tile each multiply into one parallel loop over a plan";
  let description = [{
    Creates a `sennit.plan` and an `scf.forall` that multiplies one work item in each iteration.

    An elementwise op that is the only user of a multiply becomes its epilogue: the work item is
    computed into a scratch tile, and the op runs on that tile in the same iteration. Multiplies
    that share their packed activations and their epilogue, as gate and up do, share the plan and
    the loop.

    A `pack_activations` with one user gets `borrow`, which may defer packing to the work items.
  }];
  let options = [
    Option<"rows", "rows", "unsigned", "0", "Rows of a work item; 0 leaves them to the planner">,
    Option<"columns", "columns", "unsigned", "0",
           "Columns of a work item; 0 leaves them to the planner">
  ];
}

def PrepareBuffersPass : TensorPass<"sennit-prepare-buffers"> {
  let summary = "Prepare a function for one-shot bufferization";
  let description = [{
    Marks the arguments read-only, gives each use of a `tensor.empty` its own, and turns splat
    constants into fills so that they take no space in the object file. An init that an op may
    overwrite only in part is copied. Ops that cannot be bufferized are reported.
  }];
}

def VectorizePass : NativePass<"sennit-vectorize"> {
  let summary = "Lower linalg ops on buffers to vector loops, in parallel if they are large enough";
  let description = [{
    Vectorizes the loop of each op that has the lowest cost, by 16 with a masked remainder. Accesses
    become vector loads, broadcasts or gathers, and reductions stay in registers. An op with enough
    work becomes an `scf.forall` over its parallel loops, so that no result depends on the thread
    count. A body with control flow stays scalar.
  }];
  let dependentDialects = !listconcat(NativeDialects, ["vector::VectorDialect"]);
}
