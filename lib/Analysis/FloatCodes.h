// Exact conversions between floats and the bit patterns of narrower ones, in scalar arithmetic.
#ifndef SENNIT_LIB_FLOATCODES_H
#define SENNIT_LIB_FLOATCODES_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::sennit {

/// Whether generated code holds values of this type as integers.
inline bool isStoredAsInteger(Type type) {
  return type.isBF16() || (isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 16);
}

/// The integer type that stores the bit patterns of a float type: at least a byte.
IntegerType getBitPatternType(FloatType type);

/// The bit pattern of a float of any width, or a signless view of an integer.
Value createBitPattern(ImplicitLocOpBuilder &builder, Value value);

/// The inverse of createBitPattern.
Value createFromBitPattern(ImplicitLocOpBuilder &builder, Value code, Type type);

/// The f32 value of a bit pattern of bf16 or a narrower type. Bits above the type's width are
/// ignored.
Value decodeFloat(ImplicitLocOpBuilder &builder, Value code, FloatType type);

enum class Overflow : uint8_t {
  Native,  ///< To infinity, or else to NaN, or else to the maximum value: whichever the type has.
  Saturate ///< To the maximum value.
};

/// The bit pattern of the value of `type` nearest to a float of 16 bits or more; ties go to even.
Value encodeFloat(ImplicitLocOpBuilder &builder, Value value, FloatType type, Overflow overflow);

/// Extends or truncates a float to `type`, unless it has that type.
Value convertFloat(ImplicitLocOpBuilder &builder, Value value, FloatType type);

/// floor(log2(magnitude)) of an f64 as an i64. Zero gives -1023.
Value getExponent(ImplicitLocOpBuilder &builder, Value magnitude);

/// 2^exponent as an f64, for an i64 in the range of normal numbers.
Value getPowerOfTwo(ImplicitLocOpBuilder &builder, Value exponent);

/// Rounds an f64 below 2^51 in magnitude to the nearest integer of `type`; ties go to even.
Value roundToInteger(ImplicitLocOpBuilder &builder, Value value, Type type);

Value getInteger(ImplicitLocOpBuilder &builder, int64_t value, unsigned width = 64);
Value getDouble(ImplicitLocOpBuilder &builder, double value);

} // namespace mlir::sennit

#endif
