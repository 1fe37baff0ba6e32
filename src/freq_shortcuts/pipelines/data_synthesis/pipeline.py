from functools import partial, update_wrapper

from kedro.pipeline import Node, Pipeline

from freq_shortcuts.images.synthetic import DATASETS
from freq_shortcuts.pipelines.data_synthesis.nodes import (
    BUILT_IN,
    choose_dataset,
    draw_dataset,
    draw_shapes,
    plant,
)


def _synthetic(band: int) -> Pipeline:
    draw = update_wrapper(partial(draw_dataset, band=band), draw_dataset)
    name, parts = DATASETS[band - 1], ["train", "test"]
    return Pipeline(
        [Node(draw, "params:synthesis", parts, name="draw_dataset")],
        namespace=name,
        outputs={part: f"{name}_{part}" for part in parts},
        parameters="params:synthesis",
    )


def _study_images(part: str, name: str) -> Pipeline:
    candidates = [f"{dataset}_{part}" for dataset in BUILT_IN]
    return Pipeline(
        [
            Node(
                choose_dataset,
                ["params:dataset", *candidates],
                f"unplanted_{name}",
                name=f"choose_{name}",
            ),
            Node(
                update_wrapper(partial(plant, part=part), plant),
                [f"unplanted_{name}", "params:planting"],
                [name, f"planted_{part}_files"],
                name=f"plant_in_{name}",
            ),
        ]
    )


def create_pipeline() -> Pipeline:
    synthetic = [_synthetic(band) for band in (1, 2, 3, 4)]
    shapes = Node(
        draw_shapes, "params:synthesis", ["shapes_train", "shapes_test"], name="draw_shapes"
    )
    return Pipeline(
        [
            *synthetic,
            shapes,
            _study_images("train", "train_images"),
            _study_images("test", "images"),
        ]
    )
