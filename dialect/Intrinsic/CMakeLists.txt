target_sources(sennit_dialects PRIVATE IsaOps.cpp)
