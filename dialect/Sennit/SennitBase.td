// The sennit dialect, its attributes, and the TableGen classes that its ops share.
#ifndef SENNIT_BASE_TD
#define SENNIT_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "mlir/Interfaces/TilingInterface.td"

def Sennit_Dialect : Dialect {
  let name = "sennit";
  let cppNamespace = "::mlir::sennit";
  let summary = "Microscaled and grouped matmuls, and the packed ops that they lower to";
  let description = [{
    Models are written with `matmul_mx`, `group_matmul`, `quantize`, `dequantize`, `parameter`,
    `route`, `dispatch` and `combine`, beside ordinary linalg on tensors.
    The passes create the other ops.

    An operand is written `<format>(%elements : type scales %scales : type ...)`, with its
    components in this order:

    | component | shape | |
    |---|---|---|
    | elements | `[rows, K]`, or `[K, rows]` with `layout(kn)` | K counts bytes for pairs and for GGUF blocks |
    | scales | `[ceil(rows / block_rows), ceil(K / block_depth)]` in either layout | only for scaled formats |
    | factor | `[]`, f32 | the global scale, as in NVFP4; optional, and only with scales other than `e8m0`; not for the affine types |
    | zero_points | as the scales, i8 | unsigned; optional, and only for the affine types |
    | group_indices | `[K]`, i32 | the block of each k, as GPTQ's `g_idx`; optional, and only for the affine types |

    The weights of `group_matmul` have one more leading dimension in each component: the expert.
  }];
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = ["::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
                           "::mlir::tensor::TensorDialect"];
}

def Sennit_Format : AttrDef<Sennit_Dialect, "Format"> {
  let mnemonic = "format";
  let summary = "An element type and the scales that multiply it";
  let description = [{
    `<element>` is unscaled. In `<element, scale, RxD>` one scale covers R rows and D elements along
    K; blocks at the edges may be partial.

    | name | tensor element type | used for |
    |---|---|---|
    | `f32`, `f16` | `f32`, `f16` | unscaled elements, scales |
    | `bf16` | `bf16` | unscaled elements, scales of the affine types |
    | `f64`, `u8` | `f64`, `i8` | unscaled elements |
    | `e4m3` | `f8E4M3FN` | elements, scales |
    | `e5m2`, `e2m3`, `e3m2`, `e2m1` | `f8E5M2`, `f6E2M3FN`, `f6E3M2FN`, `f4E2M1FN` | elements |
    | `e2m1_pairs` | `i8` | two elements along K, the first in the low nibble |
    | `int4_pairs` | `i8` | the same, where a nibble is its value plus 8 |
    | `mxint8` | `i8` | elements: two's complement times 2^-6 |
    | `i8` | `i8` | elements |
    | `e8m0` | `f8E8M0FNU` | scales: 2^(byte - 127), and NaN for byte 255 |
    | `u4_affine`, `u8_affine` | `i8` | weights: `scale * (q - zero point)` of unsigned q; `u4_affine` is in pairs |
    | `q4_1`, `q5_0`, `q5_1`, `iq4_nl` | `i8` | weights: GGUF blocks of 32 values in 20, 22, 24 and 18 bytes |
    | `q2_k`, `q3_k`, `q4_k`, `q5_k`, `q6_k`, `iq4_xs` | `i8` | weights: GGUF blocks of 256 values in 84, 110, 144, 176, 210 and 136 bytes |

    The last three rows are weight-only: they are valid for `rhs` and for the source of `dequantize`.
    A GGUF block holds its own scales, so its format has none, and a row is a whole number of blocks.
    The affine types take `f16`, `bf16` or `f32` scales in blocks of 1xD, where D is a multiple of 16
    or at least K. Their default zero points are 8 and 128. Group indices permute the assignment of
    k to blocks: an index out of range, or a block with more values than its size, is a run-time
    error.

    A tensor of `i8` or `ui8` may hold the bit patterns of any one-byte type, and one of `i16`
    those of `bf16`.

    ```mlir
    <bf16>                      // unscaled
    <e2m1_pairs, e8m0, 1x32>    // MXFP4
    <e2m1_pairs, e4m3, 1x16>    // NVFP4, with a global scale
    <e4m3, f32, 128x128>        // FP8 as DeepSeek stores it
    <q4_k>                      // GGUF's Q4_K
    <u4_affine, f16, 1x128>     // GPTQ and AWQ
    ```
  }];
  let parameters = (ins "sennit_type":$element, "sennit_type":$scale, "int64_t":$block_rows,
                        "int64_t":$block_depth);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    static FormatAttr getUnscaled(MLIRContext *context, sennit_type element) {
      return get(context, element, SENNIT_NONE, 1, 1);
    }
    sennit_format getValue() const {
      return {getElement(), getScale(), getBlockRows(), getBlockDepth()};
    }
    bool isScaled() const { return getScale() != SENNIT_NONE; }
    /// The ratio of values along K to tensor elements.
    sennit_storage_block getStorageBlock() const { return sennit_get_storage_block(getElement()); }
    /// Whether a tensor element holds two values along K.
    bool isPaired() const { return getStorageBlock().value_count == 2; }
    /// Whether a row is a sequence of GGUF blocks.
    bool isBlockType() const { return getStorageBlock().unit_count > 1; }
    bool isWeightOnly() const { return sennit_is_weight_only(getElement()); }
    /// Whether an operand may have zero points and group indices.
    bool isAffine() const { return isWeightOnly() && !isBlockType(); }
  }];
}

let cppNamespace = "::mlir::sennit" in {
def Sennit_Layout : I32EnumAttr<"Layout", "the order of the weights' dimensions",
    [I32EnumAttrCase<"kn", 0>, I32EnumAttrCase<"nk", 1>]>;
def Sennit_ScaleRule : I32EnumAttr<"ScaleRule", "how quantization selects an E8M0 scale",
    [I32EnumAttrCase<"floor", 0>, I32EnumAttrCase<"rceil", 1>, I32EnumAttrCase<"even", 2>]>;
def Sennit_Scoring : I32EnumAttr<"Scoring", "how logits become scores",
    [I32EnumAttrCase<"softmax", 0>, I32EnumAttrCase<"sigmoid", 1>]>;
}

def Sennit_Array : AnyTypeOf<[AnyRankedTensor, AnyMemRef], "ranked tensor or memref",
                             "::mlir::ShapedType">;
def Sennit_Indices : AnyTypeOf<[1DTensorOf<[I32, I64]>, MemRefRankOf<[I32, I64], [1]>],
                               "1-D array of i32 or i64", "::mlir::ShapedType">;
def Sennit_Packed : AnyTypeOf<[1DTensorOf<[I8]>, MemRefRankOf<[I8], [1]>], "1-D array of i8",
                              "::mlir::ShapedType">;

// The arguments, syntax and accessor of an operand called `name`. An op with weights lists
// `affineArguments` after the operands that it had without them: see convertFromAttribute.
class Sennit_Operand<string name, string getter, bit isWeights = 0, string layout = "Layout::nk"> {
  dag arguments = !dag(ins,
      [Sennit_Format, Sennit_Array, Optional<Sennit_Array>, Optional<Sennit_Array>],
      [name # "_format", name, name # "_scales", name # "_factor"]);
  dag affineArguments = !dag(ins, [Optional<Sennit_Array>, Optional<Sennit_Array>],
                             [name # "_zero_points", name # "_group_indices"]);
  defvar affineSyntax = [{
    (`zero_points` $@_zero_points^ `:` type($@_zero_points))?
    (`group_indices` $@_group_indices^ `:` type($@_group_indices))?
  }];
  string syntax = !subst("@", name, [{
    `` $@_format `` `(` $@ `:` type($@) (`scales` $@_scales^ `:` type($@_scales))?
    (`factor` $@_factor^ `:` type($@_factor))?
  }] # !if(isWeights, affineSyntax, "") # "`)`");
  string accessor = !subst("@", getter, [{
    Operand get@Operand() {
      return {get@Format(), get@(), get@Scales(), get@Factor(), }] # layout #
              !if(isWeights, ", get@ZeroPoints(), get@GroupIndices()", "") # [{};
    }
  }]);
}

// An op that works on tensors and, after bufferization, on memrefs.
class Sennit_ArrayOp<string mnemonic, list<Trait> traits = []>
    : Op<Sennit_Dialect, mnemonic, traits # [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let extraClassDefinition = [{
    void $cppClass::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
      getBufferEffects(*this, effects);
    }
  }];
}

#endif
