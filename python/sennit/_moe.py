"""Mixture-of-experts layers."""

import math
import os
from typing import Any, Literal, NamedTuple, Self, TypeAlias, cast, get_args

import numpy as np

from . import _native
from ._arrays import Array, ArrayT, allocate_array, get_optional_view, get_view
from ._autograd import create_gradient_marker, guard_gradient
from ._formats import FORMATS, Format, Quantized, find_format, get_arrays, get_shape, make_operand

Activations: TypeAlias = Literal["f32", "bf16", "int8", "int8_256"]


class Gating(NamedTuple):
    """g * sigmoid(slope * g) * (u + offset), with g capped at `limit` and u clamped to ±`limit`."""

    slope: float = 1
    limit: float = math.inf
    offset: float = 0


_SWIGLU = Gating()


def _parse_lossy_options(
    weights: str | Format | None, activations: str
) -> tuple[Format | None, Format]:
    if activations not in get_args(Activations):
        raise ValueError(f"activations must be f32, bf16, int8 or int8_256, not {activations!r}")
    input_format = FORMATS.get(activations, Format(activations))
    return None if weights is None else find_format(weights), input_format


class MoE:
    """A layer with its weights packed, which any number of threads may call at once.

    Both constructors take two lossy options: `weights` quantizes the experts at load, and
    `activations` rounds their inputs.
    """

    def __init__(
        self,
        loaded: tuple[object, int, int, int, int],
        has_router: bool,
        gradient_marker: object = None,
    ) -> None:
        self._layer, self.hidden, self.width, self.experts, self.top_k = loaded
        self._has_router = has_router
        self._gradient_marker = gradient_marker

    @classmethod
    def from_checkpoint(
        cls,
        path: str | os.PathLike[str],
        layer: int,
        *,
        weights: str | Format | None = None,
        activations: Activations = "f32",
        shared_expert: bool = True,
    ) -> Self:
        """Reads a layer of a safetensors or GGUF checkpoint. Quantized weights stay as they are."""
        options = _parse_lossy_options(weights, activations)
        return cls(_native.open_layer(os.fsencode(path), layer, *options, shared_expert), True)

    @classmethod
    def from_weights(
        cls,
        gate: "Array | Quantized[Any]",
        up: "Array | Quantized[Any]",
        down: "Array | Quantized[Any]",
        *,
        top_k: int,
        router: "Array | None" = None,
        normalize: bool = True,
        biases: "tuple[Array | None, Array | None, Array | None]" = (None, None, None),
        gating: Gating = _SWIGLU,
        weights: str | Format | None = None,
        activations: Activations = "f32",
    ) -> Self:
        """Copies gate and up of [experts, width, hidden] and down of [experts, hidden, width].

        A router of [experts, hidden] selects by softmax. Without one, calls provide the routing.
        """
        experts = [make_operand(gate, "gate"), make_operand(up, "up"), make_operand(down, "down")]
        shape = get_shape(experts[0], "gate")
        if len(shape) != 3:
            raise ValueError(f"gate must be [experts, width, hidden], not {list(shape)}")
        router_weights = np.zeros((shape[0], shape[2]), np.float16) if router is None else router
        loaded = _native.create_layer(
            [make_operand(router_weights, "router"), *experts],
            [get_optional_view(bias, "a bias") for bias in biases],
            top_k,
            normalize,
            gating,
            *_parse_lossy_options(weights, activations),
        )
        sources = [
            router,
            *biases,
            *(array for operand in experts for array in get_arrays(operand)),
        ]
        return cls(loaded, router is not None, create_gradient_marker(sources))

    def __call__(
        self, x: ArrayT, ids: "Array | None" = None, weights: "Array | None" = None
    ) -> ArrayT:
        """Maps [..., hidden] to the same shape and type.

        `ids` and `weights`, both [tokens, top_k], replace the router.
        """
        if (ids is None) != (weights is None) or (ids is None and not self._has_router):
            raise ValueError("give both ids and weights, or neither if the layer has a router")
        tokens = get_view(x, "x")
        shape = x.shape
        if shape[-1:] != (self.hidden,):
            raise ValueError(f"x must be [..., {self.hidden}], not {list(shape)}")
        if len(shape) != 2:
            return cast(ArrayT, self(x.reshape(-1, self.hidden), ids, weights).reshape(shape))
        out = allocate_array(x, tokens[0], shape)
        routing = get_optional_view(ids, "ids"), get_optional_view(weights, "weights")
        _native.run_layer(self._layer, tokens, *routing, out)
        if not isinstance(x, np.ndarray):
            guard_gradient(out[1], (x, weights, self._gradient_marker))
        return cast(ArrayT, out[1])

    def __deepcopy__(self, _: object) -> Self:
        """A layer is immutable, so copies share it."""
        return self

    def __repr__(self) -> str:
        sizes = f"hidden={self.hidden}, width={self.width}"
        return f"MoE({sizes}, experts={self.experts}, top_k={self.top_k})"
