# The runtime's tests on the Arm CPUs that QEMU can emulate.
foreach(bits ${SENNIT_EMULATED_BITS})
  sennit_add_emulated_test(NAME runtime-sme2-${bits} BITS ${bits}
                           COMMAND sennit_runtime_test --emulated --isa sme2)
endforeach()

# QEMU cannot take FP8 or SME2 away from SME, so those are hidden. Nothing but NEON is left to a CPU
# that has only the first SME.
sennit_add_emulated_test(NAME runtime-sme2-m4 COMMAND sennit_runtime_test --emulated --isa sme2)
# QEMU shows these files in place of the host's: a cache and a matrix unit that CPUs share.
set(m4 "${CMAKE_CURRENT_BINARY_DIR}/m4")
set(cpu "${m4}/sys/devices/system/cpu/cpu")
file(WRITE "${cpu}0/cache/index2/size" "16384K\n")
file(WRITE "${cpu}0/cache/index2/shared_cpu_map" "00000001,00000007\n")
foreach(number RANGE 511)
  file(WRITE "${cpu}${number}/regs/identification/smidr_el1" "0x0000000000006001\n")
endforeach()
set_tests_properties(runtime-sme2-m4 PROPERTIES
                     ENVIRONMENT "SENNIT_DISABLE_FEATURES=sme-f8f32;QEMU_LD_PREFIX=${m4}")
sennit_add_emulated_test(NAME runtime-neon-without-sme2 COMMAND sennit_runtime_test --emulated --isa neon)
set_tests_properties(runtime-neon-without-sme2 PROPERTIES ENVIRONMENT SENNIT_DISABLE_FEATURES=sme2)

# These trap on any instruction of a feature that they lack.
foreach(cpu cortex-a53 cortex-a76)
  sennit_add_emulated_test(NAME runtime-neon-${cpu} CPU ${cpu}
                           COMMAND sennit_runtime_test --emulated --isa neon)
endforeach()

# With no test selected, the program prints only its best instruction set and the features it found.
function(sennit_expect_features name cpu isa features)
  sennit_add_emulated_test(NAME features-${name} CPU ${cpu}
                           COMMAND sennit_runtime_test --emulated --only none)
  set_tests_properties(features-${name} PROPERTIES PASS_REGULAR_EXPRESSION
                                                   "^== ${isa}, with features: ${features}\n")
endfunction()
sennit_expect_features(cortex-a53 cortex-a53 neon "neon")
sennit_expect_features(cortex-a76 cortex-a76 neon "neon neon-dot")
sennit_expect_features(neoverse-n2 neoverse-n2 neon "neon neon-dot neon-bf16")
sennit_expect_features(sme2 ${SENNIT_QEMU_CPU}64 sme2
                       "neon neon-dot neon-bf16 sme2 sme-f8f32 sme-f64f64")

if(CMAKE_BUILD_TYPE STREQUAL Release)
  add_test(NAME streaming-loops
           COMMAND "${SENNIT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/streaming_loops.py"
                   "${CMAKE_OBJDUMP}" $<TARGET_FILE:sennit_runtime>)
endif()

# Compiles the Arm code for macOS, with Linux's libc headers and Apple's integer types.
function(sennit_compile_for_macos name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FLAGS;SOURCES")
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  add_test(NAME ${name} WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${name}"
           COMMAND "${CMAKE_C_COMPILER}" --target=arm64-apple-macos15 ${arg_FLAGS} -std=c17
                   -Wall -Wextra -Wno-missing-field-initializers -Werror -ffreestanding -U__nonnull
                   -nostdlibinc -idirafter /usr/aarch64-linux-gnu/include -include math.h
                   -I "${CMAKE_CURRENT_SOURCE_DIR}/apple"
                   -I "${SENNIT_ROOT}/include" -I "${SENNIT_ROOT}/runtime" -c ${arg_SOURCES})
  set_tests_properties(${name} PROPERTIES FIXTURES_SETUP ${name})
endfunction()

set(runtime "${SENNIT_ROOT}/runtime")
file(GLOB kernels "${runtime}/kernels/arm/neon/*.c" "${runtime}/kernels/arm/sme2/*.c")
sennit_compile_for_macos(compiles-for-macos FLAGS -mcpu=apple-m4 SOURCES ${kernels}
                         "${runtime}/cpu/cpu_arm.c" "${runtime}/thread/matrix_unit.c"
                         "${runtime}/thread/parallel.c" "${runtime}/thread/libdispatch.c"
                         "${runtime}/cpu/cpu_count.c")

# The streaming files once more as a Mac builds them, less the stack protector's call.
set(streaming rhs_block_sme2 gemv_sme2 dense_sme2 f64_sme2 transpose_sme2)
list(TRANSFORM streaming REPLACE ".+" "${runtime}/kernels/arm/sme2/\\0.c" OUTPUT_VARIABLE sources)
list(TRANSFORM streaming REPLACE ".+" "optimizes-for-macos/\\0.o" OUTPUT_VARIABLE objects)
sennit_compile_for_macos(optimizes-for-macos SOURCES ${sources} FLAGS -O3 -fno-strict-aliasing
                         -march=armv8-a+sme2+sme-f64f64 -fno-stack-protector)
add_test(NAME streaming-loops-for-macos
         COMMAND "${SENNIT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/streaming_loops.py"
                 "${CMAKE_OBJDUMP}" ${objects})
set_tests_properties(streaming-loops-for-macos PROPERTIES FIXTURES_REQUIRED optimizes-for-macos)
