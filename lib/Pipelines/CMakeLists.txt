target_sources(
  sennit_compiler
  PRIVATE
  Pipeline.cpp)
