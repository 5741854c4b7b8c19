// Quantizes a layer's experts to NVFP4 for compiled programs, which name the result as parameters.
#include "models/requantize.h"

#include "sennit/generated.h"
#include "sennit/quantize.h"

sennit_status sennit_requantize_expert(sennit_context *context, const sennit_operand *stored,
                                       nvfp4_expert *result) {
  const int64_t row_count = stored->rows, k = stored->depth;
  sennit_operand values = *stored;
  if (!sennit_is_unquantized(stored->format.element)) {
    values = (sennit_operand){{SENNIT_F32}, 1, row_count, k, {NULL, k, 1}};
    SENNIT_TRY(sennit_scratch_array(context, sizeof(float), 2, (int64_t[]){row_count, k},
                                    &values.elements.data));
    SENNIT_TRY(sennit_dequantize(context, stored, &values));
  }
  sennit_operand quantized = {sennit_parse_weight_format("nvfp4"), 1, row_count, k};
  const int64_t pair_count = (k + 1) / 2, block_count = (k - 1) / quantized.format.block_depth + 1;
  char *memory =
      sennit_allocate(context, (int64_t)sizeof(float) + row_count * (pair_count + block_count));
  if (!memory)
    return SENNIT_OUT_OF_MEMORY;
  quantized.expert_scales = (sennit_view){memory, 1, 1};
  quantized.elements = (sennit_view){memory + sizeof(float), pair_count, 1};
  quantized.scales = (sennit_view){memory + sizeof(float) + row_count * pair_count, block_count, 1};
  const sennit_status status = sennit_quantize(context, &values, SENNIT_SCALE_FLOOR, &quantized);
  sennit_free(status == SENNIT_OK ? result->memory : memory);
  if (status == SENNIT_OK)
    *result = (nvfp4_expert){
        .memory = memory, .views = {quantized.elements, quantized.scales, quantized.expert_scales}};
  return status;
}
