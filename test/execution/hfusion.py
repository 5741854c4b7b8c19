# RUN: %{run_script}
"""HFusion in the forms that AscendNPU-IR writes."""

import ml_dtypes
import numpy as np
from harness import check_error, check_model, run_tests

RNG = np.random.default_rng(0)
A, B = RNG.integers(-4, 5, (2, 64)), RNG.integers(-4, 5, (64, 3))
A_BYTES, B_BYTES = (x.astype(ml_dtypes.float8_e4m3fn).view(np.uint8) for x in (A, B))
A_SCALES, B_SCALES = (RNG.integers(125, 130, (rows, 2), np.uint8) for rows in (2, 3))
ALIASES = """
!a = tensor<2x64xf8E4M3FN>
!b = tensor<64x3xf8E4M3FN>
!c = tensor<2x3xf32>
"""


def compute_matmul(a_scales=A_SCALES, b_scales=B_SCALES):
    def expand(scales, rows):
        return np.broadcast_to(2.0 ** (scales - 127.0), (rows, 2)).repeat(32, 1)

    return np.float32((A * expand(a_scales, 2)) @ (B * expand(b_scales, 3).T))


def test_attributes_and_bitcasts():
    source = """
    module attributes {hacc.target = #hacc.target<"Ascend950PR_9589">} {
      func.func @main(%x: tensor<2x64xui8> {hacc.arg_type = #hacc.arg_type<input>},
                      %y: tensor<64x3xi8>, %sa: tensor<2x2xi8>, %sb: tensor<3x2xui8>) -> !c
          attributes {hacc.entry, hacc.function_kind = #hacc.function_kind<DEVICE>,
                      hfusion.fusion_kind = #hfusion.fusion_kind<MIX_CV>,
                      hivm.func_core_type = #hivm.func_core_type<AIC>} {
        %empty = tensor.empty() : !a
        %a = hfusion.bitcast ins(%x : tensor<2x64xui8>) outs(%empty : !a) -> !a
        %b = builtin.unrealized_conversion_cast %y : tensor<64x3xi8> to !b
        %c = tensor.empty() : !c
        %r = hfusion.matmul_mx ins(%a, %b, %sa, %sb : !a, !b, tensor<2x2xi8>, tensor<3x2xui8>)
            outs(%c : !c) -> !c
        return %r : !c
      }
    }"""
    check_model(ALIASES + source, [A_BYTES, B_BYTES, A_SCALES, B_SCALES], [compute_matmul()])


def test_per_tensor_scales():
    source = """
    func.func @main(%a: $A, %b: !b, %sa: tensor<$S>, %sb: tensor<$U>, %c: !c) -> !c {
      %r = hfusion.matmul_mx ins(%a, %b, %sa, %sb : $A, !b, tensor<$S>, tensor<$U>)
          outs(%c : !c) -> !c
      return %r : !c
    }"""
    for a_type, a_scale_type, b_scale_type, scales in [
        ("!a", "1xui8", "3x2xi8", (np.uint8([129]), B_SCALES)),
        ("tensor<?x?xf8E4M3FN>", "i8", "1xi8", (np.array(129, np.uint8), np.uint8([124]))),
    ]:
        text = source.replace("$A", a_type).replace("$S", a_scale_type).replace("$U", b_scale_type)
        inputs = [A_BYTES, B_BYTES, *scales, np.ones((2, 3), np.float32)]
        check_model(ALIASES + text, inputs, [compute_matmul(*scales) + 1])


def test_nested_module():
    source = "module { module { func.func @main(%x: f32) -> f32 { return %x : f32 } } }"
    check_model(source, [np.float32(3)], [np.array(3, np.float32)])


def test_memref_operands():
    source = """
    func.func @main(%a: memref<2x64xf8E4M3FN>, %b: memref<64x3xf8E4M3FN>, %sa: memref<2x2xui8>,
                    %sb: memref<3x2xui8>, %c: memref<2x3xf32>) {
      %r = hfusion.matmul_mx ins(%a, %b, %sa, %sb : memref<2x64xf8E4M3FN>, memref<64x3xf8E4M3FN>,
          memref<2x2xui8>, memref<3x2xui8>) outs(%c : memref<2x3xf32>) -> memref<2x3xf32>
      return
    }"""
    inputs = [A_BYTES, B_BYTES, A_SCALES, B_SCALES, np.ones((2, 3), np.float32)]
    check_model(source, inputs, [compute_matmul() + 1])


def test_kernel_on_flat_buffers():
    source = """
    !view = memref<2x64xf8E4M3FN, strided<[70, 1], offset: 3>>
    !out = memref<2x3xf32, strided<[4, 1], offset: 1>>
    func.func @main(%x: memref<?xf8E4M3FN>, %y: memref<64x3xf8E4M3FN, strided<[3, 1]>>,
                    %sa: tensor<2x2xi8>, %sb: tensor<3x2xi8>, %z: memref<?xf32>) {
      %view = memref.reinterpret_cast %x to offset: [3], sizes: [2, 64], strides: [70, 1]
          : memref<?xf8E4M3FN> to !view
      %copy = memref.alloc() : memref<2x64xf8E4M3FN>
      memref.copy %view, %copy : !view to memref<2x64xf8E4M3FN>
      %a = bufferization.to_tensor %copy restrict writable : memref<2x64xf8E4M3FN>
      %b = bufferization.to_tensor %y : memref<64x3xf8E4M3FN, strided<[3, 1]>>
      %c = tensor.empty() : !c
      %r = hfusion.matmul_mx ins(%a, %b, %sa, %sb : !a, !b, tensor<2x2xi8>, tensor<3x2xi8>)
          outs(%c : !c) -> !c
      %out = memref.reinterpret_cast %z to offset: [1], sizes: [2, 3], strides: [4, 1]
          : memref<?xf32> to !out
      bufferization.materialize_in_destination %r in writable %out : (!c, !out) -> ()
      return
    }"""
    flat = np.pad(A_BYTES, [(0, 0), (3, 3)]).ravel()
    inputs = [flat, B_BYTES, A_SCALES, B_SCALES, np.full(8, 9, np.float32)]
    expected = np.pad(compute_matmul(), [(0, 0), (1, 0)], constant_values=9).ravel()
    check_model(ALIASES + source, inputs, [expected])
    check_error(ALIASES + source, [flat[:100], *inputs[1:]], "is out of bounds for size 100")


def test_group_matmul_overwrites_its_rows():
    source = """
    func.func @main(%w: tensor<2x4x3xf32>, %x: tensor<?x4xf32>, %counts: tensor<2xi32>,
                    %out: tensor<?x3xf32>) -> tensor<?x3xf32> {
      %r = hfusion.group_matmul ins(%w, %x, %counts : tensor<2x4x3xf32>, tensor<?x4xf32>,
          tensor<2xi32>) outs(%out : tensor<?x3xf32>) -> tensor<?x3xf32>
      return %r : tensor<?x3xf32>
    }"""
    w, x = (np.float32(RNG.integers(-4, 5, shape)) for shape in ((2, 4, 3), (5, 4)))
    out = np.float32([[np.nan, 1, 2]] * 5)
    expected = np.concatenate([x[:2] @ w[0], x[2:3] @ w[1], out[3:]])
    check_model(source, [w, x, np.int32([2, 1]), out], [expected])


run_tests(globals())
