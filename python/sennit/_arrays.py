"""Describes NumPy arrays and PyTorch tensors to the extension, and allocates new ones."""

import os
import sys
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _native

if TYPE_CHECKING:
    import torch

Array: TypeAlias = "NDArray[Any] | torch.Tensor"
ArrayT = TypeVar("ArrayT", bound=Array)

# The runtime's name of the type, then the array. A tensor adds its address, shape and strides.
View: TypeAlias = tuple[Any, ...]

# The runtime's types, and their names in both NumPy (with ml_dtypes) and PyTorch.
_DTYPE_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e8m0": "float8_e8m0fnu",
    "e2m3": "float6_e2m3fn",
    "e3m2": "float6_e3m2fn",
    "e2m1": "float4_e2m1fn",
    "e2m1_pairs": "float4_e2m1fn_x2",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "bool": "bool",
}

NUMPY_DTYPES: dict[str, np.dtype[Any]] = {
    type_: np.dtype(getattr(ml_dtypes, name, name))
    for type_, name in _DTYPE_NAMES.items()
    if type_ != "e2m1_pairs"
}
_NUMPY_TYPES = {dtype: type_ for type_, dtype in NUMPY_DTYPES.items()}

# Filled at the first tensor, so that PyTorch is never imported here.
_TORCH_DTYPES: dict[str, Any] = {}
_TORCH_TYPES: dict[Any, str] = {}


def _initialize_torch(torch: Any) -> None:
    _native.share_openmp(os.fsencode(torch._C.__file__))
    dtypes = {t: getattr(torch, name) for t, name in _DTYPE_NAMES.items() if hasattr(torch, name)}
    _TORCH_DTYPES.update(dtypes)
    _TORCH_TYPES.update({dtype: type_ for type_, dtype in dtypes.items()})


def _view_tensor(tensor: Any, name: str) -> View:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(tensor, torch.Tensor):
        type_name = type(tensor).__name__
        raise TypeError(f"{name} must be a NumPy array or a PyTorch tensor, not {type_name}")
    if not _TORCH_TYPES:
        _initialize_torch(torch)
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on the device '{tensor.device}', and Sennit runs on the CPU")
    type_ = _TORCH_TYPES.get(tensor.dtype)
    if type_ is None or tensor.layout is not torch.strided:
        description = tensor.dtype if type_ is None else tensor.layout
        raise TypeError(f"{name} is a tensor of {description}, which Sennit does not support")
    if tensor.is_neg():
        tensor = tensor.resolve_neg()
    address = tensor.data_ptr()
    if not address and tensor.numel():
        raise ValueError(f"{name} is a {type(tensor).__name__} that has no data of its own")
    return type_, tensor, address, tensor.shape, tensor.stride()


def get_view(array: Array, name: str) -> View:
    """Only a misaligned or lazily negated array is copied."""
    if not isinstance(array, np.ndarray):
        return _view_tensor(array, name)
    type_ = _NUMPY_TYPES.get(array.dtype)
    if type_ is None:
        raise TypeError(f"{name} is an array of {array.dtype}, which Sennit does not support")
    return type_, array if array.flags.aligned else array.copy()


def get_optional_view(array: "Array | None", name: str) -> View | None:
    return None if array is None else get_view(array, name)


def get_dense_view(array: Array, name: str) -> View:
    view = get_view(array, name)
    if isinstance(array, np.ndarray):
        return view if array.flags.c_contiguous else get_view(array.copy(), name)
    return view if array.is_contiguous() else get_view(array.contiguous(), name)


def get_writable_view(out: Array) -> View:
    view = get_view(out, "out")
    if view[1] is not out or (isinstance(out, np.ndarray) and not out.flags.writeable):
        raise ValueError("out must be writable and aligned")
    return view


def copy_array(array: Array) -> Array:
    return array.copy() if isinstance(array, np.ndarray) else array.detach().clone()


def assign_array(destination: Array, source: Any) -> None:
    (destination if isinstance(destination, np.ndarray) else destination.detach())[...] = source


def allocate_array(prototype: Array, type_: str, shape: tuple[int, ...]) -> View:
    """An array of `prototype`'s library, with bytes for the codes of a type that it lacks."""
    if isinstance(prototype, np.ndarray):
        if type_ not in NUMPY_DTYPES:
            type_ = "u8"
        return type_, np.empty(shape, NUMPY_DTYPES[type_])
    if type_ not in _TORCH_DTYPES or type_ == "e2m1_pairs":
        type_ = "u8"
    tensor = prototype.new_empty(shape, dtype=_TORCH_DTYPES[type_])
    return type_, tensor, tensor.data_ptr(), shape, tensor.stride()
