target_sources(
  sennit_runtime
  PRIVATE
  format/affine.c
  format/operand.c
  format/overlap.c
  format/types.c)
