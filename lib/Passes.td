// All passes, for their registration and their reference page.
include "Frontend/Passes.td"
include "TransformOps/Passes.td"
include "Transforms/Passes.td"
include "ABI/Passes.td"
include "Conversion/Passes.td"
