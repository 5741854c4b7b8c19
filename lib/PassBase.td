// The classes that the passes derive from.
#ifndef SENNIT_PASS_BASE
#define SENNIT_PASS_BASE

include "mlir/Pass/PassBase.td"

defvar TensorDialects = ["affine::AffineDialect", "arith::ArithDialect", "linalg::LinalgDialect",
                         "math::MathDialect", "memref::MemRefDialect", "scf::SCFDialect",
                         "SennitDialect", "tensor::TensorDialect"];
defvar NativeDialects =
    !listconcat(TensorDialects, ["cf::ControlFlowDialect", "LLVM::LLVMDialect"]);

class TensorPass<string name> : Pass<name, "func::FuncOp"> {
  let dependentDialects = TensorDialects;
}
class NativePass<string name> : Pass<name, "ModuleOp"> {
  let dependentDialects = NativeDialects;
}

#endif
