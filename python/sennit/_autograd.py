"""Keeps PyTorch's autograd correct around kernels that it cannot see or differentiate."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

_NO_GRADIENT = (
    "Sennit has no gradients, but one is required for an input or a weight of a Sennit call: "
    "detach that tensor, or make the call under torch.no_grad()"
)


@functools.cache
def _define_guard_function() -> Any:
    """Defined on first use, so that the package never imports PyTorch."""

    class SennitNoGradient(sys.modules["torch"].autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, result: Any, *_: Any) -> Any:
            context.mark_dirty(result)
            return result

        @staticmethod
        def backward(*_: Any) -> None:
            raise RuntimeError(_NO_GRADIENT)

    return SennitNoGradient


def _find_differentiable(sources: Sequence[Any]) -> list[Any]:
    torch = sys.modules.get("torch")
    if torch is None:
        return []
    forward_ad = torch.autograd.forward_ad
    # Forward-mode differentiation has no later pass that could fail, so it fails here.
    if forward_ad._current_level >= 0:
        for source in sources:
            if torch.is_tensor(source) and forward_ad.unpack_dual(source).tangent is not None:
                raise RuntimeError(_NO_GRADIENT)
    if not torch.is_grad_enabled():
        return []
    return [source for source in sources if getattr(source, "requires_grad", False)]


def guard_gradient(result: Any, sources: Sequence[Any]) -> None:
    """Makes differentiating the tensor `result` raise an error if it involves one of `sources`.

    `sources` may hold other objects than tensors, and `result` itself if it is overwritten.
    """
    if differentiable := _find_differentiable(sources):
        _define_guard_function().apply(result, *differentiable)


def create_gradient_marker(sources: Sequence[Any]) -> Any:
    """A substitute for `sources` in `guard_gradient` that does not keep them alive, or None."""
    if not _find_differentiable(sources):
        return None
    return sys.modules["torch"].empty(0, device="cpu", requires_grad=True)


def record_write(tensor: Any) -> None:
    """Invalidates every backward pass that has saved the previous values of `tensor`."""
    sys.modules["torch"].autograd.graph.increment_version(tensor)
