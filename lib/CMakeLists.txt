# The passes, the pipeline and the compiler's C API.
add_library(sennit_compiler STATIC)
foreach(directory Analysis ABI Conversion Frontend Transforms TransformOps Target Models Pipelines CAPI)
  add_subdirectory(${directory})
endforeach()
target_include_directories(sennit_compiler PRIVATE .)
target_link_libraries(sennit_compiler PUBLIC sennit_runtime PRIVATE sennit_dialects)
target_precompile_headers(sennit_compiler REUSE_FROM sennit_dialects)

# Only the shared form is installed, since it alone spares its users from finding MLIR.
sennit_add_shared(sennit_compiler_shared sennit_compiler sennit_dialects)
target_link_libraries(sennit_compiler_shared PUBLIC sennit_runtime_shared PRIVATE $<BUILD_INTERFACE:sennit_mlir>)
sennit_install_library(compiler sennit_compiler_shared "Sennit's compiler for MLIR" REQUIRES runtime)

# One header for each directory, so that editing a pass does not rebuild the others.
foreach(directory Frontend TransformOps Transforms ABI Conversion)
  sennit_tablegen(sennit_compiler ${directory}/Passes.td ${directory}Passes.h.inc -gen-pass-decls)
endforeach()
sennit_tablegen(sennit_compiler Passes.td Passes.h.inc -gen-pass-decls -name Sennit)
sennit_tablegen(sennit_compiler Passes.td Passes.md -gen-pass-doc)
sennit_tablegen(sennit_compiler TransformOps/TransformOps.td TransformOps.h.inc -gen-op-decls)
sennit_tablegen(sennit_compiler TransformOps/TransformOps.td TransformOps.cpp.inc -gen-op-defs)
sennit_tablegen(sennit_compiler TransformOps/TransformOps.td TransformOps.md -gen-op-doc)

# Updates the reference under docs/. A test checks that it is current.
set(from "${SENNIT_GENERATED}/sennit")
set(to "${PROJECT_SOURCE_DIR}/docs/reference")
add_custom_target(
  reference
  COMMAND "${CMAKE_COMMAND}" -E copy "${from}/SennitDialect.md" "${to}/sennit.md"
  COMMAND "${CMAKE_COMMAND}" -E copy "${from}/HFusionDialect.md" "${to}/hfusion.md"
  COMMAND "${CMAKE_COMMAND}" -E copy "${from}/IsaDialect.md" "${to}/isa.md"
  COMMAND "${CMAKE_COMMAND}" -E copy "${from}/TransformOps.md" "${to}/transform.md"
  COMMAND "${CMAKE_COMMAND}" -E copy "${from}/Passes.md" "${to}/passes.md")
add_dependencies(reference sennit_compiler)
