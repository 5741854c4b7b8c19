// The reference pipeline's decoder of GGUF blocks. It shares no code or table with the runtime.
#include "Conversion/ReferenceBuilder.h"

namespace mlir::sennit {

using namespace arith;

namespace {

/// An array of `bits`-wide fields from byte `offset` of a block, stored in runs of `runBytes`: the
/// lowest field of each byte of a run comes first, then the next field of each, and so on.
struct FieldArray {
  int64_t offset = 0;
  int64_t bits = 0; ///< 0 if the array is absent.
  int64_t runBytes = 1;
};

/// An array of integers, each of which is its bits in `high` above those in `low`, minus `bias`.
struct IntegerArray {
  FieldArray low;
  FieldArray high;
  int64_t bias = 0;
};

/// A value is `scale * subScale * q - minimum * subMinimum`, or `scale * q + minimum` in a block
/// without sub-blocks.
struct BlockLayout {
  sennit_type type;
  int64_t scaleOffset; ///< Of the f16 scale, which the f16 minimum follows.
  bool hasMinimum;
  IntegerArray qValues;
  int64_t subBlockSize = 0;
  /// With a minimum, the sub-minimums follow the sub-scales. Absent for Q4_K and Q5_K.
  IntegerArray subScales;
};

constexpr BlockLayout blockLayouts[] = {
    {SENNIT_Q4_1, 0, true, {{4, 4, 16}}},
    {SENNIT_Q5_0, 0, false, {{6, 4, 16}, {2, 1, 1}, 16}},
    {SENNIT_Q5_1, 0, true, {{8, 4, 16}, {4, 1, 1}}},
    {SENNIT_Q2_K, 80, true, {{16, 2, 32}}, 16, {{0, 4, 16}}},
    {SENNIT_Q3_K, 108, false, {{32, 2, 32}, {0, 1, 32}, 4}, 16, {{96, 4, 8}, {104, 2, 4}, 32}},
    {SENNIT_Q4_K, 0, true, {{16, 4, 32}}, 32},
    {SENNIT_Q5_K, 0, true, {{48, 4, 32}, {16, 1, 32}}, 32},
    {SENNIT_Q6_K, 208, false, {{0, 4, 64}, {128, 2, 32}, 32}, 16, {{192, 8, 1}}},
    {SENNIT_IQ4_NL, 0, false, {{2, 4, 16}}},
    {SENNIT_IQ4_XS, 0, false, {{8, 4, 16}}, 32, {{4, 4, 1}, {2, 2, 1}, 32}},
};

/// The values that the q of IQ4_NL and IQ4_XS index.
constexpr double nonlinearValues[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                        1,    13,   25,  38,  53,  69,  89,  113};

/// Decodes one block. All integers are of index type.
class BlockDecoder {
public:
  BlockDecoder(ReferenceBuilder &builder, const BlockLayout &layout, int64_t valueCount,
               function_ref<Value(Value offset)> readByte)
      : builder(builder), layout(layout), valueCount(valueCount), readByte(readByte) {}

  Value decodeValue(Value index) {
    Value scale = readHalf(layout.scaleOffset);
    Value minimum = layout.hasMinimum ? readHalf(layout.scaleOffset + 2) : Value();
    if (layout.subBlockSize) {
      const Value subBlock = builder.divideIndex(index, layout.subBlockSize);
      scale = MulFOp::create(builder, scale, readSubScale(subBlock, /*isMinimum=*/false));
      if (minimum)
        minimum = NegFOp::create(
            builder, MulFOp::create(builder, minimum, readSubScale(subBlock, /*isMinimum=*/true)));
    }
    const Value product =
        MulFOp::create(builder, scale, decodeQ(readInteger(layout.qValues, index)));
    return minimum ? AddFOp::create(builder, product, minimum) : product;
  }

private:
  template <typename Op>
  Value apply(Value value, int64_t constant) {
    return builder.createOrFold<Op>(value, builder.getIndex(constant));
  }

  Value toDouble(Value integer) {
    return SIToFPOp::create(builder, builder.getF64Type(),
                            IndexCastOp::create(builder, builder.getI32Type(), integer));
  }

  Value concatenateBits(Value low, int64_t lowBits, Value high) {
    return OrIOp::create(builder, low, apply<ShLIOp>(high, lowBits));
  }

  Value readUnsignedByte(Value offset) {
    return IndexCastUIOp::create(builder, builder.getIndexType(), readByte(offset));
  }

  Value readHalf(int64_t offset) {
    const Value low = readUnsignedByte(builder.getIndex(offset));
    const Value bits = concatenateBits(low, 8, readUnsignedByte(builder.getIndex(offset + 1)));
    return builder.toDouble(createFromBitPattern(
        builder, IndexCastUIOp::create(builder, builder.getI16Type(), bits), builder.getF16Type()));
  }

  /// Fields of 8 bits are signed, and narrower ones are unsigned.
  Value readField(FieldArray array, Value index) {
    const int64_t fieldsPerRun = array.runBytes * 8 / array.bits;
    const Value runOffset = apply<MulIOp>(builder.divideIndex(index, fieldsPerRun), array.runBytes);
    const Value offset = apply<AddIOp>(
        AddIOp::create(builder, runOffset, apply<RemUIOp>(index, array.runBytes)), array.offset);
    if (array.bits == 8)
      return IndexCastOp::create(builder, builder.getIndexType(), readByte(offset));
    const Value shift = apply<MulIOp>(
        builder.divideIndex(apply<RemUIOp>(index, fieldsPerRun), array.runBytes), array.bits);
    return apply<AndIOp>(ShRUIOp::create(builder, readUnsignedByte(offset), shift),
                         (1 << array.bits) - 1);
  }

  Value readInteger(const IntegerArray &array, Value index) {
    Value integer = readField(array.low, index);
    if (array.high.bits)
      integer = concatenateBits(integer, array.low.bits, readField(array.high, index));
    return apply<SubIOp>(integer, array.bias);
  }

  Value readSubScale(Value subBlock, bool isMinimum) {
    if (layout.subScales.low.bits)
      return toDouble(
          readInteger(layout.subScales,
                      apply<AddIOp>(subBlock, isMinimum ? valueCount / layout.subBlockSize : 0)));
    // Q4_K and Q5_K have 6 bits for sub-blocks 0 to 3 in the bytes from 4 (scales) and 8
    // (minimums). Sub-blocks 4 to 7 have the upper 2 bits of those bytes above a nibble of the
    // bytes from 12.
    const Value position = apply<RemUIOp>(subBlock, 4);
    const Value byte = readUnsignedByte(apply<AddIOp>(position, isMinimum ? 8 : 4));
    const Value nibble = readField({12, 4, 4}, apply<AddIOp>(position, isMinimum ? 4 : 0));
    return toDouble(SelectOp::create(builder, builder.isEqual(position, subBlock),
                                     apply<AndIOp>(byte, 63),
                                     concatenateBits(nibble, 4, apply<ShRUIOp>(byte, 6))));
  }

  Value decodeQ(Value q) {
    if (layout.type != SENNIT_IQ4_NL && layout.type != SENNIT_IQ4_XS)
      return toDouble(q);
    const auto table = DenseElementsAttr::get(RankedTensorType::get({16}, builder.getF64Type()),
                                              ArrayRef<double>(nonlinearValues));
    return builder.extractElement(ConstantOp::create(builder, table), q);
  }

  ReferenceBuilder &builder;
  const BlockLayout &layout;
  int64_t valueCount;
  function_ref<Value(Value offset)> readByte;
};

} // namespace

Value decodeBlockElement(ReferenceBuilder &builder, FormatAttr format, Value k,
                         function_ref<Value(Value offset)> readByte) {
  const BlockLayout *layout = llvm::find_if(blockLayouts, [&](const BlockLayout &candidate) {
    return candidate.type == format.getElement();
  });
  if (layout == std::end(blockLayouts))
    llvm::report_fatal_error(Twine("no block layout for ") + sennit_type_name(format.getElement()));
  const sennit_storage_block block = format.getStorageBlock();
  const Value blockOffset = MulIOp::create(builder, builder.divideIndex(k, block.value_count),
                                           builder.getIndex(block.unit_count));
  const auto readBlockByte = [&](Value offset) {
    return readByte(AddIOp::create(builder, blockOffset, offset));
  };
  return BlockDecoder(builder, *layout, block.value_count, readBlockByte)
      .decodeValue(RemUIOp::create(builder, k, builder.getIndex(block.value_count)));
}

} // namespace mlir::sennit
