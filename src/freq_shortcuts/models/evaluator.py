"""The one place where a model is evaluated on edited images."""

import math
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Protocol, TypeVar

import torch
from pydantic import PositiveInt, field_validator
from torch import Tensor, nn

from freq_shortcuts.images.labelling import ClassOrder
from freq_shortcuts.models.acceleration import accelerated, flops_per_image, runnable
from freq_shortcuts.models.class_map import ClassMap, class_outputs, in_natural_order
from freq_shortcuts.models.classifier import Classifier, Model, module_fingerprint
from freq_shortcuts.models.devices import exact_arithmetic, on_device
from freq_shortcuts.models.outputs import Kind, log_odds
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.utils.config import Settings
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.paths import Local
from freq_shortcuts.utils.progress import say

T = TypeVar("T")
GRADIENT_COST = 3  # in evaluations: the forward pass, and the backward pass counted as two
_HELD_LONGER = 2  # a backward pass keeps every activation, so its batches are this much smaller
_ADDRESS = re.compile(r"((tcp|tls|wss?)://)?([\w.-]+|\[[\w:.%]+\]):(?P<port>\d+)|inproc://\S+")
_PIXELS_A_BATCH = {"cpu": 2**18 * 3 // 2, "mps": 2**21, "cuda": 2**24}


class Images(Protocol):
    """A tensor `[N, C, H, W]`, or something that makes its rows batch by batch."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Tensor: ...


class ComputeSettings(Settings):
    device: str = "auto"
    batch_size: PositiveInt | None = None  # None: from the image size and the device
    accelerate: bool = True
    cluster: int | str | None = None
    cache: Local | None = None  # a folder for finished jobs
    output_kind: Kind | None = None  # None: told from the outputs

    def fingerprint(self) -> str:
        """Of the settings that can change a result's last digits."""
        return fingerprint(self.device, self.accelerate, self.output_kind)

    @field_validator("cluster", mode="before")
    @classmethod
    def _workers_or_address(cls, value: object) -> int | str | None:
        text = str(value).strip()
        if value is None:
            return None
        if text.isdecimal() and int(text) > 0:
            return int(text)
        address = _ADDRESS.fullmatch(text)
        if address and int(address["port"] or 0) < 2**16:
            return text
        raise ValueError(
            "give a number of local workers, or a scheduler's address such as tcp://HOST:8786, "
            "or leave it out"
        )


class Evaluator:
    """A model on a device, whose logit number c is that of class c.

    Args:
        sample: a few of the images, to check the model on.
        among_all: let the outputs that no class maps to compete too, after the K mapped ones.
    """

    def __init__(
        self,
        model: Model,
        sample: Tensor,
        class_names: Sequence[str],
        class_map: ClassMap | None = None,
        among_all: bool = False,
        settings: ComputeSettings | None = None,
        order: ClassOrder | None = None,
    ) -> None:
        self.settings = settings = settings or ComputeSettings()
        self.grid = grid_of(sample)
        self.among_all, self.evaluations = among_all, 0
        self._original, self._sample = model, sample
        known = isinstance(model, Classifier) and model.code_is_known
        kind = settings.output_kind or ("logits" if known else None)
        self.runnable = runnable(model, sample, settings.device, kind)
        self.device = self.runnable.device
        with torch.no_grad():
            first = self.runnable(sample.clone())
        self._first = first
        self._range, self._clamping = (float(sample.min()), float(sample.max())), False
        names = model.output_names if isinstance(model, Classifier) else ()
        if getattr(model, "natural_order", False) and not (names or class_map):
            order = in_natural_order(class_names, order)
        self.outputs = class_outputs(class_names, first.shape[1], names, class_map, order)
        self.rebuild = partial(Evaluator, model, sample, class_names, self.outputs, among_all)
        self.output_count = first.shape[1]
        rest = sorted(set(range(first.shape[1])) - set(self.outputs)) if among_all else []
        self.columns = torch.tensor(self.outputs + rest)
        self.flops = flops_per_image(self.runnable, sample)
        self.rough = None
        if settings.accelerate:
            self.runnable, self.rough = accelerated(self.runnable, sample, self.flops)
        pixels = _PIXELS_A_BATCH.get(self.device.type, _PIXELS_A_BATCH["mps"])
        fitting = max(1, pixels // (self.grid.height * self.grid.width))
        self.batch_size = settings.batch_size or min(fitting, 128 if pixels < 2**20 else 8192)

    @cached_property
    def fingerprint(self) -> str | None:
        """Of the model and the class mapping. None for a function, whose weights are hidden."""
        model, where = self._original, (self.device.type, bool(self.rough), self.runnable.kind)
        if isinstance(model, Classifier) and model.code_is_known:
            return fingerprint(model.fingerprint(), self.columns, where)
        if not isinstance(model, Classifier | nn.Module):
            return None
        # The answers show a change in code or attributes that the weights and the source don't.
        own = model.fingerprint() if isinstance(model, Classifier) else module_fingerprint(model)
        return fingerprint(own, self._first, self.columns, where)

    @cached_property
    def has_gradients(self) -> bool:
        try:
            self._pull_back(self._sample[:1], lambda logits: logits.sum())
        except (RuntimeError, TypeError):
            return False
        return True

    def placed(self, images: Tensor) -> Tensor:
        """Return the images on the model's device, in a type that it has, ready to be edited."""
        return on_device(images, self.device)

    def clean(self, images: Images) -> Tensor:
        """Logits `[N, outputs]`, float64 on the CPU, like those of the methods below."""
        return self.edited(images, torch.clone)

    def edited(
        self, images: Images, edit: Callable[[Tensor], Tensor], rough: bool = False
    ) -> Tensor:
        return self.logits(len(images), lambda part: edit(self.placed(images[part])), rough)

    @torch.no_grad()
    def logits(
        self,
        count: int,
        build: Callable[[slice], Tensor],
        rough: bool = False,
        failures: bool = False,
    ) -> Tensor:
        """For `count` inputs, which `build` makes batch by batch. `rough` allows bfloat16.

        Where the model fails, the row is NaN if `failures` are wanted, and else a tie.
        """

        def step(part: slice) -> Tensor:
            logits = self._forward(build(part), rough)
            return logits.where(~logits.isnan().any(1, True), torch.nan if failures else 0.0)

        parts = self._batched(count, step)
        self.evaluations += count
        return torch.cat(parts or [torch.empty(0, len(self.columns))]).cpu().double()

    def gradients(self, inputs: Tensor, label: int, rough: bool = False) -> tuple[Tensor, Tensor]:
        """The log-odds `[N]` of class `label`, and their gradients `[N, C, H, W]`."""

        def step(part: slice) -> tuple[Tensor, Tensor]:
            logits, gradient = self._pull_back(inputs[part], partial(log_odds, label=label), rough)
            return log_odds(logits.cpu().double(), label), gradient.to(inputs)

        odds, gradients = zip(*self._batched(len(inputs), step, _HELD_LONGER), strict=True)
        self.evaluations += GRADIENT_COST * len(inputs)
        return torch.cat(odds), torch.cat(gradients)

    def _forward(self, inputs: Tensor, rough: bool = False) -> Tensor:
        """An edit may leave the range of real pictures. A model that then fails is kept in it."""
        model, output = rough and self.rough or self.runnable, None
        try:
            output = model(inputs)
        except (AssertionError, ValueError):
            if not ((inputs < self._range[0]) | (inputs > self._range[1])).any():
                raise
        if output is None or output.isnan().any():
            if not self._clamping:
                say("The model fails on some edited images, so those are clipped to range.")
            self._clamping, again = True, model(inputs.clamp(*self._range))
            output = again if output is None else again.where(output.isnan().any(1, True), output)
        return output[:, self.columns.to(output.device)]

    def _pull_back(
        self, inputs: Tensor, objective: Callable[[Tensor], Tensor], rough: bool = False
    ) -> tuple[Tensor, Tensor]:
        with torch.inference_mode(False), torch.enable_grad():
            leaf = inputs.detach().clone().requires_grad_()
            logits = self._forward(leaf.clone(), rough).nan_to_num()
            return logits.detach(), torch.autograd.grad(objective(logits).sum(), leaf)[
                0
            ].nan_to_num()

    def _batched(self, count: int, step: Callable[[slice], T], parts: int = 1) -> list[T]:
        """Run `step` on batches, each in so many `parts`. They are halved when memory runs out."""
        results, start = [], 0
        while start < count:
            size = math.ceil(self.batch_size / parts)
            try:
                with exact_arithmetic(self.device):  # for the edits and the backward pass too
                    results.append(step(slice(start, start + size)))
                start += size
            except (RuntimeError, MemoryError) as error:
                if self.batch_size == 1 or not _out_of_memory(error):
                    raise
                self.batch_size //= 2
        return results


def _out_of_memory(error: Exception) -> bool:
    signs = ("out of memory", "can't allocate memory")
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)
