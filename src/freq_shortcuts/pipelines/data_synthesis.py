"""The synthetic datasets, and shortcuts planted in any images."""

from functools import partial

from kedro.pipeline import Pipeline

from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.planting import PlantingSettings, planted
from freq_shortcuts.images.shapes import shape_images
from freq_shortcuts.images.synthetic import DATASETS, SynthesisSettings, synthetic_images
from freq_shortcuts.pipelines.wiring import node

BUILT_IN = (*DATASETS, "shapes")


def draw_dataset(settings: SynthesisSettings, *, name: str) -> list[ImageSet]:
    draw = shape_images if name == "shapes" else partial(synthetic_images, BUILT_IN.index(name) + 1)
    train = draw(settings.train_per_class, "train", settings.seed)
    return [train, draw(settings.test_per_class, "test", settings.seed)]


def choose_dataset(name: str, *candidates: ImageSet) -> ImageSet:
    return candidates[BUILT_IN.index(name)]


def plant(
    images: ImageSource, settings: PlantingSettings, *, part: str
) -> tuple[ImageSource, ImageSet | None]:
    """The images that the study goes on with, and the same again if they hold a plant."""
    result = planted(images, settings, part) if settings.plants else None
    return result or images, result


def create_pipeline() -> Pipeline:
    nodes = []
    for name in BUILT_IN:
        draw, parts = partial(draw_dataset, name=name), f"{name}_train {name}_test"
        nodes.append(node(draw, "params:synthesis", parts, f"draw_{name}"))
    for part, name in (("train", "train_images"), ("test", "images")):
        candidates = " ".join(f"{dataset}_{part}" for dataset in BUILT_IN)
        plain, made = f"unplanted_{name}", f"{name} planted_{part}_files"
        nodes += [
            node(choose_dataset, f"params:dataset {candidates}", plain, f"choose_{name}"),
            node(partial(plant, part=part), f"{plain} params:planting", made, f"plant_in_{name}"),
        ]
    return Pipeline(nodes)
