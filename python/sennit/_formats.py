"""Block-scaled formats, arrays in them, and conversions."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, cast

import numpy as np

from . import _native
from ._arrays import NUMPY_DTYPES, Array, ArrayT, View, allocate_array, get_optional_view, get_view
from ._autograd import guard_gradient


class Format(NamedTuple):
    """An element type and its scales, each of which covers `block_rows` by `block_depth`."""

    element: str
    scale: str | None = None
    block_rows: int = 1
    block_depth: int = 32


_TYPES = _native.describe_types()
_STORAGE_BLOCKS = {type_: block for type_, block, _, _ in _TYPES}
_WEIGHT_ONLY_TYPES = {type_ for type_, _, is_weight_only, _ in _TYPES if is_weight_only}

FORMATS = {
    "mxfp4": Format("e2m1_pairs", "e8m0"),
    "mxfp6": Format("e2m3", "e8m0"),
    "mxfp6_e3m2": Format("e3m2", "e8m0"),
    "mxfp8": Format("e4m3", "e8m0"),
    "mxfp8_e5m2": Format("e5m2", "e8m0"),
    "mxint8": Format("mxint8", "e8m0"),
    "int8": Format("i8", "f32"),
    "int8_256": Format("i8", "f32", 1, 256),
    "nvfp4": Format("e2m1_pairs", "e4m3", 1, 16),
    **{type_: Format(type_) for type_, _, _, is_block_type in _TYPES if is_block_type},
}
_UNSCALED = {type_: Format(type_) for type_ in [*NUMPY_DTYPES, "e2m1_pairs"]}
_RULES = ["floor", "rceil", "even"]  # In the order of sennit_scale_rule.

# The format, the elements, their scales, the experts' scales, zero points and group indices.
Operand: TypeAlias = tuple[Format, View, View | None, View | None, View | None, View | None]
_ONLY_ELEMENTS = None, None, None, None


def find_format(format: str | Format) -> Format:
    if isinstance(format, Format):
        return format
    if format not in FORMATS:
        raise ValueError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
    return FORMATS[format]


def _get_storage_block(format: Format) -> tuple[int, int]:
    """A number of values along K, and the number of array elements that store them."""
    if format.element not in _STORAGE_BLOCKS:
        raise ValueError(f"there is no type '{format.element}'")
    return _STORAGE_BLOCKS[format.element]


def _compute_value_shape(shape: tuple[int, ...], format: Format) -> tuple[int, ...]:
    value_count, unit_count = _get_storage_block(format)
    return *shape[:-1], shape[-1] // unit_count * value_count


@dataclass(frozen=True, eq=False)
class Quantized(Generic[ArrayT]):
    """A [rows, K] or [experts, rows, K] array as elements and scales, or bytes with their codes.

    For a GGUF block type, `elements` are the bytes of each row's blocks and `scales` is None.
    The affine types may have `zero_points`, a uint8 for each scale, and `group_indices`, an int32
    array of [K] or [experts, K] with the index of the scale that applies to each k.
    """

    elements: ArrayT
    scales: ArrayT | None
    format: str | Format
    expert_scales: ArrayT | None = None
    zero_points: ArrayT | None = None
    group_indices: ArrayT | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the dequantized values."""
        return _compute_value_shape(self.elements.shape, find_format(self.format))


def make_operand(matrix: "Array | Quantized[Any]", name: str) -> Operand:
    if isinstance(matrix, Quantized):
        return (
            find_format(matrix.format),
            get_view(matrix.elements, name),
            get_optional_view(matrix.scales, name),
            get_optional_view(matrix.expert_scales, name),
            get_optional_view(matrix.zero_points, name),
            get_optional_view(matrix.group_indices, name),
        )
    elements = get_view(matrix, name)
    return _UNSCALED[elements[0]], elements, *_ONLY_ELEMENTS


def get_arrays(operand: Operand) -> list[Array]:
    return [part[1] for part in operand[1:] if part]


def get_shape(operand: Operand, name: str) -> tuple[int, ...]:
    shape = operand[1][1].shape
    if len(shape) not in (2, 3):
        raise ValueError(f"{name} must have 2 or 3 dimensions, not {len(shape)}")
    return _compute_value_shape(shape, operand[0])


def quantize(
    x: ArrayT, format: str | Format, *, rule: Literal["floor", "rceil", "even"] = "floor"
) -> Quantized[ArrayT]:
    """Rounds f32, bf16 or f16 values to `format`, in blocks along the last dimension."""
    if isinstance(x, Quantized):
        raise TypeError("x is already quantized: dequantize it first")
    source, target = make_operand(x, "x"), find_format(format)
    if target.element in _WEIGHT_ONLY_TYPES:
        raise ValueError(f"Sennit reads {target.element} weights, but cannot quantize to them")
    *outer, k = get_shape(source, "x")
    if rule not in _RULES:
        raise ValueError(f"the rule must be one of {', '.join(_RULES)}, not {rule!r}")
    if target.scale is None or target.block_rows != 1 or target.block_depth < 1:
        raise ValueError(f"quantizing needs scales in blocks of one row, not {target}")
    value_count, unit_count = _get_storage_block(target)
    if k % value_count:
        raise ValueError(f"4-bit elements come in pairs, so K must be even, not {k}")
    elements = allocate_array(x, target.element, (*outer, k // value_count * unit_count))
    scales = allocate_array(x, target.scale, (*outer, -(-k // target.block_depth)))
    expert_scales = None
    if _native.has_expert_scales(target):
        expert_scales = allocate_array(x, "f32", tuple(outer[:-1]))
    destination = target, elements, scales, expert_scales, None, None
    _native.convert_format(source, destination, _RULES.index(rule))
    if not isinstance(x, np.ndarray):
        for array in get_arrays(destination):
            guard_gradient(array, [x])
    return Quantized(elements[1], scales[1], format, expert_scales[1] if expert_scales else None)


def dequantize(x: Quantized[ArrayT]) -> ArrayT:
    """The values of `x` in f32."""
    source = make_operand(x, "x")
    values = allocate_array(source[1][1], "f32", get_shape(source, "x"))
    _native.convert_format(source, (_UNSCALED["f32"], values, *_ONLY_ELEMENTS), 0)
    if not isinstance(values[1], np.ndarray):
        guard_gradient(values[1], get_arrays(source))
    return cast(ArrayT, values[1])
