"""The runtime's C API through ctypes, for timing it without the Python package."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import c_bool, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import sennit

BUILD_DIRECTORY = Path(sennit.__path__[0]).absolute().parent.parent


class Runtime:
    """A library that has the C API, and a context in it."""

    def __init__(self, path: Path) -> None:
        self.library = ctypes.CDLL(str(path))
        self.library.sennit_context_create.restype = c_void_p
        self.library.sennit_context_error.restype = ctypes.c_char_p
        self.library.sennit_type_name.restype = ctypes.c_char_p
        self.context = c_void_p(self.library.sennit_context_create())

    def bind_function(self, name: str, *arguments: object) -> Callable[[], object]:
        return functools.partial(self.library[f"sennit_{name}"], self.context, *arguments)

    def call_function(self, name: str, *arguments: object) -> None:
        if self.bind_function(name, *arguments)():
            raise RuntimeError(self.library.sennit_context_error(self.context).decode())


RUNTIME = Runtime(BUILD_DIRECTORY / "lib/libsennit_runtime.so")
# The copy that the Python package and the JIT call, which may have other threads.
PACKAGE_RUNTIME = Runtime(Path(sennit.__path__[0], "_native.abi3.so"))


def define_structure(**fields: Any) -> Any:
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


Buffer = define_structure(data=c_void_p, bytes=c_int64)
Format = define_structure(element=c_int, scale=c_int, block_rows=c_int64, block_depth=c_int64)
View = define_structure(data=c_void_p, strides=c_int64 * 3)
# A --baseline build that predates the affine types has a shorter sennit_operand.
HAS_AFFINE_TYPES = hasattr(RUNTIME.library, "sennit_get_storage_block")
AFFINE_VIEWS = {"zero_points": View, "group_indices": View} if HAS_AFFINE_TYPES else {}
Operand = define_structure(
    format=Format, shape=c_int64 * 3, elements=View, scales=View, factors=View, **AFFINE_VIEWS
)
Indices = define_structure(data=c_void_p, type=c_int, count=c_int64, stride=c_int64)
Activations = define_structure(
    operand=Operand, counts=Indices, gather=Indices, to=Format, rule=c_int
)
Result = define_structure(
    data=c_void_p, type=c_int, accumulate=c_bool, shape=c_int64 * 2, strides=c_int64 * 2
)


def find_type_code(name: str) -> int:
    return next(
        code for code in range(64) if RUNTIME.library.sennit_type_name(code) == name.encode()
    )


def get_pointer(array: Any) -> Any:
    """The pointer keeps the array alive."""
    return array.ctypes.data_as(c_void_p)


def make_view(array: Any) -> Any:
    return View(get_pointer(array), tuple(stride // array.itemsize for stride in array.strides))


def bind_bf16_by_mx_matmul(
    x: Any, weights: Any, element: str, out: Any, packs: bool
) -> Callable[[], object]:
    """The call that multiplies, with the weights packed beforehand or as they are."""
    (m, k), n = x.shape, out.shape[1]
    lhs = Activations(Operand(Format(find_type_code("bf16")), (1, m, k), make_view(x)))
    format = Format(find_type_code(element), find_type_code("e8m0"), 1, 32)
    rhs = Operand(format, (1, n, k), make_view(weights.elements), make_view(weights.scales))
    result = Result(get_pointer(out), find_type_code("f32"), False, (m, n), (n, 1))
    name, memory = "matmul", None
    operand: Any = ctypes.pointer(rhs)
    if packs:
        size = c_int64()
        RUNTIME.call_function("packed_weights_bytes", operand, ctypes.byref(size))
        memory = np.empty(size.value + 64, np.uint8)
        packed = Buffer(get_pointer(memory[-memory.ctypes.data % 64 :]), size)
        RUNTIME.call_function("pack_weights", operand, packed)
        name, operand = "matmul_packed", packed
    arguments = ctypes.pointer(lhs), operand, ctypes.pointer(result)
    RUNTIME.call_function(name, *arguments)
    multiply = RUNTIME.bind_function(name, *arguments)
    vars(multiply)["arrays"] = x, weights, out, memory  # The structures hold only addresses.
    return multiply
