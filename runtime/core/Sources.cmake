target_sources(
  sennit_runtime
  PRIVATE
  core/context.c
  core/memory.c)
