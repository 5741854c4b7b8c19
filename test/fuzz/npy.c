// Fuzzes the .npy reader.
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *path = write_file("array.npy", data, size);
  sennit_tensor tensor;
  if (check_status(sennit_read_npy(context, path, 1 + size % (SENNIT_TYPE_COUNT - 1), &tensor)))
    sennit_free(tensor.data);
  return 0;
}
