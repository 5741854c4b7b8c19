target_sources(
  sennit_runtime
  PRIVATE
  thread/fork.c
  thread/parallel.c
  thread/thread_pool.c
  thread/threads.c
  thread/$<IF:$<BOOL:${APPLE}>,libdispatch,openmp>.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(sennit_runtime PRIVATE thread/matrix_unit.c)
endif()

# A library that links this besides the static runtime uses its host's OpenMP, and links none.
add_library(sennit_host_openmp OBJECT thread/host_openmp.c)
target_include_directories(sennit_host_openmp PUBLIC .)
target_link_libraries(sennit_host_openmp PUBLIC ${CMAKE_DL_LIBS})
set_target_properties(sennit_host_openmp PROPERTIES C_VISIBILITY_PRESET hidden)
if(NOT APPLE)
  target_link_options(sennit_host_openmp INTERFACE LINKER:--as-needed)
endif()
