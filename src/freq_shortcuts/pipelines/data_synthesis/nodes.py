"""Nodes that draw, choose and plant images."""

from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.planting import PlantingSettings, planted
from freq_shortcuts.images.shapes import shape_images
from freq_shortcuts.images.synthetic import DATASETS, SynthesisSettings, synthetic_images

BUILT_IN = (*DATASETS, "shapes")


def draw_dataset(settings: SynthesisSettings, *, band: int) -> tuple[ImageSet, ImageSet]:
    return (
        synthetic_images(band, settings.train_per_class, "train", settings.seed),
        synthetic_images(band, settings.test_per_class, "test", settings.seed),
    )


def draw_shapes(settings: SynthesisSettings) -> tuple[ImageSet, ImageSet]:
    return (
        shape_images(settings.train_per_class, "train", settings.seed),
        shape_images(settings.test_per_class, "test", settings.seed),
    )


def choose_dataset(name: str, *candidates: ImageSet) -> ImageSet:
    return candidates[BUILT_IN.index(name)]


def plant(
    images: ImageSource, settings: PlantingSettings, *, part: str
) -> tuple[ImageSource, list[ImageSet]]:
    """The images that the study goes on with, and the same again if they hold a plant."""
    if not settings.plants:
        return images, []
    result = planted(images, settings, part)
    return result, [result]
