// Builds the IR of an MoE layer from its sennit_moe_config.
#include "mlir/IR/Verifier.h"
#include "sennit/Dialect/Sennit.h"
#include "sennit/import.h"
#include "sennit/quantize.h"

#include <cmath>

using namespace mlir;
using namespace mlir::sennit;

static sennit_projection getNext(sennit_projection projection) {
  return static_cast<sennit_projection>(projection + 1);
}

namespace {

/// Each value has a NameLoc, which the printer turns into its SSA name.
class MoeLayerBuilder : ImplicitLocOpBuilder {
public:
  MoeLayerBuilder(MLIRContext *context, const sennit_moe_config &config)
      : ImplicitLocOpBuilder(UnknownLoc::get(context), context), config(config) {}

  OwningOpRef<func::FuncOp> buildFunction(bool takesRouting) {
    const RankedTensorType statesType = getRowsType(config.hidden, SENNIT_F32);
    SmallVector<Type> inputTypes = {statesType};
    if (takesRouting)
      inputTypes.append({getIdsType(), getRowsType(config.routing.top_k, SENNIT_F32)});
    auto function = func::FuncOp::create(getLoc(), "moe", getFunctionType(inputTypes, statesType));
    Block *body = function.addEntryBlock();
    setInsertionPointToStart(body);
    const StringRef names[] = {"x", "ids", "weights"};
    for (BlockArgument argument : body->getArguments())
      argument.setLoc(setName(names[argument.getArgNumber()]).getLoc());

    const Value states = body->getArgument(0);
    zero = arith::ConstantIndexOp::create(setName("c0"), 0);
    tokenCount = tensor::DimOp::create(setName("token_count"), states, zero);
    const ValueRange routing =
        takesRouting ? ValueRange(body->getArguments().drop_front()) : buildRouter(states);
    func::ReturnOp::create(*this, buildExperts(states, routing[0], routing[1]));
    return function;
  }

private:
  /// Names the ops that are created next.
  ImplicitLocOpBuilder &setName(const Twine &name) {
    setLoc(NameLoc::get(getStringAttr(name)));
    return *this;
  }

  /// Leaves the next op's results the names that its definition gives them.
  ImplicitLocOpBuilder &clearName() {
    setLoc(getUnknownLoc());
    return *this;
  }

  /// Every one-byte type is stored as i8.
  Type getElementType(sennit_type type) {
    if (type == SENNIT_I32)
      return getI32Type();
    return sennit_type_bytes(type) == 1 ? Type(getI8Type()) : getFloatType(getContext(), type);
  }

  RankedTensorType getRowsType(int64_t columnCount, sennit_type type) {
    return RankedTensorType::get({ShapedType::kDynamic, columnCount}, getElementType(type));
  }

  RankedTensorType getIdsType() { return getRowsType(config.routing.top_k, SENNIT_I32); }

  /// The type of a part if the projection were stored in `format`.
  RankedTensorType getPartType(sennit_projection projection, sennit_part part,
                               sennit_format format) {
    sennit_moe_config converted = config;
    converted.projections[projection].format = format;
    return getParameterType(sennit_describe_moe_parameter(&converted, projection, part));
  }

  RankedTensorType getParameterType(const sennit_moe_parameter &parameter) {
    const sennit_tensor tensor = sennit_signature_tensor(&parameter.signature);
    return RankedTensorType::get(ArrayRef(tensor.shape, tensor.rank), getElementType(tensor.type));
  }

  FormatAttr getFormatAttr(sennit_format format) {
    if (format.scale == SENNIT_NONE)
      return FormatAttr::getUnscaled(getContext(), format.element);
    return FormatAttr::get(getContext(), format.element, format.scale, format.block_rows,
                           format.block_depth);
  }

  /// Returns null if the layer has no such part.
  Value buildParameter(
      sennit_projection projection, sennit_part part,
      decltype(&sennit_describe_moe_parameter) describe = sennit_describe_moe_parameter) {
    const sennit_moe_parameter parameter = describe(&config, projection, part);
    const StringRef key = parameter.name;
    if (key.empty())
      return {};
    setName(Twine(sennit_projection_name(projection)) + "_" + key.rsplit('.').second);
    return ParameterOp::create(*this, getParameterType(parameter), key);
  }

  Operand buildQuantize(Value source, sennit_format format, Type elementsType, Type scalesType) {
    setName(cast<NameLoc>(source.getLoc()).getName().getValue() + "_quantized");
    const FormatAttr attribute = getFormatAttr(format);
    auto quantize = QuantizeOp::create(*this, elementsType, scalesType, source, attribute);
    return {attribute, quantize.getElements(), quantize.getScales()};
  }

  Operand buildWeights(sennit_projection projection) {
    const bool quantizes = sennit_moe_quantizes(&config, projection);
    const bool isNvfp4 = quantizes && sennit_format_is_nvfp4(&config.quantize);
    const auto buildPart = [&](sennit_part part) {
      return buildParameter(projection, part,
                            isNvfp4 ? sennit_describe_nvfp4_parameter
                                    : sennit_describe_moe_parameter);
    };
    Operand stored = {
        getFormatAttr(isNvfp4 ? config.quantize : config.projections[projection].format),
        buildPart(SENNIT_PART_WEIGHT), buildPart(SENNIT_PART_SCALES),
        buildPart(SENNIT_PART_FACTOR)};
    stored.zeroPoints = buildPart(SENNIT_PART_ZERO_POINTS);
    stored.groupIndices = buildPart(SENNIT_PART_GROUP_INDICES);
    if (!quantizes || isNvfp4)
      return stored;
    Value values = stored.elements;
    if (stored.scales || sennit_is_weight_only(stored.format.getElement()))
      values = DequantizeOp::create(setName(Twine(sennit_projection_name(projection)) + "_f32"),
                                    getPartType(projection, SENNIT_PART_WEIGHT, {SENNIT_F32}),
                                    stored.format, stored.elements, stored.scales, stored.factor,
                                    stored.zeroPoints, stored.groupIndices);
    return buildQuantize(values, config.quantize,
                         getPartType(projection, SENNIT_PART_WEIGHT, config.quantize),
                         getPartType(projection, SENNIT_PART_SCALES, config.quantize));
  }

  /// `rows` are f32, or already bf16 if that is the experts' input format.
  Operand buildExpertInput(Value rows) {
    const sennit_format format = sennit_moe_input_format(&config);
    if (format.scale == SENNIT_NONE)
      return Operand::unscaled(rows);
    const int64_t k = cast<ShapedType>(rows.getType()).getDimSize(1);
    return buildQuantize(rows, format, getRowsType(k, format.element),
                         getRowsType(llvm::divideCeil(k, format.block_depth), format.scale));
  }

  /// An uninitialized tensor in the shape of the projection's output.
  Value buildInit(const Twine &name, sennit_projection projection, sennit_type type) {
    return tensor::EmptyOp::create(
        setName(name + "_init"),
        getRowsType(sennit_projection_shape(&config, projection).rows, type),
        ValueRange(sennit_is_routed(projection) ? rowCount : tokenCount));
  }

  /// Adds to `accumulator` unless that is null.
  Value buildMatmul(sennit_projection projection, const Operand &lhs, Value accumulator = {}) {
    const StringRef name = sennit_projection_name(projection);
    Matmul matmul = {lhs, buildWeights(projection),
                     accumulator ? accumulator : buildInit(name, projection, SENNIT_F32)};
    if (sennit_is_routed(projection))
      matmul.counts = dispatch.getCounts();
    if (projection == SENNIT_GATE || projection == SENNIT_UP)
      matmul.gather = dispatch.getTokens();
    return matmul.build(*this, setName(name).getLoc());
  }

  struct Projected {
    sennit_projection projection;
    Value result;
  };

  /// A linalg.generic that adds each input's bias, applies `compute` and rounds to `type`.
  Value buildEpilogue(StringRef name, ArrayRef<Projected> inputs, sennit_type type,
                      function_ref<Value(ArrayRef<Value>)> compute) {
    SmallVector<Value> operands, biases;
    for (const auto &[projection, result] : inputs) {
      operands.push_back(result);
      biases.push_back(buildParameter(projection, SENNIT_PART_BIAS));
    }
    const AffineMap identity = getMultiDimIdentityMap(2);
    SmallVector<AffineMap> maps(inputs.size(), identity);
    const bool hasBias = llvm::any_of(biases, [](Value bias) { return bias != nullptr; });
    if (hasBias) {
      operands.push_back(dispatch.getExperts());
      maps.push_back(identity.getMajorSubMap(1));
    }
    maps.push_back(identity);
    const Value init = buildInit(name, inputs.front().projection, type);

    const auto buildBody = [&](OpBuilder &, Location, ValueRange arguments) {
      for (Value argument : arguments)
        argument.setLoc(getUnknownLoc());
      SmallVector<Value> values(arguments.take_front(inputs.size())), indices;
      if (hasBias)
        indices = {
            arith::IndexCastOp::create(setName("expert"), getIndexType(), arguments[inputs.size()]),
            linalg::IndexOp::create(setName("column"), 1)};
      for (auto [value, bias] : llvm::zip(values, biases))
        if (bias) {
          const Value element = tensor::ExtractOp::create(setName("bias"), bias, indices);
          value = arith::AddFOp::create(setName("sum"), value, element);
        }
      Value result = compute(values);
      if (type != SENNIT_F32)
        result = arith::TruncFOp::create(setName("rounded"), getElementType(type), result);
      linalg::YieldOp::create(*this, result);
    };
    const SmallVector<utils::IteratorType> iterators(2, utils::IteratorType::parallel);
    return linalg::GenericOp::create(setName(name), TypeRange(init.getType()), operands,
                                     ValueRange(init), maps, iterators, buildBody)
        .getResult(0);
  }

  Value buildConstant(StringRef name, float value) {
    return arith::ConstantOp::create(setName(name), getF32FloatAttr(value));
  }

  template <typename Op>
  Value buildBinary(StringRef name, Value lhs, Value rhs) {
    return Op::create(setName(name), lhs, rhs);
  }

  /// The formula of sennit_gating.
  Value buildGating(Value gate, Value up) {
    const sennit_gating &gating = config.gating;
    if (std::isfinite(gating.limit)) {
      const Value max = buildConstant("max", gating.limit);
      const Value min = buildConstant("min", -gating.limit);
      gate = buildBinary<arith::MinimumFOp>("gate_capped", gate, max);
      up = buildBinary<arith::MinimumFOp>("up_capped", up, max);
      up = buildBinary<arith::MaximumFOp>("up_clamped", up, min);
    }
    if (gating.offset != 0)
      up = buildBinary<arith::AddFOp>("up_shifted", up, buildConstant("offset", gating.offset));
    const Value exponent =
        buildBinary<arith::MulFOp>("exponent", gate, buildConstant("slope", -gating.slope));
    const Value power = math::ExpOp::create(setName("power"), exponent);
    const Value divisor = buildBinary<arith::AddFOp>("divisor", power, buildConstant("one", 1));
    const Value swish = buildBinary<arith::DivFOp>("swish", gate, divisor);
    return buildBinary<arith::MulFOp>("value", swish, up);
  }

  /// Gate, up and down of the routed experts or of the shared one.
  Value buildFeedForward(sennit_projection gate, const Operand &input, Value accumulator = {}) {
    const sennit_projection up = getNext(gate);
    const Projected projected[] = {{gate, buildMatmul(gate, input)}, {up, buildMatmul(up, input)}};
    const Value gated =
        buildEpilogue(sennit_is_routed(gate) ? "gated" : "shared_gated", projected,
                      config.activations == SENNIT_BF16 ? SENNIT_BF16 : SENNIT_F32,
                      [&](ArrayRef<Value> values) { return buildGating(values[0], values[1]); });
    return buildMatmul(getNext(up), buildExpertInput(gated), accumulator);
  }

  /// Returns the expert ids and their weights.
  ValueRange buildRouter(Value states) {
    const sennit_routing &routing = config.routing;
    const Value logits = buildMatmul(SENNIT_ROUTER, Operand::unscaled(states));
    const Value bias = buildParameter(SENNIT_ROUTER, SENNIT_PART_BIAS);
    const Value selectionBias = buildParameter(SENNIT_ROUTER, SENNIT_PART_SELECTION_BIAS);
    const Scoring scoring =
        routing.scoring == SENNIT_SCORE_SOFTMAX ? Scoring::softmax : Scoring::sigmoid;
    return RouteOp::create(clearName(), getIdsType(), getRowsType(routing.top_k, SENNIT_F32),
                           scoring, logits, bias, selectionBias, routing.top_groups, routing.groups,
                           routing.normalize, APFloat(routing.scale))
        ->getResults();
  }

  Value buildExperts(Value states, Value ids, Value weights) {
    const Type statesType = states.getType();
    const auto countsType = RankedTensorType::get({config.routing.experts}, getI32Type());
    const auto indicesType = RankedTensorType::get({ShapedType::kDynamic}, getI32Type());
    dispatch =
        DispatchOp::create(clearName(), countsType, indicesType, indicesType, getIdsType(), ids);
    rowCount = tensor::DimOp::create(setName("row_count"), dispatch.getTokens(), zero);
    if (config.activations == SENNIT_BF16)
      states = arith::TruncFOp::create(setName("x_bf16"), getRowsType(config.hidden, SENNIT_BF16),
                                       states);
    const Operand input = buildExpertInput(states);

    Value rows = buildFeedForward(SENNIT_GATE, input);
    if (config.projections[SENNIT_DOWN].has_bias)
      rows = buildEpilogue("biased", Projected{SENNIT_DOWN, rows}, SENNIT_F32,
                           [](ArrayRef<Value> values) { return values[0]; });
    const Value routed =
        CombineOp::create(setName("routed"), statesType, rows, dispatch.getPlaces(), weights);
    return config.shared_width ? buildFeedForward(SENNIT_SHARED_GATE, input, routed) : routed;
  }

  const sennit_moe_config &config;
  DispatchOp dispatch;
  Value zero;
  Value tokenCount;
  Value rowCount; ///< One row for each expert of each token.
};

} // namespace

sennit_status sennit_build_moe_ir(sennit_context *context, const sennit_moe_config *config,
                                  bool takes_routing, char **text) {
  *text = nullptr;
  SENNIT_TRY(sennit_moe_check(context, config));
  MLIRContext mlirContext(MLIRContext::Threading::DISABLED);
  mlirContext
      .loadDialect<SennitDialect, func::FuncDialect, linalg::LinalgDialect, math::MathDialect>();
  std::string error;
  const ScopedDiagnosticHandler handler(&mlirContext,
                                        [&](Diagnostic &diagnostic) { error = diagnostic.str(); });
  OwningOpRef<func::FuncOp> function =
      MoeLayerBuilder(&mlirContext, *config).buildFunction(takes_routing);
  if (failed(verify(*function)))
    return sennit_fail(context, SENNIT_UNSUPPORTED, "%s", error.c_str());

  std::string printed;
  llvm::raw_string_ostream stream(printed);
  stream << "// MoE layer " << config->layer << ": each token goes to " << config->routing.top_k
         << " of " << config->routing.experts << " experts.\n";
  (*function)->print(stream, OpPrintingFlags().printNameLocAsPrefix());
  *text = static_cast<char *>(sennit_allocate(context, static_cast<int64_t>(printed.size()) + 1));
  if (!*text)
    return SENNIT_OUT_OF_MEMORY;
  llvm::copy(ArrayRef(printed.c_str(), printed.size() + 1), *text);
  return SENNIT_OK;
}
