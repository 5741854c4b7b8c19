// RUN: sennit-opt %s --sennit-decompose | FileCheck %s --check-prefix=PLAIN \
// RUN:   --implicit-check-not=sennit.route --implicit-check-not=sennit.dispatch --implicit-check-not=sennit.combine
// RUN: sennit-opt %s --sennit-pipeline | FileCheck %s --check-prefix=CALLS

// PLAIN-LABEL: @steps
// PLAIN: math.exp {{.*}} : f64
// PLAIN: sennit.check {{.*}} "ids[{}][{}] is {}, but there are {} experts"
// PLAIN: sennit.check {{.*}} "places[{}][{}] is {}, but there are {} rows"
// CALLS: llvm.call @sennit_route
// CALLS: llvm.call @sennit_dispatch
// CALLS: llvm.call @sennit_combine
func.func @steps(%logits: tensor<?x8xf32>, %values: tensor<?x16xf32>) -> tensor<?x16xf32> {
  %ids, %weights = sennit.route softmax %logits normalize
      : tensor<?x8xf32> -> tensor<?x2xi32>, tensor<?x2xf32>
  %counts, %tokens, %experts, %places = sennit.dispatch %ids
      : tensor<?x2xi32> -> tensor<8xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?x2xi32>
  %y = sennit.combine %values, %places, %weights
      : tensor<?x16xf32>, tensor<?x2xi32>, tensor<?x2xf32> -> tensor<?x16xf32>
  return %y : tensor<?x16xf32>
}
