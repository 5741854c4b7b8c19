// The ops of the sennit dialect.
include "Sennit/SennitBase.td"

defvar Lhs = Sennit_Operand<"lhs", "Lhs">;
defvar Rhs = Sennit_Operand<"rhs", "Rhs", /*isWeights=*/1, "getLayout()">;
defvar RhsSyntax = !strconcat("`rhs`", Rhs.syntax, "`layout` `(` $layout `)`");
defvar Source = Sennit_Operand<"source", "Source", /*isWeights=*/1>;
defvar InitAccessor = "MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }";
defvar Reifies =
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface, ["reifyResultShapes"]>;

// Ops that models are written with.

class Sennit_MatmulOp<string mnemonic, dag routing = (ins), string routingSyntax = "">
    : Sennit_ArrayOp<mnemonic, [AttrSizedOperandSegments, DestinationStyleOpInterface]> {
  let arguments = !con(Lhs.arguments, Rhs.arguments, (ins Sennit_Layout:$layout), routing,
                       (ins AnyRankedTensor:$init), Rhs.affineArguments);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = !strconcat("`lhs`", Lhs.syntax, RhsSyntax, routingSyntax,
      "`outs` `(` $init `:` type($init) `)` attr-dict `->` type($result)");
  let extraClassDeclaration = !strconcat(Lhs.accessor, Rhs.accessor, InitAccessor);
  let hasVerifier = 1;
}

def Sennit_MatmulMxOp : Sennit_MatmulOp<"matmul_mx"> {
  let summary = "A matmul of block-scaled operands";
  let description = [{
    Computes `init + (lhs * lhs scales) x (rhs * rhs scales)`. `lhs` is `[M, K]`; `rhs` is `[K, N]`
    with `layout(kn)` and `[N, K]` with `layout(nk)`. Any two formats may be mixed, and either
    operand may be unscaled. Only `rhs` may have a weight-only format: an affine type or a GGUF block
    type. The result is `[M, N]` of f32, bf16, f16 or f64.
    Unscaled `i8` and `u8` may also give i32, which is exact and wraps. `u8` requires the other
    operand to be one of those two, and `f64` requires an `f64` operand and an f64 result.

    No operand is rounded. The accumulator is f32 or wider, and is rounded once to the result type.
    An `init` that is `tensor.empty` or a zero fill counts as zero and is never read.

    ```mlir
    %r = sennit.matmul_mx
           lhs<bf16>(%x : tensor<?x64xbf16>)
           rhs<e2m1_pairs, e8m0, 1x32>(%w : tensor<16x32xi8> scales %s : tensor<16x2xi8>) layout(nk)
           outs(%init : tensor<?x16xf32>) -> tensor<?x16xf32>
    %g = sennit.matmul_mx
           lhs<f32>(%y : tensor<?x64xf32>)
           rhs<u4_affine, f16, 1x32>(%q : tensor<16x32xi8> scales %t : tensor<16x2xf16>
             zero_points %z : tensor<16x2xi8> group_indices %i : tensor<64xi32>) layout(nk)
           outs(%init : tensor<?x16xf32>) -> tensor<?x16xf32>
    ```
  }];
}

def Sennit_GroupMatmulOp : Sennit_MatmulOp<"group_matmul",
    (ins Sennit_Indices:$counts, Optional<Sennit_Indices>:$gather),
    "`counts` `(` $counts `:` type($counts) `)` (`gather` `(` $gather^ `:` type($gather) `)`)?"> {
  let summary = "A matmul in which each range of rows has its own expert's weights";
  let description = [{
    As `matmul_mx`, with one matrix of `rhs` for each expert. Expert 0 takes the first `counts[0]`
    rows, expert 1 the next `counts[1]`, and so on. Rows past the sum keep the value of `init`. With
    `gather`, row `i` of the matmul is row `gather[i]` of `lhs`.

    A negative count, a sum above the number of rows and an index out of range are run-time errors.

    ```mlir
    %r = sennit.group_matmul
           lhs<f32>(%tokens : tensor<?x64xf32>)
           rhs<e4m3, e8m0, 1x32>(%w : tensor<8x16x64xf8E4M3FN> scales %s : tensor<8x16x2xi8>) layout(nk)
           counts(%counts : tensor<8xi64>) gather(%rows : tensor<?xi32>)
           outs(%init : tensor<?x16xf32>) -> tensor<?x16xf32>
    ```
  }];
}

def Sennit_QuantizeOp : Sennit_ArrayOp<"quantize", [Reifies]> {
  let summary = "Rounds floats to a block-scaled format";
  let description = [{
    Quantizes `[rows, K]` or `[experts, rows, K]` values of f32, bf16 or f16 in blocks of one row.
    Elements round to nearest even and saturate. With `f32` scales, the scale is the block's largest
    magnitude `amax` over the format's `largest` value. With `e8m0` scales, `rule` selects it:

    | rule | scale |
    |---|---|
    | `floor` (default) | 2^(floor(log2 amax) - floor(log2 largest)), as OCP MX specifies |
    | `rceil` | 2^ceil(log2(amax / largest)), which never saturates |
    | `even` | as `floor`, after amax is rounded to the element's precision |

    An all-zero block gets byte 0. One with NaN or infinity gets byte 255 and zero elements. Results
    that feed a matmul's `lhs` are never stored: they are computed while packing. No weight-only
    format is a valid target.

    ```mlir
    %q, %s = sennit.quantize %x to<e4m3, e8m0, 1x32> rule(rceil)
               : tensor<?x64xf32> -> tensor<?x64xf8E4M3FN>, tensor<?x2xf8E8M0FNU>
    ```
  }];
  let arguments = (ins Sennit_Array:$source, Sennit_Format:$format,
                       DefaultValuedAttr<Sennit_ScaleRule, "ScaleRule::floor">:$rule);
  let results = (outs Sennit_Array:$elements, Sennit_Array:$scales);
  let assemblyFormat = [{
    $source `to` `` $format (`rule` `(` $rule^ `)`)? attr-dict
    `:` type($source) `->` type($elements) `,` type($scales)
  }];
  let extraClassDeclaration = [{
    Operand getSourceOperand() { return Operand::unscaled(getSource()); }
    Operand getResultOperand() { return {getFormat(), getElements(), getScales()}; }
  }];
  let hasVerifier = 1;
}

def Sennit_DequantizeOp : Sennit_ArrayOp<"dequantize", [AttrSizedOperandSegments, Reifies]> {
  let summary = "Expands a block-scaled operand to floats";
  let description = [{
    Computes the value of each of `[rows, K]` or `[experts, rows, K]` elements, with its scale, zero
    point and `factor`, and rounds it to f32, bf16 or f16.

    A matmul that reads an f32 result takes the scaled operand instead, unless f32 scales, a
    `factor` or the offsets of `q4_1`, `q5_1`, `q2_k`, `q4_k` and `q5_k` make the result inexact, or a
    weight-only format would become its `lhs`. The only difference is that a product beyond the range
    of f32 then keeps its value and does not become infinite.

    ```mlir
    %w = sennit.dequantize from<e2m1_pairs, e4m3, 1x16>(%q : tensor<8x32xi8>
           scales %s : tensor<8x4xf8E4M3FN> factor %f : tensor<f32>) -> tensor<8x64xf32>
    %v = sennit.dequantize from<q4_k>(%blocks : tensor<8x288xi8>) -> tensor<8x512xf32>
    ```
  }];
  let arguments = !con(Source.arguments, Source.affineArguments);
  let results = (outs Sennit_Array:$result);
  let builders = [
    OpBuilder<(ins "Type":$type, "FormatAttr":$format, "Value":$source, "Value":$scales,
                   "Value":$factor), [{
      build($_builder, $_state, type, format, source, scales, factor, Value(), Value());
    }]>
  ];
  let assemblyFormat = !strconcat("`from`", Source.syntax, "attr-dict `->` type($result)");
  let extraClassDeclaration = Source.accessor # [{
    Operand getResultOperand() { return Operand::unscaled(getResult()); }
  }];
  let hasVerifier = 1;
}

def Sennit_ParameterOp : Op<Sennit_Dialect, "parameter", [Pure]> {
  let summary = "A constant that is looked up by name at load time";
  let description = [{
    The value comes from the `sennit_parameters` given to `sennit_program_load`. As with
    `arith.constant`, all work that depends on constants alone is done once, at load time.

    ```mlir
    %w = sennit.parameter "layers.0.up.weight" : tensor<4096x2048xi8>
    ```
  }];
  let arguments = (ins StrAttr:$key);
  let results = (outs Sennit_Array:$result);
  let assemblyFormat = "$key attr-dict `:` type($result)";
  let hasVerifier = 1;
}

include "Sennit/MoeOps.td"

// Ops that the passes create.

// The lhs of a matmul: the fields of sennit_activations.
defvar ActivationArguments = !con(Lhs.arguments, (ins
    Optional<Sennit_Indices>:$counts, Optional<Sennit_Indices>:$gather,
    OptionalAttr<Sennit_Format>:$quantize,
    DefaultValuedAttr<Sennit_ScaleRule, "ScaleRule::floor">:$rule));
defvar ActivationSyntax = !strconcat("`lhs`", Lhs.syntax, [{
    (`counts` `(` $counts^ `:` type($counts) `)`)? (`gather` `(` $gather^ `:` type($gather) `)`)?
    (`quantize` `` $quantize^)? (`rule` `(` $rule^ `)`)?
}]);
defvar DestinationSyntax = [{
    (`overwrite` $overwrite^)? `outs` `(` $init `:` type($init) `)` attr-dict (`->` type($result)^)?
}];

// The inputs that a pack op shares with the op that queries the size of its destination.
class Sennit_PackInputs<dag inputArguments, string inputSyntax, string inputAccessor> {
  dag arguments = inputArguments;
  string syntax = inputSyntax;
  string accessor = inputAccessor;
}

defvar WeightInputs = Sennit_PackInputs<
    !con(Rhs.arguments, Rhs.affineArguments, (ins Sennit_Layout:$layout, UnitAttr:$borrow)),
    !strconcat(RhsSyntax, "(`borrow` $borrow^)?"), Rhs.accessor>;
defvar ActivationInputs = Sennit_PackInputs<
    !con(ActivationArguments, (ins Sennit_Format:$rhs_format, Optional<Sennit_Packed>:$borrow)),
    !strconcat(ActivationSyntax,
               "`for` `` $rhs_format (`borrow` `(` $borrow^ `:` type($borrow) `)`)?"),
    Lhs.accessor>;

class Sennit_PackedBytesOp<string mnemonic, Sennit_PackInputs inputs>
    : Sennit_ArrayOp<mnemonic, [AttrSizedOperandSegments]> {
  let arguments = inputs.arguments;
  let results = (outs Index:$result);
  let assemblyFormat = !strconcat(inputs.syntax, "attr-dict");
  let extraClassDeclaration = inputs.accessor;
  let hasFolder = 1;
}

// PackedOps.cpp attaches DestinationStyleOpInterface. Its trait would reject an op without `outs`.
class Sennit_PackOp<string mnemonic, Sennit_PackInputs inputs>
    : Sennit_ArrayOp<mnemonic, [AttrSizedOperandSegments]> {
  let arguments = !con(inputs.arguments, (ins Optional<Sennit_Packed>:$init));
  let results = (outs Optional<Sennit_Packed>:$result);
  let assemblyFormat = !strconcat(inputs.syntax, [{
    (`outs` `(` $init^ `:` type($init) `)`)? attr-dict (`->` type($result)^)?
  }]);
  let extraClassDeclaration = !strconcat(inputs.accessor, [{
    /// All operands but `init`.
    OperandRange getInputs() { return getOperands().drop_back(getInit() ? 1 : 0); }
    /// Sets `init` to a new tensor of the size that the runtime requires for the current inputs.
    void createDestination(RewriterBase &rewriter);
  }]);
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Sennit_PackedWeightsBytesOp : Sennit_PackedBytesOp<"packed_weights_bytes", WeightInputs> {
  let summary = "Queries the size of the destination of a `pack_weights`";
  let description = [{
    Takes the inputs of the `pack_weights`. The size depends on the CPU, so it is a runtime call.

    ```mlir
    %bytes = sennit.packed_weights_bytes rhs<bf16>(%w : tensor<64x16xbf16>) layout(kn)
    ```
  }];
}

def Sennit_PackWeightsOp : Sennit_PackOp<"pack_weights", WeightInputs> {
  let summary = "Packs weights into the layout of the microkernels";
  let description = [{
    The result is opaque and is never sliced. It keeps the quantized format, and is valid for any
    activations.

    The op is destination-passing: it overwrites `outs`, and a destination smaller than
    `packed_weights_bytes` is a run-time error. Without `outs` the op allocates its result, and on
    tensors canonicalization creates the destination.

    With `borrow`, packing is deferred: the result only refers to the weights, and each work item
    reads its own columns. The weights must then be function arguments, which nothing writes or
    frees.

    ```mlir
    %init = tensor.empty(%bytes) : tensor<?xi8>
    %packed = sennit.pack_weights rhs<bf16>(%w : tensor<64x16xbf16>) layout(kn)
                outs(%init : tensor<?xi8>) -> tensor<?xi8>
    ```
  }];
}

def Sennit_PackedActivationsBytesOp
    : Sennit_PackedBytesOp<"packed_activations_bytes", ActivationInputs> {
  let summary = "Queries the size of the destination of a `pack_activations`";
  let description = [{
    Takes the inputs of the `pack_activations`. The size depends on the CPU and on the values of
    `counts`, which the op checks.

    ```mlir
    %bytes = sennit.packed_activations_bytes lhs<f32>(%x : tensor<?x64xf32>) for<bf16>
    ```
  }];
}

def Sennit_PackActivationsOp : Sennit_PackOp<"pack_activations", ActivationInputs> {
  let summary = "Gathers, quantizes and packs activations for the microkernels";
  let description = [{
    Checks the counts, selects each expert's kernel from its row count, and packs the rows for that
    kernel. The opaque result is valid for any weights of the format after `for`. `outs` is as in
    `pack_weights`, with the size from `packed_activations_bytes`.

    With `borrow`, the result is valid only for those weights. If they are small, packing is
    deferred: the result only refers to the activations, and each work item packs its own rows. So
    each `multiply` that takes the result must list this op's other inputs in `reads`.

    ```mlir
    %packed = sennit.pack_activations lhs<f32>(%x : tensor<?x64xf32>) quantize<i8, f32, 1x32>
                for<e2m1_pairs, e8m0, 1x32> outs(%init : tensor<?xi8>) -> tensor<?xi8>
    ```
  }];
}

def Sennit_MatmulPackedOp
    : Sennit_ArrayOp<"matmul_packed", [AttrSizedOperandSegments, DestinationStyleOpInterface]> {
  let summary = "A complete matmul on packed weights, as one runtime call";
  let description = [{
    What both matmuls become with `mm-map-mode=core_op`. With `overwrite`, `init` is not read.

    ```mlir
    %r = sennit.matmul_packed lhs<bf16>(%x : tensor<4x64xbf16>) rhs(%packed : tensor<?xi8>)
           overwrite outs(%init : tensor<4x16xf32>) -> tensor<4x16xf32>
    ```
  }];
  let arguments = !con(ActivationArguments,
                       (ins Sennit_Packed:$rhs, UnitAttr:$overwrite, Sennit_Array:$init));
  let results = (outs Optional<AnyRankedTensor>:$result);
  let assemblyFormat =
      !strconcat(ActivationSyntax, "`rhs` `(` $rhs `:` type($rhs) `)`", DestinationSyntax);
  let extraClassDeclaration = !strconcat(Lhs.accessor, InitAccessor);
  let hasVerifier = 1;
}

def Sennit_MultiplyOp
    : Sennit_ArrayOp<"multiply", [AttrSizedOperandSegments, DestinationStyleOpInterface,
        DeclareOpInterfaceMethods<TilingInterface,
            ["getLoopIteratorTypes", "getIterationDomain", "getTiledImplementation",
             "getResultTilePosition", "generateResultTileValue",
             "getIterationDomainTileFromResultTile"]>]> {
  let summary = "Multiplies two packed operands, for the whole result or for one work item";
  let description = [{
    With `item[expert, row, column]`, `init` is the tile of the result that starts at that row and
    column, and must be a work item of the operands' `plan`. With `overwrite`, `init` is not read.
    `reads` lists the inputs of a `pack_activations` with `borrow`, which keeps them live and
    unmodified.

    The op's `TilingInterface` has two parallel loops, over rows and columns. It accepts only tiles
    whose offsets and sizes are read from one row of a `plan`, because any other tile may cut
    through a packed panel or span several experts.

    ```mlir
    %r = sennit.multiply %lhs, %rhs : tensor<?xi8>, tensor<?xi8> item[%expert, %row, %column]
           outs(%tile : tensor<?x?xf32>) -> tensor<?x?xf32>
    ```
  }];
  let arguments = (ins Sennit_Packed:$lhs, Sennit_Packed:$rhs, Variadic<Index>:$item,
                       Variadic<AnyShaped>:$reads, UnitAttr:$overwrite, Sennit_Array:$init);
  let results = (outs Optional<AnyRankedTensor>:$result);
  let assemblyFormat = !strconcat([{
    $lhs `,` $rhs `:` type($lhs) `,` type($rhs) (`item` `[` $item^ `]`)?
    (`reads` `(` $reads^ `:` type($reads) `)`)?
  }], DestinationSyntax);
  let extraClassDeclaration = InitAccessor;
  let hasVerifier = 1;
}

def Sennit_WindowsOp : Op<Sennit_Dialect, "windows", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Views overlapping windows of a vector as the rows of a matrix";
  let description = [{
    Element `[i, j]` of the result is element `i * step + j` of `source`. It bufferizes to a view,
    so a convolution's matmul needs no copy of each window.

    ```mlir
    %rows = sennit.windows %pixels step 4 : tensor<40xf32> -> tensor<8x12xf32>
    ```
  }];
  let arguments = (ins 1DTensorOf<[AnyType]>:$source, ConfinedAttr<I64Attr, [IntPositive]>:$step);
  let results = (outs 2DTensorOf<[AnyType]>:$result);
  let assemblyFormat = "$source `step` $step attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Sennit_PlanOp : Sennit_ArrayOp<"plan"> {
  let summary = "Splits a matmul into work items at run time";
  let description = [{
    Each row of the result is a `sennit_work_item`: expert, row, rows, column and columns. Together
    the items cover the result exactly once. Non-zero `rows` and `columns` override the planner.

    ```mlir
    %items = sennit.plan %lhs, %rhs : tensor<?xi8>, tensor<?xi8> -> tensor<?x5xindex>
    ```
  }];
  let arguments = (ins Sennit_Packed:$lhs, Sennit_Packed:$rhs,
                       DefaultValuedAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">:$rows,
                       DefaultValuedAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">:$columns);
  let results = (outs Sennit_Array:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)";
  let extraClassDeclaration = [{
    static constexpr int64_t fieldCount = sizeof(sennit_work_item) / sizeof(int64_t);

    /// Creates the reads of the tile that work item `index` covers: its row and column ranges.
    SmallVector<Range> createTile(OpBuilder &builder, Value index);
  }];
  let hasVerifier = 1;
}

def Sennit_CheckOp : Op<Sennit_Dialect, "check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless a condition holds";
  let description = [{
    The generated function returns `SENNIT_INVALID_ARGUMENT`. Its context gets the op's location
    and the message, in which each `{}` is replaced by one of the values.

    ```mlir
    sennit.check %same, "expected {} rows, got {}"(%expected, %actual)
    ```
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<Index>:$values);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `)`)? attr-dict";
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Sennit_TryOp : Op<Sennit_Dialect, "try"> {
  let summary = "Returns the status of a runtime call if it failed";
  let description = [{
    `using` lists the buffers that the call accesses through pointers, which keeps them live.

    ```mlir
    sennit.try %status using(%packed : memref<?xi8>)
    ```
  }];
  let arguments = (ins I32:$status, Variadic<AnyMemRef>:$buffers);
  let assemblyFormat = "$status (`using` `(` $buffers^ `:` type($buffers) `)`)? attr-dict";
}
