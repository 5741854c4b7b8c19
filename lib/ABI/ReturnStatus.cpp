// Turns checks, asserts and failed runtime calls into early returns of a status.
#include "ABI/NativeBuilder.h"
#include "sennit/Passes.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_RETURNSTATUSPASS
#define GEN_PASS_DEF_RETURNSTATUSPASS
#include "sennit/ABIPasses.h.inc"

/// A printf format that prints `message` verbatim, with a long long in place of each of the
/// first `count` "{}".
static std::string getFormat(StringRef message, size_t count) {
  std::string format;
  while (!message.empty()) {
    if (count > 0 && message.consume_front("{}")) {
      format += "%lld";
      --count;
      continue;
    }
    format.append(message.front() == '%' ? 2 : 1, message.front());
    message = message.drop_front();
  }
  return format;
}

static LogicalResult lowerExit(Operation *op, SymbolTable &symbols) {
  auto function = dyn_cast<func::FuncOp>(op->getParentOp());
  if (!function || function.getNumResults() != 1 || !function.getResultTypes()[0].isInteger(32))
    return op->emitOpError("must be directly inside a function that returns an i32 status");

  NativeBuilder builder(op, symbols);
  Block *before = op->getBlock();
  Block *after = before->splitBlock(op);
  Block *failure = builder.createBlock(&function.getBody(), function.getBody().end());
  Value status;
  if (auto tryOp = dyn_cast<TryOp>(op)) {
    status = tryOp.getStatus();
  } else {
    auto check = dyn_cast<CheckOp>(op);
    const StringRef message = check ? check.getMessage() : cast<cf::AssertOp>(op).getMsg();
    const ValueRange values = op->getOperands().drop_front();
    builder.enterOp();
    status = builder.fail(getFormat(message, values.size()), values);
  }
  func::ReturnOp::create(builder, status);

  builder.setInsertionPointToEnd(before);
  Value isOk = op->getOperand(0);
  if (isa<TryOp>(op))
    isOk = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, status,
                                 builder.getConstant(SENNIT_OK));
  cf::CondBranchOp::create(builder, isOk, after, failure);
  op->erase();
  return success();
}

namespace {

struct ReturnStatusPass : impl::ReturnStatusPassBase<ReturnStatusPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    SmallVector<Operation *> exits;
    getOperation().walk([&](Operation *op) {
      if (isa<CheckOp, TryOp, cf::AssertOp>(op))
        exits.push_back(op);
    });
    // From the back, so that each split moves only the ops up to the next one.
    for (Operation *op : llvm::reverse(exits))
      if (failed(lowerExit(op, symbols)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::sennit
