"""How many channels a model takes, and whether they come first or last. Running it tells."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from freq_shortcuts.images.bands import GREY_OR_RGB
from freq_shortcuts.images.preprocessing import Preparation, probe_inputs
from freq_shortcuts.models.acceleration import runnable
from freq_shortcuts.models.classifier import Model
from freq_shortcuts.models.loading.options import PreprocessingOptions
from freq_shortcuts.utils.errors import InputError

_ROUNDING = 1e-4  # between two ways of computing the same answers


class _Function(nn.Module):
    """This module wraps any callable. Its copies share the callable, which may refuse copying."""

    def __init__(self, function: Model) -> None:
        super().__init__()
        self.function = function

    def __deepcopy__(self, _: Any) -> Self:
        return type(self)(self.function)

    def forward(self, images: Tensor) -> Tensor:
        return self.function(images)


class ChannelsLast(nn.Module):
    """This adapter takes `[N, C, H, W]`, for a `model` that takes `[N, H, W, C]`."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = as_module(model)

    def forward(self, images: Tensor) -> Tensor:
        answers: Tensor = self.model(images.permute(0, 2, 3, 1).contiguous())
        return answers


def as_module(model: Model) -> nn.Module:
    """Return `model` itself if it is a module, and else a module that calls it."""
    return model if isinstance(model, nn.Module) else _Function(model)


def without_adapter(module: nn.Module) -> nn.Module:
    """Return the model inside a `ChannelsLast` adapter, or any other module as it is."""
    return module.model if isinstance(module, ChannelsLast) else module


@dataclass(frozen=True, eq=False)
class _Trial:
    """A trial holds the `model` in the layout that works, and its `logits`.

    If no layout works, it holds the first `fault` in place of the logits.
    """

    model: Model
    logits: Tensor | None = None
    fault: InputError | None = None


def in_its_layout(model: Model, sample: Tensor, channels_last: bool = False) -> Model:
    """Return `model`, in an adapter if it takes the inputs `sample` with their channels last.

    With `channels_last`, that layout is tried first. A model that fails in both is left as it is.
    """
    if not callable(model):
        return model  # whoever runs it says so
    trial = _try_layouts(model, sample, channels_last)
    return model if trial.fault else trial.model


def fitted_to_model(
    model: Model,
    options: PreprocessingOptions,
    carried: dict[str, Any],
    hint: str = "",
    image_channels: int | None = None,
) -> tuple[nn.Module, Preparation]:
    """Return the model as a module that takes `[N, C, H, W]`, and the preprocessing that fits it.

    Each likely number of channels is tried, and the first with which the model runs is taken.

    Args:
        model: A module or any other callable.
        options: What the user said about the preprocessing.
        carried: The keys of the preprocessing that the model's source shows.
        hint: A sentence to add to the error, if the preprocessing is incomplete.
        image_channels: The number of channels that the pictures have, if it is known.
    """
    if not callable(model):
        raise InputError(f"model is a {type(model).__name__}. Pass a callable, or a name.")
    channel_counts = _likely_channels(model, options, carried, image_channels)
    may_be_grey = 1 in channel_counts and image_channels is None and not options.transform
    option_errors: list[InputError] = []
    failed_trials: list[tuple[_Trial, Preparation]] = []
    for channels in channel_counts:
        try:
            preprocessing = options.applied(carried | {"channels": channels}, hint)
        except InputError as error:
            option_errors.append(error)
            continue
        sample = probe_inputs(preprocessing)
        trial = _try_layouts(model, sample)
        if trial.logits is None:
            failed_trials.append((trial, preprocessing))
            continue
        if channels == 3 and may_be_grey and _ignores_colour(trial, sample):
            preprocessing = options.applied(carried | {"channels": 1}, hint)
        return as_module(trial.model), preprocessing
    if not failed_trials:
        raise option_errors[0]
    trial, preprocessing = failed_trials[0]
    # A module is run again later, on the real images. Of a function, that run would miss faults.
    if trial.fault and not isinstance(model, nn.Module):
        raise trial.fault
    return as_module(model), preprocessing


def _likely_channels(
    model: Model, options: PreprocessingOptions, carried: dict[str, Any], image_channels: int | None
) -> list[int]:
    """Return the numbers of channels that the pictures may be given, the most likely first.

    A number that the user's `options` or the model's source (`carried`) state is the only one.
    """
    if stated := options.channels or carried.get("channels"):
        return [stated]
    declared = _declared_channels(model)
    normalised_channels = max(len(options.mean or ()), len(options.std or ()))
    if options.transform:  # which may pick some of the pictures' bands, or add channels
        image_bands = None if image_channels in GREY_OR_RGB else image_channels
        declared_grey_or_rgb = declared if declared in GREY_OR_RGB else None
        candidates = [image_bands, declared_grey_or_rgb, 3, declared, 1]
    elif declared in GREY_OR_RGB:
        candidates = [declared]
    elif normalised_channels > 1:
        candidates = [normalised_channels]
    else:
        candidates = [declared, image_channels, 3, 1]
    return list(dict.fromkeys(count for count in candidates if count))


def _declared_channels(model: Model) -> int | None:
    """Return the channels of a Keras model's `input_shape`, or else of the first convolution."""
    if shape := _input_shape(model):
        return shape[3] if _declares_channels_last(model) else shape[1]
    layers = model.modules() if isinstance(model, nn.Module) else ()
    return next((layer.in_channels for layer in layers if isinstance(layer, nn.Conv2d)), None)


def _input_shape(model: Model) -> tuple[int | None, ...]:
    """Return the four sizes of a Keras model's `input_shape`, or () if it has no such shape."""
    shape = getattr(model, "input_shape", None)
    return shape if isinstance(shape, tuple) and len(shape) == 4 else ()


def _declares_channels_last(model: Model) -> bool:
    """Return whether the model has an `input_shape`, and that reads as `[N, H, W, C]`."""
    shape = _input_shape(model)
    if not shape:
        return False
    _, first, _, last = shape
    return last is not None and (first is None or last < first)


def _try_layouts(model: Model, sample: Tensor, channels_last: bool = False) -> _Trial:
    """Return the outcome of running `model` on `sample`, with the channels first and then last.

    The order is reversed with `channels_last`, or if the model declares that layout. The CPU is
    tried before any other device, since a function's weights may be there whatever the device.
    """
    layouts: list[Model] = [model, ChannelsLast(model)]
    if channels_last or _declares_channels_last(model):
        layouts.reverse()
    faults = []
    for device in ("cpu", "auto"):
        for candidate in layouts:
            try:
                return _Trial(candidate, _logits(candidate, sample, device))
            except InputError as fault:
                faults.append(fault)
    return _Trial(layouts[0], fault=faults[0])


@torch.no_grad()
def _logits(model: Model, sample: Tensor, device: str) -> Tensor:
    """Return the model's logits for `sample`, computed on `device` and moved to the CPU.

    A function is run as a function, so that `runnable` guards the modules that it calls.
    """
    if isinstance(model, ChannelsLast) and isinstance(model.model, _Function):
        model = model.__call__
    return runnable(model, sample, device, "logits")(sample.clone()).cpu()


def _ignores_colour(trial: _Trial, sample: Tensor) -> bool:
    """Return whether the model answers the mean of the channels as it answers all of them."""
    try:
        grey = _logits(trial.model, sample.mean(1, keepdim=True), "cpu")
    except InputError:
        return False
    colour = trial.logits
    if colour is None or grey.shape != colour.shape:
        return False
    return torch.allclose(grey, colour, atol=_ROUNDING)
