"""The nodes of the pipeline `data_synthesis`."""

from collections.abc import Callable
from functools import partial

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.planting import PlantingSettings, planted
from freq_shortcuts.images.shapes import shape_images
from freq_shortcuts.images.synthetic import DATASETS, SynthesisSettings, synthetic_images


def draw_datasets(own: ImageSets, settings: SynthesisSettings) -> dict[str, ImageSet]:
    """Return the paper's four synthetic datasets and our shapes, under names like `syn_b1_test`.

    Nothing is drawn if the user brings training or test images.
    """
    if "train" in own.own or "test" in own.own:
        return {}
    generators: dict[str, Callable[..., ImageSet]] = {
        name: partial(synthetic_images, band) for band, name in enumerate(DATASETS, start=1)
    }
    generators["shapes"] = shape_images
    images_per_class = {"train": settings.train_per_class, "test": settings.test_per_class}
    return {
        f"{name}_{part}": generate(count, part, settings.seed)
        for name, generate in generators.items()
        for part, count in images_per_class.items()
    }


def choose_images(own: ImageSets, drawn: dict[str, ImageSet], dataset: str) -> ImageSets:
    """Return the user's images, with the built-in `dataset` added if any were `drawn`."""
    if not drawn:
        return own
    return own.having(train=drawn[f"{dataset}_train"], test=drawn[f"{dataset}_test"])


def plant_shortcuts(images: ImageSets, settings: PlantingSettings) -> ImageSets:
    """Return the images with any shortcuts planted in the training and test sets.

    The test images without them are kept as the part `unplanted`, to show what they cost.
    """
    if not settings.plants:
        return images
    parts = images.some("train", "test")
    made = {part: planted(source, settings, part) for part, source in parts.items()}
    if "test" in parts:
        made["unplanted"] = planted(parts["test"], settings.changed({"plants": ()}), "test")
    return images.having(**made)
