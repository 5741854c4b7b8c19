// Clones a program's functions for each instruction set, so that one object is fast on every CPU.
#include "Target/MachineCode.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

/// `entry` and every function of the module that it calls or passes to the runtime.
static SetVector<Function *> findReachable(Function &entry) {
  SetVector<Function *> functions;
  functions.insert(&entry);
  for (size_t next = 0; next < functions.size(); ++next)
    for (const Instruction &instruction : instructions(functions[next]))
      for (Value *operand : instruction.operands())
        if (auto *function = dyn_cast<Function>(operand); function && !function->isDeclaration())
          functions.insert(function);
  return functions;
}

/// Returns the clone of the first function.
static Function *cloneFunctions(ArrayRef<Function *> functions, const mlir::sennit::IsaInfo &isa) {
  ValueToValueMapTy clones;
  for (Function *function : functions)
    clones[function] =
        Function::Create(function->getFunctionType(), Function::InternalLinkage,
                         function->getName() + "." + isa.name, function->getParent());
  for (Function *function : functions) {
    auto *clone = cast<Function>(clones[function]);
    for (auto [sourceArgument, clonedArgument] : zip_equal(function->args(), clone->args()))
      clones[&sourceArgument] = &clonedArgument;
    SmallVector<ReturnInst *> returns;
    CloneFunctionInto(clone, function, clones, CloneFunctionChangeType::GlobalChanges, returns);
    if (!isa.cpu.empty())
      clone->addFnAttr("target-cpu", isa.cpu);
    if (!isa.features.empty())
      clone->addFnAttr("target-features", isa.features);
  }
  return cast<Function>(clones[functions.front()]);
}

void mlir::sennit::cloneForTargets(Function &entry, const Triple &triple) {
  const auto extensions = filter_to_vector(isaTable, [&](const IsaInfo &isa) {
    return isa.architecture == triple.getArch() && isa.extendsBaseline();
  });
  if (extensions.empty())
    return;
  llvm::Module &module = *entry.getParent();
  LLVMContext &context = module.getContext();
  const SetVector<Function *> functions = findReachable(entry);
  Function *dispatcher = Function::Create(entry.getFunctionType(), Function::InternalLinkage,
                                          entry.getName() + ".dispatch", module);
  entry.replaceAllUsesWith(dispatcher);

  IRBuilder<> builder(BasicBlock::Create(context, "", dispatcher));
  llvm::Type *pointer = builder.getPtrTy();
  const SmallVector<llvm::Value *> arguments(make_pointer_range(dispatcher->args()));
  const FunctionCallee strcmpFunction =
      module.getOrInsertFunction("strcmp", builder.getInt32Ty(), pointer, pointer);
  llvm::Value *isaName = builder.CreateCall(
      module.getOrInsertFunction("sennit_context_isa", pointer, pointer), arguments.front());
  llvm::Value *callee = &entry;
  for (const IsaInfo &isa : extensions) {
    llvm::Value *comparison =
        builder.CreateCall(strcmpFunction, {isaName, builder.CreateGlobalString(isa.name)});
    callee = builder.CreateSelect(builder.CreateIsNull(comparison),
                                  cloneFunctions(functions.getArrayRef(), isa), callee);
  }
  builder.CreateRet(builder.CreateCall(entry.getFunctionType(), callee, arguments));
}
