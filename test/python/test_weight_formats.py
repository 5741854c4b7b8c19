"""The weight-only formats: GGUF's block types against the gguf package, and the affine types."""

import dataclasses

import gguf
import ml_dtypes
import numpy as np
import pytest
import sennit
from numpy.testing import assert_allclose, assert_array_equal

# The byte offsets of the f16 scales in a block.
BLOCK_TYPES = {
    "q4_1": [0, 2],
    "q5_0": [0],
    "q5_1": [0, 2],
    "q2_k": [80, 82],
    "q3_k": [108],
    "q4_k": [0, 2],
    "q5_k": [0, 2],
    "q6_k": [208],
    "iq4_nl": [0],
    "iq4_xs": [0],
}
# The bits, the scale type, the group size, and whether there are zero points and group indices.
AFFINE_CASES = {
    "u4": (4, "f16", 128, False, False),
    "u4_zero_points": (4, "bf16", 32, True, False),
    "u4_group_indices": (4, "f16", 64, True, True),
    "u8": (8, "f32", 512, False, False),
    "u8_group_indices": (8, "bf16", 16, True, True),
}
SCALE_DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}
PROJECTION_SHAPES = [(3, 256, 512), (3, 256, 512), (3, 512, 256)]


def draw_blocks(name, shape, *, any_scales=False):
    """Random blocks, and the gguf package's values for them."""
    random = np.random.default_rng(shape)
    type_ = gguf.GGMLQuantizationType[name.upper()]
    value_count, byte_count = gguf.GGML_QUANT_SIZES[type_]
    blocks = random.integers(0, 256, (*shape[:-1], shape[-1] // value_count, byte_count), np.uint8)
    for offset in [] if any_scales else BLOCK_TYPES[name]:
        blocks.view(np.float16)[..., offset // 2] = random.normal(0, 1e-3, blocks.shape[:-1])
    data = blocks.reshape(*shape[:-1], -1)
    with np.errstate(invalid="ignore"):
        return sennit.Quantized(data, None, name), gguf.dequantize(data, type_)


def draw_affine(name, shape):
    """Random weights, and their values. Zero points and group indices are strided."""
    bits, scale_type, group_size, has_zero_points, has_group_indices = AFFINE_CASES[name]
    random = np.random.default_rng(shape)
    *outer, k = shape
    scale_shape = (*outer, -(-k // group_size))
    q_values = random.integers(0, 2**bits, shape, np.uint8)
    scales = random.normal(0, 2.0**-bits, scale_shape).astype(SCALE_DTYPES[scale_type])
    zero_points = np.full(scale_shape, 2 ** (bits - 1), np.uint8)
    indices = np.broadcast_to(np.arange(k, dtype=np.int32) // group_size, (*outer[:-1], k))
    parts = {}
    if has_zero_points:
        zero_points = random.integers(0, 2**bits, scale_shape[::-1], np.uint8).T
        parts["zero_points"] = zero_points
    if has_group_indices:
        indices = parts["group_indices"] = random.permuted(indices, axis=-1).repeat(2, -1)[..., ::2]
    scale, zero_point = (
        np.take_along_axis(part.astype(np.float32), indices[..., None, :], -1)
        for part in (scales, zero_points)
    )
    elements = q_values[..., ::2] | q_values[..., 1::2] << 4 if bits == 4 else q_values
    format = sennit.Format(f"u{bits}_affine", scale_type, 1, group_size)
    return sennit.Quantized(elements, scales, format, **parts), scale * (q_values - zero_point)


def draw_weights(name, shape):
    return (draw_blocks if name in BLOCK_TYPES else draw_affine)(name, shape)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-5 * abs(expected).max())


def convert_weights(library, weights):
    parts = {key: value for key, value in vars(weights).items() if isinstance(value, np.ndarray)}
    return dataclasses.replace(weights, **{k: library.from_numpy(v) for k, v in parts.items()})


@pytest.mark.parametrize("name", BLOCK_TYPES)
def test_dequantize_equals_gguf_package_bit_for_bit(library, name):
    weights, expected = draw_blocks(name, (3, 200, 768), any_scales=True)
    assert weights.shape == expected.shape
    actual = library.to_numpy(sennit.dequantize(convert_weights(library, weights)))
    is_nan = np.isnan(expected)
    assert_array_equal(np.isnan(actual), is_nan)
    assert_array_equal(actual[~is_nan].view(np.uint32), expected[~is_nan].view(np.uint32))


@pytest.mark.parametrize("name", AFFINE_CASES)
def test_dequantize_applies_zero_points_and_group_indices(library, name):
    for shape in [(37, 512), (3, 37, 512)]:
        weights, expected = draw_weights(name, shape)
        assert weights.shape == shape
        actual = sennit.dequantize(convert_weights(library, weights))
        assert_array_equal(library.to_numpy(actual), expected)


def test_invalid_operands_raise():
    blocks, _ = draw_weights("q4_k", (8, 256))
    affine, _ = draw_weights("u4_group_indices", (8, 256))
    unsigned, _ = draw_weights("u8", (8, 256))
    zero_points, indices = affine.zero_points, affine.group_indices
    for error_type, pattern, weights, changes in [
        (ValueError, "143 bytes, but q4_k needs", blocks, {"elements": blocks.elements[:, 1:]}),
        (ValueError, "144 bytes, but q6_k needs", blocks, {"format": "q6_k"}),
        (ValueError, "one of .*q4_k.*, not 'iq2_xs'", blocks, {"format": "iq2_xs"}),
        (ValueError, "no type 'tq1_0'", blocks, {"format": sennit.Format("tq1_0")}),
        (TypeError, "elements of q4_k, not f16", blocks, {"elements": np.ones((8, 144), "f2")}),
        (TypeError, "scales of none", blocks, {"scales": affine.scales}),
        (ValueError, "q4_k elements take no zero points", blocks, {"zero_points": zero_points}),
        (ValueError, "no expert scales", blocks, {"expert_scales": np.ones((), "f4")}),
        (ValueError, "scales are missing", affine, {"scales": None}),
        (ValueError, "zero points must be 8x4", affine, {"zero_points": zero_points[:, 1:]}),
        (TypeError, "zero points of u8, not i8", affine, {"zero_points": zero_points.view("i1")}),
        (ValueError, "group indices must be 256", affine, {"group_indices": indices[1:]}),
        (TypeError, "indices of i32, not i64", affine, {"group_indices": indices.astype("i8")}),
        (ValueError, "group ind", affine, {"group_indices": indices + 1}),
        (ValueError, "group ind", affine, {"group_indices": indices - 1}),
        (ValueError, "group", affine, {"group_indices": indices * 0}),
        (TypeError, "u8_affine, not i8", unsigned, {"elements": unsigned.elements.view("i1")}),
    ]:
        for function in (sennit.dequantize, sennit.pack, multiply_ones):
            with pytest.raises(error_type, match=pattern):
                function(dataclasses.replace(weights, **changes))


def multiply_ones(weights):
    return sennit.matmul_mx(np.ones((1, 256), np.float32), weights)


@pytest.mark.parametrize("name", ["q4_k", "u4"])
def test_formats_are_for_quantized_weights_only(name):
    weights, values = draw_weights(name, (8, 256))
    with pytest.raises(TypeError, match=f"only weights may be {name}"):
        sennit.matmul_mx(weights, values)
    with pytest.raises(TypeError, match=f"only weights may be {name}"):
        sennit.matmul_mx(values, values, quantize=weights.format)
    with pytest.raises(ValueError, match=f"reads {name}.* cannot quantize"):
        sennit.quantize(values, weights.format)
    with pytest.raises(ValueError, match="cannot be quantized to that format"):
        sennit.MoE.from_weights(*[values[None, :, :8]] * 3, top_k=1, weights=weights.format)


@pytest.mark.parametrize("name", [*BLOCK_TYPES, *AFFINE_CASES])
def test_matmuls_match_dequantized_weights(library, draw_normal, name):
    x, counts = draw_normal(21, 512), np.array([1, 0, 20])
    matrix, matrix_values = draw_weights(name, (37, 512))
    experts, expert_values = draw_weights(name, (3, 37, 512))
    matrix, experts = convert_weights(library, matrix), convert_weights(library, experts)
    packed_matrix, packed_experts = sennit.pack(matrix), sennit.pack(experts)
    assert packed_experts.shape == expert_values.shape
    for mode in (None, "int8", "int8_256"):
        rounded = (sennit.dequantize(sennit.quantize(x, mode)) if mode else x).astype(np.float64)
        for weights in (matrix, packed_matrix):
            y = sennit.matmul_mx(library.from_numpy(x), weights, quantize=mode)
            assert_close(library.to_numpy(y), rounded @ matrix_values.T)
        expected = np.einsum("mk,mnk->mn", rounded, expert_values.repeat(counts, 0))
        for weights in (experts, packed_experts):
            y = sennit.group_matmul(library.from_numpy(x), weights, counts, quantize=mode)
            assert_close(library.to_numpy(y), expected)


@pytest.mark.parametrize("first", range(0, len(BLOCK_TYPES) + len(AFFINE_CASES), 3))
def test_layer_may_have_another_format_in_each_projection(library, draw_normal, first):
    names = [*BLOCK_TYPES, *AFFINE_CASES][first : first + 3]
    weights, values = zip(*map(draw_weights, names, PROJECTION_SHAPES), strict=True)
    weights = [convert_weights(library, each) for each in weights]
    options, x = {"top_k": 2, "router": draw_normal(3, 512) / 16}, draw_normal(9, 512)
    expected = sennit.MoE.from_weights(*values, **options)(x)
    assert_close(sennit.MoE.from_weights(*weights, **options)(x), expected)
    rounded = [
        sennit.MoE.from_weights(*weights, activations=mode, **options)(x)
        for mode in ("int8", "int8_256")
    ]
    errors = [np.linalg.norm(y - expected) / np.linalg.norm(expected) for y in rounded]
    assert 1e-4 < errors[0] < 0.1 and 1e-4 < errors[1] < 0.1 and errors[0] != errors[1]


def write_gguf_layer(path, router):
    """Returns the values of gate, up and down."""
    writer, values = gguf.GGUFWriter(path, "qwen3moe"), []
    writer.add_block_count(1)
    writer.add_expert_used_count(2)
    writer.add_tensor("blk.0.ffn_gate_inp.weight", router)
    formats = {"gate": "q4_k", "up": "iq4_xs", "down": "q6_k"}
    for (projection, name), shape in zip(formats.items(), PROJECTION_SHAPES, strict=True):
        data, type_ = draw_blocks(name, shape)[0].elements, gguf.GGMLQuantizationType[name.upper()]
        writer.add_tensor(f"blk.0.ffn_{projection}_exps.weight", data, raw_dtype=type_)
        values.append(gguf.dequantize(data, type_))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return values


def test_layer_from_gguf_file_equals_layer_from_its_arrays(tmp_path, draw_normal):
    path, router, x = tmp_path / "model.gguf", draw_normal(3, 512) / 16, draw_normal(9, 512)
    write_gguf_layer(path, router)
    tensors = gguf.GGUFReader(path).tensors[1:]
    weights = [sennit.Quantized(each.data, None, each.tensor_type.name.lower()) for each in tensors]
    expected = sennit.MoE.from_weights(*weights, top_k=2, router=router)(x)
    assert_array_equal(sennit.MoE.from_checkpoint(path, 0)(x), expected)
