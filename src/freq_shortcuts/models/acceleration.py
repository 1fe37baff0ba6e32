"""A private, faster copy of a model that gives the same answers."""

import copy
import gc
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.utils.flop_counter import FlopCounterMode

from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.devices import (
    exact_arithmetic,
    fast_layout,
    has_bfloat16,
    has_float64,
    on_device,
    pick_device,
)
from freq_shortcuts.models.outputs import Kind, as_logits, kind_of, output_matrix, two_logits
from freq_shortcuts.models.winograd import suits_winograd, use_winograd
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.progress import say

# FLOPs for each pixel. Below the floor, moving memory costs more than the arithmetic does.
_FLOOR_FLOPS, _RESNET18_FLOPS = 15_000, 72_000
_ROUGH_FLOPS = 3e8  # of a smaller model, the time goes to the edits
_ROUGH_TOLERANCE = 0.05  # of the largest logit
_NO_FLOAT64 = "The model is float64, which the device {} lacks. Call .float() on it, or use cpu."
ONE_INPUT = (
    "Only images are given to a model. Supply the rest in a module of your own, and give that as "
    "MODULE:FUNCTION, or export it."
)
_LACKS_AN_INPUT = re.compile(r"missing (\d+ required .*argument|value for argument)")
Speedup = Callable[["RunnableModel"], "RunnableModel"]


@dataclass(frozen=True)
class RunnableModel:
    model: Model
    device: torch.device
    dtype: torch.dtype
    layout: torch.memory_format = torch.contiguous_format
    kind: Kind = "logits"  # of what the model returns; calling this gives logits
    single: bool = False  # whether it has one output

    def __call__(self, inputs: Tensor) -> Tensor:
        placed = on_device(inputs, self.device).to(self.dtype)
        placed = placed.contiguous(memory_format=self.layout)
        with exact_arithmetic(self.device):
            matrix = output_matrix(self.model(placed), len(inputs))
        matrix = matrix.to(torch.promote_types(matrix.dtype, torch.float32))
        logits = as_logits(matrix, self.kind)
        return two_logits(logits) if self.single else logits


@torch.no_grad()
def runnable(model: Model, sample: Tensor, device: str, kind: Kind | None = None) -> RunnableModel:
    """`model` in evaluation mode on `device`, checked on the images `sample`.

    A module is copied, so the caller's keeps its mode, device and gradients. A function's weights
    can't be moved, nor tensors that a module hasn't registered, so `auto` tries the CPU too.
    """
    if not callable(model):
        raise InputError(f"model is a {type(model).__name__}. Pass a callable, or a name.")
    model = model.module if isinstance(model, Classifier) else model
    place = pick_device(device)
    if isinstance(model, nn.Module):
        model = _private_copy(model)
        if _input_type(model, sample, place) == torch.float64 and not has_float64(place):
            if device != "auto":
                raise InputError(_NO_FLOAT64.format(place.type))
            place = torch.device("cpu")
    faults: list[Exception] = []
    for where in dict.fromkeys([place, torch.device("cpu")] if device == "auto" else [place]):
        dtype = _input_type(model, sample, where)
        try:
            moved = model.to(where, dtype) if isinstance(model, nn.Module) else model
            with _buffers_guarded(None if isinstance(model, nn.Module) else model):
                _check(option := RunnableModel(moved, where, dtype), sample)
            option = _understood(option, sample, kind)
        except InputError:
            raise
        except Exception as error:
            faults.append(error)
            continue
        if faults:
            say(f"The model fails on {place} ({_last_line(faults[0])}), so it runs on the CPU.")
        return option
    reasons = "; on the CPU: ".join(dict.fromkeys(map(_last_line, faults)))
    if lacking := next(filter(_LACKS_AN_INPUT.search, str(faults[0]).splitlines()), None):
        raise InputError(f"The model takes a second input ({lacking}). {ONE_INPUT}") from faults[0]
    raise InputError(
        f"The model fails on images of shape {list(sample.shape[1:])} ({reasons}). "
        "Check their size, channels and type, and call .eval() on any module that it wraps."
        + f" If some of its tensors aren't on {where}, set device=auto."
        * (where.type != "cpu")
    ) from faults[0]


def _input_type(model: Model, sample: Tensor, device: torch.device) -> torch.dtype:
    """Return the type of the model's weights, or else the type that images have on `device`."""
    dtype = sample.dtype
    if dtype == torch.float64 and not has_float64(device):
        dtype = torch.float32
    if not isinstance(model, nn.Module):
        return dtype
    weights = (p.dtype for p in model.parameters() if p.is_floating_point())
    return torch.promote_types(next(weights, dtype), torch.float32)


@contextmanager
def _buffers_guarded(function: Model | None) -> Iterator[None]:
    """Refuse a `function` that calls a module in training mode, and undo what that has changed."""
    saved, thread = dict[int, tuple[Tensor, Tensor]](), threading.get_ident()

    def remember(module: object, *_: object) -> None:
        layers = module.modules() if isinstance(module, nn.Module) else ()
        for layer in layers if threading.get_ident() == thread else ():
            for buffer in layer.buffers(recurse=False) if layer.training else ():
                if id(buffer) not in saved and not nn.parameter.is_lazy(buffer):
                    saved[id(buffer)] = buffer, buffer.clone()

    if function is None:
        yield
        return
    remember(getattr(function, "__self__", None))
    try:
        with register_module_forward_pre_hook(remember):
            yield
    finally:
        changed = [
            (buffer, before) for buffer, before in saved.values() if not buffer.equal(before)
        ]
        for buffer, before in changed:
            buffer.copy_(before)
    if changed:
        raise InputError("The model is in training mode. Call .eval() on the module that it wraps.")


def _last_line(error: Exception) -> str:
    """Keras ends its messages with the arguments of the call, which say nothing of the fault."""
    message = re.split("Arguments (?:received|of the call)", str(error))[0]
    return (message.strip().splitlines() or [""])[-1]


def _understood(model: RunnableModel, sample: Tensor, kind: Kind | None) -> RunnableModel:
    usual, wild = model(sample.clone()), []
    in_range = kind_of(usual, usual[:0]) != "logits"
    if kind not in (None, "logits") and not in_range:
        raise InputError(
            f"output_kind is {kind}, but outputs lie outside 0 to 1. Set it to logits."
        )
    for gain in (-1, 30, -30, 1000, -1000) * (in_range and not kind):
        with suppress(Exception):  # a model may insist on its inputs' range
            wild.append(model(gain * sample))
    single = usual.shape[1] == 1
    kind = kind or kind_of(usual, torch.cat([usual, *wild]))
    return replace(model, kind="sigmoids" if single and kind != "logits" else kind, single=single)


def _private_copy(model: nn.Module) -> nn.Module:
    # Tensors that a module keeps from its last call, such as a normalised weight, refuse deepcopy.
    kept = (value for layer in model.modules() for value in vars(layer).values())
    memo = {id(t): t.detach() for t in kept if isinstance(t, Tensor) and not t.is_leaf}
    try:
        module = copy.deepcopy(model, memo)
    except Exception as error:
        raise InputError(
            f"The model can't be copied ({error}). Call model.eval() and pass `lambda x: model(x)`."
        ) from None
    for parameter in module.parameters():
        parameter.requires_grad_(False)
    return module.eval()


def _agree(first: Tensor, second: Tensor, tolerance: float) -> bool:
    return bool((first - second).abs().max() <= tolerance * first.abs().max().clamp(min=1))


def _check(model: RunnableModel, sample: Tensor) -> None:
    together = model(sample.clone())
    if together.isnan().any():
        raise InputError("The model returns NaN. Check its weights and its inputs.")
    if not _agree(together[:1], model(sample[:1].clone()), 0.02):
        raise InputError(
            "The model's answer for an image changes from call to call, or with the rest of the "
            "batch. Call .eval() on the module that it wraps. If it is dynamically quantised, give "
            "a function that runs it on one image at a time."
        )


@torch.no_grad()
def accelerated(
    plain: RunnableModel, sample: Tensor, flops: int
) -> tuple[RunnableModel, RunnableModel | None]:
    """With every speed-up that leaves the answers on `sample` the same, and a rough twin."""
    module = plain.model
    if not isinstance(module, nn.Module):
        return plain, None
    kinds = {type(layer) for layer in module.modules()}
    from torch.fx.experimental.optimization import fuse

    def folded(best: RunnableModel) -> RunnableModel:
        with warnings.catch_warnings(action="ignore"):
            fused = fuse(module, inplace=False).requires_grad_(False)
        return replace(best, model=fused)

    def reordered(best: RunnableModel) -> RunnableModel:
        layout = fast_layout(module)
        moved = copy.deepcopy(best.model).to(memory_format=layout)  # type: ignore[attr-defined]
        return replace(best, model=moved, layout=layout)

    def tiled(best: RunnableModel) -> RunnableModel:
        shared = {id(p): p for p in best.model.parameters()}  # type: ignore[attr-defined]
        return replace(best, model=use_winograd(copy.deepcopy(best.model, shared)))  # type: ignore[arg-type]

    def attempted(best: RunnableModel, name: str, step: Speedup) -> RunnableModel:
        gc.collect()  # a traced module refers to itself, so the copy before last is still there
        with suppress(Exception):
            if _agree(expected, (candidate := step(best))(sample.clone()), 1e-4):
                return candidate
        say(f"This model doesn't allow {name}, so it runs without, a little slower.")
        return best

    best, expected = plain, plain(sample.clone())
    if {nn.Conv2d, nn.BatchNorm2d} <= kinds:
        best = attempted(best, "folding batch norm", folded)
    if nn.Conv2d in kinds:
        best = attempted(best, "the channels-last layout", reordered)
    rough = _in_bfloat16(best, sample, expected) if flops >= _ROUGH_FLOPS else None
    if any(map(suits_winograd, module.modules())):
        best = attempted(best, "Winograd convolutions", tiled)
    return best, rough


def _in_bfloat16(model: RunnableModel, sample: Tensor, expected: Tensor) -> RunnableModel | None:
    """If the device has the instructions, and the answers and their gradients stay close."""
    if not has_bfloat16(model.device) or model.dtype != torch.float32:
        return None
    with suppress(Exception), torch.inference_mode(False), torch.enable_grad():
        halved = copy.deepcopy(model.model).bfloat16()  # type: ignore[attr-defined]
        rough = replace(model, model=halved, dtype=torch.bfloat16)
        answers = rough(leaf := sample.clone().requires_grad_())
        torch.autograd.grad(answers.sum(), leaf)
        if _agree(expected, answers, _ROUGH_TOLERANCE):
            return rough
    return None


@torch.no_grad()
def flops_per_image(model: RunnableModel, sample: Tensor) -> int:
    """Counted on one image. A model that torch can't see into is taken to cost a ResNet18."""
    pixels = sample.shape[-2] * sample.shape[-1]
    try:
        with FlopCounterMode(display=False) as counter:
            model(sample[:1].clone())
        counted = counter.get_total_flops()
    except Exception:
        counted = 0
    return max(counted, _FLOOR_FLOPS * pixels) if counted else _RESNET18_FLOPS * pixels
