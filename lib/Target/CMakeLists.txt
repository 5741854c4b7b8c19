target_sources(
  sennit_compiler
  PRIVATE
  CloneForTargets.cpp
  LargeConstants.cpp
  MachineCode.cpp)
