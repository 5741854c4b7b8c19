// ggml repacks a tensor as it is copied into a buffer of the type CPU_REPACK.
#include "backends/ggml_repack.h"
#include "harness/backend.h"

#include <ggml-cpu.h>
#include <string.h>

static void log_warnings(enum ggml_log_level level, const char *text, void *unused) {
  (void)unused;
  if (level == GGML_LOG_LEVEL_WARN || level == GGML_LOG_LEVEL_ERROR)
    fputs(text, stderr);
}

bool repack_weights(struct ggml_tensor *weights, void *blocks, ggml_backend_buffer_t *buffer) {
  ggml_log_set(log_warnings, NULL);
  ggml_backend_reg_t cpu = ggml_backend_cpu_reg();
  const ggml_backend_dev_get_extra_bufts_t list_types =
      ggml_backend_reg_get_proc_address(cpu, "ggml_backend_dev_get_extra_bufts");
  ggml_backend_buffer_type_t *type = list_types(ggml_backend_reg_dev_get(cpu, 0));
  while (*type && strcmp(ggml_backend_buft_name(*type), "CPU_REPACK") != 0)
    type++;
  if (!*type)
    errx(1, "this build of ggml has no CPU_REPACK");
  *buffer = ggml_backend_buft_alloc_buffer(*type, ggml_nbytes(weights));
  ggml_backend_tensor_alloc(*buffer, weights, ggml_backend_buffer_get_base(*buffer));
  if (!weights->extra) {
    weights->buffer = NULL;
    weights->data = blocks;
    return false;
  }
  ggml_backend_tensor_set(weights, blocks, 0, ggml_nbytes(weights));
  return true;
}
