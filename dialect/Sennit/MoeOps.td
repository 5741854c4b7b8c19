// The ops of a mixture-of-experts layer around its matmuls. SennitOps.td includes this file.

class Sennit_ArrayOf<list<Type> types, int rank>
    : AnyTypeOf<[TensorRankOf<types, [rank]>, MemRefRankOf<types, [rank]>],
                rank # "-D array of " # !interleave(!foreach(type, types, type.summary), " or "),
                "::mlir::ShapedType">;

class Sennit_RoutingOp<string mnemonic, list<Trait> traits = []>
    : Sennit_ArrayOp<mnemonic, traits # [Reifies]> {
  let extraClassDeclaration = "SmallVector<ShapeRule> getShapeRules();";
  let hasVerifier = 1;
}

def Sennit_RouteOp : Sennit_RoutingOp<"route", [AttrSizedOperandSegments]> {
  let summary = "Selects each token's top-k experts and their weights";
  let description = [{
    Takes `[tokens, experts]` logits, and returns the `[tokens, k]` ids of the top-k experts, in
    descending order of score, with their weights.
    The result type sets k. The steps are, in order:

    | clause | effect |
    |---|---|
    | `bias` | is added to the logits |
    | `softmax` or `sigmoid` | turns the logits into scores |
    | `selection_bias` | is added to the scores, only for selection |
    | `groups(n of g)` | of `g` equal groups of consecutive experts, keeps the `n` with the largest sum of their top two scores |
    | `normalize` | divides the selected scores by their sum plus 1e-20; with `softmax`, that is a softmax over the k |
    | `scale` | multiplies the weights |

    Ties go to the lower index. NaN ranks highest, so it propagates to the weights
    and the ids stay valid.

    ```mlir
    %ids, %weights = sennit.route sigmoid %logits selection_bias(%b : tensor<256xf32>)
                       groups(4 of 8) normalize scale(2.5)
                       : tensor<?x256xf32> -> tensor<?x8xi32>, tensor<?x8xf32>
    ```
  }];
  let arguments = (ins Sennit_Scoring:$scoring, Sennit_ArrayOf<[F32], 2>:$logits,
                       Optional<Sennit_ArrayOf<[F32], 1>>:$bias,
                       Optional<Sennit_ArrayOf<[F32], 1>>:$selection_bias,
                       DefaultValuedAttr<I64Attr, "1">:$top_groups,
                       DefaultValuedAttr<I64Attr, "1">:$groups, UnitAttr:$normalize,
                       DefaultValuedAttr<F32Attr, "1.0f">:$scale);
  let results = (outs Sennit_ArrayOf<[I32], 2>:$ids, Sennit_ArrayOf<[F32], 2>:$weights);
  let assemblyFormat = [{
    $scoring $logits (`bias` `(` $bias^ `:` type($bias) `)`)?
    (`selection_bias` `(` $selection_bias^ `:` type($selection_bias) `)`)?
    (`groups` `(` $top_groups `of` $groups^ `)`)? (`normalize` $normalize^)?
    (`scale` `(` $scale^ `)`)? attr-dict `:` type($logits) `->` type($ids) `,` type($weights)
  }];
  let extraClassDeclaration = [{
    SmallVector<ShapeRule> getShapeRules();
    sennit_routing getRouting();
  }];
}

def Sennit_DispatchOp : Sennit_RoutingOp<"dispatch"> {
  let summary = "Sorts the slots of all tokens by expert";
  let description = [{
    Takes `[tokens, k]` expert ids from `route` or from the caller, and assigns a row to each,
    sorted by expert, token and slot. An id out of range is a run-time error.

    | result | shape | holds | for |
    |---|---|---|---|
    | counts | `[experts]`, static | the row count of each expert | `group_matmul`'s `counts` |
    | tokens | `[tokens * k]` | the token index of each row | `group_matmul`'s `gather` |
    | experts | `[tokens * k]` | the expert id of each row | a bias for each expert |
    | places | `[tokens, k]` | the row index of each slot | `combine` |

    ```mlir
    %counts, %tokens, %experts, %places = sennit.dispatch %ids
        : tensor<?x4xi32> -> tensor<32xi32>, tensor<?xi32>, tensor<?xi32>, tensor<?x4xi32>
    ```
  }];
  let arguments = (ins Sennit_ArrayOf<[I32, I64], 2>:$ids);
  let results = (outs Sennit_ArrayOf<[I32], 1>:$counts, Sennit_ArrayOf<[I32], 1>:$tokens,
                      Sennit_ArrayOf<[I32], 1>:$experts, Sennit_ArrayOf<[I32], 2>:$places);
  let assemblyFormat = [{
    $ids attr-dict `:` type($ids) `->` type($counts) `,` type($tokens) `,` type($experts) `,`
    type($places)
  }];
}

def Sennit_CombineOp : Sennit_RoutingOp<"combine"> {
  let summary = "Sums each token's rows with their weights";
  let description = [{
    Row `t` of the result is the sum over the slots `s`, in order, of
    `weights[t][s] * values[places[t][s]]`. A row index out of range is a run-time error.

    ```mlir
    %y = sennit.combine %values, %places, %weights
           : tensor<?x64xf32>, tensor<?x4xi32>, tensor<?x4xf32> -> tensor<?x64xf32>
    ```
  }];
  let arguments = (ins Sennit_ArrayOf<[F32], 2>:$values, Sennit_ArrayOf<[I32], 2>:$places,
                       Sennit_ArrayOf<[F32], 2>:$weights);
  let results = (outs Sennit_ArrayOf<[F32], 2>:$result);
  let assemblyFormat = [{
    $values `,` $places `,` $weights attr-dict
    `:` type($values) `,` type($places) `,` type($weights) `->` type($result)
  }];
}

def Sennit_LoadWeightsOp : Sennit_ArrayOp<"load_weights"> {
  let summary = "Packs weights directly from their parameters, one expert at a time";
  let description = [{
    What `pack_weights` becomes when its components are the parameters that `keys` names, or are
    quantized from them. Only the packed form of the weights is fully materialized. The keys are those
    of the elements, scales, factor, zero points and group indices, with `""` for an absent component
    before a present one.

    ```mlir
    %packed = sennit.load_weights ["w"] as<bf16> layout(nk) quantize<e2m1_pairs, e8m0, 1x32>
                -> tensor<?xi8>
    ```
  }];
  let arguments = (ins ConfinedAttr<StrArrayAttr, [ArrayMinCount<1>, ArrayMaxCount<5>]>:$keys,
                       Sennit_Format:$format, Sennit_Layout:$layout,
                       OptionalAttr<Sennit_Format>:$quantize,
                       DefaultValuedAttr<Sennit_ScaleRule, "ScaleRule::floor">:$rule);
  let results = (outs Sennit_Packed:$result);
  let assemblyFormat = [{
    $keys `as` `` $format `layout` `(` $layout `)` (`quantize` `` $quantize^)?
    (`rule` `(` $rule^ `)`)? attr-dict `->` type($result)
  }];
}
