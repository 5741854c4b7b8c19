"""No gradient is dropped or wrong without an error."""

import pytest
import sennit
import torch
from torch.autograd import forward_ad

ADD = """
func.func @add(%x: tensor<2x32xf32>) -> tensor<2x32xf32> {
  %w = sennit.parameter "w" : tensor<2x32xf32>
  %y = arith.addf %x, %w : tensor<2x32xf32>
  return %y : tensor<2x32xf32>
}
"""
X, EXPERTS = torch.ones(2, 32), torch.ones(2, 32, 32)
COUNTS, IDS = torch.tensor([1, 1]), torch.zeros(2, 1, dtype=torch.int64)


def create_layer(gate=EXPERTS, router=X, bias=None):
    biases = bias, None, None
    return sennit.MoE.from_weights(gate, EXPERTS, EXPERTS, top_k=1, router=router, biases=biases)


def accumulate_into(tensor):
    out = tensor * 1
    sennit.matmul_mx(X, EXPERTS[0], out=out, accumulate=True)
    return out


def write_into_view(tensor):
    out = torch.zeros(2, 4)
    sennit.matmul_mx(tensor, X, out=out[:, :2])
    return out


# Each maps a [2, 32] tensor to a result that depends on it.
FUNCTIONS = {
    "x": lambda t: sennit.matmul_mx(t, X),
    "weights": lambda t: sennit.matmul_mx(X, t),
    "packed": lambda t: sennit.matmul_mx(X, sennit.pack(t)),
    "quantized": lambda t: sennit.matmul_mx(X, sennit.quantize(t, "mxfp4")),
    "dequantized": lambda t: sennit.dequantize(sennit.quantize(t, "mxfp8")),
    "grouped": lambda t: sennit.group_matmul(X, t[:, None], COUNTS),
    "accumulator": accumulate_into,
    "out_view": write_into_view,
    "tokens": lambda t: create_layer()(t[None]),
    "routing_weights": lambda t: create_layer()(X, IDS, t[:, :1]),
    "experts": lambda t: create_layer(gate=t[:, None] * EXPERTS)(X),
    "router": lambda t: create_layer(router=t)(X),
    "bias": lambda t: create_layer(bias=t)(X),
    "argument": lambda t: sennit.compile(text=ADD, params={"w": X})(t),
    "parameter": lambda t: sennit.compile(text=ADD, params={"w": t})(X),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_backward_raises_only_if_gradient_is_required(name):
    trainable = X.clone().requires_grad_()
    result = FUNCTIONS[name](trainable)
    with torch.no_grad():
        expected = FUNCTIONS[name](trainable)
    assert torch.equal(result, expected) and not expected.requires_grad
    with pytest.raises(RuntimeError, match="Sennit has no gradients"):
        (result.sum() + trainable.sum()).backward()


@pytest.mark.parametrize("name", ["x", "packed", "tokens", "experts"])
def test_forward_mode_raises(name):
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="Sennit has no gradients"):
        FUNCTIONS[name](forward_ad.make_dual(X.clone(), X))


def test_later_operations_can_be_trained():
    scale = torch.ones((), requires_grad=True)
    (sennit.matmul_mx(X, X) * scale).sum().backward()
    assert scale.grad == 4 * 32


@pytest.mark.parametrize("overlaps", [False, True])
def test_out_invalidates_saved_tensor(overlaps):
    saved = X.clone()
    loss = (X.clone().requires_grad_() * saved).sum()
    sennit.matmul_mx(saved if overlaps else X, EXPERTS[0], out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_trainable_leaf_is_written_only_under_no_grad():
    out = X.clone().requires_grad_()
    with pytest.raises(RuntimeError, match="leaf"):
        sennit.matmul_mx(X, EXPERTS[0], out=out)
    assert torch.equal(out, X)
    with torch.no_grad():
        assert torch.equal(sennit.matmul_mx(X, EXPERTS[0], out=out), 32 * X)


def test_out_works_in_inference_mode():
    with torch.inference_mode():
        assert torch.equal(sennit.matmul_mx(X, EXPERTS[0], out=X.clone()), 32 * X)
