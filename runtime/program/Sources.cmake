target_sources(
  sennit_runtime
  PRIVATE
  program/intrinsics.c
  program/machine.c
  program/model.c
  program/parameters.c
  program/program.c)
