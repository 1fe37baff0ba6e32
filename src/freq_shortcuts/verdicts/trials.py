"""What a model does with one class's sample under one mask."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import torch
from torch import Tensor

from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.verdicts.controls import Control, control_masks
from freq_shortcuts.verdicts.statistics import wilson_interval

Filter = Literal["kept", "removed", "pasted"]
_MOST_DRAWS = 100


@dataclass(frozen=True, eq=False)
class Bench:
    """A class's sample, and the model's answers on it unfiltered."""

    evaluator: Evaluator
    sample: ClassSample
    seed: int
    _trials: dict[tuple[str, bytes, bool], "Trial"] = field(default_factory=dict, init=False)

    @cached_property
    def clean_own(self) -> Tensor:
        return margins(self.evaluator.clean(self.sample.own), self.sample.label)

    @cached_property
    def _clean_others(self) -> Tensor:
        return self.evaluator.clean(self.sample.others)

    @property
    def clean_drawn(self) -> Tensor:
        """The class's margins on the other images."""
        return margins(self._clean_others, self.sample.label)

    @property
    def clean_others(self) -> Tensor:
        """The other images' margins for their own classes."""
        return margins(self._clean_others, self.sample.others.labels)

    @cached_property
    def typical_margin(self) -> float:
        return max(float(torch.cat([self.clean_own, self.clean_others]).abs().median()), 1e-12)

    def trial(self, mask: Tensor, marked: bool = False) -> "Trial":
        """The same one for the same mask, so that nothing is evaluated twice."""
        key = ("none", mask.numpy().tobytes(), marked)
        return self._trials.setdefault(key, Trial(self, mask, marked))

    def control(self, control: Control, mask: Tensor, marked: bool = False) -> "Trial":
        """A trial in which the images get different draws."""
        key = (control, mask.numpy().tobytes(), marked)
        if key not in self._trials:
            self._trials[key] = Trial(self, self._drawn(control, mask), marked)
        return self._trials[key]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Trials and their bench refer to each other, which would keep their masks in memory."""
        self._trials.clear()

    def _drawn(self, control: Control, mask: Tensor) -> Tensor:
        sample = self.sample
        count = min(max(len(sample.own), len(sample.others)), _MOST_DRAWS)
        rng = generator("control", self.seed, sample.label, control)
        return control_masks(control, mask, self.evaluator.grid, sample.own_energy, count, rng)


@dataclass(frozen=True, eq=False)
class Trial:
    """Margins under `mask` (`[F]`, or rows that take turns). Each is evaluated when first used.

    A mark lies on top of the pictures, so it and its controls (`marked`) are removed by inpainting.
    """

    bench: Bench
    mask: Tensor
    marked: bool = False

    def _logits(self, images: ImageSet, keep: bool, filling: ImageSet | None = None) -> Tensor:
        if self.marked and not keep:
            return self.bench.evaluator.inpainted(images, self.mask)
        return self.bench.evaluator.filtered(images, self.mask if keep else ~self.mask, filling)

    @cached_property
    def kept(self) -> Tensor:
        sample = self.bench.sample
        return margins(self._logits(sample.own, keep=True), sample.label)

    @cached_property
    def kept_others(self) -> Tensor:
        """The class's margins on the other images, with only the mask kept."""
        sample = self.bench.sample
        return margins(self._logits(sample.others, keep=True), sample.label)

    @cached_property
    def removed(self) -> Tensor:
        sample = self.bench.sample
        return margins(self._logits(sample.own, keep=False), sample.label)

    @cached_property
    def removed_others(self) -> Tensor:
        """The other images' margins for their own classes, with the mask removed."""
        sample = self.bench.sample
        return margins(self._logits(sample.others, keep=False), sample.others.labels)

    @cached_property
    def pasted(self) -> Tensor:
        """The class's margins on the other images, with the mask's content taken from its own."""
        sample = self.bench.sample
        return margins(self._logits(sample.partners(), True, sample.others), sample.label)

    def rates(self, name: Filter, fpr: bool = True) -> dict[str, Any]:
        """A row of the rates table."""
        row: dict[str, Any] = {
            "filter": name,
            "size": round(float(self.mask.sum(-1).float().mean())),
        }
        if name != "pasted":
            row |= rate("tpr", self.kept if name == "kept" else self.removed)
        if name != "removed" and fpr:
            row |= rate("fpr", self.kept_others if name == "kept" else self.pasted)
        return row


def share_above_zero(values: Tensor) -> float:
    return float((values > 0).double().mean())


def rate(name: Literal["tpr", "fpr"], values: Tensor) -> dict[str, float]:
    """The share of positive margins, its 95% interval, and their number."""
    low, high = wilson_interval(int((values > 0).sum()), len(values))
    count = "n_images" if name == "tpr" else "n_others"
    return {
        name: share_above_zero(values),
        f"{name}_low": low,
        f"{name}_high": high,
        count: len(values),
    }
