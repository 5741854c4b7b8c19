# libsennit_blas holds its own copy of the runtime and exports the GEMM routines alone. It links no
# OpenMP, whose symbols would precede the host's. So it can be preloaded into any program.
find_package(Threads REQUIRED)
add_library(sennit_blas SHARED blas/contexts.c blas/gemm.c blas/xerbla.c)
target_include_directories(sennit_blas PRIVATE .)
target_link_libraries(sennit_blas PRIVATE sennit_host_openmp sennit_runtime Threads::Threads)
set_target_properties(sennit_blas PROPERTIES C_VISIBILITY_PRESET hidden)
if(APPLE)
  target_link_options(sennit_blas PRIVATE "LINKER:-unexported_symbol,_sennit_*")
else()
  # Threads that outlive a dlclose still run the library's code when they end.
  target_link_options(sennit_blas PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
endif()
sennit_install_library(blas sennit_blas "The GEMM of BLAS and CBLAS")
