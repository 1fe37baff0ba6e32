"""Weights, in the files and under the names that people save them with."""

import argparse
import pickle
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from freq_shortcuts.models.loading.foreign_formats import check_not_foreign
from freq_shortcuts.models.loading.renaming import renamed
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing

_WRAPPERS = re.compile(r"(?<![^.])_orig_mod\.")  # which `torch.compile` puts in the names
_AUXILIARY = re.compile(r"(?<![^.])(AuxLogits|aux[12])\.")  # of torchvision's Inceptions
_COUNTER = "num_batches_tracked"  # of a batch norm, which a file may lack
_TRAINING_STATE = ("optim", "ema")  # how the names of a checkpoint's other expected tensors start
_TIMM_CHECKPOINT_KEYS = {"arch", "version", "args"}  # as timm's training script writes them
_LENGTH_BYTES = 8  # a safetensors file starts with the length of its JSON header
_LONGEST_REASON = 200  # characters of a library's error that are shown; a round figure
# The axes of a layer's weight.
_OUTPUT_AXIS = 0
_INPUT_AXIS = 1

Layer = nn.Linear | nn.Conv2d


class _Misfit(InputError):
    """The weights are not those of the model."""


def is_safetensors(path: Path) -> bool:
    """Return whether the file starts as a safetensors file does, whatever its name."""
    with path.open("rb") as file:
        start = file.read(_LENGTH_BYTES + 1)
    return start[_LENGTH_BYTES:] == b"{"


def needs_pickle(path: Path, what: str) -> InputError:
    """Return the error for a file that can't be read without unpickling `what` it holds."""
    return InputError(
        f"{path} holds {what}, and unpickling it could run any code. Save the weights alone, as "
        "torch.save(model.state_dict(), FILE), or if you trust it, set allow_pickle "
        "(--allow-pickle)."
    )


def read_saved(path: Path, allow_pickle: bool) -> Any:
    """Return what `torch.save` or safetensors wrote to `path`, on the CPU.

    Without `allow_pickle`, a file that holds more than tensors and plain values is refused.
    """
    check_not_foreign(path)
    if not path.is_file():
        raise InputError(f"The weights file '{path}' does not exist. Check the path.")
    harmless = _harmless_globals()
    try:
        if is_safetensors(path):
            return safetensors.torch.load_file(path)
        with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(harmless):
            return torch.load(path, "cpu", weights_only=not allow_pickle)
    except Exception as error:
        raise _unreadable(path, error) from None


def _harmless_globals() -> list[Any]:
    """Return what may always be unpickled: a script's arguments, and NumPy's numbers.

    Training scripts keep these beside the weights, and rebuilding them runs none of their code.
    """
    rebuild_scalar = np.float64(0).__reduce__()[0]
    dtype_classes = [type(np.dtype(name)) for name in ("float32", "float64", "int64")]
    return [argparse.Namespace, np.dtype, rebuild_scalar, *dtype_classes]


def _unreadable(path: Path, error: Exception) -> InputError:
    """Return the error that tells the user why reading `path` failed with `error`."""
    if isinstance(error, pickle.UnpicklingError):
        if refused_global := re.search(r"GLOBAL (\S+)", str(error)):
            return needs_pickle(path, f"a pickled {refused_global[1]}")
        reason = ""
    elif isinstance(error, ModuleNotFoundError | AttributeError):
        return InputError(
            f"{path} holds a pickled object whose code isn't here ({error}). Install or import "
            "that code, or export the model to ONNX where it runs."
        )
    else:
        reason = str(error).split("\n")[0][:_LONGEST_REASON]
    return InputError(
        f"{path} can't be read as weights ({reason or 'unknown content'}). Give a whole file "
        "that torch.save or safetensors wrote."
    )


def saved_module(path: Path, key: str | None, allow_pickle: bool) -> nn.Module | None:
    """Return the whole module that the file holds, alone or among a checkpoint's other entries.

    It is None if the file holds no module. If it holds several, `key` must name one.
    """
    modules = dict(_nested_modules(read_saved(path, allow_pickle)))
    if not modules:
        return None
    if len(modules) > 1:  # a loss is a module too
        trainable = {name: module for name, module in modules.items() if list(module.parameters())}
        modules = trainable or modules
    if key and key in modules:
        return modules[key]
    if not key and (len(modules) == 1 or key in modules):
        return next(iter(modules.values()))
    raise InputError(
        f"{path} holds the models {listing(modules)}. Name one in weights_key (--weights-key)."
    )


def _nested_modules(saved: Any, name: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Yield each module in nested dicts, with the keys that lead to it joined by dots."""
    if isinstance(saved, nn.Module):
        yield name.strip("."), saved
    if isinstance(saved, Mapping):
        for key, value in saved.items():
            yield from _nested_modules(value, f"{name}.{key}")


def _nested_tensors(saved: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    """Yield each tensor in nested dicts and modules, with the keys to it joined by dots."""
    if isinstance(saved, nn.Module):
        saved = saved.state_dict()
    if isinstance(saved, Tensor):
        yield _WRAPPERS.sub("", prefix.removesuffix(".")), saved
    elif isinstance(saved, Mapping):
        for key, value in saved.items():
            yield from _nested_tensors(value, f"{prefix}{key}.")


def load_weights(module: nn.Module, path: Path, key: str | None, allow_pickle: bool) -> bool:
    """Load a file's weights into `module`, wherever it nests them and whatever their prefix.

    The first layer takes the file's number of channels, and the heads its number of outputs.
    Auxiliary heads, which only training uses, may be there or not.

    Args:
        module: The model, which is changed in place.
        path: The file of weights.
        key: Which weights to take, if the file holds several sets.
        allow_pickle: Whether the file may be unpickled, which can run any code.

    Returns:
        Whether timm's training script wrote the file, with no class map. Its classes are then in
        natural order.
    """
    content = read_saved(path, allow_pickle)
    saved = {
        name: tensor for name, tensor in _nested_tensors(content) if not _AUXILIARY.search(name)
    }
    if _has_lora(saved) and not _has_lora(module.state_dict()):
        raise InputError(
            f"{path} holds the weights of a LoRA adapter. Merge it into its base with peft's "
            "merge_and_unload(), and save the whole model."
        )
    # The module's name for each weight, by that name without any wrappers.
    own_names = {
        _WRAPPERS.sub("", name): name for name in module.state_dict() if not _AUXILIARY.search(name)
    }
    required = [name for name in own_names if not name.endswith(_COUNTER)]
    tensors = _tensors_for_module(module, saved, required, path, key)
    extra = [name for name in tensors if name not in own_names]
    _check_none_inside_model(extra, own_names, path)

    weights = {own_names[name]: tensor for name, tensor in tensors.items() if name in own_names}
    _resize_first_and_last_layers(module, weights)
    _check_shapes(module, weights, path)
    module.load_state_dict(weights, strict=False)
    if unexpected := [name for name in extra if not name.startswith(_TRAINING_STATE)]:
        message = f"{path} also holds {listing(unexpected, 3)}, which this model has no place for."
        warnings.warn(message, AuditWarning, stacklevel=2)
    by_timm = isinstance(content, Mapping) and content.keys() >= _TIMM_CHECKPOINT_KEYS
    return by_timm and not getattr(content["args"], "class_map", "")


def _has_lora(names: Iterable[str]) -> bool:
    return any(".lora_" in name for name in names)


def _tensors_for_module(
    module: nn.Module, saved: dict[str, Tensor], required: list[str], path: Path, key: str | None
) -> dict[str, Tensor]:
    """Return the `saved` tensors under the prefix that has all the `required` names, without it.

    If no prefix has them, and the user gave no `key`, the library of `module` may rename them.
    """
    try:
        prefix = _find_prefix(saved, required, path, key)
    except _Misfit as misfit:
        if key:
            raise
        try:
            saved = renamed(module, saved)
            prefix = _find_prefix(saved, required, path, None)
        except Exception:
            raise misfit from None
    return {
        name.removeprefix(prefix): tensor
        for name, tensor in saved.items()
        if name.startswith(prefix)
    }


def _check_none_inside_model(extra: list[str], own_names: Iterable[str], path: Path) -> None:
    """Refuse `extra` weights that lie within one of the model's parts, as a deeper model's do."""
    parts = {name.split(".")[0] for name in own_names}
    if inside := [name for name in extra if name.split(".")[0] in parts]:
        raise _misfit(path, f"it has weights that the model lacks: {listing(inside, 3)}")


def _check_shapes(module: nn.Module, weights: dict[str, Tensor], path: Path) -> None:
    """Refuse `weights` whose shapes are not the module's. A lazy layer takes any shape."""
    for name, own in module.state_dict().items():
        if name in weights and not nn.parameter.is_lazy(own) and weights[name].shape != own.shape:
            shapes = f"{list(weights[name].shape)}, and the model's {list(own.shape)}"
            raise _misfit(path, f"its {name} has the shape {shapes}")


def _find_prefix(saved: dict[str, Tensor], required: list[str], path: Path, key: str | None) -> str:
    """Return the prefix, such as `model.`, under which `saved` has all the `required` names.

    With a `key`, only prefixes that hold it count. Several prefixes are refused, unless their
    weights are equal.
    """
    prefixes = {name[: match.end()] for name in saved for match in re.finditer(r"^|\.", name)}
    if key is not None:
        prefixes = {prefix for prefix in prefixes if f".{key.strip('.')}." in f".{prefix}"}
    if not prefixes:
        under_key = f" under {key}" if key else ""
        raise InputError(f"{path} holds no weights{under_key}. Check the file.")
    missing = {
        prefix: [name for name in required if prefix + name not in saved]
        for prefix in sorted(prefixes)
    }
    complete = [prefix for prefix, names in missing.items() if not names]
    if not complete:
        nearest = min(missing, key=lambda prefix: len(missing[prefix]))
        saved_names = [name.removeprefix(nearest) for name in saved]
        raise _incomplete(path, missing[nearest], saved_names, required)
    first = complete[0]
    for prefix in complete:
        if not all(saved[prefix + name].equal(saved[first + name]) for name in required):
            keys = listing(candidate.rstrip(".") for candidate in complete)
            raise InputError(
                f"{path} holds several sets of weights: {keys}. "
                "Name one in weights_key (--weights-key)."
            )
    return first


def _incomplete(
    path: Path, missing: list[str], saved_names: list[str], required: list[str]
) -> InputError:
    """Return the error for a file whose `saved_names` lack some of those `required`.

    If only the last layer is `missing`, and the file has other weights, its head was replaced.
    """
    unused = [name for name in saved_names if name not in required]
    head = required[-1].rpartition(".")[0]
    if unused and all(name.startswith(f"{head}.") for name in missing):
        return InputError(
            f"In {path}, the model's last layer, {head}, was replaced by a head of several "
            f"({listing(unused, 3)}). Build that model in a function, and give MODULE:FUNCTION."
        )
    instead = f", and has {listing(unused, 3)}" if unused else ""
    return _misfit(path, f"it lacks {listing(missing, 3)}{instead}")


def _resize_first_and_last_layers(module: nn.Module, weights: dict[str, Tensor]) -> None:
    """Give the first convolution the channels of the `weights`, and the heads their outputs."""
    layers = [(name, layer) for name, layer in module.named_modules() if isinstance(layer, Layer)]
    if not layers:
        return
    heads = layers[-2:] if _has_two_heads(layers) else layers[-1:]

    def saved_weight(layer_name: str) -> Tensor | None:
        return weights.get(f"{layer_name}.weight".lstrip("."))

    first_name, first_layer = layers[0]
    if isinstance(first_layer, nn.Conv2d):
        _resize_layer(first_layer, saved_weight(first_name), _INPUT_AXIS)
    for name, head in heads:
        _resize_layer(head, saved_weight(name), _OUTPUT_AXIS)


def _has_two_heads(layers: list[tuple[str, Layer]]) -> bool:
    """Return whether the last two of the named `layers` are alike, and nested equally deep.

    A distilled model has such a second head, beside its last.
    """
    if len(layers) < 2 or any(nn.parameter.is_lazy(layer.weight) for _, layer in layers):
        return False
    twin_name, twin = layers[-2]
    last_name, last = layers[-1]
    return twin.weight.shape == last.weight.shape and twin_name.count(".") == last_name.count(".")


def _resize_layer(layer: Layer, saved: Tensor | None, axis: int) -> None:
    """Give `layer` empty weights in the shape of the `saved` ones, if only `axis` may differ."""
    if saved is None or nn.parameter.is_lazy(layer.weight) or saved.ndim != layer.weight.ndim:
        return
    shape = list(layer.weight.shape)
    shape[axis] = saved.shape[axis]
    if shape != list(saved.shape):
        return
    layer.weight = nn.Parameter(torch.empty(shape))
    if axis == _OUTPUT_AXIS and layer.bias is not None:
        layer.bias = nn.Parameter(torch.empty(shape[_OUTPUT_AXIS]))
    if isinstance(layer, nn.Linear):
        layer.out_features = shape[_OUTPUT_AXIS]
    else:
        layer.out_channels = shape[_OUTPUT_AXIS]
        layer.in_channels = shape[_INPUT_AXIS] * layer.groups


def _misfit(path: Path, reason: str) -> InputError:
    """Return the error that the weights at `path` are those of another architecture."""
    return _Misfit(
        f"{path} doesn't fit this model: {reason}. Name the architecture that it was trained "
        "with, or build that in a function and give MODULE:FUNCTION."
    )
