// The ops that Sennit adds to the transform dialect.
include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class SennitTransformOp<string name, list<Trait> traits>
    : Op<Transform_Dialect, "sennit." # name,
         traits # [DeclareOpInterfaceMethods<TransformOpInterface>]> {
  let cppNamespace = "::mlir::sennit";
}

def TensorizeOp
    : SennitTransformOp<"tensorize", [FunctionalStyleTransformOpTrait, MemoryEffectsOpInterface]> {
  let summary = "Replaces tiles by a hardware intrinsic";
  let description = [{
    Each target must be a linalg op on tensors whose arithmetic, loops and layout are those of the
    intrinsic. Loops of one iteration are ignored. A dot product becomes vector transfers around an
    `isa.dot`, and outer products become an `isa.outer_products`.

    Consumes the handle, and returns the new `isa` ops. If there is no target, or one differs from
    the intrinsic, it changes nothing and fails silenceably with a description of the mismatch.

    ```mlir
    %dot = transform.sennit.tensorize %tile with "avx512.vpdpbusd"
             : (!transform.any_op) -> !transform.any_op
    ```
  }];
  let arguments = (ins TransformHandleTypeInterface:$target, StrAttr:$intrinsic);
  let results = (outs TransformHandleTypeInterface:$result);
  let assemblyFormat = "$target `with` $intrinsic attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def SetBlockSizesOp
    : SennitTransformOp<"set_block_sizes", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Overrides the size of a matmul's work items";
  let description = [{
    Each target must be a `sennit.matmul_mx` or a `sennit.group_matmul`. A size that is 0 or absent
    is left to the planner, and the others are rounded up to whole panels of the kernel. Neither the
    kernel nor the results change, and the op is not pinned to an instruction set.

    Only reads the handle. If there is no target, or one is another op, it fails silenceably.

    ```mlir
    transform.sennit.set_block_sizes %matmul rows = 64 columns = 256 : !transform.any_op
    ```
  }];
  let arguments = (ins TransformHandleTypeInterface:$target,
                       DefaultValuedAttr<ConfinedAttr<I32Attr, [IntNonNegative]>, "0">:$rows,
                       DefaultValuedAttr<ConfinedAttr<I32Attr, [IntNonNegative]>, "0">:$columns);
  let assemblyFormat =
      "$target oilist(`rows` `=` $rows | `columns` `=` $columns) attr-dict `:` type($target)";
}
