target_sources(
  sennit_compiler
  PRIVATE
  Schedule.cpp
  Tensorize.cpp
  TransformOps.cpp)
