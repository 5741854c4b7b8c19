# What bench/sme2-profile, sme2-compare and sme2-measure run. None of it is built by default.
if(SENNIT_BUILD_COMPILER)
  add_library(sme2-profiler MODULE EXCLUDE_FROM_ALL
    profiler/cache.c profiler/instruction.c profiler/m4.c profiler/plugin.c profiler/report.c)
  set_target_properties(sme2-profiler PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden)
  target_include_directories(sme2-profiler SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  target_link_libraries(sme2-profiler PRIVATE LLVM sennit_json m)
endif()

set(baselines "${SENNIT_CACHE}/sme2-peers/usr")
if(CMAKE_CROSSCOMPILING AND EXISTS "${baselines}")
  add_executable(sme2-driver EXCLUDE_FROM_ALL compiled.c driver.c kleidiai.c openblas.c problem.c)
  target_include_directories(sme2-driver SYSTEM PRIVATE "${baselines}/include/aarch64-linux-gnu"
                             "${baselines}/include/aarch64-linux-gnu/openblas-serial")
  target_include_directories(sme2-driver PRIVATE ..)
  target_link_libraries(sme2-driver PRIVATE sennit_files sennit_runtime ${CMAKE_DL_LIBS}
                        "${baselines}/lib/aarch64-linux-gnu/libkleidiai.a"
                        "${baselines}/lib/aarch64-linux-gnu/openblas-serial/libopenblas.a")
  set_target_properties(sme2-driver PROPERTIES
    ENABLE_EXPORTS ON LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,sennit_files,sennit_runtime")
endif()
