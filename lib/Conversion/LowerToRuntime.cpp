// Lowers bufferized sennit ops to calls of the C runtime.
#include "ABI/NativeBuilder.h"
#include "Analysis/Conventions.h"
#include "sennit/Passes.h"
#include "sennit/generated.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::sennit {
#define GEN_PASS_DECL_LOWERTORUNTIMEPASS
#define GEN_PASS_DEF_LOWERTORUNTIMEPASS
#include "sennit/ConversionPasses.h.inc"

static sennit_scale_rule getRuntimeRule(ScaleRule rule) {
  switch (rule) {
  case ScaleRule::floor:
    return SENNIT_SCALE_FLOOR;
  case ScaleRule::rceil:
    return SENNIT_SCALE_RCEIL;
  case ScaleRule::even:
    return SENNIT_SCALE_EVEN;
  }
  llvm_unreachable("unknown scale rule");
}

/// The pack op that directly follows `query` and the allocation of its destination, if it has the
/// same inputs. The two then share their descriptors.
static Operation *findPackOp(Operation *query) {
  if (!isa<PackedWeightsBytesOp, PackedActivationsBytesOp>(query) ||
      !isa_and_present<memref::AllocOp>(query->getNextNode()))
    return nullptr;
  Operation *pack = query->getNextNode()->getNextNode();
  if (!isa_and_present<PackWeightsOp, PackActivationsOp>(pack) ||
      query->getOperands() != pack->getOperands().drop_back())
    return nullptr;
  // The pack op has one more operand segment, its destination.
  NamedAttrList expected(query->getAttrDictionary());
  const StringRef segmentsName = PackWeightsOp::getOperandSegmentSizeAttr();
  SmallVector<int32_t> segments(cast<DenseI32ArrayAttr>(expected.get(segmentsName)).asArrayRef());
  segments.push_back(1);
  expected.set(segmentsName, DenseI32ArrayAttr::get(query->getContext(), segments));
  return expected.getDictionary(query->getContext()) == pack->getAttrDictionary() ? pack : nullptr;
}

namespace {

using Arguments = SmallVector<Value>;

/// For a pack op, the leading arguments of its call, which its size query already built.
using PackArguments = DenseMap<Operation *, Arguments>;

/// Lowers one op. A sennit_buffer is passed as its two fields, as the C ABIs of x86-64 and AArch64
/// do if enough argument registers remain, which is the case in each of these calls.
class OpLowering : NativeBuilder {
public:
  OpLowering(Operation *op, SymbolTable &symbols, PackArguments &packArguments)
      : NativeBuilder(op, symbols), op(op), packArguments(packArguments),
        buffers(llvm::make_filter_range(
            op->getOperands(), [](Value operand) { return isa<MemRefType>(operand.getType()); })) {}

  void lower(PackedWeightsBytesOp query) { lowerSizeQuery(query, &OpLowering::queryWeightsBytes); }

  void lower(PackedActivationsBytesOp query) {
    lowerSizeQuery(query, &OpLowering::queryActivationsBytes);
  }

  void lower(PackWeightsOp pack) {
    lowerPack(pack, &OpLowering::queryWeightsBytes,
              pack.getBorrow() ? "sennit_borrow_weights" : "sennit_pack_weights");
  }

  void lower(PackActivationsOp pack) {
    lowerPack(pack, &OpLowering::queryActivationsBytes,
              pack.getBorrow() ? "sennit_borrow_activations" : "sennit_pack_activations");
  }

  void lower(PlanOp plan) {
    const Address blocking = reserve(sizeof(sennit_blocking));
    store(blocking + offsetof(sennit_blocking, rows), getConstant(plan.getRows()));
    store(blocking + offsetof(sennit_blocking, columns), getConstant(plan.getColumns()));
    SmallVector<Value> arguments = getBufferArguments({plan.getLhs(), plan.getRhs()});
    arguments.append({blocking.base, getNull()});
    const Value count = querySize("sennit_plan", arguments);
    arguments.back() = getData(allocateResult(0, count));
    querySize("sennit_plan", arguments);
  }

  void lower(MultiplyOp multiply) {
    const Address item = reserve(sizeof(sennit_work_item));
    const SmallVector<Value> sizes = getSizes(multiply.getInit());
    store(item + offsetof(sennit_work_item, expert), multiply.getItem()[0]);
    store(item + offsetof(sennit_work_item, row), multiply.getItem()[1]);
    store(item + offsetof(sennit_work_item, column), multiply.getItem()[2]);
    store(item + offsetof(sennit_work_item, rows), sizes[0]);
    store(item + offsetof(sennit_work_item, columns), sizes[1]);
    SmallVector<Value> arguments = getBufferArguments({multiply.getLhs(), multiply.getRhs()});
    arguments.append({item.base, createResult(multiply.getInit(), multiply.getOverwrite())});
    callRuntime("sennit_multiply_block", arguments);
  }

  void lower(MatmulPackedOp matmul) {
    const SmallVector<Value> weights = getBufferArguments(matmul.getRhs());
    callRuntime("sennit_matmul_packed", {createActivations(matmul), weights[0], weights[1],
                                         createResult(matmul.getInit(), matmul.getOverwrite())});
  }

  void lower(QuantizeOp quantize) {
    allocateResultsByRules();
    callRuntime("sennit_quantize", {createOperand(quantize.getSourceOperand()),
                                    getConstant(getRuntimeRule(quantize.getRule())),
                                    createOperand({quantize.getFormat(), results[0], results[1]})});
  }

  void lower(DequantizeOp dequantize) {
    allocateResultsByRules();
    callRuntime("sennit_dequantize", {createOperand(dequantize.getSourceOperand()),
                                      createOperand(Operand::unscaled(results[0]))});
  }

  void lower(ParameterOp parameter) {
    const Value signature = LLVM::AddressOfOp::create(
        *this, getPointerType(), op->getAttrOfType<FlatSymbolRefAttr>(signatureAttribute));
    const Address data = reserve(getPointerType());
    callRuntime("sennit_constants_parameter",
                {getOrAddPointerArgument(constantsAttribute), getString(parameter.getKey()),
                 signature, data.base});
    results.push_back(createMemRef(llvm::cast<MemRefType>(parameter.getType()),
                                   load(data, getPointerType()), getSizes(parameter)));
  }

  void lower(LoadWeightsOp load) {
    const Address weights = reserve(sizeof(sennit_named_weights));
    // There is one signature for each key that is not empty.
    const Attribute *signature = op->getAttrOfType<ArrayAttr>(signatureAttribute).begin();
    for (const auto [component, key] :
         llvm::enumerate(load.getKeys().getAsValueRange<StringAttr>())) {
      if (key.empty())
        continue;
      const size_t offset = component * sizeof(void *);
      store(weights + offsetof(sennit_named_weights, names) + offset, getString(key));
      store(weights + offsetof(sennit_named_weights, signatures) + offset,
            LLVM::AddressOfOp::create(*this, getPointerType(),
                                      llvm::cast<FlatSymbolRefAttr>(*signature++)));
    }
    writeFormat(weights + offsetof(sennit_named_weights, format), load.getFormat());
    store(weights + offsetof(sennit_named_weights, transposed),
          getConstant(load.getLayout() == Layout::kn));
    if (const FormatAttr format = load.getQuantizeAttr())
      writeFormat(weights + offsetof(sennit_named_weights, quantize), format);
    store(weights + offsetof(sennit_named_weights, rule),
          getConstant(getRuntimeRule(load.getRule())));
    const Value bytes = querySize("sennit_named_weights_bytes", {weights.base});
    const Value packed = allocateResult(0, bytes);
    callRuntime("sennit_constants_weights", {getOrAddPointerArgument(constantsAttribute),
                                             weights.base, getData(packed), bytes});
  }

  void lower(RouteOp route) {
    allocateResultsByRules();
    const sennit_routing value = route.getRouting();
    const Address routing = reserve(sizeof(sennit_routing));
    store(routing + offsetof(sennit_routing, experts), getConstant(value.experts));
    store(routing + offsetof(sennit_routing, top_k), getConstant(value.top_k));
    store(routing + offsetof(sennit_routing, scoring), getConstant(value.scoring));
    store(routing + offsetof(sennit_routing, normalize), getConstant(value.normalize));
    store(routing + offsetof(sennit_routing, scale),
          getConstant(llvm::bit_cast<int32_t>(value.scale)));
    store(routing + offsetof(sennit_routing, groups), getConstant(value.groups));
    store(routing + offsetof(sennit_routing, top_groups), getConstant(value.top_groups));
    const Address logits = reserve(sizeof(sennit_logits));
    store(logits + offsetof(sennit_logits, values), getDenseData(route.getLogits()));
    store(logits + offsetof(sennit_logits, tokens), getSize({route.getLogits(), 0}));
    store(logits + offsetof(sennit_logits, bias), getDenseData(route.getBias()));
    store(logits + offsetof(sennit_logits, selection_bias), getDenseData(route.getSelectionBias()));
    callRuntime("sennit_route",
                {routing.base, logits.base, getData(results[0]), getData(results[1])});
  }

  void lower(DispatchOp dispatch) {
    allocateResultsByRules();
    const ShapedType type = dispatch.getIds().getType();
    const Address ids = reserve(sizeof(sennit_indices));
    store(ids + offsetof(sennit_indices, data), getDenseData(dispatch.getIds()));
    store(ids + offsetof(sennit_indices, type), getConstant(getStorageType(type.getElementType())));
    store(ids + offsetof(sennit_indices, count), getSize({results[1], 0}));
    store(ids + offsetof(sennit_indices, stride), getConstant(int64_t(1)));
    const Address order = reserve(sizeof(sennit_row_order));
    store(order + offsetof(sennit_row_order, counts), getData(results[0]));
    store(order + offsetof(sennit_row_order, tokens), getData(results[1]));
    store(order + offsetof(sennit_row_order, experts), getData(results[2]));
    store(order + offsetof(sennit_row_order, places), getData(results[3]));
    callRuntime("sennit_dispatch",
                {ids.base, getConstant(type.getDimSize(1)), getSize({results[0], 0}), order.base});
  }

  void lower(CombineOp combine) {
    allocateResultsByRules();
    const Address combination = reserve(sizeof(sennit_combination));
    store(combination + offsetof(sennit_combination, values), getDenseData(combine.getValues()));
    store(combination + offsetof(sennit_combination, rows), getSize({combine.getValues(), 0}));
    store(combination + offsetof(sennit_combination, columns), getSize({combine.getValues(), 1}));
    store(combination + offsetof(sennit_combination, places), getDenseData(combine.getPlaces()));
    store(combination + offsetof(sennit_combination, weights), getDenseData(combine.getWeights()));
    store(combination + offsetof(sennit_combination, tokens), getSize({combine.getPlaces(), 0}));
    store(combination + offsetof(sennit_combination, top_k), getSize({combine.getPlaces(), 1}));
    callRuntime("sennit_combine", {combination.base, getData(results[0])});
  }

  void replaceOp() {
    op->replaceAllUsesWith(results);
    op->erase();
  }

private:
  void callRuntime(StringRef name, ValueRange arguments) { tryCall(name, arguments, buffers); }

  /// Calls a function whose last argument receives a size.
  Value querySize(StringRef name, SmallVector<Value> arguments) {
    const Address size = reserve(getI64Type());
    arguments.push_back(size.base);
    callRuntime(name, arguments);
    return load(size, getIndexType());
  }

  Value queryWeightsBytes(bool borrow, const Arguments &arguments) {
    if (!borrow)
      return querySize("sennit_packed_weights_bytes", arguments);
    return arith::IndexCastOp::create(*this, getIndexType(),
                                      call("sennit_borrowed_weights_bytes", getI64Type(), {}));
  }

  Value queryActivationsBytes(bool borrow, const Arguments &arguments) {
    return querySize(borrow ? "sennit_borrowed_activations_bytes"
                            : "sennit_packed_activations_bytes",
                     arguments);
  }

  using BytesQuery = Value (OpLowering::*)(bool borrow, const Arguments &arguments);

  /// The arguments that a size query and its pack call have in common.
  template <typename Op>
  Arguments createPackArguments(Op source) {
    if constexpr (llvm::is_one_of<Op, PackedWeightsBytesOp, PackWeightsOp>::value) {
      return {createOperand(source.getRhsOperand())};
    } else {
      Arguments arguments = {createActivations(source)};
      if (source.getBorrow()) {
        arguments.append(getBufferArguments(source.getBorrow()));
        return arguments;
      }
      const Address format = reserve(sizeof(sennit_format));
      writeFormat(format, source.getRhsFormat());
      arguments.push_back(format.base);
      return arguments;
    }
  }

  template <typename Op>
  void lowerSizeQuery(Op query, BytesQuery queryBytes) {
    const Arguments arguments = createPackArguments(query);
    results.push_back((this->*queryBytes)(bool(query.getBorrow()), arguments));
    if (Operation *pack = findPackOp(query))
      packArguments[pack] = arguments;
  }

  template <typename Op>
  void lowerPack(Op pack, BytesQuery queryBytes, StringRef name) {
    Arguments arguments = packArguments.lookup(pack);
    if (!packArguments.erase(pack))
      arguments = createPackArguments(pack);
    Value destination = pack.getInit();
    if (!destination)
      destination = allocateResult(0, (this->*queryBytes)(bool(pack.getBorrow()), arguments));
    arguments.append(getBufferArguments(destination));
    callRuntime(name, arguments);
  }

  Value allocateResult(unsigned number, ValueRange dynamicSizes) {
    const auto type = llvm::cast<MemRefType>(op->getResult(number).getType());
    results.push_back(memref::AllocOp::create(*this, type, dynamicSizes));
    buffers.push_back(results.back());
    return results.back();
  }

  void allocateResultsByRules() {
    for (const ShapeRule &rule : getShapeRules(op)) {
      if (rule.value.getDefiningOp() != op)
        continue;
      SmallVector<Value> sizes;
      for (const Size &size : rule.shape)
        if (ShapedType::isDynamic(size.getStatic()))
          sizes.push_back(getSize(size));
      allocateResult(results.size(), sizes);
    }
  }

  /// The data of an optional operand, which is copied if it is a strided view.
  Value getDenseData(Value memref) {
    if (!memref)
      return getNull();
    const auto type = llvm::cast<MemRefType>(memref.getType());
    if (type.getLayout().isIdentity())
      return getData(memref);
    const Value copy = memref::AllocOp::create(
        *this, memref::getMixedSizes(*this, getLoc(), memref), type.getElementType());
    linalg::CopyOp::create(*this, memref, copy);
    buffers.push_back(copy);
    return getData(copy);
  }

  SmallVector<Value> getBufferArguments(ValueRange operands) {
    SmallVector<Value> fields;
    for (const Value packed : operands)
      fields.append({getData(packed), getSizes(packed)[0]});
    return fields;
  }

  ValueRange getStrides(Value memref) {
    return memref::ExtractStridedMetadataOp::create(*this, memref).getStrides();
  }

  void writeFormat(Address format, FormatAttr value) {
    store(format + offsetof(sennit_format, element), getConstant(value.getElement()));
    store(format + offsetof(sennit_format, scale), getConstant(value.getScale()));
    store(format + offsetof(sennit_format, block_rows), getConstant(value.getBlockRows()));
    store(format + offsetof(sennit_format, block_depth), getConstant(value.getBlockDepth()));
  }

  /// `matrix` is of rank 2 or 3, or is a global scale of rank 0 or 1.
  void writeView(Address view, Value matrix, Layout layout = Layout::nk) {
    if (!matrix)
      return;
    store(view + offsetof(sennit_view, data), getData(matrix));
    ValueRange strides = getStrides(matrix);
    if (strides.size() % 2 == 1) {
      store(view + offsetof(sennit_view, expert_stride), strides.front());
      strides = strides.drop_front();
    }
    if (strides.empty())
      return;
    const bool isRowMajor = layout == Layout::nk;
    store(view + offsetof(sennit_view, row_stride), strides[isRowMajor ? 0 : 1]);
    store(view + offsetof(sennit_view, depth_stride), strides[isRowMajor ? 1 : 0]);
  }

  /// `indices` is [K] or [experts, K].
  void writeGroupIndices(Address view, Value indices) {
    if (!indices)
      return;
    store(view + offsetof(sennit_view, data), getData(indices));
    const ValueRange strides = getStrides(indices);
    store(view + offsetof(sennit_view, depth_stride), strides.back());
    if (strides.size() == 2)
      store(view + offsetof(sennit_view, expert_stride), strides.front());
  }

  void writeOperand(Address operand, const Operand &value) {
    writeFormat(operand + offsetof(sennit_operand, format), value.format);
    store(operand + offsetof(sennit_operand, experts),
          value.hasExperts() ? getSize(value.getExperts()) : getConstant(int64_t(1)));
    store(operand + offsetof(sennit_operand, rows), getSize(value.getRows()));
    store(operand + offsetof(sennit_operand, depth), getSize(value.getK()));
    writeView(operand + offsetof(sennit_operand, elements), value.elements, value.layout);
    writeView(operand + offsetof(sennit_operand, scales), value.scales);
    writeView(operand + offsetof(sennit_operand, expert_scales), value.factor);
    writeView(operand + offsetof(sennit_operand, zero_points), value.zeroPoints);
    writeGroupIndices(operand + offsetof(sennit_operand, group_indices), value.groupIndices);
  }

  void writeIndices(Address indices, TypedValue<ShapedType> array) {
    if (!array)
      return;
    store(indices + offsetof(sennit_indices, data), getData(array));
    store(indices + offsetof(sennit_indices, type),
          getConstant(getStorageType(array.getType().getElementType())));
    store(indices + offsetof(sennit_indices, count), getSizes(array)[0]);
    store(indices + offsetof(sennit_indices, stride), getStrides(array)[0]);
  }

  Value createOperand(const Operand &operand) {
    const Address address = reserve(sizeof(sennit_operand));
    writeOperand(address, operand);
    return address.base;
  }

  template <typename Op>
  Value createActivations(Op source) {
    const Address address = reserve(sizeof(sennit_activations));
    writeOperand(address + offsetof(sennit_activations, operand), source.getLhsOperand());
    writeIndices(address + offsetof(sennit_activations, counts), source.getCounts());
    writeIndices(address + offsetof(sennit_activations, gather), source.getGather());
    if (const FormatAttr format = source.getQuantizeAttr()) {
      writeFormat(address + offsetof(sennit_activations, quantize), format);
      store(address + offsetof(sennit_activations, rule),
            getConstant(getRuntimeRule(source.getRule())));
    }
    return address.base;
  }

  Value createResult(Value matrix, bool overwrite) {
    const Address result = reserve(sizeof(sennit_result));
    const SmallVector<Value> sizes = getSizes(matrix);
    const ValueRange strides = getStrides(matrix);
    store(result + offsetof(sennit_result, data), getData(matrix));
    store(result + offsetof(sennit_result, type),
          getConstant(Operand::unscaled(matrix).format.getElement()));
    store(result + offsetof(sennit_result, accumulate), getConstant(!overwrite));
    store(result + offsetof(sennit_result, rows), sizes[0]);
    store(result + offsetof(sennit_result, columns), sizes[1]);
    store(result + offsetof(sennit_result, row_stride), strides[0]);
    store(result + offsetof(sennit_result, column_stride), strides[1]);
    return result.base;
  }

  Operation *op;
  PackArguments &packArguments;
  SmallVector<Value> buffers;
  SmallVector<Value> results;
};

} // namespace

static bool isProfiled(Operation *op) {
  if (isa_and_present<SennitDialect>(op->getDialect()))
    return !isa<CheckOp, TryOp>(op);
  return isa<linalg::LinalgOp, scf::ForallOp>(op);
}

/// `first` and the profiled ops after it that have its location, such as the steps of one matmul.
/// Only allocations and ops without effects lie between them.
static SmallVector<Operation *> collectProfileRange(Operation *first) {
  SmallVector<Operation *> ops = {first};
  for (Operation *op = first->getNextNode(); op; op = op->getNextNode()) {
    if (isProfiled(op) && op->getLoc() == first->getLoc() && !op->hasAttr(namedAttribute))
      ops.push_back(op);
    else if (isProfiled(op) || !(isa<memref::AllocOp>(op) || isMemoryEffectFree(op)))
      break;
  }
  return ops;
}

/// Surrounds the ops that take time with calls that name their location in errors and in the
/// profile. The iterations of a parallel loop count towards the loop.
static void insertProfileCalls(func::FuncOp function, SymbolTable &symbols) {
  DenseSet<Operation *> named;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (named.contains(op) || op->removeAttr(namedAttribute))
      return WalkResult::skip();
    if (!isProfiled(op))
      return WalkResult::advance();
    const SmallVector<Operation *> range = collectProfileRange(op);
    named.insert_range(range);
    NativeBuilder builder(op, symbols);
    builder.enterOp();
    builder.setInsertionPointAfter(range.back());
    builder.leaveOp();
    return WalkResult::skip();
  });
}

static LogicalResult lowerOp(Operation *op, SymbolTable &symbols, PackArguments &packArguments) {
  if (!isa_and_present<SennitDialect>(op->getDialect()) || isa<CheckOp, TryOp>(op))
    return success();
  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) ||
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
    return op->emitOpError("must be packed and bufferized first");
  if (auto multiply = dyn_cast<MultiplyOp>(op); multiply && multiply.getItem().empty())
    return op->emitOpError("must be tiled first");
  if (isa<ParameterOp>(op) && !op->hasAttrOfType<FlatSymbolRefAttr>(signatureAttribute))
    return op->emitOpError("must be described first");
  if (isa<LoadWeightsOp>(op) && !op->hasAttrOfType<ArrayAttr>(signatureAttribute))
    return op->emitOpError("must come from described parameters");
  OpLowering lowering(op, symbols, packArguments);
  llvm::TypeSwitch<Operation *>(op)
      .Case<PackedWeightsBytesOp, PackWeightsOp, PackedActivationsBytesOp, PackActivationsOp,
            PlanOp, MultiplyOp, MatmulPackedOp, QuantizeOp, DequantizeOp, ParameterOp,
            LoadWeightsOp, RouteOp, DispatchOp, CombineOp>(
          [&](auto typed) { lowering.lower(typed); });
  lowering.replaceOp();
  return success();
}

/// Upstream lowers a strided copy to a call of its own runtime library.
static void lowerStridedCopy(memref::CopyOp copy) {
  if (llvm::all_of(copy->getOperandTypes(),
                   [](Type type) { return cast<MemRefType>(type).getLayout().isIdentity(); }))
    return;
  ImplicitLocOpBuilder builder(copy.getLoc(), copy);
  linalg::CopyOp::create(builder, copy.getSource(), copy.getTarget());
  copy.erase();
}

namespace {

struct LowerToRuntimePass : impl::LowerToRuntimePassBase<LowerToRuntimePass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      PackArguments packArguments;
      insertProfileCalls(function, symbols);
      function.walk(lowerStridedCopy);
      if (function
              .walk([&](Operation *op) { return WalkResult(lowerOp(op, symbols, packArguments)); })
              .wasInterrupted())
        return signalPassFailure();
    }
  }
};

} // namespace
} // namespace mlir::sennit
