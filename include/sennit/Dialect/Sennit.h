// The sennit dialect.
#ifndef SENNIT_DIALECT_SENNIT_H
#define SENNIT_DIALECT_SENNIT_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/TilingInterface.h"
#include "sennit/Dialect/Operands.h"
#include "sennit/routing.h"

#include "sennit/SennitDialect.h.inc"
#define GET_OP_CLASSES
#include "sennit/SennitOps.h.inc"

namespace mlir::sennit {

/// The op that quantized exactly this operand, if any.
QuantizeOp findQuantize(const Operand &operand);

/// The shapes of an op's results, from its rules.
LogicalResult reifyShapeRules(Operation *op, OpBuilder &builder,
                              ReifiedRankedShapedTypeDims &shapes);

/// Attaches DestinationStyleOpInterface to the pack ops. The dialect calls this when it is loaded.
void attachPackInterfaces(MLIRContext &context);

/// Registers BufferizableOpInterface for the sennit and isa ops.
void registerBufferization(DialectRegistry &registry);

} // namespace mlir::sennit

#endif
