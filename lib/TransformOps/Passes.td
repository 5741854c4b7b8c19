// The passes that apply schedules.
include "PassBase.td"

def SchedulePass : Pass<"sennit-schedule", "ModuleOp"> {
  let summary = "Apply a file of transform ops";
  let description = [{
    Runs the file's `@__transform_main` on a module that holds each entry under its own name. Then
    cancels packs against unpacks, and turns those that move no data into reshapes. A vector that is
    read from a fill becomes a broadcast, and a fill that vectors overwrite is dropped. Each linalg op
    that the schedule created or moved is marked `sennit.scheduled`, and is neither raised nor fused.
  }];
  let dependentDialects = TensorDialects;
  let options = [Option<"path", "path", "std::string", "", "The file with the schedule">];
}
