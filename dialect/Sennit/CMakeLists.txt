target_sources(
  sennit_dialects
  PRIVATE
  Bufferization.cpp
  MoeOps.cpp
  Operands.cpp
  PackedOps.cpp
  SennitOps.cpp)
