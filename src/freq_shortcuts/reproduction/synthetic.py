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
    CIRCULAR_SUFFIX,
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

Edits = dict[str, Callable[[Tensor], Tensor]]  # by the name of the test set that each makes
BASELINE = "resnet9"
# The variants that keep to the paper's set-up.
ARCHITECTURES = (BASELINE, "alexnet", "resnet18", "vgg16")
_PROBED_ITERATIONS = 500  # the start of training, which the paper's claim about F1 covers
_BLANK = 1e-4  # an emptied image holds only rounding, which mustn't be stretched
# The scores come from every fourth test image, and the ADCS from every third training image.
_SCORED_IMAGES = slice(None, None, 4)
_ADCS_IMAGES = slice(None, None, 3)


@dataclass(frozen=True)
class Variant:
    """How a synthetic model is made. The defaults are the baseline's.

    Attributes:
        length: of the training, as a multiple of the baseline's epochs.
        width: of the network, as a multiple of the baseline's.
        reading: which way of making images from the paper's description is used.
        sees_filters: whether half of its training images are band-stopped.
    """

    architecture: str = BASELINE
    length: float = 1
    learning_rate: float = 0.05
    width: int = 1
    augmentation: Augmentation = "none"
    reading: Reading = "ours"
    sees_filters: bool = False


VARIANTS = {
    BASELINE: Variant(),
    "alexnet": Variant("alexnet", length=1.5, learning_rate=0.02, width=2),
    "resnet18": Variant("resnet18"),
    "vgg16": Variant("vgg16", length=2, learning_rate=0.02),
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
    """What was measured on one variant, trained on one synthetic dataset with one seed.

    Attributes:
        recall: each class's, on the unfiltered test images.
        deltas: the relative confusion on every test set.
        dynamics: the classes' rates early in training, for the variants in `ARCHITECTURES`.
        adcs: `[K, H, W]`, of the training images.
        scores: `[K, H, W]`, the exact frequency scores on test images.
    """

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
        """Return the mean of the classes' recall."""
        return sum(self.recall) / len(self.recall)

    @property
    def key(self) -> dict[str, str | int]:
        """Return the columns that tell this model's rows from others' in a shared table."""
        return {"variant": self.variant, "dataset": self.dataset, "seed": self.seed}


def cases(scale: SyntheticScale) -> Iterator[tuple[str, str, int]]:
    """Yield the variant, the dataset and the seed of each model to train.

    The baseline has every seed on each dataset, so that each variant's model has a baseline with
    the same dataset and seed.
    """
    if unknown := set(scale.variants or ()) - set(VARIANTS):
        raise InputError(f"There is no variant {listing(unknown)}. Use {listing(VARIANTS, 20)}.")
    default_variants = [name for name in VARIANTS if name != "resnet18"]
    for name in scale.variants or default_variants:
        for turn, dataset in enumerate(scale.datasets):
            if name == BASELINE or scale.every_seed:
                seeds = scale.seeds
            else:
                seeds = (scale.seeds[turn % len(scale.seeds)],)
            for seed in seeds:
                yield name, dataset, seed


def study_synthetic_models(
    scale: SyntheticScale, checkpoints: Path, compute: ComputeSettings
) -> list[SyntheticModel]:
    """Train and test a model for each of the `cases`, with its checkpoint in `checkpoints`."""
    return [
        synthetic_model(name, dataset, seed, scale, checkpoints, compute)
        for name, dataset, seed in cases(scale)
    ]


def synthetic_model(
    name: str,
    dataset: str,
    seed: int,
    scale: SyntheticScale,
    checkpoints: Path,
    compute: ComputeSettings,
) -> SyntheticModel:
    """Train the variant `name` on one dataset, and return its band-stop tests, ADCS and scores."""
    say(f"{dataset}, {name}, seed {seed}")
    variant = VARIANTS[name]
    band = DATASETS.index(dataset) + 1
    training = synthetic_images(band, scale.train_per_class, "train", seed, variant.reading)
    test = synthetic_images(band, scale.test_per_class, "test", seed, variant.reading)
    model = train(
        _half_filtered(training, seed) if variant.sees_filters else training,
        _training_settings(name, scale),
        seed=seed,
        device=compute.device,
        probe_images=test,
        checkpoint=checkpoints / f"{dataset}-{name}-{seed}.safetensors",
    )

    test = test.prepared(model.preprocessing)
    bound = bind_model_to_images(model, test, compute=compute)
    filters = band_stops(every_kind=name == BASELINE)
    with bound.running(local=True) as runner:
        confusion = edited_confusion(runner.evaluator, test, filters)
        c0_confusion = edited_confusion(runner.evaluator, test.of_class(0), dissections())
        scored = test.subset(_SCORED_IMAGES)
        scores = score_frequencies(runner, scored, "exact", budget=0, tops=(), seed=seed)
    unfiltered_rates = class_rates(confusion[confusion["test_set"] == ORIGINAL])
    deltas = [relative_confusion(confusion), relative_confusion(c0_confusion)]
    return SyntheticModel(
        variant=name,
        dataset=dataset,
        seed=seed,
        recall=unfiltered_rates["recall"].tolist(),
        deltas=pd.concat(deltas, ignore_index=True),
        dynamics=model.records["dynamics"],
        adcs=compute_adcs(training.subset(_ADCS_IMAGES)),
        scores=scores.values,
    )


def _training_settings(name: str, scale: SyntheticScale) -> TrainingSettings:
    """Return how the variant `name` is trained, with `scale.training` laid over its own recipe."""
    variant = VARIANTS[name]
    recipe = {
        "architecture": {"name": variant.architecture, "width": variant.width * scale.width},
        "epochs": max(1, round(variant.length * scale.epochs)),
        "batch_size": 32,
        "learning_rate": variant.learning_rate,
        "schedule": "cosine",
        "augmentation": variant.augmentation,
        "dynamics": {"iterations": _PROBED_ITERATIONS if name in ARCHITECTURES else 0},
    }
    return TrainingSettings.parse(recipe).changed(scale.training)


def _square_masks() -> dict[str, Tensor]:
    """Return the masks of the square band-stop filters, for the size of the synthetic images."""
    return band_stop_masks(frequency_grid(SIZE, SIZE), "square")


def _edits_keeping(masks: dict[str, Tensor], suffix: str = "") -> Edits:
    """Return an edit that keeps only each mask's frequencies, by the mask's name and `suffix`."""
    return {name + suffix: partial(filtered, keep=mask) for name, mask in masks.items()}


def band_stops(every_kind: bool) -> Edits:
    """Return the edits of the original test set and of the square band-stop sets.

    With `every_kind`, the circular filters follow, and the square ones with the contrast restored.
    """
    square = _square_masks()
    edits = {ORIGINAL: torch.clone} | _edits_keeping(square)
    if every_kind:
        circular = band_stop_masks(frequency_grid(SIZE, SIZE), "circular")
        edits |= _edits_keeping(circular, CIRCULAR_SUFFIX)
        for name, mask in square.items():
            edits[f"{name}_rescaled"] = partial(_rescaled, keep=mask)
    return edits


def _rescaled(inputs: Tensor, keep: Tensor) -> Tensor:
    """Return `inputs [N, C, H, W]` filtered, and each stretched back to its largest magnitude."""
    kept = filtered(inputs, keep)
    peak_before = inputs.abs().amax((1, 2, 3), keepdim=True)
    peak_after = kept.abs().amax((1, 2, 3), keepdim=True)
    gain = (peak_before / peak_after).where(peak_after > _BLANK, 1)
    return kept * gain


def dissections() -> Edits:
    """Return edits that apply each band-stop filter to C0's pattern alone, or to the rest alone.

    The whole filter takes half of the pattern and half of the rest. `B13_pattern` takes only the
    former, and `B13_rest` only the latter. The original test set comes first.
    """
    pattern = special_pattern()
    square = _square_masks()
    masks = {f"{name}_pattern": mask | ~pattern for name, mask in square.items()}
    masks |= {f"{name}_rest": mask | pattern for name, mask in square.items()}
    return {ORIGINAL: torch.clone} | _edits_keeping(masks)


def _half_filtered(images: ImageSet, seed: int) -> ImageSet:
    """Return the images with a random square band-stop filter applied to every other one."""
    masks = torch.stack(list(_square_masks().values()))
    choices = torch.randint(len(masks), (len(images),), generator=generator("filters", seed))
    pixels = images.pixels()
    mid_grey = 0.5
    pixels[::2] = mid_grey + filtered(pixels[::2] - mid_grey, masks[choices[::2]])
    return replace(images, store=pixels)
