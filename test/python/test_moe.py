"""MoE layers from checkpoints and from arrays."""

import ml_dtypes
import numpy as np
import pytest
import sennit
from numpy.testing import assert_allclose, assert_array_equal


def compute_relative_error(y, expected):
    return np.linalg.norm(y.astype(np.float64) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("case", ["gpt_oss-mxfp4", "deepseek_v3-gguf-q4_0"])
def test_checkpoint_layer_matches_reference(library, checkpoints, case):
    directory = checkpoints / case
    x, y, ids, weights = (
        np.load(directory / f"{name}.npy") for name in ("x", "y", "ids", "weights")
    )
    layer = sennit.MoE.from_checkpoint(directory, 1)
    assert (layer.hidden, layer.width, layer.experts, layer.top_k) == (160, 96, 12, 3)
    assert compute_relative_error(library.to_numpy(layer(library.from_numpy(x[None])))[0], y) < 1e-5
    converted = [np.asfortranarray(each) for each in (x, ids.astype(np.int64), weights)]
    assert (
        compute_relative_error(library.to_numpy(layer(*map(library.from_numpy, converted))), y)
        < 1e-5
    )
    for options in ({"activations": "bf16"}, {"activations": "int8"}, {"weights": "mxfp8_e5m2"}):
        lossy = compute_relative_error(sennit.MoE.from_checkpoint(directory, 1, **options)(x), y)
        assert lossy < 0.2 and (lossy > 1e-4 or "weights" in options)


def test_shared_expert_can_be_left_out(checkpoints):
    directory = checkpoints / "deepseek_v3-gguf-q4_0"
    x, ids = np.load(directory / "x.npy"), np.load(directory / "ids.npy")
    zero_weights = np.zeros(ids.shape, np.float32)
    assert sennit.MoE.from_checkpoint(directory, 1)(x, ids, zero_weights).any()
    assert not sennit.MoE.from_checkpoint(directory, 1, shared_expert=False)(
        x, ids, zero_weights
    ).any()


def test_layer_from_arrays_matches_numpy(library, draw_normal):
    fused, down, router, x = (
        draw_normal(4, 64, 64),
        draw_normal(4, 64, 32),
        draw_normal(4, 64) / 8,
        draw_normal(9, 64),
    )
    gate, up = fused.mT[:, ::2], fused.mT[:, 1::2]
    biases = (
        draw_normal(4, 32).astype(ml_dtypes.bfloat16),
        draw_normal(4, 64)[:, ::2],
        draw_normal(4, 64),
    )
    quantized = sennit.quantize(down, "mxfp4")

    scores = np.exp(x @ router.T)
    scores[scores < np.sort(scores)[:, -2:-1]] = 0
    g = np.minimum(np.einsum("th,ewh->tew", x, gate) + biases[0].astype("f4"), 7)
    u = np.clip(np.einsum("th,ewh->tew", x, up) + biases[1], -7, 7)
    gated = g / (1 + np.exp(-1.5 * g)) * (u + 1)
    outputs = np.einsum("tew,ehw->teh", gated, sennit.dequantize(quantized)) + biases[2]
    expected = np.einsum("te,teh->th", scores / scores.sum(1, keepdims=True), outputs)

    layer = sennit.MoE.from_weights(
        library.from_numpy(gate),
        library.from_numpy(up),
        quantized,
        top_k=2,
        router=library.from_numpy(router),
        biases=tuple(map(library.from_numpy, biases)),
        gating=sennit.Gating(1.5, 7, 1),
    )
    assert_allclose(library.to_numpy(layer(library.from_numpy(x))), expected, atol=1e-3)
    narrow = x.astype(ml_dtypes.bfloat16)
    y = library.to_numpy(layer(library.from_numpy(narrow)))
    assert y.dtype == narrow.dtype
    assert_array_equal(y, layer(narrow.astype("f4")).astype(y.dtype))
    assert layer(x[:0]).shape == (0, 64)


@pytest.mark.parametrize("format", ["mxfp4", "int8", "nvfp4"])
def test_weights_are_quantized_at_load(draw_normal, format):
    parts = draw_normal(2, 32, 64), draw_normal(2, 32, 64), draw_normal(2, 64, 32)
    options, x = {"top_k": 1, "router": draw_normal(2, 64)}, draw_normal(3, 64)
    before = sennit.MoE.from_weights(*(sennit.quantize(p, format) for p in parts), **options)
    assert_array_equal(sennit.MoE.from_weights(*parts, weights=format, **options)(x), before(x))


def test_invalid_arguments_raise(checkpoints, draw_normal):
    w, x, ids, weights = (
        draw_normal(2, 8, 8),
        draw_normal(3, 8),
        np.zeros((3, 1), int),
        draw_normal(3, 1),
    )
    from_weights, layer = sennit.MoE.from_weights, sennit.MoE.from_weights(w, w, w, top_k=1)
    from_checkpoint, directory = sennit.MoE.from_checkpoint, checkpoints / "gpt_oss-mxfp4"
    for error_type, pattern, call in [
        (OSError, "No such file", lambda: from_checkpoint(checkpoints / "missing", 0)),
        (ValueError, "the MoE layers are 1-2, 4", lambda: from_checkpoint(directory, 3)),
        (ValueError, "int8 or int8_256", lambda: from_checkpoint(directory, 1, activations="f8")),
        (ValueError, "down must be 2x8x8", lambda: from_weights(w, w, w[:1], top_k=1)),
        (ValueError, "top-3 of 2", lambda: from_weights(w, w, w, top_k=3)),
        (
            ValueError,
            "bias must be 2x8",
            lambda: from_weights(w, w, w, top_k=1, biases=(x, None, None)),
        ),
        (ValueError, "give both", lambda: layer(x)),
        (ValueError, r"x must be \[..., 8\]", lambda: layer(x.T, ids, weights)),
        (TypeError, "x must be f32, bf16 or f16", lambda: layer(x.astype("f8"), ids, weights)),
        (ValueError, "ids must be 3x1", lambda: layer(x, ids[:2], weights)),
        (ValueError, "2", lambda: layer(x, ids + 2, weights)),
        (ValueError, "no expert 4294967296", lambda: layer(x, ids + 2**32, weights)),
    ]:
        with pytest.raises(error_type, match=pattern):
            call()
