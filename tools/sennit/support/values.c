// Reads and writes single elements of any type.
#include "values.h"

#include <math.h>

// The floats that C has no type for: a sign, an exponent and a mantissa.
typedef struct minifloat_format {
  int exponent_bits, mantissa_bits;
  unsigned max_code; ///< The highest finite code without its sign.
  bool has_infinity;
} minifloat_format;

static const minifloat_format minifloat_formats[SENNIT_TYPE_COUNT] = {
    [SENNIT_BF16] = {8, 7, 0x7F7F, true}, [SENNIT_F16] = {5, 10, 0x7BFF, true},
    [SENNIT_E4M3] = {4, 3, 0x7E, false},  [SENNIT_E5M2] = {5, 2, 0x7B, true},
    [SENNIT_E2M3] = {2, 3, 0x1F, false},  [SENNIT_E3M2] = {3, 2, 0x1F, false},
    [SENNIT_E2M1] = {2, 1, 0x7, false},
};

static unsigned get_sign_mask(const minifloat_format *format) {
  return 1u << (format->exponent_bits + format->mantissa_bits);
}

static int get_min_exponent(const minifloat_format *format) {
  return 2 - (1 << (format->exponent_bits - 1));
}

// The power of two of the last mantissa bit of a value this large.
static int get_ulp_exponent(const minifloat_format *format, double magnitude) {
  const int min_exponent = get_min_exponent(format),
            exponent = magnitude > 0 ? ilogb(magnitude) : min_exponent;
  return (exponent > min_exponent ? exponent : min_exponent) - format->mantissa_bits;
}

static double decode_minifloat(const minifloat_format *format, unsigned code) {
  const unsigned magnitude = code & (get_sign_mask(format) - 1);
  const double sign = code & get_sign_mask(format) ? -1 : 1;
  if (magnitude > format->max_code)
    return format->has_infinity && magnitude == format->max_code + 1 ? sign * INFINITY : NAN;
  // Subnormals and the first binade share an ulp; each later binade doubles it.
  const int field = (int)(magnitude >> format->mantissa_bits), binade = field ? field - 1 : 0;
  const unsigned ulp_count = magnitude - ((unsigned)binade << format->mantissa_bits);
  return sign * ldexp(ulp_count, get_ulp_exponent(format, 0) + binade);
}

static unsigned encode_minifloat(const minifloat_format *format, double value) {
  const int ulp_exponent = get_ulp_exponent(format, fabs(value)),
            binade = ulp_exponent - get_ulp_exponent(format, 0);
  const unsigned magnitude = ((unsigned)binade << format->mantissa_bits) +
                             (unsigned)rint(ldexp(fabs(value), -ulp_exponent));
  return (value < 0 ? get_sign_mask(format) : 0) |
         (magnitude < format->max_code ? magnitude : format->max_code);
}

int64_t count_elements(const sennit_tensor *tensor) {
  return sennit_dense_bytes(tensor) / sennit_type_bytes(tensor->type);
}

bool is_unquantized_float(sennit_type type) {
  return type == SENNIT_F64 || type == SENNIT_F32 || type == SENNIT_BF16 || type == SENNIT_F16;
}

double load_value(sennit_type type, const void *data, int64_t index) {
  const uint8_t *bytes = data;
  switch (type) {
  case SENNIT_F64:
    return ((const double *)data)[index];
  case SENNIT_F32:
    return ((const float *)data)[index];
  case SENNIT_BF16:
  case SENNIT_F16:
    return decode_minifloat(&minifloat_formats[type], ((const uint16_t *)data)[index]);
  case SENNIT_E8M0:
    return bytes[index] == 255 ? NAN : ldexp(1, bytes[index] - 127);
  case SENNIT_MXINT8:
    return ((const int8_t *)data)[index] / 64.0;
  case SENNIT_I8:
    return ((const int8_t *)data)[index];
  case SENNIT_I16:
    return ((const int16_t *)data)[index];
  case SENNIT_I32:
    return ((const int32_t *)data)[index];
  case SENNIT_I64:
    return (double)((const int64_t *)data)[index];
  default:
    return minifloat_formats[type].max_code
               ? decode_minifloat(&minifloat_formats[type], bytes[index])
               : bytes[index];
  }
}

void store_value(sennit_type type, void *data, int64_t index, double value) {
  uint8_t *bytes = data;
  switch (type) {
  case SENNIT_F64:
    ((double *)data)[index] = value;
    break;
  case SENNIT_F32:
    ((float *)data)[index] = (float)value;
    break;
  case SENNIT_BF16:
  case SENNIT_F16:
    ((uint16_t *)data)[index] = encode_minifloat(&minifloat_formats[type], value);
    break;
  case SENNIT_E8M0:
    bytes[index] = ilogb(value) + 127;
    break;
  case SENNIT_MXINT8:
    bytes[index] = lrint(fmin(fmax(value * 64, -127), 127));
    break;
  case SENNIT_I16:
    ((int16_t *)data)[index] = (int16_t)lrint(value);
    break;
  case SENNIT_I32:
    ((int32_t *)data)[index] = (int32_t)lrint(value);
    break;
  case SENNIT_I64:
    ((int64_t *)data)[index] = llrint(value);
    break;
  default:
    bytes[index] = minifloat_formats[type].max_code
                       ? encode_minifloat(&minifloat_formats[type], value)
                       : lrint(value);
  }
}

double compute_ulp(sennit_type type, double value) {
  if (type != SENNIT_BF16 && type != SENNIT_F16)
    return 0;
  return ldexp(1, get_ulp_exponent(&minifloat_formats[type], fabs(value)));
}
