"""A private, faster copy of a model that gives the same answers."""

import copy
import gc
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.utils.flop_counter import FlopCounterMode

from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.devices import (
    exact_arithmetic,
    fast_layout,
    has_float64,
    on_device,
    pick_device,
)
from freq_shortcuts.models.outputs import Kind, as_logits, kind_of, output_matrix, two_logits
from freq_shortcuts.models.winograd import suits_winograd, use_winograd
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.progress import say

# Below this floor, moving memory costs more than the arithmetic does.
_MIN_FLOPS_PER_PIXEL = 15_000
_RESNET18_FLOPS_PER_PIXEL = 72_000

# How far logits may differ, as a share of the largest one.
_SPEEDUP_TOLERANCE = 1e-4  # between a model and its faster copy
_BATCH_TOLERANCE = 0.02  # between an image alone and the same image in a batch

# Images are scaled by these to drive logits out of the range that probabilities stay in.
_EXTREME_GAINS = (-1, 30, -30, 1000, -1000)

ONE_INPUT = (
    "Only images are given to a model. Supply the rest in a module of your own, and give that as "
    "MODULE:FUNCTION, or export it."
)
# Python and TorchScript report a missing argument only in the text of their errors.
_MISSING_ARGUMENT = re.compile(r"missing (\d+ required .*argument|value for argument)")

Speedup = Callable[["RunnableModel"], "RunnableModel"]


@dataclass(frozen=True)
class RunnableModel:
    """A model with all that it takes to call it on images and get logits.

    Attributes:
        model: the module or function.
        device: where its inputs must be.
        dtype: the type that its inputs must have.
        layout: the memory format that its inputs are put in.
        kind: what the model itself returns.
        single: whether it has one output, which is then turned into two logits.
    """

    model: Model
    device: torch.device
    dtype: torch.dtype
    layout: torch.memory_format = torch.contiguous_format
    kind: Kind = "logits"
    single: bool = False

    def __call__(self, inputs: Tensor) -> Tensor:
        """Return the logits `[N, outputs]`, in float32 or better."""
        placed = on_device(inputs, self.device).to(self.dtype)
        placed = placed.contiguous(memory_format=self.layout)
        with exact_arithmetic(self.device):
            matrix = output_matrix(self.model(placed), len(inputs))
        matrix = matrix.to(torch.promote_types(matrix.dtype, torch.float32))
        logits = as_logits(matrix, self.kind)
        return two_logits(logits) if self.single else logits


@torch.no_grad()
def runnable(model: Model, sample: Tensor, device: str, kind: Kind | None = None) -> RunnableModel:
    """Return `model` in evaluation mode on `device`, checked on the images `sample`.

    A module is copied, so the caller's keeps its mode, device and gradients. A function's weights
    can't be moved, nor tensors that a module hasn't registered, so `auto` tries the CPU too.
    `kind` says what the model returns. If it is None, that is told from the outputs.
    """
    if not callable(model):
        raise InputError(f"model is a {type(model).__name__}. Pass a callable, or a name.")
    if isinstance(model, Classifier):
        model = model.module
    preferred = pick_device(device)
    if isinstance(model, nn.Module):
        model = _private_copy(model)
    candidates = _devices_to_try(model, sample, preferred, allow_cpu=device == "auto")

    errors: list[Exception] = []
    for candidate in candidates:
        dtype = _input_type(model, sample, candidate)
        try:
            checked = _checked_on_device(model, sample, candidate, dtype)
            checked = _with_output_kind(checked, sample, kind)
        except InputError:
            raise
        except Exception as error:
            errors.append(error)
            continue
        if errors:
            say(f"The model fails on {preferred} ({_last_line(errors[0])}), so it runs on the CPU.")
        return checked
    raise _explain_failure(errors, sample, candidates[-1]) from errors[0]


def _devices_to_try(
    model: Model, sample: Tensor, preferred: torch.device, allow_cpu: bool
) -> list[torch.device]:
    """Return the devices to try the model on, in order: `preferred`, then the CPU if allowed.

    A float64 module skips a device that lacks that type, and is refused if no other is allowed.
    """
    cpu = torch.device("cpu")
    is_module = isinstance(model, nn.Module)
    needs_float64 = is_module and _input_type(model, sample, preferred) == torch.float64
    if needs_float64 and not has_float64(preferred):
        if not allow_cpu:
            raise InputError(
                f"The model is float64, which the device {preferred.type} lacks. Call .float() on "
                "it, or use cpu."
            )
        return [cpu]
    if allow_cpu and preferred != cpu:
        return [preferred, cpu]
    return [preferred]


def _checked_on_device(
    model: Model, sample: Tensor, device: torch.device, dtype: torch.dtype
) -> RunnableModel:
    """Return the model set up for `device`, once it has given sound answers on `sample` there."""
    if isinstance(model, nn.Module):
        placed = RunnableModel(model.to(device, dtype), device, dtype)
        _check_answers(placed, sample)
    else:
        placed = RunnableModel(model, device, dtype)
        with _refusing_training_mode(model):
            _check_answers(placed, sample)
    return placed


def _explain_failure(
    errors: list[Exception], sample: Tensor, last_device: torch.device
) -> InputError:
    """Return the error for a model that failed on every device, with one of `errors` on each."""
    for line in str(errors[0]).splitlines():
        if _MISSING_ARGUMENT.search(line):
            return InputError(f"The model takes a second input ({line}). {ONE_INPUT}")
    distinct_reasons = dict.fromkeys(_last_line(error) for error in errors)
    reasons = "; on the CPU: ".join(distinct_reasons)
    message = (
        f"The model fails on images of shape {list(sample.shape[1:])} ({reasons}). "
        "Check their size, channels and type, and call .eval() on any module that it wraps."
    )
    if last_device.type != "cpu":
        message += f" If some of its tensors aren't on {last_device}, set device=auto."
    return InputError(message)


def _input_type(model: Model, sample: Tensor, device: torch.device) -> torch.dtype:
    """Return the type of the model's weights, or else the type that images have on `device`.

    A module of half precision gets float32.
    """
    image_type = sample.dtype
    if image_type == torch.float64 and not has_float64(device):
        image_type = torch.float32
    if not isinstance(model, nn.Module):
        return image_type
    weight_types = (weight.dtype for weight in model.parameters() if weight.is_floating_point())
    return torch.promote_types(next(weight_types, image_type), torch.float32)


@contextmanager
def _refusing_training_mode(function: Model) -> Iterator[None]:
    """Refuse a `function` that calls a module in training mode, and undo what that has changed.

    Such a call shows in the module's buffers, such as batch norm's running statistics. A global
    hook saves them before any module that this thread calls within the block.
    """
    saved: dict[int, tuple[Tensor, Tensor]] = {}  # each buffer and its old values, by its id
    our_thread = threading.get_ident()

    def save_buffers(module: object, *_: object) -> None:
        if not isinstance(module, nn.Module) or threading.get_ident() != our_thread:
            return
        for buffer in _buffers_in_training(module):
            if id(buffer) not in saved and not nn.parameter.is_lazy(buffer):
                saved[id(buffer)] = (buffer, buffer.clone())

    # A bound method, such as `module.forward`, runs without calling its own module's hooks.
    save_buffers(getattr(function, "__self__", None))
    try:
        with register_module_forward_pre_hook(save_buffers):
            yield
    finally:
        changed = [(buffer, old) for buffer, old in saved.values() if not buffer.equal(old)]
        for buffer, old in changed:
            buffer.copy_(old)
    if changed:
        raise InputError("The model is in training mode. Call .eval() on the module that it wraps.")


def _buffers_in_training(module: nn.Module) -> Iterator[Tensor]:
    """Yield the buffers of those layers of `module` that are in training mode."""
    for layer in module.modules():
        if layer.training:
            yield from layer.buffers(recurse=False)


def _last_line(error: Exception) -> str:
    """Return the last line of an error's message that tells of the fault.

    Keras ends its messages with the arguments of the call, which say nothing of the fault.
    """
    message = re.split("Arguments (?:received|of the call)", str(error))[0]
    lines = message.strip().splitlines()
    return lines[-1] if lines else ""


def _with_output_kind(model: RunnableModel, sample: Tensor, kind: Kind | None) -> RunnableModel:
    """Return the model with `kind` and `single` set. A `kind` of None is told from the outputs."""
    usual = model(sample.clone())
    in_unit_range = kind_of(usual, wild=usual[:0]) != "logits"
    if kind not in (None, "logits") and not in_unit_range:
        raise InputError(
            f"output_kind is {kind}, but outputs lie outside 0 to 1. Set it to logits."
        )
    if kind is None:
        extreme = _outputs_on_extreme_images(model, sample) if in_unit_range else []
        kind = kind_of(usual, torch.cat([usual, *extreme]))
    single = usual.shape[1] == 1
    if single and kind != "logits":
        kind = "sigmoids"
    return replace(model, kind=kind, single=single)


def _outputs_on_extreme_images(model: RunnableModel, sample: Tensor) -> list[Tensor]:
    """Return the outputs on `sample` scaled by each of the extreme gains that the model accepts."""
    outputs = []
    for gain in _EXTREME_GAINS:
        with suppress(Exception):  # a model may insist on its inputs' range
            outputs.append(model(gain * sample))
    return outputs


def _private_copy(model: nn.Module) -> nn.Module:
    """Return a deep copy of the module, in evaluation mode and with its weights frozen."""
    # Tensors that a module keeps from its last call, such as a normalised weight, refuse deepcopy.
    # So deepcopy is told that their copies are made already.
    attributes = (value for layer in model.modules() for value in vars(layer).values())
    memo = {
        id(value): value.detach()
        for value in attributes
        if isinstance(value, Tensor) and not value.is_leaf
    }
    try:
        module = copy.deepcopy(model, memo)
    except Exception as error:
        raise InputError(
            f"The model can't be copied ({error}). Call model.eval() and pass `lambda x: model(x)`."
        ) from None
    for parameter in module.parameters():
        parameter.requires_grad_(False)
    return module.eval()


def _agree(expected: Tensor, actual: Tensor, tolerance: float) -> bool:
    """Return whether the logits differ by at most `tolerance` times the largest, or times 1."""
    scale = expected.abs().max().clamp(min=1)
    return bool((expected - actual).abs().max() <= tolerance * scale)


def _check_answers(model: RunnableModel, sample: Tensor) -> None:
    """Refuse a model that returns NaN, or that answers an image differently when it is alone."""
    in_batch = model(sample.clone())
    if in_batch.isnan().any():
        raise InputError("The model returns NaN. Check its weights and its inputs.")
    alone = model(sample[:1].clone())
    if not _agree(in_batch[:1], alone, _BATCH_TOLERANCE):
        raise InputError(
            "The model's answer for an image changes from call to call, or with the rest of the "
            "batch. Call .eval() on the module that it wraps. If it is dynamically quantised, give "
            "a function that runs it on one image at a time."
        )


@torch.no_grad()
def accelerated(plain: RunnableModel, sample: Tensor) -> RunnableModel:
    """Return the model with every speed-up that leaves its answers on `sample` the same."""
    if not isinstance(plain.model, nn.Module):
        return plain
    expected = plain(sample.clone())
    fastest = plain
    for name, speedup in _speedups_for(plain.model).items():
        gc.collect()  # a traced module refers to itself, so the copy before last is still there
        faster = _try_speedup(speedup, fastest, sample, expected)
        if faster is None:
            say(f"This model doesn't allow {name}, so it runs without, a little slower.")
        else:
            fastest = faster
    return fastest


def _speedups_for(module: nn.Module) -> dict[str, Speedup]:
    """Return the speed-ups that suit the module's layers, in order, by their names in messages."""
    layer_types = {type(layer) for layer in module.modules()}
    speedups: dict[str, Speedup] = {}
    if {nn.Conv2d, nn.BatchNorm2d} <= layer_types:
        speedups["folding batch norm"] = _with_batch_norm_folded
    if nn.Conv2d in layer_types:
        speedups["the channels-last layout"] = partial(_in_layout, layout=fast_layout(module))
    if any(suits_winograd(layer) for layer in module.modules()):
        speedups["Winograd convolutions"] = _with_winograd
    return speedups


def _try_speedup(
    speedup: Speedup, model: RunnableModel, sample: Tensor, expected: Tensor
) -> RunnableModel | None:
    """Return the model with the speed-up, or None if that fails or changes its logits."""
    with suppress(Exception):
        candidate = speedup(model)
        if _agree(expected, candidate(sample.clone()), _SPEEDUP_TOLERANCE):
            return candidate
    return None


def _with_batch_norm_folded(model: RunnableModel) -> RunnableModel:
    """Return a copy in which each batch norm is folded into the convolution before it."""
    from torch.fx.experimental.optimization import fuse

    assert isinstance(model.model, nn.Module)
    with warnings.catch_warnings(action="ignore"):
        fused = fuse(model.model, inplace=False).requires_grad_(False)
    return replace(model, model=fused)


def _in_layout(model: RunnableModel, layout: torch.memory_format) -> RunnableModel:
    """Return a copy whose weights and inputs are in the memory format `layout`."""
    moved = copy.deepcopy(model.model).to(memory_format=layout)  # type: ignore[attr-defined]
    return replace(model, model=moved, layout=layout)


def _with_winograd(model: RunnableModel) -> RunnableModel:
    """Return a copy that uses Winograd's convolutions, and shares the original's parameters."""
    module = model.model
    assert isinstance(module, nn.Module)
    shared = {id(parameter): parameter for parameter in module.parameters()}
    return replace(model, model=use_winograd(copy.deepcopy(module, shared)))


@torch.no_grad()
def flops_per_image(model: RunnableModel, sample: Tensor) -> int:
    """Return the cost of evaluating one image, as torch counts it on the first of `sample`.

    A model that torch can't see into is taken to cost a ResNet18.
    """
    pixels = sample.shape[-2] * sample.shape[-1]
    try:
        with FlopCounterMode(display=False) as counter:
            model(sample[:1].clone())
        counted = counter.get_total_flops()
    except Exception:
        counted = 0
    if not counted:
        return _RESNET18_FLOPS_PER_PIXEL * pixels
    return max(counted, _MIN_FLOPS_PER_PIXEL * pixels)
