// The runtime without the compiler: quantize weights to MXFP8, pack them once, and multiply.
#include "sennit/matmul.h"
#include "sennit/quantize.h"

#include <stdio.h>
#include <stdlib.h>

enum { M = 2, N = 3, K = 64 };

static void check_status(const sennit_context *context, sennit_status status) {
  if (status != SENNIT_OK) {
    fprintf(stderr, "%s\n", sennit_context_error(context));
    exit(EXIT_FAILURE);
  }
}

static sennit_view make_row_major_view(void *data, int64_t row_length) {
  return (sennit_view){.data = data, .row_stride = row_length, .depth_stride = 1};
}

int main(void) {
  sennit_context *context = sennit_context_create();
  if (!context)
    return EXIT_FAILURE;

  // Every operand is indexed [row][k], so the weights are [N,K].
  float x[M][K], w[N][K], y[M][N];
  for (int k = 0; k < K; k++) {
    for (int m = 0; m < M; m++)
      x[m][k] = 1 + (float)m;
    for (int n = 0; n < N; n++)
      w[n][k] = 0.5f + (float)n;
  }

  uint8_t elements[N][K], scales[N][K / 32];
  const sennit_operand floats = {.format = {SENNIT_F32},
                                 .experts = 1,
                                 .rows = N,
                                 .depth = K,
                                 .elements = make_row_major_view(w, K)};
  const sennit_operand weights = {.format = sennit_mx_format(SENNIT_E4M3),
                                  .experts = 1,
                                  .rows = N,
                                  .depth = K,
                                  .elements = make_row_major_view(elements, K),
                                  .scales = make_row_major_view(scales, K / 32)};
  check_status(context, sennit_quantize(context, &floats, SENNIT_SCALE_FLOOR, &weights));

  sennit_buffer packed;
  check_status(context, sennit_packed_weights_bytes(context, &weights, &packed.bytes));
  packed.data = sennit_allocate(context, packed.bytes);
  check_status(context, packed.data ? SENNIT_OK : SENNIT_OUT_OF_MEMORY);
  check_status(context, sennit_pack_weights(context, &weights, packed));

  // From here on, `packed` can be used in any number of calls, with activations of any format.
  const sennit_activations activations = {.operand = {.format = {SENNIT_F32},
                                                      .experts = 1,
                                                      .rows = M,
                                                      .depth = K,
                                                      .elements = make_row_major_view(x, K)}};
  const sennit_result result = {
      .data = y, .type = SENNIT_F32, .rows = M, .columns = N, .row_stride = N, .column_stride = 1};
  check_status(context, sennit_matmul_packed(context, &activations, packed, &result));
  for (int m = 0; m < M; m++)
    printf("%g %g %g\n", y[m][0], y[m][1], y[m][2]);

  sennit_free(packed.data);
  sennit_context_destroy(context);
  return EXIT_SUCCESS;
}
