"""Compiles and calls MLIR models, with the compiler of an installed Sennit."""

import functools
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._arrays import NUMPY_DTYPES, Array, View, allocate_array, get_dense_view
from ._autograd import create_gradient_marker, guard_gradient

_NUMPY_PROTOTYPE = np.empty(0)


def _find_compiler() -> str | Path:
    if override := os.environ.get("SENNIT_COMPILER_LIBRARY"):
        return override
    if executable := shutil.which("sennit"):
        prefix = Path(executable).resolve().parent.parent
        for pattern in ("lib*", "lib/*-linux-*"):
            for library in prefix.glob(f"{pattern}/{_native.COMPILER_LIBRARY}"):
                return library
    return _native.COMPILER_LIBRARY


@functools.cache
def _open_compiler() -> None:
    try:
        _native.open_compiler(os.fsencode(_find_compiler()))
    except OSError as error:
        raise RuntimeError(
            f"compiling needs the compiler of Sennit {_native.VERSION}: put its `sennit` command "
            f"on PATH, or set SENNIT_COMPILER_LIBRARY ({error})"
        ) from None


class Model:
    """A compiled function with its weights packed, which any number of threads may call at once."""

    def __init__(self, model: object, gradient_marker: object) -> None:
        self._model = model
        self._gradient_marker = gradient_marker

    def _view_argument(self, index: int, argument: "Array | float") -> View:
        if isinstance(argument, int | float | np.generic):
            expected = _native.describe_argument(self._model, index)
            dtype = NUMPY_DTYPES[expected[0]] if expected else None
            if dtype is not None and dtype.kind in "iub" and argument != int(argument):
                raise TypeError(f"argument {index} must be an integer, not {argument}")
            argument = np.asarray(argument, dtype)
        return get_dense_view(argument, f"argument {index}")

    def __call__(self, *arguments: "Array | float") -> Any:
        """Returns the only result or a tuple of them: tensors if an argument is one."""
        views = [self._view_argument(index, argument) for index, argument in enumerate(arguments)]
        prototype = _NUMPY_PROTOTYPE
        for item in views:
            if len(item) > 2:
                prototype = item[1]
        results = _native.call_model(
            self._model, views, functools.partial(allocate_array, prototype)
        )
        if prototype is not _NUMPY_PROTOTYPE:
            for result in results:
                guard_gradient(result[1], [*arguments, self._gradient_marker])
        return results[0][1] if len(results) == 1 else tuple(result[1] for result in results)


def compile(
    path: str | os.PathLike[str] | None = None,
    *,
    text: str | None = None,
    entry: str | None = None,
    params: "str | os.PathLike[str] | Mapping[str, Array] | None" = None,
    weights: str | None = None,
    schedule: str | os.PathLike[str] | None = None,
    reference: bool = False,
) -> Model:
    """Compiles an MLIR file, or `text`, for this CPU and packs its weights.

    `params` is a checkpoint, or arrays by name. The model copies or packs them.
    `weights`, which is lossy, quantizes constant weights to a format such as "mxfp4".
    `schedule` is a file of transform ops.
    """
    if path is None and text is None:
        raise TypeError("compile needs a path or text")
    _open_compiler()
    checkpoint = None
    arrays: tuple[tuple[str, View], ...] = ()
    if isinstance(params, Mapping):
        arrays = tuple((name, get_dense_view(value, name)) for name, value in params.items())
    elif params is not None:
        checkpoint = os.fsencode(params)
    file, transforms = (None if item is None else os.fsencode(item) for item in (path, schedule))
    model = _native.compile_model(
        file, text, weights, transforms, entry, reference, checkpoint, arrays
    )
    return Model(model, create_gradient_marker([view[1] for _, view in arrays]))
