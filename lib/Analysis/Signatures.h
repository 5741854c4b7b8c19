// Infers the constraints on a function's arguments and parameters.
#ifndef SENNIT_ANALYSIS_SIGNATURES_H
#define SENNIT_ANALYSIS_SIGNATURES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "sennit/Dialect/Operands.h"
#include "sennit/program.h"

namespace mlir::sennit {

class Signatures {
public:
  /// Reads the roles from the function's ops, and the sizes that must agree from its checks.
  explicit Signatures(func::FuncOp function);

  /// The signature of a tensor whose type has a storage type and at most SENNIT_MAX_RANK sizes.
  sennit_signature get(Value tensor) const;

private:
  struct Use {
    sennit_role role = SENNIT_ROLE_DATA;
    sennit_type holds = SENNIT_NONE;
    Size limit;
    int64_t groupSize = 0;
  };

  void recordUse(Value tensor, const Use &use);
  void recordOperand(const Operand &operand);
  void recordCondition(Value condition);

  /// Each of these gives a size in terms of an argument's size that nothing else determines.
  sennit_extent resolve(Size size) const;
  sennit_extent resolve(OpFoldResult index) const;
  sennit_extent resolve(AffineExpr expression, Value operand) const;

  Block *body;
  DenseMap<Value, Use> uses;
  /// From an argument's index and dimension to the size that it must equal.
  DenseMap<std::pair<int64_t, int64_t>, sennit_extent> bindings;
};

} // namespace mlir::sennit

#endif
