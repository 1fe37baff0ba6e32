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
# A backward pass keeps every activation, so its batches are this many times smaller.
_GRADIENT_BATCH_DIVISOR = 2

# A default batch holds this many pixels of images. Any other accelerator is treated as MPS.
_PIXELS_PER_BATCH = {"cpu": 3 * 2**17, "mps": 2**21, "cuda": 2**24}
_MAX_CPU_BATCH_SIZE = 128
_MAX_GPU_BATCH_SIZE = 8192

_SCHEDULER_ADDRESS = re.compile(
    r"((tcp|tls|wss?)://)?([\w.-]+|\[[\w:.%]+\]):(?P<port>\d+)|inproc://\S+"
)
_MAX_PORT = 65535


class Images(Protocol):
    """A tensor `[N, C, H, W]`, or something that makes its rows batch by batch."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Tensor: ...


class ComputeSettings(Settings):
    """Where and how a model is evaluated.

    Attributes:
        device: `auto`, or the name of a torch device.
        batch_size: images in a batch. None chooses it from the image size and the device.
        accelerate: whether to try the speed-ups that leave the answers the same.
        cluster: a number of local Dask workers, or the address of a Dask scheduler.
        cache: a folder for finished jobs.
        output_kind: what the model returns. None tells it from the outputs.
    """

    device: str = "auto"
    batch_size: PositiveInt | None = None
    accelerate: bool = True
    cluster: int | str | None = None
    cache: Local | None = None
    output_kind: Kind | None = None

    def fingerprint(self) -> str:
        """Return a digest of the settings that can change a result's last digits."""
        return fingerprint(self.device, self.accelerate, self.output_kind)

    @field_validator("cluster", mode="before")
    @classmethod
    def _workers_or_address(cls, value: object) -> int | str | None:
        """Return a positive number of workers or a scheduler's address, and refuse all else."""
        if value is None:
            return None
        text = str(value).strip()
        if text.isdecimal() and int(text) > 0:
            return int(text)
        address = _SCHEDULER_ADDRESS.fullmatch(text)
        if address and int(address["port"] or 0) <= _MAX_PORT:
            return text
        raise ValueError(
            "give a number of local workers, or a scheduler's address such as tcp://HOST:8786, "
            "or leave it out"
        )


class Evaluator:
    """A model on a device, whose logit number c is that of class c.

    Args:
        model: a `Classifier`, a module or a function.
        sample: a few of the images, to check the model on.
        class_names: the K classes of the images.
        class_map: the output of each class, if its name or its place doesn't tell.
        among_all: let the outputs that no class maps to compete too, after the K mapped ones.
        settings: where and how to evaluate.
        order: each class's place among the classes of the images' source.

    Attributes:
        outputs: the model's output for each class.
        columns: the model's outputs that the logits hold, in their order.
        evaluations: the work done so far, in evaluations of one image.
        flops: the cost of one such evaluation.
        rebuild: makes an equal evaluator from `settings=`, such as on a cluster's worker.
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
        self.settings = settings or ComputeSettings()
        self.grid = grid_of(sample)
        self.among_all = among_all
        self.evaluations = 0
        self._original = model
        self._sample = sample

        kind = self.settings.output_kind
        if kind is None and isinstance(model, Classifier) and model.code_is_known:
            kind = "logits"
        self.runnable = runnable(model, sample, self.settings.device, kind)
        self.device = self.runnable.device
        with torch.no_grad():
            self._sample_logits = self.runnable(sample.clone())
        self._input_range = (float(sample.min()), float(sample.max()))
        self._clipping_announced = False

        self.output_count = self._sample_logits.shape[1]
        output_names = model.output_names if isinstance(model, Classifier) else ()
        if getattr(model, "natural_order", False) and not (output_names or class_map):
            order = in_natural_order(class_names, order)
        self.outputs = class_outputs(class_names, self.output_count, output_names, class_map, order)
        unmapped = sorted(set(range(self.output_count)) - set(self.outputs)) if among_all else []
        self.columns = torch.tensor(self.outputs + unmapped)
        self.rebuild = partial(Evaluator, model, sample, class_names, self.outputs, among_all)

        self.flops = flops_per_image(self.runnable, sample)
        if self.settings.accelerate:
            self.runnable = accelerated(self.runnable, sample)
        pixels = self.grid.height * self.grid.width
        self.batch_size = self.settings.batch_size or _default_batch_size(self.device, pixels)

    @cached_property
    def fingerprint(self) -> str | None:
        """Return a digest of the model, the class mapping and the kind of device.

        It is None for a function, whose weights are hidden.
        """
        model = self._original
        setup = (self.device.type, self.runnable.kind)
        if isinstance(model, Classifier) and model.code_is_known:
            return fingerprint(model.fingerprint(), self.columns, setup)
        if isinstance(model, Classifier):
            model_digest = model.fingerprint()
        elif isinstance(model, nn.Module):
            model_digest = module_fingerprint(model)
        else:
            return None
        # The answers show a change in code or attributes that the weights and the source don't.
        return fingerprint(model_digest, self._sample_logits, self.columns, setup)

    @cached_property
    def has_gradients(self) -> bool:
        """Return whether the logits can be differentiated with respect to the images."""
        try:
            self._logits_and_gradient(self._sample[:1], lambda logits: logits.sum())
        except (RuntimeError, TypeError):
            return False
        return True

    def placed(self, images: Tensor) -> Tensor:
        """Return the images on the model's device, in a type that it has, ready to be edited."""
        return on_device(images, self.device)

    def clean(self, images: Images) -> Tensor:
        """Return the logits `[N, outputs]` of the unedited images, in float64 on the CPU."""
        return self.edited(images, torch.clone)

    def edited(self, images: Images, edit: Callable[[Tensor], Tensor]) -> Tensor:
        """Return the logits `[N, outputs]` of the images after `edit`, in float64 on the CPU.

        `edit` is given one batch at a time, on the model's device.
        """
        return self.logits(len(images), lambda part: edit(self.placed(images[part])))

    @torch.no_grad()
    def logits(
        self, count: int, build: Callable[[slice], Tensor], failures: bool = False
    ) -> Tensor:
        """Return the logits `[count, outputs]` of inputs made on demand, in float64 on the CPU.

        Args:
            count: the number of inputs.
            build: returns the batch of inputs for a slice of `range(count)`.
            failures: whether an input that the model fails on gets a row of NaN. Otherwise it
                gets zeros, which are a tie.
        """
        on_failure = torch.nan if failures else 0.0

        def evaluate(part: slice) -> Tensor:
            logits = self._forward(build(part))
            return logits.where(~_rows_with_nan(logits), on_failure)

        batches = self._batched(count, evaluate)
        self.evaluations += count
        if not batches:
            batches = [torch.empty(0, len(self.columns))]
        return torch.cat(batches).cpu().double()

    def gradients(self, inputs: Tensor, label: int) -> tuple[Tensor, Tensor]:
        """Return the log-odds `[N]` of class `label`, and their gradients `[N, C, H, W]`."""
        objective = partial(log_odds, label=label)

        def differentiate(part: slice) -> tuple[Tensor, Tensor]:
            logits, gradient = self._logits_and_gradient(inputs[part], objective)
            return log_odds(logits.cpu().double(), label), gradient.to(inputs)

        batches = self._batched(len(inputs), differentiate, _GRADIENT_BATCH_DIVISOR)
        odds, gradients = zip(*batches, strict=True)
        self.evaluations += GRADIENT_COST * len(inputs)
        return torch.cat(odds), torch.cat(gradients)

    def _forward(self, inputs: Tensor) -> Tensor:
        """Return the logits of one batch, in the order of `columns`.

        An edit may leave the range of real pictures. If the model then refuses the batch, or
        returns NaN for some images, those are evaluated again, clipped to that range.
        """
        low, high = self._input_range
        try:
            logits = self.runnable(inputs)
        except (AssertionError, ValueError):
            out_of_range = (inputs < low) | (inputs > high)
            if not out_of_range.any():
                raise
            logits = None
        if logits is None:
            logits = self._forward_clipped(inputs)
        elif logits.isnan().any():
            logits = self._forward_clipped(inputs).where(_rows_with_nan(logits), logits)
        return logits[:, self.columns.to(logits.device)]

    def _forward_clipped(self, inputs: Tensor) -> Tensor:
        """Return all the logits of the inputs clipped to the sample's range, and say so once."""
        if not self._clipping_announced:
            say("The model fails on some edited images, so those are clipped to range.")
        low, high = self._input_range
        logits = self.runnable(inputs.clamp(low, high))
        self._clipping_announced = True
        return logits

    def _logits_and_gradient(
        self, inputs: Tensor, objective: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return a batch's logits, and the gradient of `objective(logits)` at its images.

        Both have 0 in place of NaN.
        """
        with torch.inference_mode(False), torch.enable_grad():
            leaf = inputs.detach().clone().requires_grad_()
            logits = self._forward(leaf.clone()).nan_to_num()
            (gradient,) = torch.autograd.grad(objective(logits).sum(), leaf)
            return logits.detach(), gradient.nan_to_num()

    def _batched(self, count: int, step: Callable[[slice], T], divisor: int = 1) -> list[T]:
        """Return the results of `step` on successive slices of `range(count)`.

        A slice holds `batch_size / divisor` items. When memory runs out, `batch_size` is halved
        for good, and the step is tried again.
        """
        results = []
        start = 0
        while start < count:
            size = math.ceil(self.batch_size / divisor)
            try:
                with exact_arithmetic(self.device):  # for the edits and the backward pass too
                    results.append(step(slice(start, start + size)))
                start += size
            except (RuntimeError, MemoryError) as error:
                if self.batch_size == 1 or not _is_out_of_memory(error):
                    raise
                self.batch_size //= 2
        return results


def _default_batch_size(device: torch.device, pixels_per_image: int) -> int:
    """Return how many images of that many pixels make a batch on `device`."""
    pixels_per_batch = _PIXELS_PER_BATCH.get(device.type, _PIXELS_PER_BATCH["mps"])
    size = max(1, pixels_per_batch // pixels_per_image)
    limit = _MAX_CPU_BATCH_SIZE if device.type == "cpu" else _MAX_GPU_BATCH_SIZE
    return min(size, limit)


def _rows_with_nan(logits: Tensor) -> Tensor:
    """Return bool `[N, 1]`: whether any of an image's logits is NaN."""
    return logits.isnan().any(dim=1, keepdim=True)


def _is_out_of_memory(error: Exception) -> bool:
    """Return whether memory ran out. On the CPU and MPS, only the text of torch's error tells."""
    if isinstance(error, MemoryError):
        return True
    message = str(error).lower()
    return "out of memory" in message or "can't allocate memory" in message
