// The reference for route, dispatch and combine: scalar loops that count ranks instead of sorting.
#include "Conversion/ReferenceBuilder.h"

namespace mlir::sennit {

using namespace arith;

namespace {

class RoutingDecomposer : ReferenceBuilder {
public:
  using ReferenceBuilder::ReferenceBuilder;

  SmallVector<Value> decompose(RouteOp op) {
    const sennit_routing routing = op.getRouting();
    const Value logits = generateTensor(op.getLogits(), getF32Type(), [&](ValueRange indices) {
      return addBias(extractElement(op.getLogits(), indices), op.getBias(), indices[1]);
    });
    const Value scores = computeScores(logits, routing);
    const bool limitsGroups = routing.top_groups < routing.groups;
    Value keys = logits;
    if (op.getSelectionBias() || limitsGroups)
      keys = generateTensor(scores, getF32Type(), [&](ValueRange indices) {
        return addBias(toFloat(extractElement(scores, indices)), op.getSelectionBias(), indices[1]);
      });
    const Value ranks = computeRanks(keys, routing.experts,
                                     limitsGroups ? computeGroupMask(keys, routing) : Value());

    const Value ids = generateResult(op.getIds(), [&](ValueRange indices) {
      return toInteger(computeSum(getIndex(routing.experts), getIndex(0), [&](Value expert) {
        return SelectOp::create(*this,
                                isEqual(extractElement(ranks, {indices[0], expert}), indices[1]),
                                expert, getIndex(0));
      }));
    });
    const Value weights = generateResult(op.getWeights(), [&](ValueRange indices) {
      const auto getSelectedScore = [&](Value slot) {
        return extractElement(scores, {indices[0], extractIndex(ids, {indices[0], slot})});
      };
      Value weight = getSelectedScore(indices[1]);
      if (routing.normalize)
        weight = DivFOp::create(
            *this, weight,
            computeSum(getIndex(routing.top_k), getDouble(*this, 1e-20), getSelectedScore));
      return toFloat(multiplyBy(weight, routing.scale));
    });
    return {ids, weights};
  }

  SmallVector<Value> decompose(DispatchOp op) {
    const Value slotCount = getSize({op.getIds(), 1});
    const Value rowCount = MulIOp::create(*this, getSize({op.getIds(), 0}), slotCount);
    checkRange(op.getIds(), getSize({op.getCounts(), 0}),
               "ids[{}][{}] is {}, but there are {} experts");
    const auto splitSlot = [&](Value slot) {
      return SmallVector<Value>{DivUIOp::create(*this, slot, slotCount),
                                RemUIOp::create(*this, slot, slotCount)};
    };
    const auto getExpertId = [&](Value slot) { return extractIndex(op.getIds(), splitSlot(slot)); };

    const Value counts = generateResult(op.getCounts(), [&](ValueRange indices) {
      return toInteger(countMatches(
          rowCount, [&](Value slot) { return isEqual(getExpertId(slot), indices[0]); }));
    });
    const Value sortedRows = generateResult(op.getPlaces(), [&](ValueRange indices) {
      const Value current =
          AddIOp::create(*this, MulIOp::create(*this, indices[0], slotCount), indices[1]);
      const Value id = getExpertId(current);
      return toInteger(countMatches(rowCount, [&](Value slot) {
        return SelectOp::create(*this, isEqual(getExpertId(slot), id), isInBounds(slot, current),
                                isInBounds(getExpertId(slot), id));
      }));
    });
    const auto scatter = [&](Value result, TermBuilder value) {
      const Value zeros =
          generateResult(result, [&](ValueRange) { return toInteger(getIndex(0)); });
      return createLoop(getIndex(0), rowCount, zeros, [&](Value slot, ValueRange tensor) {
        return SmallVector<Value>{tensor::InsertOp::create(
            *this, toInteger(value(slot)), tensor[0], extractIndex(sortedRows, splitSlot(slot)))};
      })[0];
    };
    return {counts, scatter(op.getTokens(), [&](Value slot) { return splitSlot(slot)[0]; }),
            scatter(op.getExperts(), getExpertId), sortedRows};
  }

  SmallVector<Value> decompose(CombineOp op) {
    checkRange(op.getPlaces(), getSize({op.getValues(), 0}),
               "places[{}][{}] is {}, but there are {} rows");
    return {generateResult(op.getResult(), [&](ValueRange indices) {
      return toFloat(computeSum(getSize({op.getPlaces(), 1}), getDouble(*this, 0), [&](Value slot) {
        const Value row = extractIndex(op.getPlaces(), {indices[0], slot});
        return MulFOp::create(*this, toDouble(extractElement(op.getWeights(), {indices[0], slot})),
                              toDouble(extractElement(op.getValues(), {row, indices[1]})));
      }));
    })};
  }

private:
  using TermBuilder = function_ref<Value(Value index)>;

  Value toFloat(Value value) { return convertFloat(*this, value, getF32Type()); }
  Value toInteger(Value index) { return IndexCastOp::create(*this, getI32Type(), index); }
  Value addBias(Value value, Value bias, Value expert) {
    return bias ? AddFOp::create(*this, value, extractElement(bias, expert)) : value;
  }

  /// `initial` plus a term for each index below `end`.
  Value computeSum(Value end, Value initial, TermBuilder term) {
    return createLoop(getIndex(0), end, initial, [&](Value index, ValueRange total) {
      if (initial.getType().isIndex())
        return SmallVector<Value>{AddIOp::create(*this, total[0], term(index))};
      return SmallVector<Value>{AddFOp::create(*this, total[0], term(index))};
    })[0];
  }

  Value countMatches(Value end, TermBuilder condition) {
    return computeSum(end, getIndex(0), [&](Value index) {
      return SelectOp::create(*this, condition(index), getIndex(1), getIndex(0));
    });
  }

  /// Reports the same error as the runtime if an entry of `table` is not below `limit`.
  void checkRange(Value table, Value limit, StringRef message) {
    createLoop(getIndex(0), getSize({table, 0}), {}, [&](Value token, ValueRange) {
      createLoop(getIndex(0), getSize({table, 1}), {}, [&](Value slot, ValueRange) {
        const Value value = extractIndex(table, {token, slot});
        check(isInBounds(value, limit), message, {token, slot, value, limit});
        return SmallVector<Value>();
      });
      return SmallVector<Value>();
    });
  }

  /// A softmax is 1 / (the sum of e^(other - current)), and a sigmoid is the softmax of 0 and
  /// itself.
  Value computeScores(Value logits, const sennit_routing &routing) {
    return generateTensor(logits, getF64Type(), [&](ValueRange indices) -> Value {
      const Value current = toDouble(extractElement(logits, indices));
      const Value one = getDouble(*this, 1);
      const auto computeExpRatio = [&](Value other) {
        return math::ExpOp::create(*this, SubFOp::create(*this, other, current));
      };
      if (routing.scoring == SENNIT_SCORE_SIGMOID)
        return DivFOp::create(*this, one,
                              AddFOp::create(*this, one, computeExpRatio(getDouble(*this, 0))));
      const Value total =
          computeSum(getIndex(routing.experts), getDouble(*this, 0), [&](Value expert) {
            return computeExpRatio(toDouble(extractElement(logits, {indices[0], expert})));
          });
      // A logit of minus infinity masks its expert, although its own ratio is NaN.
      const Value isMasked =
          CmpFOp::create(*this, CmpFPredicate::OEQ, current, getDouble(*this, -HUGE_VAL));
      return SelectOp::create(*this, isMasked, getDouble(*this, 0),
                              DivFOp::create(*this, one, total));
    });
  }

  Value ranksBefore(Value lhs, Value rhs, Value isEarlier) {
    const auto isGreater = [&](Value first, Value second) {
      return createAnd(CmpFOp::create(*this, CmpFPredicate::UGT, first, second),
                       CmpFOp::create(*this, CmpFPredicate::ORD, second, second));
    };
    const Value isTied = isEqual(isGreater(lhs, rhs), isGreater(rhs, lhs));
    return SelectOp::create(*this, isTied, isEarlier, isGreater(lhs, rhs));
  }

  /// The rank of each key within its group of `length`, where 0 is the greatest. A key that is not
  /// `allowed` is not counted, and gets the rank `length`.
  Value computeRanks(Value keys, int64_t length, Value allowed = {}) {
    return generateTensor(keys, getIndexType(), [&](ValueRange indices) -> Value {
      const Value first = MulIOp::create(*this, divideIndex(indices[1], length), getIndex(length));
      const Value precedingCount = countMatches(getIndex(length), [&](Value offset) {
        const Value other = AddIOp::create(*this, first, offset);
        const Value precedes =
            ranksBefore(extractElement(keys, {indices[0], other}), extractElement(keys, indices),
                        isInBounds(other, indices[1]));
        return allowed ? createAnd(precedes, extractElement(allowed, {indices[0], other}))
                       : precedes;
      });
      return allowed ? SelectOp::create(*this, extractElement(allowed, indices), precedingCount,
                                        getIndex(length))
                     : precedingCount;
    });
  }

  /// Whether each expert lies in one of the top groups.
  Value computeGroupMask(Value keys, const sennit_routing &routing) {
    const int64_t groupSize = routing.experts / routing.groups;
    const Value ranksInGroup = computeRanks(keys, groupSize);
    const SmallVector<OpFoldResult> shape = {tensor::getMixedSize(*this, getLoc(), keys, 0),
                                             getIndexAttr(routing.groups)};
    const Value groupScores = generateTensor(shape, getF32Type(), [&](ValueRange indices) {
      const Value zero = toFloat(getDouble(*this, 0));
      const Value first = MulIOp::create(*this, indices[1], getIndex(groupSize));
      return computeSum(getIndex(groupSize), zero, [&](Value offset) {
        const SmallVector<Value> expert = {indices[0], AddIOp::create(*this, first, offset)};
        return SelectOp::create(*this,
                                isInBounds(extractElement(ranksInGroup, expert), getIndex(2)),
                                extractElement(keys, expert), zero);
      });
    });
    const Value ranks = computeRanks(groupScores, routing.groups);
    return generateTensor(keys, getI1Type(), [&](ValueRange indices) {
      return isInBounds(extractElement(ranks, {indices[0], divideIndex(indices[1], groupSize)}),
                        getIndex(routing.top_groups));
    });
  }
};

} // namespace

SmallVector<Value> decomposeRouting(Operation *op) {
  if (auto route = dyn_cast<RouteOp>(op))
    return RoutingDecomposer(op).decompose(route);
  if (auto dispatch = dyn_cast<DispatchOp>(op))
    return RoutingDecomposer(op).decompose(dispatch);
  return RoutingDecomposer(op).decompose(cast<CombineOp>(op));
}

} // namespace mlir::sennit
