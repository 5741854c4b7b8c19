// The matmuls and the bitcast of AscendNPU-IR's HFusion dialect, as input spellings.
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def HFusion_Dialect : Dialect {
  let name = "hfusion";
  let cppNamespace = "::mlir::hfusion";
  let summary = "The matmuls of AscendNPU-IR's HFusion dialect, as input spellings";
  let description = [{
    `--sennit-import` converts these ops to their `sennit` and `arith` counterparts.

    ### What a file from AscendNPU-IR may contain

    | Construct | Treatment |
    |---|---|
    | `#hacc`, `#hivm` and `#hfusion` attributes | Ignored. |
    | Memref arguments | Tensors, through [`sennit-import-memrefs`](passes.md). A memref that the function writes is also returned as a result, and the argument stays unchanged. |
    | `bufferization.to_tensor` without a result type | Accepted in text, as in MLIR 19. |
    | `builtin.unrealized_conversion_cast` between tensors of bytes and of FP8 | A bitcast. |
    | A module whose only op is a module | The inner module is compiled. |

    ### Differences from AscendNPU-IR

    | Subject | AscendNPU-IR | Sennit |
    |---|---|---|
    | Other `hfusion` ops; ops of `hivm`, `annotation` and its other dialects; linalg ops that MLIR 22 lacks | Supported | An error |
    | `#hivm` address spaces in memref types, and `#hacc` device specs inside `#dlti` attributes | Supported | An error |
    | Memref operands | Any op | Of the `hfusion` ops, only `matmul_mx`. No write from inside a loop or branch, and no call that takes a memref. |
    | A kernel's launch grid | Runs once for each program id | Runs once; program ids are ordinary arguments |
    | Scale shapes of `matmul_mx` | Not verified; only `[M, K/32]` and `[N, K/32]` are lowered | The three forms below; any other is an error |
    | K of `matmul_mx` | Lowered for static multiples of 32 | Any, also dynamic |
    | `lhsFormat` and `rhsFormat` | Both or neither; FP4 on both sides or neither | Independent |
    | Result type of `matmul_mx` | May differ from `outs` in its element type | That of `outs` |
    | Scale bytes 0 and 255 | Its software decomposition gives 0 and infinity | 2^-127 and NaN, as in the OCP specification |
    | Weights of `group_matmul` | Rank 3, with no stated layout | `[E, K, N]` |
    | Rows of `group_matmul` past the sum of the counts | Unspecified | Those of `outs` |
    | Element types of `group_matmul` | Not verified | Floats, and counts of i32 or i64 |
  }];
  let extraClassDeclaration = [{
    Attribute parseAttribute(DialectAsmParser &parser, Type type) const override;
  }];
  let dependentDialects = ["::mlir::sennit::SennitDialect"];
}

class HFusion_ShapedOf<list<Type> elements, list<int> ranks, string name>
    : ShapedContainerType<elements,
                          And<[Or<[IsTensorTypePred, IsMemRefTypePred]>, HasAnyRankOfPred<ranks>]>,
                          name, "::mlir::ShapedType">;
def HFusion_Elements : HFusion_ShapedOf<[F8E4M3FN, F8E5M2, I8, UI8], [2], "matrix">;
def HFusion_Scales : HFusion_ShapedOf<[I8, UI8], [0, 1, 2], "tensor or memref of rank 0 to 2">;
def HFusion_Accumulator : HFusion_ShapedOf<[AnyFloat], [2], "matrix">;

def HFusion_BitcastOp
    : Op<HFusion_Dialect, "bitcast", [NoMemoryEffect, AllTypesMatch<["out", "result"]>]> {
  let summary = "Reinterprets each element as another type of the same width";
  let description = [{
    `out` only gives the type of the result.

    ```mlir
    %a = hfusion.bitcast ins(%bytes : tensor<4x64xi8>) outs(%empty : tensor<4x64xf8E5M2>) -> tensor<4x64xf8E5M2>
    ```
  }];
  let arguments = (ins RankedTensorOf<[AnyInteger, AnyFloat]>:$input,
                       RankedTensorOf<[AnyInteger, AnyFloat]>:$out);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    attr-dict `ins` `(` $input `:` type($input) `)`
    `outs` `(` $out `:` type($out) `)` custom<OptionalResult>(ref(type($out)), type($result))
  }];
  let hasVerifier = 1;
}

def HFusion_MatmulMxOp
    : Op<HFusion_Dialect, "matmul_mx", [NoMemoryEffect, AllTypesMatch<["acc", "result"]>]> {
  let summary = "A matmul of microscaled operands";
  let description = [{
    Computes `acc + (a * scale_a) x (b * scale_b)` for `a` of `[M, K]` and `b` of `[K, N]`. Scales
    are E8M0 bytes. An operand of `i8` or `ui8` needs `lhsFormat` or `rhsFormat`: 1 is E5M2, 2 is
    E4M3 and 3 is E2M1, with two values along K in each byte.

    The scales have one of three forms, tried in this order with K in elements. Dynamic shapes
    exclude the last.

    1. MX: `scale_a` is `[M, ceil(K/32)]` and `scale_b` is `[N, ceil(K/32)]`.
    2. Per tensor: one element, of rank 0 or 1. The other operand's scales may have the MX form.
    3. A grid: each scale tensor evenly tiles its operand, in the operand's own orientation, with
       the same number of blocks along K.

    ```mlir
    %r = hfusion.matmul_mx {lhsFormat = 2 : i32, rhsFormat = 2 : i32}
           ins(%a, %b, %sa, %sb : tensor<4x64xf8E4M3FN>, tensor<64x16xf8E4M3FN>, tensor<4x2xi8>, tensor<16x2xi8>)
           outs(%acc : tensor<4x16xf32>) -> tensor<4x16xf32>
    ```
  }];
  let arguments = (ins HFusion_Elements:$a, HFusion_Elements:$b, HFusion_Scales:$scale_a,
                       HFusion_Scales:$scale_b, HFusion_Accumulator:$acc,
                       OptionalAttr<I32Attr>:$lhsFormat, OptionalAttr<I32Attr>:$rhsFormat);
  let results = (outs AnyShaped:$result);
  let assemblyFormat = [{
    attr-dict `ins` `(` $a `,` $b `,` $scale_a `,` $scale_b `:`
    type($a) `,` type($b) `,` type($scale_a) `,` type($scale_b) `)`
    `outs` `(` $acc `:` type($acc) `)` custom<OptionalResult>(ref(type($acc)), type($result))
  }];
  let extraClassDeclaration = [{
    struct ScaledMatmul {
      sennit::Matmul matmul;
      bool isGrid; ///< `scale_b` is then the transpose of what `matmul` needs.
    };
    /// Infers the formats and the form of the scales, or emits an error. A per-tensor scale gets
    /// the MX format, and has yet to be broadcast.
    FailureOr<ScaledMatmul> getMatmul();
  }];
  let hasVerifier = 1;
}

def HFusion_GroupMatmulOp
    : Op<HFusion_Dialect, "group_matmul", [NoMemoryEffect, AllTypesMatch<["out", "result"]>]> {
  let summary = "A matmul in which each run of tokens has its own expert's weights";
  let description = [{
    `weights` is `[E, K, N]`, `tokens` is `[T, K]` sorted by expert, and `counts` is `[E]`. Expert
    `e` overwrites its `counts[e]` rows of `out` with its product; `sennit.group_matmul` adds to them
    instead. Rows past the sum keep their value, which is zero where `out` is `tensor.empty`. The
    arrow and the type after it are optional.

    ```mlir
    %r = hfusion.group_matmul ins(%w, %tokens, %counts : tensor<?x?x?xf32>, tensor<?x?xf32>, tensor<1xi64>)
                              outs(%out : tensor<?x?xf32>) -> tensor<?x?xf32>
    ```
  }];
  let arguments = (ins 3DTensorOf<[AnyFloat]>:$weights, 2DTensorOf<[AnyFloat]>:$tokens,
                       1DTensorOf<[I32, I64]>:$counts, 2DTensorOf<[AnyFloat]>:$out);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    attr-dict `ins` `(` $weights `,` $tokens `,` $counts `:`
    type($weights) `,` type($tokens) `,` type($counts) `)`
    `outs` `(` $out `:` type($out) `)` custom<OptionalResult>(ref(type($out)), type($result))
  }];
  let extraClassDeclaration = [{
    sennit::Matmul getMatmul();
  }];
  let hasVerifier = 1;
}
