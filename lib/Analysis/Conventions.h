// The symbol suffixes and attribute names that the passes share.
#ifndef SENNIT_ANALYSIS_CONVENTIONS_H
#define SENNIT_ANALYSIS_CONVENTIONS_H

#include "llvm/ADT/StringRef.h"

namespace mlir::sennit {

/// Appended to a program's name for its functions. The dot prevents a collision with a C name.
constexpr llvm::StringLiteral callSuffix = ".call";
constexpr llvm::StringLiteral loadSuffix = ".load";
constexpr llvm::StringLiteral shapesSuffix = ".shapes";
/// Appended for its sennit_program.
constexpr llvm::StringLiteral programSuffix = "_program";

/// On each of these functions: the name of the program.
constexpr llvm::StringLiteral programNameAttribute = "sennit.part_of";

/// On a call function or a parameter: the global with its sennit_signatures. A function has one
/// for each argument and then one for each result. On load_weights: a list of its parameters'
/// globals.
constexpr llvm::StringLiteral signatureAttribute = "sennit.signature";

/// On an argument: which result of the load function it is.
constexpr llvm::StringLiteral constantAttribute = "sennit.constant";

/// On a linalg op that a schedule made, which is neither raised nor fused.
constexpr llvm::StringLiteral scheduledAttribute = "sennit.scheduled";

/// On a matmul or a multiply: the rows and columns of its work items, as a schedule overrode them.
constexpr llvm::StringLiteral blockSizesAttribute = "sennit.block_sizes";

/// On a loop that errors and the profile already report as a single op.
constexpr llvm::StringLiteral namedAttribute = "sennit.named";

/// On the module: a bit for each sennit_intrinsic that it uses.
constexpr llvm::StringLiteral intrinsicsAttribute = "sennit.intrinsics";

/// On the pointer arguments that hold the sennit_context and the sennit_constants.
constexpr llvm::StringLiteral contextAttribute = "sennit.context";
constexpr llvm::StringLiteral constantsAttribute = "sennit.constants";

/// On an scf.forall in which each iteration writes one whole matrix of the only result.
constexpr llvm::StringLiteral batchesAttribute = "sennit.batches";

} // namespace mlir::sennit

#endif
