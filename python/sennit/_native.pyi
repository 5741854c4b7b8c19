# The extension module in python/native. It trusts a view's type and address, and checks the rest.
from collections.abc import Callable
from typing import TypeAlias

from ._arrays import View
from ._formats import Format, Operand

# A capsule, and the layer's hidden size, width, experts and top-k.
_Layer: TypeAlias = tuple[object, int, int, int, int]

# The type and shape of a parameter, and its bytes.
_StoredPart: TypeAlias = tuple[tuple[str, tuple[int, ...]], bytes] | None

VERSION: str
COMPILER_LIBRARY: str

def set_threads(threads: int, /) -> None: ...
def describe_context() -> tuple[str, int]: ...
def describe_types() -> tuple[tuple[str, tuple[int, int], bool, bool], ...]: ...
def share_openmp(library: bytes, /) -> bool: ...
def convert_format(source: Operand, destination: Operand, rule: int, /) -> None: ...
def pack_weights(weights: Operand, /) -> tuple[object, int]: ...
def has_expert_scales(format: Format, /) -> bool: ...
def get_accumulator_type(lhs: Format, rhs: Format, /) -> str: ...
def may_overlap(out: View, inputs: tuple[View | None, ...], /) -> bool: ...
def run_matmul(
    x: Operand,
    weights: object,
    packed_bytes: int,
    counts: View | None,
    gather: View | None,
    quantize: Format | None,
    out: View,
    accumulate: bool,
    /,
) -> None: ...
def open_layer(
    path: bytes,
    layer: int,
    quantize: Format | None,
    activations: Format,
    shared: bool,
    top_k: int = ...,
    gating: tuple[float, float, float] = ...,
    /,
) -> _Layer: ...
def read_projection(
    path: bytes, layer: int, name: str, /
) -> tuple[tuple[str, str | None, int, int], tuple[_StoredPart, ...]]: ...
def create_layer(
    weights: list[Operand],
    biases: list[View | None],
    top_k: int,
    normalize: bool,
    gating: tuple[float, float, float],
    quantize: Format | None,
    activations: Format,
    /,
) -> _Layer: ...
def run_layer(
    layer: object, x: View, ids: View | None, weights: View | None, out: View, /
) -> None: ...
def open_compiler(path: bytes, /) -> None: ...
def compile_model(
    path: bytes | None,
    text: str | None,
    weights: str | None,
    schedule: bytes | None,
    entry: str | None,
    reference: bool,
    checkpoint: bytes | None,
    params: tuple[tuple[str, View], ...],
    /,
) -> object: ...
def describe_argument(model: object, index: int, /) -> tuple[str, tuple[int, ...]] | None: ...
def call_model(
    model: object,
    arguments: list[View],
    allocate: Callable[[str, tuple[int, ...]], View],
    /,
) -> list[View]: ...
