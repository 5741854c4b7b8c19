# Architectures and tensor names: the part of sennit_files that interprets a checkpoint.
target_sources(sennit_files PRIVATE
  architectures.c integer_layouts.c integers.c layer.c matrix.c open_model.c parameters.c
  quantization.c requantize.c scale_grid.c settings.c target_regex.c tensor_names.c
  unused_tensors.c)
