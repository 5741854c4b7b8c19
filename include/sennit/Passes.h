// The compiler's passes and its pipeline.
#ifndef SENNIT_PASSES_H
#define SENNIT_PASSES_H

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "sennit/Dialect/Sennit.h"

namespace mlir::sennit {

/// Whether a matmul's loops are emitted in IR, or left to one call of the runtime.
enum class MapMode : uint8_t { MacroInstruction, CoreOp };

inline llvm::cl::ValuesClass getMapModeValues() {
  return llvm::cl::values(
      clEnumValN(MapMode::MacroInstruction, "macro_instr", "A parallel loop over work items"),
      clEnumValN(MapMode::CoreOp, "core_op", "One runtime call"));
}

struct PipelineOptions {
  bool reference = false;
  MapMode mode = MapMode::MacroInstruction;
  unsigned rows = 0;    ///< Overrides the row count of a work item.
  unsigned columns = 0; ///< Overrides the column count of a work item.
  std::string weights;  ///< The format to quantize constant weights to, if any.
  std::string schedule; ///< The path of a file of transform ops, or empty.
};

/// Adds the passes that take each public function of a module down to the LLVM dialect.
void buildPipeline(OpPassManager &manager, const PipelineOptions &options);

/// Whether `op` or any op inside it was made by a schedule.
bool containsScheduledOps(Operation *op);

/// A bit for each sennit_intrinsic that a lowered module uses.
uint64_t getIntrinsics(ModuleOp module);

/// For a tool that has already registered upstream's dialects and passes.
void registerSennitDialects(DialectRegistry &registry);
void registerOwnPasses();

/// Registers Sennit's dialects and upstream's, with their interfaces.
void registerDialects(DialectRegistry &registry);

/// Registers Sennit's passes, upstream's and --sennit-pipeline. Later calls do nothing.
void registerPasses();

} // namespace mlir::sennit

#endif
