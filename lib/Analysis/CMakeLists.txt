target_sources(
  sennit_compiler
  PRIVATE
  Contraction.cpp
  FloatCodes.cpp
  Generics.cpp
  Signatures.cpp)
