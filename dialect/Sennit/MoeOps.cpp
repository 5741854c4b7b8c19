// The shapes and verifiers of route, dispatch and combine.
#include "sennit/Dialect/Sennit.h"

using namespace mlir;
using namespace mlir::sennit;

/// Verifies that `size`, the number of `name`, is static and positive.
static LogicalResult verifyStaticCount(Operation *op, Size size, StringRef name) {
  if (size.getStatic() < 1)
    return op->emitOpError("expected a static, positive number of ")
           << name << ", got " << size.value.getType();
  return success();
}

sennit_routing RouteOp::getRouting() {
  return {getLogits().getType().getDimSize(1),
          getIds().getType().getDimSize(1),
          getScoring() == Scoring::softmax ? SENNIT_SCORE_SOFTMAX : SENNIT_SCORE_SIGMOID,
          getNormalize(),
          getScale().convertToFloat(),
          int64_t(getGroups()),
          int64_t(getTopGroups())};
}

SmallVector<ShapeRule> RouteOp::getShapeRules() {
  const Size tokenCount = {getLogits(), 0};
  const Size expertCount = {getLogits(), 1};
  const Size slotCount = {getIds(), 1};
  SmallVector<ShapeRule> rules = {{"ids", getIds(), {tokenCount, slotCount}},
                                  {"weights", getWeights(), {tokenCount, slotCount}}};
  if (getBias())
    rules.push_back({"bias", getBias(), {expertCount}});
  if (getSelectionBias())
    rules.push_back({"selection_bias", getSelectionBias(), {expertCount}});
  return rules;
}

LogicalResult RouteOp::verify() {
  if (failed(verifyStaticCount(*this, {getLogits(), 1}, "experts")) ||
      failed(verifyStaticCount(*this, {getIds(), 1}, "slots")))
    return failure();
  const sennit_routing routing = getRouting();
  if (const char *error = sennit_routing_problem(&routing))
    return emitOpError("is invalid: ") << error;
  return verifyShapeRules(*this, getShapeRules());
}

SmallVector<ShapeRule> DispatchOp::getShapeRules() {
  const Size slotCount = {getIds(), 1};
  const Size rowCount = {getIds(), 0, slotCount.getStatic()};
  return {{"counts", getCounts(), {{getCounts(), 0}}},
          {"tokens", getTokens(), {rowCount}},
          {"experts", getExperts(), {rowCount}},
          {"places", getPlaces(), {{getIds(), 0}, slotCount}}};
}

LogicalResult DispatchOp::verify() {
  if (failed(verifyStaticCount(*this, {getIds(), 1}, "slots")) ||
      failed(verifyStaticCount(*this, {getCounts(), 0}, "experts")))
    return failure();
  return verifyShapeRules(*this, getShapeRules());
}

SmallVector<ShapeRule> CombineOp::getShapeRules() {
  const Size tokenCount = {getPlaces(), 0};
  return {{"weights", getWeights(), {tokenCount, {getPlaces(), 1}}},
          {"result", getResult(), {tokenCount, {getValues(), 1}}}};
}

LogicalResult CombineOp::verify() {
  if (failed(verifyStaticCount(*this, {getPlaces(), 1}, "slots")))
    return failure();
  return verifyShapeRules(*this, getShapeRules());
}

LogicalResult RouteOp::reifyResultShapes(OpBuilder &builder, ReifiedRankedShapedTypeDims &shapes) {
  return reifyShapeRules(*this, builder, shapes);
}

LogicalResult DispatchOp::reifyResultShapes(OpBuilder &builder,
                                            ReifiedRankedShapedTypeDims &shapes) {
  return reifyShapeRules(*this, builder, shapes);
}

LogicalResult CombineOp::reifyResultShapes(OpBuilder &builder,
                                           ReifiedRankedShapedTypeDims &shapes) {
  return reifyShapeRules(*this, builder, shapes);
}
