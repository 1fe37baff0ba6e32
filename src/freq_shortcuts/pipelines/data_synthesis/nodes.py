"""The nodes of the pipeline `data_synthesis`."""

from freq_shortcuts.images.built_in import GENERATORS
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.planting import PlantingSettings, planted
from freq_shortcuts.images.synthetic import SynthesisSettings


def draw_datasets(own: ImageSets, settings: SynthesisSettings) -> dict[str, ImageSet]:
    """Return the paper's four synthetic datasets and our shapes, under names like `syn_b1_test`.

    Nothing is drawn if the user brings training or test images.
    """
    if "train" in own.own or "test" in own.own:
        return {}
    images_per_class = {"train": settings.train_per_class, "test": settings.test_per_class}
    return {
        f"{name}_{part}": generate(count, part, settings.seed)
        for name, generate in GENERATORS.items()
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
