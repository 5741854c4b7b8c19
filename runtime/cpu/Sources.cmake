target_sources(
  sennit_runtime
  PRIVATE
  cpu/cgroup.c
  cpu/cpu.c
  cpu/cpu_count.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(sennit_runtime PRIVATE cpu/cpu_x86.c)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(sennit_runtime PRIVATE cpu/cpu_arm.c)
endif()
