# The models that the compiler builds itself.
target_sources(sennit_compiler PRIVATE MoeLayer.cpp)
