# File containers. They and ../models form sennit_files, a separate library so that the kernel
# library needs only libc and OpenMP.
find_path(JANSSON_INCLUDE_DIR jansson.h REQUIRED)
find_library(JANSSON_LIBRARY jansson REQUIRED)
add_library(sennit_json INTERFACE)
target_include_directories(sennit_json SYSTEM INTERFACE "${JANSSON_INCLUDE_DIR}")
target_link_libraries(sennit_json INTERFACE "${JANSSON_LIBRARY}")

add_library(sennit_files STATIC
  checkpoint.c dense.c file.c gguf.c gguf_types.c json.c lookup.c npy.c safetensors.c shard.c)
target_include_directories(sennit_files PRIVATE ..)
target_link_libraries(sennit_files PUBLIC sennit_runtime
                      PRIVATE $<BUILD_INTERFACE:sennit_json> "${JANSSON_LIBRARY}")
set_target_properties(sennit_files PROPERTIES C_VISIBILITY_PRESET hidden)

sennit_add_shared(sennit_files_shared sennit_files)
target_link_libraries(sennit_files_shared PUBLIC sennit_runtime_shared PRIVATE "${JANSSON_LIBRARY}" m)
sennit_install_library(files sennit_files_shared "Readers of .npy, safetensors and GGUF for Sennit"
                       STATIC sennit_files REQUIRES runtime NEEDS "${JANSSON_LIBRARY}")
