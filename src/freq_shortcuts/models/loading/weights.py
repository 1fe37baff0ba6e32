"""Weights, in the files and under the names that people save them with."""

import argparse
import pickle
import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from freq_shortcuts.models.loading.foreign_formats import check_not_foreign
from freq_shortcuts.models.loading.renaming import renamed
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing

_WRAPPERS = re.compile(r"(?<![^.])_orig_mod\.")
_AUXILIARY = re.compile(r"(?<![^.])(AuxLogits|aux[12])\.")  # of torchvision's Inceptions
_COUNTER = "num_batches_tracked"


class _Misfit(InputError):
    """The weights are not those of the model."""


def is_safetensors(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(9)[8:] == b"{"


def needs_pickle(path: Path, what: str) -> InputError:
    return InputError(
        f"{path} holds {what}, and unpickling it could run any code. Save the weights alone, as "
        "torch.save(model.state_dict(), FILE), or if you trust it, set allow_pickle "
        "(--allow-pickle)."
    )


def read_saved(path: Path, allow_pickle: bool) -> Any:
    """What `torch.save` or safetensors wrote."""
    check_not_foreign(path)
    if not path.is_file():
        raise InputError(f"The weights file '{path}' does not exist. Check the path.")
    # Training scripts keep these beside the weights, and rebuilding them runs none of their code.
    plain: list[Any] = [argparse.Namespace, np.dtype, np.float64(0).__reduce__()[0]]
    plain += [type(np.dtype(kind)) for kind in ("f4", "f8", "i8")]
    try:
        if is_safetensors(path):
            return safetensors.torch.load_file(path)
        with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(plain):
            return torch.load(path, "cpu", weights_only=not allow_pickle)
    except Exception as error:
        name = re.search(r"GLOBAL (\S+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and name:
            raise needs_pickle(path, f"a pickled {name[1]}") from None
        if isinstance(error, ModuleNotFoundError | AttributeError):
            raise InputError(
                f"{path} holds a pickled object whose code isn't here ({error}). Install or import "
                "that code, or export the model to ONNX where it runs."
            ) from None
        reason = (
            "" if isinstance(error, pickle.UnpicklingError) else str(error).split("\n")[0][:200]
        )
        raise InputError(
            f"{path} can't be read as weights ({reason or 'unknown content'}). Give a whole file "
            "that torch.save or safetensors wrote."
        ) from None


def saved_module(path: Path, key: str | None, allow_pickle: bool) -> nn.Module | None:
    """The whole module that the file holds, alone or among a checkpoint's other entries."""

    def modules(part: Any, name: str) -> Iterator[tuple[str, nn.Module]]:
        if isinstance(part, nn.Module):
            yield name.strip("."), part
        for inner, value in part.items() if isinstance(part, Mapping) else ():
            yield from modules(value, f"{name}.{inner}")

    found = dict(modules(read_saved(path, allow_pickle), ""))
    if len(found) > 1:  # a loss is a module too
        found = {name: m for name, m in found.items() if list(m.parameters())} or found
    if key in found or (len(found) < 2 and not key) or not found:
        return found.get(key) if key else next(iter(found.values()), None)
    raise InputError(
        f"{path} holds the models {listing(found)}. Name one in weights_key (--weights-key)."
    )


def _flat(saved: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    saved = saved.state_dict() if isinstance(saved, nn.Module) else saved
    if isinstance(saved, Tensor):
        yield _WRAPPERS.sub("", prefix[:-1]), saved
    elif isinstance(saved, Mapping):
        for key, value in saved.items():
            yield from _flat(value, f"{prefix}{key}.")


def load_weights(module: nn.Module, path: Path, key: str | None, allow_pickle: bool) -> bool:
    """Wherever the file nests the weights, and whatever prefix it gives them.

    The first layer takes the file's number of channels, and the heads its number of outputs.
    Auxiliary heads, which only training uses, may be there or not. Returns whether timm's training
    script wrote the file.
    """
    content = read_saved(path, allow_pickle)
    saved = {name: t for name, t in _flat(content) if not _AUXILIARY.search(name)}
    if ".lora_" in " ".join(saved) and ".lora_" not in " ".join(module.state_dict()):
        raise InputError(
            f"{path} holds the weights of a LoRA adapter. Merge it into its base with peft's "
            "merge_and_unload(), and save the whole model."
        )
    names = {_WRAPPERS.sub("", n): n for n in module.state_dict() if not _AUXILIARY.search(n)}
    wanted = [name for name in names if not name.endswith(_COUNTER)]
    try:
        prefix = _prefix(saved, wanted, path, key)
    except _Misfit as misfit:
        if key:
            raise
        try:
            prefix = _prefix(saved := renamed(module, saved), wanted, path, None)
        except Exception:
            raise misfit from None
    found = {name.removeprefix(prefix): t for name, t in saved.items() if name.startswith(prefix)}
    parts = {name.split(".")[0] for name in names}
    extra = [name for name in found if name not in names]
    if inside := [name for name in extra if name.split(".")[0] in parts]:
        raise _misfit(path, f"it has weights that the model lacks: {listing(inside, 3)}")
    weights = {names[name]: tensor for name, tensor in found.items() if name in names}
    _refit_ends(module, weights)
    for name, own in module.state_dict().items():
        if name in weights and not nn.parameter.is_lazy(own) and weights[name].shape != own.shape:
            shapes = f"{list(weights[name].shape)}, and the model's {list(own.shape)}"
            raise _misfit(path, f"its {name} has the shape {shapes}")
    module.load_state_dict(weights, strict=False)
    if extra := [name for name in extra if not name.startswith(("optim", "ema"))]:
        message = f"{path} also holds {listing(extra, 3)}, which this model has no place for."
        warnings.warn(message, AuditWarning, stacklevel=2)
    by_timm = isinstance(content, Mapping) and {"arch", "version", "args"} <= content.keys()
    return by_timm and not getattr(content["args"], "class_map", "")


def _prefix(saved: dict[str, Tensor], wanted: list[str], path: Path, key: str | None) -> str:
    starts = {name[: m.end()] for name in saved for m in re.finditer(r"^|\.", name)}
    if key is not None:
        starts = {start for start in starts if f".{key.strip('.')}." in f".{start}"}
    if not starts:
        raise InputError(f"{path} holds no weights{f' under {key}' * bool(key)}. Check the file.")
    missing = {s: [name for name in wanted if s + name not in saved] for s in sorted(starts)}
    whole = [start for start, names in missing.items() if not names]
    if not whole:
        nearest = min(missing, key=lambda start: len(missing[start]))
        unused = [n for name in saved if (n := name.removeprefix(nearest)) not in wanted]
        head = wanted[-1].rpartition(".")[0]
        if all(name.startswith(f"{head}.") for name in missing[nearest]) and unused:
            raise InputError(
                f"In {path}, the model's last layer, {head}, was replaced by a head of several "
                f"({listing(unused, 3)}). Build that model in a function, and give MODULE:FUNCTION."
            )
        instead = f", and has {listing(unused, 3)}" if unused else ""
        raise _misfit(path, f"it lacks {listing(missing[nearest], 3)}{instead}")
    if any(not saved[s + name].equal(saved[whole[0] + name]) for s in whole for name in wanted):
        raise InputError(
            f"{path} holds several sets of weights: {listing(s.rstrip('.') for s in whole)}. "
            "Name one in weights_key (--weights-key)."
        )
    return whole[0]


def _refit_ends(module: nn.Module, weights: dict[str, Tensor]) -> None:
    layers = [(n, m) for n, m in module.named_modules() if isinstance(m, nn.Linear | nn.Conv2d)]
    # A distilled model has a second head, like its last and beside it.
    twins = (
        [
            (name, layer)
            for name, layer in layers[-2:-1]
            if layer.weight.shape == layers[-1][1].weight.shape
            and name.count(".") == layers[-1][0].count(".")
        ]
        if not any(nn.parameter.is_lazy(layer.weight) for _, layer in layers)
        else []
    )
    ends = [(end, 1) for end in layers[:1]] + [(end, 0) for end in twins + layers[-1:]]
    for (name, layer), axis in ends:
        saved = weights.get(f"{name}.weight".lstrip("."))
        if saved is None or nn.parameter.is_lazy(layer.weight):
            continue
        shape = list(layer.weight.shape)
        shape[axis] = saved.shape[axis] if saved.ndim == len(shape) else -1
        if shape != list(saved.shape) or (axis == 1 and isinstance(layer, nn.Linear)):
            continue
        layer.weight = nn.Parameter(torch.empty(shape))
        if axis == 0 and layer.bias is not None:
            layer.bias = nn.Parameter(torch.empty(shape[0]))
        if isinstance(layer, nn.Linear):
            layer.out_features = shape[0]
        else:
            layer.out_channels, layer.in_channels = shape[0], shape[1] * layer.groups


def _misfit(path: Path, reason: str) -> InputError:
    return _Misfit(
        f"{path} doesn't fit this model: {reason}. Name the architecture that it was trained "
        "with, or build that in a function and give MODULE:FUNCTION."
    )
