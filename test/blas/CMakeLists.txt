# Tests of libsennit_blas from outside. test/runtime has those of the loops and kernels behind it.
set(netlib "${SENNIT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/netlib.py" $<TARGET_FILE:sennit_blas>)
set(small_blocks --blocking 7,9,10)

if(CMAKE_CROSSCOMPILING)
  if(SENNIT_QEMU)
    set(root "${SENNIT_CACHE}/netlib-arm64/usr/lib/aarch64-linux-gnu")
    set(qemu "${SENNIT_QEMU}" -cpu ${SENNIT_QEMU_CPU}64 -L /usr/aarch64-linux-gnu -E
             "LD_LIBRARY_PATH=${root}/blas:${root}:${SENNIT_ARM64_ROOT}/usr/lib/aarch64-linux-gnu")
    add_test(NAME netlib-sme2 COMMAND ${netlib} "${root}/blas" --isa sme2 ${small_blocks}
                                      --sizes "0 3 65" --factors 1 --emulator ${qemu})
  endif()
  return()
endif()

add_test(NAME include-order COMMAND "${SENNIT_PYTHON}" "${SENNIT_ROOT}/tools/check_includes.py")

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
add_executable(sennit_blas_test blas_test.c)
target_link_libraries(sennit_blas_test PRIVATE sennit_blas PkgConfig::CMOCKA Threads::Threads)
add_test(NAME blas COMMAND sennit_blas_test)

# A sanitized library cannot be preloaded into a program that is not.
if(CMAKE_C_FLAGS MATCHES sanitize OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()
add_test(NAME blas-numpy COMMAND "${CMAKE_COMMAND}" -E env LD_PRELOAD=$<TARGET_FILE:sennit_blas>
                                 "${SENNIT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/preloaded_numpy.py")
add_test(NAME blas-host
         COMMAND "${CMAKE_COMMAND}" -E env SENNIT_BLAS_LIBRARY=$<TARGET_FILE:sennit_blas>
                 "CC=${CMAKE_C_COMPILER}" "${SENNIT_PYTHON}" -B -m pytest -q -p no:cacheprovider
                 "${CMAKE_CURRENT_SOURCE_DIR}/test_host.py")

set(SENNIT_NETLIB_TESTERS "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas"
    CACHE PATH "Where the programs of Debian's libblas-test are")
set(netlib ${netlib} "${SENNIT_NETLIB_TESTERS}")
add_test(NAME netlib COMMAND ${netlib} --sizes "0 1 9 33 65")
foreach(isa portable avx2 avx512)
  add_test(NAME netlib-${isa} COMMAND ${netlib} --isa ${isa} ${small_blocks} --sizes "0 2 17 65")
  set_tests_properties(netlib-${isa} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
