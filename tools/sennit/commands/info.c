// `sennit info`: the CPU, the kernels selected for it, and its measured limits.
#include "sennit/intrinsics.h"
#include "support/roofline.h"
#include "table.h"

#include <inttypes.h>
#include <stdio.h>

enum { LIMIT_SAMPLE_COUNT = 3, LARGE_ROW_COUNT = 512, K = 4096 };

static void print_kernels(const sennit_context *context) {
  const sennit_format f32 = {SENNIT_F32}, bf16 = {SENNIT_BF16};
  const sennit_format int8 = {SENNIT_I8, SENNIT_F32, 1, 32};
  const sennit_format mxfp8 = sennit_mx_format(SENNIT_E4M3);
  const sennit_format mxfp4 = sennit_mx_format(SENNIT_E2M1_PAIRS);
  const struct {
    const char *name;
    const sennit_format *activations, *weights;
  } pairs[] = {
      {"f32 x f32", &f32, &f32},         {"bf16 x bf16", &bf16, &bf16},
      {"mxfp8 x mxfp8", &mxfp8, &mxfp8}, {"bf16 x mxfp8", &bf16, &mxfp8},
      {"bf16 x mxfp4", &bf16, &mxfp4},   {"mxfp4 x mxfp4", &mxfp4, &mxfp4},
      {"int8 x mxfp4", &int8, &mxfp4},
  };
  printf("\n%-22s %-28s %d rows\n", "activations x weights", "kernel for 1 row", LARGE_ROW_COUNT);
  for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
    const char *single_row_kernel =
        sennit_kernel_name(context, pairs[i].activations, pairs[i].weights, 1, K);
    const char *large_kernel =
        sennit_kernel_name(context, pairs[i].activations, pairs[i].weights, LARGE_ROW_COUNT, K);
    if (single_row_kernel && large_kernel)
      printf("%-22s %-28s %s\n", pairs[i].name, single_row_kernel, large_kernel);
  }
}

static void print_intrinsics(const sennit_context *context) {
  printf("\n%-22s %-28s %-20s %s\n", "intrinsic", "tile: rows x columns x K", "computes", "here");
  for (sennit_intrinsic intrinsic = 0; intrinsic < SENNIT_INTRINSIC_COUNT; intrinsic++) {
    const sennit_intrinsic_traits *traits = sennit_describe_intrinsic(intrinsic);
    char tile[64], operation[32];
    if (traits->columns)
      snprintf(tile, sizeof tile, "1 x %" PRId64 " x %" PRId64, traits->columns, traits->word);
    else
      snprintf(tile, sizeof tile, "any x any x steps of %" PRId64, traits->word);
    snprintf(operation, sizeof operation, "%s += %s * %s", sennit_type_name(traits->sums),
             sennit_type_name(traits->left), sennit_type_name(traits->right));
    printf("%-22s %-28s %-20s %s\n", traits->name, tile, operation,
           sennit_has_intrinsic(context, intrinsic) ? "yes" : "no");
  }
}

sennit_status execute_info(sennit_context *context, const options *options,
                           const sennit_program *program) {
  (void)program;
  const sennit_machine machine = sennit_describe_machine(context);
  printf("isa        %s%s\n", sennit_context_isa(context),
         options->emulated_bits ? ", under emulation" : "");
  printf("features   %s\n", machine.features);
  if (machine.streaming_vector_bits)
    printf("streaming  %" PRId64 "-bit vectors\n", machine.streaming_vector_bits);
  printf("caches     L1 %" PRId64 " KiB, L2 %" PRId64 " KiB\n", machine.level1_bytes >> 10,
         machine.level2_bytes >> 10);
  printf("threads    %d\n", sennit_context_threads(context));

  // An emulator's rates do not reflect the hardware's.
  sennit_status status = SENNIT_OK;
  if (!options->emulated_bits) {
    machine_limits limits = {0};
    for (int i = 0; i < LIMIT_SAMPLE_COUNT && status == SENNIT_OK; i++)
      status = sample_limits(context, &limits);
    if (status == SENNIT_OK)
      print_limits(&limits);
    destroy_limits(&limits);
  }
  print_kernels(context);
  print_intrinsics(context);
  return status;
}
