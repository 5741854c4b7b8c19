"""Recovers the quantized form of expert weights that `transformers` has dequantized.

A model does not record its files, and may have changed since loading. So every candidate is
dequantized and compared with the model's tensor, element by element.
"""

import dataclasses
import math
import os
from typing import Any, TypeAlias

import numpy as np
import torch

from . import _native
from ._arrays import NUMPY_DTYPES
from ._formats import Format, Quantized, dequantize, quantize

CheckpointPath: TypeAlias = str | os.PathLike[str]


def _matches_weights(candidate: Quantized[Any], weights: torch.Tensor) -> bool:
    """Whether `candidate`, rounded to the dtype of `weights`, equals them."""
    if candidate.shape != tuple(weights.shape):
        return False
    parts = {name: part for name, part in vars(candidate).items() if hasattr(part, "shape")}
    for index in range(len(weights)):
        expert = dataclasses.replace(
            candidate, **{name: part[index : index + 1] for name, part in parts.items()}
        )
        values = torch.as_tensor(dequantize(expert), device="cpu")
        if not torch.equal(values[0].to(weights.dtype), weights[index]):
            return False
    return True


def requantize_exactly(weights: torch.Tensor) -> Quantized[Any] | None:
    """`weights` in MXFP4 or MXFP8, if one of them represents every value exactly."""
    if weights.shape[-1] % 32:
        return None
    sample = weights[:1, :8]
    for format in ("mxfp4", "mxfp8"):
        # Unlike the default rule, rceil never saturates.
        if _matches_weights(quantize(sample, format, rule="rceil"), sample):
            candidate = quantize(weights, format, rule="rceil")
            if _matches_weights(candidate, weights):
                return candidate
    return None


def _wrap_stored_part(part: Any) -> Any:
    if part is None:
        return None
    (type_, shape), data = part
    return np.frombuffer(data, NUMPY_DTYPES.get(type_, np.uint8), math.prod(shape)).reshape(shape)


def read_matching_projection(
    checkpoint: CheckpointPath, layer_index: int, name: str, weights: torch.Tensor
) -> Quantized[Any]:
    """The projection `name` as stored. Raises ValueError unless it equals `weights`."""
    format, parts = _native.read_projection(os.fsencode(checkpoint), layer_index, name)
    elements, scales, *optional_parts = map(_wrap_stored_part, parts)
    stored = Quantized(elements, scales, Format(*format), *optional_parts)
    if not _matches_weights(stored, weights):
        raise ValueError(
            f"the {name} weights of layer {layer_index} in {checkpoint}, {list(stored.shape)}, "
            f"differ from the model's, {list(weights.shape)}"
        )
    return stored
