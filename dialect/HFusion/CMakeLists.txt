target_sources(sennit_dialects PRIVATE HFusionOps.cpp)
