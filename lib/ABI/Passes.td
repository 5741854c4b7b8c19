// The passes that implement the calling convention of generated code.
include "PassBase.td"

def DescribePass : NativePass<"sennit-describe"> {
  let summary = "Infer the signature and the result shapes of each public function";
  let description = [{
    Turns scalar arguments and results into tensors of rank 0. Emits a `sennit_signature` for each
    argument, result and parameter: its role comes from the ops that use it, and the sizes that must
    agree come from the checks. `@f` becomes `@f.call`. Where it has results of dynamic shape, a new
    `@f.shapes` returns all their sizes.
  }];
}

def ExportPass : NativePass<"sennit-export"> {
  let summary = "Give functions the calling convention, and export their sennit_program";
  let description = [{
    `@f.call`, `@f.shapes` and `@f.load` are rewritten to take pointers and return a status, and
    `@f_program` points to all three. A buffer that was allocated only to be returned is
    replaced by the caller's, or in `@f.load` by memory that the constants own.
  }];
}

def UseScratchPass : NativePass<"sennit-use-scratch"> {
  let summary = "Take temporary buffers from the context";
  let description = [{
    Each `memref.alloc` becomes scratch memory that is freed after its last use. A buffer that a
    loop or a branch passes on is freed at the end of the first block that does not yield it, which
    is decided by comparing addresses. Memory use so does not grow with the iteration count. What
    reaches the function's own block, or is live at a failure, is released when the call ends.
  }];
}

def SplitFunctionsPass : NativePass<"sennit-split-functions"> {
  let summary = "Split long functions into chunks of a bounded length";
  let description = [{
    LLVM's time grows with the square of a function's length. An exported function with more than
    a few hundred calls and stores is rewritten to call its chunks in order. They pass values on through a
    frame on its stack, and are never inlined.
  }];
}

def OutlineLoopsPass : NativePass<"sennit-outline-loops"> {
  let summary = "Run each scf.forall on the runtime's threads";
  let description = [{
    Moves the body into a task function, passes what it captures in a closure, and calls
    `sennit_parallel_for`, if it runs the work items of a plan, or else `sennit_parallel_shares`.
    Inside the task, the worker's context replaces the caller's.
  }];
}

def ReturnStatusPass : NativePass<"sennit-return-status"> {
  let summary = "Turn checks, asserts and failed calls into status returns";
  let description = [{
    `sennit.check`, `cf.assert` and `sennit.try` become branches to a block that records the error
    in the context and returns its status. Control flow must be unstructured by now.
  }];
}
