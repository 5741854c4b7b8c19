"""Runs the expert layers of a `transformers` model on Sennit.

Importing this module also registers the experts implementation "sennit".
"""

import copy
import functools
import json
import os
import re
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS
from transformers.quantizers import HfQuantizer, register_quantization_config, register_quantizer
from transformers.utils import cached_file
from transformers.utils.quantization_config import QuantizationConfigMixin

from . import _native
from ._experts_formats import CheckpointPath, read_matching_projection, requantize_exactly
from ._experts_forward import run_experts
from ._experts_module import (
    check_replaceable,
    detect_gating,
    find_experts_modules,
    get_biases,
    get_projections,
    get_top_k,
)
from ._formats import Format
from ._moe import Activations, MoE, _parse_lossy_options

__all__ = ["Experts", "from_pretrained", "use"]

_USE_INSTEAD = "load the model with transformers, and then call sennit.transformers.use"

# The native calls take raw addresses, which torch.compile must not trace.
ALL_EXPERTS_FUNCTIONS.register("sennit", torch.compiler.disable(run_experts))


class Experts(torch.nn.Module):
    """Replaces a model's experts module, and holds its weights only in packed form."""

    def __init__(self, layer: MoE) -> None:
        super().__init__()
        self.layer = layer
        self.num_experts = layer.experts

    @torch.compiler.disable
    def forward(
        self, hidden_states: torch.Tensor, top_k_index: torch.Tensor, top_k_weights: torch.Tensor
    ) -> torch.Tensor:
        return self.layer(hidden_states, top_k_index, top_k_weights)

    def extra_repr(self) -> str:
        return repr(self.layer)

    def _save_to_state_dict(self, *_: Any) -> None:
        raise RuntimeError("a model whose experts run on Sennit cannot be saved: they are packed")

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *_: Any) -> None:
        # With strict=False, PyTorch would skip these keys and the old weights would stay in use.
        for key in state_dict:
            if key.startswith(prefix):
                raise RuntimeError(f"cannot load {key}: those experts are packed for Sennit")


def _get_activations(model: Any, requested: Activations | None) -> Activations:
    return requested or ("bf16" if model.dtype == torch.bfloat16 else "f32")


def _parse_layer_index(name: str) -> int:
    match = re.search(r"\blayers\.(\d+)\.", name)
    if not match:
        raise ValueError(f"cannot determine the checkpoint's layer index from the name {name}")
    return int(match[1])


def _read_projection(checkpoint: CheckpointPath, name: str, projection: str, tensor: Any) -> Any:
    return read_matching_projection(checkpoint, _parse_layer_index(name), projection, tensor)


class _FormatRecovery:
    """Finds the quantized form of a model's expert tensors, and otherwise returns the tensors."""

    def __init__(self, model: Any) -> None:
        self.checkpoint: Path | None = None
        self.failure: Exception | None = None
        self.used_fallback = False
        if model.name_or_path:
            try:
                path = Path(cached_file(model.name_or_path, "config.json", local_files_only=True))
                if json.loads(path.read_bytes()).get("quantization_config"):
                    self.checkpoint = path.parent
            except (OSError, TypeError, ValueError):
                self.failure = FileNotFoundError(f"cannot find config.json of {model.name_or_path}")

    def recover_projection(self, name: str, projection: str, tensor: torch.Tensor) -> Any:
        if quantized := requantize_exactly(tensor):
            return quantized
        self.used_fallback = True
        if self.checkpoint:
            try:
                return _read_projection(self.checkpoint, name, projection, tensor)
            except (OSError, ValueError) as error:
                self.failure = error
        return tensor


def _is_selected_for_training(model: Any, name: str) -> bool:
    """Whether the experts require gradients although the rest of their block is frozen.

    In other cases the block's router makes a backward pass fail, or the experts are not trained.
    """
    block = model.get_submodule(name.rpartition(".")[0])
    own = {id(parameter) for parameter in model.get_submodule(name).parameters()}
    trainable = {id(parameter) for parameter in block.parameters() if parameter.requires_grad}
    return bool(trainable) and trainable <= own


def _pack_experts(model: Any, name: str, get_stored: Any = None, **options: Any) -> Experts:
    """`get_stored` maps the module's name, a projection's and its tensor to equal weights."""
    module = model.get_submodule(name)
    gating, top_k = detect_gating(module), get_top_k(name, module)
    check_replaceable(model, name)
    with torch.no_grad():
        projections = get_projections(module)
        if get_stored:
            projections = {key: get_stored(name, key, value) for key, value in projections.items()}
        layer = MoE.from_weights(
            **projections, top_k=top_k, biases=get_biases(module), gating=gating, **options
        )
    if _is_selected_for_training(model, name):
        layer._gradient_marker = torch.empty(0, device="cpu", requires_grad=True)
    return Experts(layer)


def use(
    model: Any,
    *,
    checkpoint: CheckpointPath | bool = True,
    weights: str | Format | None = None,
    activations: Activations | None = None,
) -> Any:
    """Replaces the experts of a loaded model with packed copies, and returns the model.

    Experts that `transformers` dequantized are packed in their quantized format, if that gives the
    model's current values. `checkpoint` is the path of the files with that format, which must then
    match the model, or False to pack the tensors in their own dtype.
    `weights` and `activations` are the lossy options of `MoE`; a bf16 model rounds to bf16 anyway.
    On failure the model is unchanged.
    """
    names = list(find_experts_modules(model))
    if model.device.type != "cpu":
        raise ValueError(f"the model is on the device '{model.device}', and Sennit runs on the CPU")
    recovery = _FormatRecovery(model) if checkpoint is True and weights is None else None
    get_stored: Any = recovery and recovery.recover_projection
    if checkpoint and checkpoint is not True:
        get_stored = functools.partial(_read_projection, checkpoint)
    options = {"weights": weights, "activations": _get_activations(model, activations)}
    replacements = {name: _pack_experts(model, name, get_stored, **options) for name in names}
    if recovery and recovery.failure and recovery.used_fallback:
        warnings.warn(
            f"the model's own expert tensors are used, without quantization: {recovery.failure}; "
            "give checkpoint=DIRECTORY or False",
            stacklevel=2,
        )
    for name, experts in replacements.items():
        model.set_submodule(name, experts)
    return model


def _find_checkpoint_path(files: list[str]) -> Path:
    """The file or the shard index that names exactly `files`; a directory may hold variants."""
    paths = {Path(file) for file in files}
    if len(paths) == 1:
        return paths.pop()
    directory = Path(os.path.commonpath(paths))
    for index in sorted(directory.glob("*.index*.json")):
        shards = json.loads(index.read_bytes()).get("weight_map", {}).values()
        if {directory / shard for shard in shards} == paths:
            return index
    raise FileNotFoundError(f"{directory} has no index of the shards {sorted(files)}")


@register_quantization_config("sennit")
class _LoadOptions(QuantizationConfigMixin):
    def __init__(
        self,
        weights: str | Format | None,
        activations: Activations | None,
        is_quantized: bool = False,
        has_key_mapping: bool = False,
    ) -> None:
        self.quant_method = "sennit"
        self.weights = weights
        self.activations = activations
        self.is_quantized = is_quantized
        self.has_key_mapping = has_key_mapping


@register_quantizer("sennit")
class _Loader(HfQuantizer):
    """Packs experts directly from the checkpoint, so that `transformers` does not load them.

    Unquantized experts that Sennit's reader does not know are packed after they have been loaded.
    """

    is_trainable = False

    def is_serializable(self) -> bool:
        return False

    def _get_options(self, model: Any) -> dict[str, Any]:
        config = self.quantization_config
        return {
            "weights": config.weights,
            "activations": _get_activations(model, config.activations),
        }

    def _read_experts(self, model: Any, name: str, files: list[str]) -> Experts:
        module = model.get_submodule(name)
        if self.quantization_config.has_key_mapping or not name.startswith("model.layers."):
            raise ValueError(f"cannot determine which tensors of the checkpoint belong to {name}")
        # The model's config may override the checkpoint's, and the model runs its shared expert.
        path = _find_checkpoint_path(files)
        loaded = _native.open_layer(
            os.fsencode(path),
            _parse_layer_index(name),
            *_parse_lossy_options(**self._get_options(model)),
            False,
            get_top_k(name, module),
            detect_gating(module),
        )
        layer = MoE(loaded, has_router=False)
        actual = [layer.experts, layer.width, layer.hidden]
        expected = list(get_projections(module)["gate"].shape)
        if actual != expected:
            raise ValueError(f"the gate weights of {name} are {actual} in {path}, not {expected}")
        return Experts(layer)

    def _process_model_before_weight_loading(self, model: Any, **details: Any) -> None:
        self.packed: dict[str, Experts] = {}
        self.deferred_names: list[str] = []
        for name, module in find_experts_modules(model).items():
            detect_gating(module)  # Fails before anything is loaded.
            try:
                self.packed[name] = self._read_experts(model, name, details["checkpoint_files"])
            except (OSError, ValueError):
                if self.quantization_config.is_quantized:
                    raise
                self.deferred_names.append(name)
            else:
                # Loading calls state_dict, which Experts rejects.
                model.set_submodule(name, torch.nn.Module())
        ignored = {re.escape(name) + r"\." for name in self.packed}
        model._keys_to_ignore_on_load_unexpected = ignored.union(
            model._keys_to_ignore_on_load_unexpected or ()
        )

    def _process_model_after_weight_loading(self, model: Any, **_: Any) -> None:
        while self.packed:
            model.set_submodule(*self.packed.popitem())
        for name in self.deferred_names:
            model.set_submodule(name, _pack_experts(model, name, **self._get_options(model)))


def _load_config(name: CheckpointPath, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Returns a config of our own with the overrides in `arguments`, and the other arguments."""
    arguments = dict(arguments)
    config = arguments.pop("config", None)
    if isinstance(config, transformers.PreTrainedConfig):
        return copy.deepcopy(config), arguments
    # A dtype, which may be "auto", is resolved when the weights are loaded.
    dtypes = {key: arguments.pop(key) for key in ("dtype", "torch_dtype") if key in arguments}
    config, unused = transformers.AutoConfig.from_pretrained(
        config or name, return_unused_kwargs=True, **arguments
    )
    overrides = {key for key in arguments if key not in unused and hasattr(config, key)}
    return config, {key: arguments[key] for key in arguments.keys() - overrides} | dtypes


def from_pretrained(
    name: CheckpointPath,
    *,
    weights: str | Format | None = None,
    activations: Activations | None = None,
    **arguments: Any,
) -> Any:
    """`AutoModelForCausalLM.from_pretrained` and `use` in one, without expanding the experts."""
    _parse_lossy_options(weights, activations or "f32")
    for key in ("quantization_config", "gguf_file"):
        if arguments.pop(key, None) is not None:
            option = " with checkpoint=FILE" if key == "gguf_file" else ""
            raise ValueError(f"{key} is not supported here: {_USE_INSTEAD}{option}")
    config, arguments = _load_config(name, arguments)
    stored = getattr(config, "quantization_config", None)
    if stored:
        method = dict(stored).get("quant_method")
        if method != "mxfp4":
            raise ValueError(
                f"{name} is quantized with {method}, which Sennit reads only for experts: "
                f"{_USE_INSTEAD}, or load single layers with sennit.MoE.from_checkpoint"
            )
        del config.quantization_config
    options = _LoadOptions(weights, activations, bool(stored), bool(arguments.get("key_mapping")))
    return transformers.AutoModelForCausalLM.from_pretrained(
        name, config=config, quantization_config=options, **arguments
    )
