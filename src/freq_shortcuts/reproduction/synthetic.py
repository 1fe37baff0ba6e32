"""Synthetic models that differ from a baseline in one thing each, and their band-stop tests."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.synthetic import (
    DATASETS,
    SIZE,
    Reading,
    special_pattern,
    synthetic_images,
)
from freq_shortcuts.models.binding import bind_model_to_images
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.paper.filtered_sets import (
    ORIGINAL,
    band_stop_masks,
    class_rates,
    edited_confusion,
    relative_confusion,
)
from freq_shortcuts.paper.measures import compute_adcs
from freq_shortcuts.paper.scores import score_frequencies
from freq_shortcuts.reproduction.settings import SyntheticScale
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import Augmentation, TrainingSettings
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.fingerprints import generator
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.records import Record

Edits = dict[str, Callable[[Tensor], Tensor]]
BASELINE = "resnet9"
ARCHITECTURES = (
    BASELINE,
    "alexnet",
    "resnet18",
    "vgg16",
)  # the variants that keep to the paper's set-up
_BLANK = 1e-4  # an emptied image holds only rounding, which mustn't be stretched


@dataclass(frozen=True)
class Variant:
    architecture: str = BASELINE
    length: float = 1  # of the training, against the baseline's
    learning_rate: float = 0.05
    width: int = 1  # against the baseline's
    augmentation: Augmentation = "none"
    reading: Reading = "ours"
    sees_filters: bool = False  # half of its training images are band-stopped


VARIANTS = {
    BASELINE: Variant(),
    "alexnet": Variant("alexnet", 1.5, 0.02, width=2),
    "resnet18": Variant("resnet18"),
    "vgg16": Variant("vgg16", 2, 0.02),
    "shorter": Variant(length=0.25),
    "longer": Variant(length=2.5),
    "dense_head": Variant("resnet9_dense", learning_rate=0.02),
    "resized_crop": Variant(augmentation="resized_crop"),
    "random_phases": Variant(reading="random_phases"),
    "fixed_scale": Variant(reading="fixed_scale"),
    "strong_pattern": Variant(reading="strong_pattern"),
    "sees_filters": Variant(sees_filters=True),
}


@dataclass(frozen=True, eq=False)
class SyntheticModel(Record):
    """`deltas` is the relative confusion on every test set. The maps are `[K, H, W]`."""

    variant: str
    dataset: str
    seed: int
    recall: list[float]
    deltas: pd.DataFrame
    dynamics: pd.DataFrame
    adcs: Tensor
    scores: Tensor

    @property
    def accuracy(self) -> float:
        return sum(self.recall) / len(self.recall)

    @property
    def key(self) -> dict[str, str | int]:
        return {"variant": self.variant, "dataset": self.dataset, "seed": self.seed}


def cases(scale: SyntheticScale) -> Iterator[tuple[str, str, int]]:
    """Each variant's model has a baseline with the same dataset and seed."""
    if unknown := set(scale.variants or ()) - set(VARIANTS):
        raise InputError(f"There is no variant {listing(unknown)}. Use {listing(VARIANTS, 20)}.")
    for name in scale.variants or [name for name in VARIANTS if name != "resnet18"]:
        for turn, dataset in enumerate(scale.datasets):
            one = [scale.seeds[turn % len(scale.seeds)]]
            for seed in scale.seeds if name == BASELINE or scale.every_seed else one:
                yield name, dataset, seed


def study_synthetic_models(
    scale: SyntheticScale, checkpoints: Path, compute: ComputeSettings
) -> list[SyntheticModel]:
    return [synthetic_model(*case, scale, checkpoints, compute) for case in list(cases(scale))]


def synthetic_model(
    name: str,
    dataset: str,
    seed: int,
    scale: SyntheticScale,
    checkpoints: Path,
    compute: ComputeSettings,
) -> SyntheticModel:
    say(f"{dataset}, {name}, seed {seed}")
    variant, band = VARIANTS[name], DATASETS.index(dataset) + 1
    images = synthetic_images(band, scale.train_per_class, "train", seed, variant.reading)
    test = synthetic_images(band, scale.test_per_class, "test", seed, variant.reading)
    recipe = {
        "architecture": {"name": variant.architecture, "width": variant.width * scale.width},
        "epochs": max(1, round(variant.length * scale.epochs)),
        "batch_size": 32,
        "learning_rate": variant.learning_rate,
        "schedule": "cosine",
        "augmentation": variant.augmentation,
        "dynamics": {"iterations": 500 * (name in ARCHITECTURES)},
    }
    model = train(
        _half_filtered(images, seed) if variant.sees_filters else images,
        TrainingSettings.parse(recipe).changed(scale.training),
        seed=seed,
        device=compute.device,
        probe_images=test,
        checkpoint=checkpoints / f"{dataset}-{name}-{seed}.safetensors",
    )
    test = test.prepared(model.preprocessing)
    bound = bind_model_to_images(model, test, compute=compute)
    with bound.running(local=True) as runner:
        whole = edited_confusion(runner.evaluator, test, band_stops(name == BASELINE))
        parts = edited_confusion(runner.evaluator, test.of_class(0), dissections())
        scores = score_frequencies(runner, test.subset(slice(None, None, 4)), "exact", 0, (), seed)
    recall = class_rates(whole[whole["test_set"] == ORIGINAL])["recall"].tolist()
    deltas = pd.concat(map(relative_confusion, (whole, parts)), ignore_index=True)
    adcs = compute_adcs(images.subset(slice(None, None, 3)))
    return SyntheticModel(
        name, dataset, seed, recall, deltas, model.records["dynamics"], adcs, scores.values
    )


def _keeping(masks: dict[str, Tensor], suffix: str = "") -> Edits:
    return {name + suffix: partial(filtered, keep=mask) for name, mask in masks.items()}


def band_stops(every_kind: bool) -> Edits:
    """The square filters, and for `every_kind` the circular ones and the square ones rescaled."""
    grid = frequency_grid(SIZE, SIZE)
    square = band_stop_masks(grid, "square")
    edits = {ORIGINAL: torch.clone} | _keeping(square)
    if every_kind:
        edits |= _keeping(band_stop_masks(grid, "circular"), "_circular")
        edits |= {f"{name}_rescaled": partial(_rescaled, keep=m) for name, m in square.items()}
    return edits


def _rescaled(inputs: Tensor, keep: Tensor) -> Tensor:
    kept = filtered(inputs, keep)
    before, after = (x.abs().amax((1, 2, 3), keepdim=True) for x in (inputs, kept))
    return kept * (before / after).where(after > _BLANK, 1)


def dissections() -> Edits:
    """A band-stop filter takes half of C0's pattern, and half of the rest. These take one alone."""
    pattern, square = special_pattern(), band_stop_masks(frequency_grid(SIZE, SIZE), "square")
    masks = {f"{name}_pattern": mask | ~pattern for name, mask in square.items()}
    masks |= {f"{name}_rest": mask | pattern for name, mask in square.items()}
    return {ORIGINAL: torch.clone} | _keeping(masks)


def _half_filtered(images: ImageSet, seed: int) -> ImageSet:
    masks = torch.stack(list(band_stop_masks(frequency_grid(SIZE, SIZE), "square").values()))
    drawn = torch.randint(len(masks), (len(images),), generator=generator("filters", seed))
    pixels = images.pixels()
    pixels[::2] = 0.5 + filtered(pixels[::2] - 0.5, masks[drawn[::2]])
    return replace(images, store=pixels)
