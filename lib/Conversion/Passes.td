// The passes that lower one dialect to another.
include "PassBase.td"

def LowerTosaPass : TensorPass<"sennit-lower-tosa"> {
  let summary = "Lower TOSA to linalg, arith, tensor and scf ops";
  let description = [{
    Follows the pseudocode of the TOSA specification, and runs none of upstream's TOSA folders or
    patterns. Unsigned tensors are bitcast to signless ones. An op or element type that has no
    lowering is an error.
  }];
}

def GuardFoldsPass : TensorPass<"sennit-guard-folds"> {
  let summary = "Rewrite the ops whose values upstream's canonicalization would change";
  let description = [{
    Upstream drops the truncation in a cast from `index` to a narrow integer and back, merges an
    inexact `arith.sitofp` with an `arith.truncf`, and folds E8M0's NaN to infinity and
    `math.atan2` of two zeros to NaN. Each gets an equivalent form that those rewrites do not match.
  }];
}

def DecomposePass : TensorPass<"sennit-decompose"> {
  let summary = "Expand the matmuls, conversions and routing into linalg ops in f64";
  let description = [{
    The reference: slow, simple, and independent of the runtime's kernels and decoders. Narrow
    floats are decoded by tables from `APFloat`, because upstream's expansions get E8M0 byte 0, byte
    255 and E2M1 ties wrong.
  }];
}

def LowerFloatsPass : TensorPass<"sennit-lower-floats"> {
  let summary = "Store bf16 and narrower floats as integers";
  let description = [{
    FP8, FP6 and FP4 become `i8`, bf16 becomes `i16`, and unsigned integers become signless. Scalar
    arithmetic on them is done in f32, with exact conversions that keep subnormals and round to
    nearest even. Named linalg ops must have been generalized.
  }];
}

def LowerIntrinsicsPass : NativePass<"sennit-lower-intrinsics"> {
  let summary = "Lower isa ops to LLVM's intrinsics and to calls of the runtime";
  let description = [{
    Each loop nest that a schedule created becomes one entry of the profile, which reports its
    intrinsics and their work. The module's `sennit.intrinsics` lists those that it needs.
  }];
  let dependentDialects = !listconcat(NativeDialects, ["vector::VectorDialect"]);
}

def LowerVectorsPass : TensorPass<"sennit-lower-vectors"> {
  let summary = "Lower the vector ops of a schedule to those that the LLVM dialect supports";
  let description = [{
    Expands contractions, reductions and transposes, and turns transfers into loads and stores of
    one dimension. A tile that is contiguous in memory becomes one load.
  }];
  let dependentDialects = !listconcat(TensorDialects, ["vector::VectorDialect"]);
}

def LowerToRuntimePass : NativePass<"sennit-lower-to-runtime"> {
  let summary = "Lower bufferized sennit ops to calls of the C runtime";
  let description = [{
    Fills the runtime's structs on the stack, and follows each call with `sennit.try`. Brackets
    each sennit and linalg op with `sennit_enter_op`, which names it in errors and in the profile.
    Functions gain an argument marked `sennit.context`.
  }];
}

def ApproximateMathPass : NativePass<"sennit-approximate-math"> {
  let summary = "Expand exp, tanh, erf and log into polynomials, and constant powers into products";
  let description = [{
    For scalars and vectors of f32 and f16. The relative error is under 1e-6 for every argument,
    and NaN, infinities, signed zeros and subnormals behave as they do in libm. Powers of any type
    are expanded for the integer exponents from -8 to 8, and for 0.5, -0.5 and 0.75.
  }];
}

def LowerExpansionsPass : TensorPass<"sennit-lower-expansions"> {
  let summary = "Lower each memref.reshape, and each memref.expand_shape that has dynamic sizes";
  let description = [{
    Each becomes a `memref.reinterpret_cast`. `expand-strided-metadata` cannot split one dimension
    into two dynamic ones, such as a model's batch and tokens.
  }];
}

def LowerMathPass : NativePass<"sennit-lower-math"> {
  let summary = "Lower math functions to calls of libm";
  let description = [{
    Ops that libm lacks are expanded, or left for upstream's lowering to the LLVM dialect.
    `arith.maximumf` and `arith.minimumf` become LLVM's intrinsics, which order -0 before +0.
  }];
}

def PinTargetPass : NativePass<"sennit-pin-target"> {
  let summary = "Give LLVM functions the CPU features of the module's intrinsics";
  let description = [{
    The runtime calls none of these functions unless the CPU has those features.
  }];
}
