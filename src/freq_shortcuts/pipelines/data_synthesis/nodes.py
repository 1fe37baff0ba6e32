"""The nodes of the pipeline `data_synthesis`."""

from functools import partial
from typing import Any

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.planting import PlantingSettings, planted
from freq_shortcuts.images.shapes import shape_images
from freq_shortcuts.images.synthetic import DATASETS, SynthesisSettings, synthetic_images


def draw_datasets(own: ImageSets, settings: SynthesisSettings) -> dict[str, ImageSet]:
    """The paper's four synthetic datasets and our shapes, unless the user brings images."""
    if {"train", "test"} & set(own.own):
        return {}
    draws = {name: partial(synthetic_images, band) for band, name in enumerate(DATASETS, 1)}
    counts: dict[Any, int] = {"train": settings.train_per_class, "test": settings.test_per_class}
    return {
        f"{name}_{part}": draw(count, part, settings.seed)
        for name, draw in (draws | {"shapes": partial(shape_images)}).items()
        for part, count in counts.items()
    }


def choose_images(own: ImageSets, drawn: dict[str, ImageSet], dataset: str) -> ImageSets:
    """The user's images, or else the built-in `dataset`."""
    return (
        own.having(train=drawn[f"{dataset}_train"], test=drawn[f"{dataset}_test"]) if drawn else own
    )


def plant_shortcuts(images: ImageSets, settings: PlantingSettings) -> ImageSets:
    """With any plants added. The test images without them are kept, to show what they cost."""
    if not settings.plants:
        return images
    parts = images.some("train", "test")
    made = {part: planted(each, settings, part) for part, each in parts.items()}
    if "test" in parts:
        made["unplanted"] = planted(parts["test"], settings.changed({"plants": ()}), "test")
    return images.having(**made)
