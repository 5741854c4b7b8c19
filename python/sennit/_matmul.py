"""The two matmuls, and weights that are packed once."""

from typing import Any, TypeAlias, cast

import numpy as np

from . import _native
from ._arrays import (
    Array,
    ArrayT,
    allocate_array,
    assign_array,
    copy_array,
    get_optional_view,
    get_view,
    get_writable_view,
)
from ._autograd import create_gradient_marker, guard_gradient, record_write
from ._formats import Format, Quantized, find_format, get_arrays, get_shape, make_operand


class PackedWeights:
    """A read-only copy of weights in the kernels' layout, still in their own format."""

    def __init__(self, weights: "Array | Quantized[Any]") -> None:
        operand = make_operand(weights, "weights")
        self.format: Format = operand[0]
        self.shape: tuple[int, ...] = get_shape(operand, "weights")
        self._packed = _native.pack_weights(operand)
        self._gradient_marker = create_gradient_marker(get_arrays(operand))

    @property
    def nbytes(self) -> int:
        return self._packed[1]


Weights: TypeAlias = "Array | Quantized[Any] | PackedWeights"


def pack(weights: "Array | Quantized[Any]") -> PackedWeights:
    """Packs [N, K] or [experts, N, K] weights for any number of calls, on any threads."""
    return PackedWeights(weights)


def _run_matmul(
    x: Any,
    weights: Weights,
    counts: Any,
    gather: "Array | None",
    quantize: str | Format | None,
    out: "Array | None",
    accumulate: bool,
) -> Any:
    lhs = make_operand(x, "x")
    elements = lhs[1][1]
    if elements.ndim != 2:
        raise ValueError(f"x must have 2 dimensions, not {elements.ndim}")
    rhs: object
    inputs: tuple[Any, ...] = *lhs[1:], counts
    if isinstance(weights, PackedWeights):
        (rhs, packed_bytes), format, shape = weights._packed, weights.format, weights.shape
        weight_arrays = [weights._gradient_marker]
    else:
        rhs = operand = make_operand(weights, "weights")
        packed_bytes, format, shape = 0, operand[0], get_shape(operand, "weights")
        inputs += operand[1:]
        weight_arrays = get_arrays(operand)
    if len(shape) != (2 if counts is None else 3):
        expected = "[N, K]" if counts is None else "[experts, N, K]"
        raise ValueError(f"weights must be {expected}, not {list(shape)}")
    lhs_format = None if quantize is None else find_format(quantize)
    rows = get_optional_view(gather, "gather")
    if rows and rows[1].ndim != 1:
        raise ValueError(f"gather must have 1 dimension, not {rows[1].ndim}")
    type_ = _native.get_accumulator_type(lhs_format or lhs[0], format)
    if out is None:
        if accumulate:
            raise ValueError("accumulate needs out")
        result = allocate_array(elements, type_, (len(rows[1] if rows else elements), shape[-2]))
    else:
        result = get_writable_view(out)
    overlaps = out is not None and _native.may_overlap(result, (*inputs, rows))
    if not isinstance(result[1], np.ndarray):
        # This comes before the write, because it rejects an `out` that is a trainable leaf.
        guard_gradient(result[1], [out, *get_arrays(lhs), *weight_arrays])
        if out is not None:
            record_write(out)
    # With overlap, the kernels would read what they have already written.
    destination = get_view(copy_array(result[1]), "out") if overlaps else result
    _native.run_matmul(lhs, rhs, packed_bytes, counts, rows, lhs_format, destination, accumulate)
    if overlaps:
        assign_array(result[1], destination[1])
    return result[1]


def matmul_mx(
    x: ArrayT | Quantized[ArrayT],
    weights: Weights,
    *,
    quantize: str | Format | None = None,
    out: ArrayT | None = None,
    accumulate: bool = False,
) -> ArrayT:
    """`x @ weights.T` for x of [M, K] and weights of [N, K].

    `quantize` rounds x to that format on the way. `out` may overlap the operands.
    """
    return cast(ArrayT, _run_matmul(x, weights, None, None, quantize, out, accumulate))


def group_matmul(
    x: ArrayT | Quantized[ArrayT],
    weights: Weights,
    counts: Array,
    *,
    gather: "Array | None" = None,
    quantize: str | Format | None = None,
    out: ArrayT | None = None,
    accumulate: bool = False,
) -> ArrayT:
    """As `matmul_mx`, where expert e of the [experts, N, K] weights takes the next counts[e] rows.

    With `gather`, row i is x[gather[i]].
    """
    counts_view = get_view(counts, "counts")
    return cast(ArrayT, _run_matmul(x, weights, counts_view, gather, quantize, out, accumulate))
