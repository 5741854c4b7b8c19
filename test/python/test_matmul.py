"""Quantizing and the matmuls."""

import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import sennit
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose, assert_array_equal

ELEMENTS = {
    "mxfp4": ml_dtypes.float4_e2m1fn,
    "mxfp6": ml_dtypes.float6_e2m3fn,
    "mxfp6_e3m2": ml_dtypes.float6_e3m2fn,
    "mxfp8": ml_dtypes.float8_e4m3fn,
    "mxfp8_e5m2": ml_dtypes.float8_e5m2,
}


def round_to_mx(x, element):
    blocks = x.reshape(*x.shape[:-1], -1, 32).astype(np.float64)
    max_value = float(ml_dtypes.finfo(element).max)
    scales = 2 ** (np.floor(np.log2(abs(blocks).max(-1, keepdims=True))) - int(np.log2(max_value)))
    rounded = np.clip(blocks / scales, -max_value, max_value).astype(element)
    return (rounded.astype(np.float64) * scales).reshape(x.shape)


@pytest.mark.parametrize("format", ELEMENTS)
def test_quantized_matmul_matches_numpy(library, draw_normal, format):
    x, w = draw_normal(5, 96), draw_normal(96, 37).T
    rounded_x, rounded_w = round_to_mx(x, ELEMENTS[format]), round_to_mx(w, ELEMENTS[format])
    x, q = library.from_numpy(x), sennit.quantize(library.from_numpy(w), format)
    assert q.shape == (37, 96) and isinstance(q.elements, library.array_type)
    assert_array_equal(library.to_numpy(sennit.dequantize(q)), rounded_w)
    y = library.to_numpy(sennit.matmul_mx(sennit.quantize(x, format), q))
    assert_allclose(y, rounded_x @ rounded_w.T, atol=1e-4)
    assert_array_equal(library.to_numpy(sennit.matmul_mx(x, sennit.pack(q), quantize=format)), y)


@pytest.mark.parametrize("format", ["mxint8", "int8", "int8_256"])
def test_integer_formats_allow_partial_block(library, draw_normal, format):
    x = draw_normal(2, 3, 45)
    rounded = library.to_numpy(sennit.dequantize(sennit.quantize(library.from_numpy(x), format)))
    assert 0 < abs(rounded - x).max() < 0.04


def test_scale_rule_selects_exponent():
    x = np.array([[5], [6.5], [7.5]], np.float32).repeat(32, 1)
    rules = {"floor": [127, 127, 127], "rceil": [127, 128, 128], "even": [127, 127, 128]}
    for rule, codes in rules.items():
        assert sennit.quantize(x, "mxfp4", rule=rule).scales.view("u1").ravel().tolist() == codes


def test_nvfp4_has_a_scale_for_each_expert(library, draw_normal):
    w = draw_normal(2, 5, 64) * np.float32([1e-6, 1e6])[:, None, None]
    for values in (w, w[0]):
        q = sennit.quantize(library.from_numpy(values), "nvfp4")
        largest = abs(values).max((-2, -1))
        assert_allclose(q.expert_scales.tolist(), largest / (6 * 448), rtol=1e-6)
        errors = np.linalg.norm(library.to_numpy(sennit.dequantize(q)) - values, axis=(-2, -1))
        assert (errors < 0.12 * np.linalg.norm(values, axis=(-2, -1))).all()


def test_expert_scales_multiply_values(library):
    elements, scales = np.full((2, 3, 8), 0x42, np.uint8), np.full((2, 3, 1), 0x40, np.uint8)
    parts = map(library.from_numpy, (elements, scales))
    q = sennit.Quantized(*parts, "nvfp4", library.from_numpy(np.float32([1, 0, 10])[::2]))
    assert library.to_numpy(sennit.dequantize(q))[:, 0, :2].tolist() == [[2, 4], [20, 40]]


@pytest.mark.parametrize(
    "dtype, result", [(ml_dtypes.bfloat16, "f4"), ("f2", "f4"), ("f8", "f8"), ("i1", "i4")]
)
def test_unscaled_dtypes_accumulate_in_wider_type(library, draw_normal, dtype, result):
    x, w = (draw_normal(3, 40) * 9).astype(dtype), (draw_normal(7, 40) * 9).astype(dtype)
    y = library.to_numpy(sennit.matmul_mx(library.from_numpy(x), library.from_numpy(w)))
    assert y.dtype == result
    assert_allclose(y, x.astype("f8") @ w.astype("f8").T, atol=1e-3)


def test_group_matmul_gathers_rows(library, draw_normal):
    x, w = draw_normal(4, 64), draw_normal(3, 9, 64)
    counts, gather = np.array([2, 0, 3]), np.int32([3, 9, 0, 9, 0, 9, 1, 9, 2, 9])[::2]
    expected = np.einsum("mk,mnk->mn", x[gather], w.repeat(counts, 0))
    x, w, counts, gather = map(library.from_numpy, (x, w, counts, gather))
    for weights in (w, sennit.pack(w)):
        y = sennit.group_matmul(x, weights, counts, gather=gather)
        assert_allclose(library.to_numpy(y), expected, atol=1e-4)


def test_operands_and_out_may_be_strided(library, draw_normal):
    x, w, out = (
        draw_normal(64, 12).T[::2],
        draw_normal(10, 128)[:, ::2],
        np.ones((10, 12), np.float32),
    )
    converted = library.from_numpy(out.T[::2])
    assert (
        sennit.matmul_mx(
            library.from_numpy(x), library.from_numpy(w), out=converted, accumulate=True
        )
        is converted
    )
    assert_allclose(out.T[::2], x @ w.T + 1, atol=1e-4)
    assert (out.T[1::2] == 1).all()


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("first", [0, 1, 150, 400, 401, 799])
def test_out_may_overlap_the_operands(library, draw_normal, first, accumulate):
    memory = draw_normal(1200, 400)
    x, w, out = memory[:400], memory[400:800], memory[first : first + 400]
    expected = x @ w.T + accumulate * out
    converted = library.from_numpy(out)
    result = sennit.matmul_mx(
        library.from_numpy(x), library.from_numpy(w), out=converted, accumulate=accumulate
    )
    assert result is converted
    assert_allclose(out, expected, atol=1e-3)


def test_operands_may_be_reversed_broadcast_misaligned_or_empty(draw_normal):
    w = draw_normal(6, 8)[::-1, ::-1]
    records = np.zeros((3, 8), "u1, f4")
    records["f1"] = draw_normal(3, 8)
    for x in (np.broadcast_to(draw_normal(8), (3, 8)), records["f1"], draw_normal(0, 8)):
        assert_allclose(sennit.matmul_mx(x, w), x @ w.T, atol=1e-5)
    assert_array_equal(sennit.matmul_mx(draw_normal(2, 0), draw_normal(3, 0)), np.zeros((2, 3)))


def test_nothing_is_copied_or_leaked(draw_normal):
    x, w = draw_normal(512, 256).T, draw_normal(2, 512).astype(ml_dtypes.bfloat16)
    sennit.matmul_mx(x, w)
    references = sys.getrefcount(x)
    tracemalloc.start()
    for _ in range(300):
        sennit.matmul_mx(x, sennit.pack(w))
    retained, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained < 2000 and peak < x.nbytes // 10 and sys.getrefcount(x) == references


def test_the_gil_is_released(draw_normal):
    """With switching turned off, the other thread can only run while a call has released it."""
    x, start_event, ran = draw_normal(256, 256), threading.Event(), []
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        threading.Thread(target=lambda: (start_event.wait(), ran.append(True))).start()
        out = np.empty_like(x)
        start_event.set()
        for _ in range(5000):
            if not ran:
                sennit.matmul_mx(x, x, out=out)
        assert ran
    finally:
        sys.setswitchinterval(interval)


def test_threads_share_packed_weights(draw_normal):
    w, batches = (
        sennit.pack(sennit.quantize(draw_normal(200, 256), "mxfp4")),
        draw_normal(8, 40, 256),
    )
    sennit.set_threads(3)
    with ThreadPoolExecutor(4) as pool:
        assert pool.submit(sennit.get_threads).result() == 3
        results = list(pool.map(lambda x: sennit.matmul_mx(x, w), batches))
    sennit.set_threads(0)
    assert_array_equal(results, [sennit.matmul_mx(x, w) for x in batches])


X, W, EXPERTS = np.ones((2, 64), "f4"), np.ones((3, 64), "f4"), np.ones((2, 3, 64), "f4")
CODES, SCALES = np.ones((3, 64), "u1"), np.ones((3, 2), "u1")
INVALID_OPERANDS = [
    (TypeError, "x must be a NumPy array or a PyTorch tensor, not list", [[1.0]], W, {}),
    (TypeError, "array of complex64", X.astype("c8"), W, {}),
    (TypeError, "array of >f4", X.astype(">f4"), W, {}),
    (TypeError, "f64 cannot be multiplied by f32", X.astype("f8"), W, {}),
    (TypeError, "i64 cannot be multiplied", X.astype("i8"), W, {}),
    (ValueError, "x must have 2 dimensions, not 1", X[0], W, {}),
    (ValueError, r"weights must be \[N, K\]", X, EXPERTS, {}),
    (ValueError, "32.*64|64.*32", X[:, :32], W, {}),
    (ValueError, "must be 3x2xe8m0", X, sennit.Quantized(CODES, SCALES[:2], "mxfp8"), {}),
    (ValueError, "scales are missing", X, sennit.Quantized(CODES, None, "mxfp8"), {}),
    (TypeError, "elements of e4m3, not f32", X, sennit.Quantized(W, SCALES, "mxfp8"), {}),
    (TypeError, "1x0", X, sennit.Quantized(CODES, SCALES, sennit.Format("e4m3", "e8m0", 1, 0)), {}),
    (ValueError, "one of mxfp4", X, W, {"quantize": "fp3"}),
    (ValueError, "accumulate needs out", X, W, {"accumulate": True}),
    (ValueError, "product is 2x3", X, W, {"out": np.ones((2, 2), "f4")}),
    (ValueError, "i16", X, W, {"out": np.ones((2, 3), "i2")}),
    (ValueError, "share memory", X, W, {"out": as_strided(np.ones(5, "f4"), (2, 3), (8, 4))}),
    (ValueError, "writable", X, W, {"out": np.broadcast_to(np.float32(0), (2, 3))}),
]


@pytest.mark.parametrize("error_type, pattern, x, w, options", INVALID_OPERANDS)
def test_invalid_arguments_raise(error_type, pattern, x, w, options):
    with pytest.raises(error_type, match=pattern):
        sennit.matmul_mx(x, w, **options)


def test_invalid_options_raise():
    one = np.array([1, 1])
    for error_type, pattern, call in [
        (ValueError, "counts", lambda: sennit.group_matmul(X, EXPERTS, np.array([2, 1]))),
        (ValueError, "counts|groups", lambda: sennit.group_matmul(X, EXPERTS, np.array([2]))),
        (TypeError, "counts must be i32", lambda: sennit.group_matmul(X, EXPERTS, np.ones(2))),
        (
            ValueError,
            "gather must",
            lambda: sennit.group_matmul(X, EXPERTS, one, gather=one[0, ...]),
        ),
        (TypeError, "already", lambda: sennit.quantize(sennit.quantize(X, "mxfp8"), "mxfp4")),
        (ValueError, "must be even", lambda: sennit.quantize(X[:, :3], "mxfp4")),
        (ValueError, "f64", lambda: sennit.quantize(X.astype("f8"), "mxfp4")),
        (ValueError, "the rule", lambda: sennit.quantize(X, "mxfp4", rule="up")),
        (ValueError, "threads", lambda: sennit.set_threads(-1)),
    ]:
        with pytest.raises(error_type, match=pattern):
            call()
