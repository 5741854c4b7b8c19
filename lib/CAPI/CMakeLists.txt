target_sources(
  sennit_compiler
  PRIVATE
  Compiler.cpp)
