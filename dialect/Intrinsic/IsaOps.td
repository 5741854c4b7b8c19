// The isa dialect: the ops that a schedule pins to one instruction set.
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Isa_Dialect : Dialect {
  let name = "isa";
  let cppNamespace = "::mlir::sennit";
  let summary = "Tiles that are mapped onto one instruction set";
  let description = [{
    `transform.sennit.tensorize` creates these ops. Each names one of the intrinsics that
    `sennit info` lists. A program that has one refuses to load on a CPU without it.
  }];
}

def Isa_DotOp : Op<Isa_Dialect, "dot", [Pure, AllTypesMatch<["sums", "result"]>]> {
  let summary = "One dot-product instruction";
  let description = [{
    Computes `sums[n] + (sum over k of left[k] * right[n][k])`.

    ```mlir
    %r = isa.dot "avx512.vpdpbusd" %lhs, %rhs, %acc
           : vector<4xi8>, vector<16x4xi8>, vector<16xi32>
    ```
  }];
  let arguments = (ins StrAttr:$intrinsic, AnyFixedVectorOfNonZeroRank:$left,
                       AnyFixedVectorOfNonZeroRank:$right, AnyFixedVectorOfNonZeroRank:$sums);
  let results = (outs AnyFixedVectorOfNonZeroRank:$result);
  let assemblyFormat = [{
    $intrinsic $left `,` $right `,` $sums attr-dict `:` type($left) `,` type($right) `,` type($sums)
  }];
  let hasVerifier = 1;
}

defvar Tile = AnyTypeOf<[AnyRankedTensor, AnyStridedMemRef], "ranked tensor or strided memref",
                        "::mlir::ShapedType">;

def Isa_OuterProductsOp : Op<Isa_Dialect, "outer_products",
    [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>, DestinationStyleOpInterface]> {
  let summary = "A tile of outer products, on the runtime's SME2 microkernel";
  let description = [{
    Computes `init[m][n] + (sum over s and k of left[s][m][k] * right[s][n][k])`, where `k` runs
    over a 32-bit k-group, and is omitted for f32. All dimensions but the first must be
    contiguous. With `overwrite`, `init` is not read.

    ```mlir
    %r = isa.outer_products "sme2.smopa" %a, %w : tensor<?x32x4xi8>, tensor<?x32x4xi8>
           outs(%init : tensor<32x32xi32>) -> tensor<32x32xi32>
    ```
  }];
  let arguments = (ins StrAttr:$intrinsic, Tile:$left, Tile:$right, UnitAttr:$overwrite, Tile:$init);
  let results = (outs Optional<AnyRankedTensor>:$result);
  let assemblyFormat = [{
    $intrinsic $left `,` $right `:` type($left) `,` type($right) (`overwrite` $overwrite^)?
    `outs` `(` $init `:` type($init) `)` attr-dict (`->` type($result)^)?
  }];
  let extraClassDeclaration = "MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }";
  let hasVerifier = 1;
}
