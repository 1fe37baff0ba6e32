"""The steps that measure recall on shifted images, and the Fourier heat maps."""

from dataclasses import replace

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.heat_maps import black_to_white, default_norm, heat_map
from freq_shortcuts.auditing.planning import Plan, recall_rows
from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.schemas import RECALL
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.planting import PlantingSettings, planted
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.binding import Binding, prepared
from freq_shortcuts.models.classifier import Model
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import margins

_MOST_SHIFTED = 1000  # images a class


def check_shifted(source: ImageSource, audited: tuple[str, ...], name: str) -> None:
    """A set may lack some of the `audited` classes, but may have no others."""
    if unknown := [c for c in source.class_names if c not in audited]:
        raise InputError(
            f"The {name} images have classes that the audited ones lack: {listing(unknown)}. "
            f"Name them as those are ({listing(audited, 3)})."
        )


def hits(evaluator: Evaluator, images: ImageSet, label: int) -> int:
    return int((margins(evaluator.clean(images), label) > 0).sum())


def rate_shifted_images(
    runner: JobRunner,
    classifier: Model,
    binding: Binding,
    shifted_images: ImageSource | None,
    unplanted_images: ImageSource | None,
    planting: PlantingSettings,
) -> pd.DataFrame:
    """The user's shifted images, and where shortcuts were planted, the images without them."""
    sources = {} if shifted_images is None else {"shifted": shifted_images}
    if planting.plants and unplanted_images is not None:
        sources["unplanted"] = planted(unplanted_images, planting.changed({"plants": ()}), "test")
    names, rows = binding.class_names, []
    for name, source in sources.items():
        check_shifted(source, names, name)
        source = binding.read(source.subset(sample_each_class(source.labels, _MOST_SHIFTED)))
        few = prepared(classifier, source)
        labels = torch.tensor([names.index(c) for c in source.class_names])[few.labels]
        images = replace(few, labels=labels, class_names=names)

        def count(label: int, images: ImageSet = images) -> int:
            own = images.of_class(label)
            return runner.run(hits, own, label) if len(own) else 0

        rows += recall_rows(name, images, runner.each_class(count, f"Rating the {name} images"))
    return RECALL.of(rows)


def draw_heat_maps(
    runner: JobRunner,
    held_out_images: ImageSet,
    plan: Plan,
    heat_maps: bool | None,
    heat_map_norm: float | None,
    seed: int,
) -> Tensor | None:
    if not heat_maps:
        return None
    norm = heat_map_norm or default_norm(*held_out_images.shape[1:]) * black_to_white(
        held_out_images
    )

    def draw(label: int) -> Tensor:
        return heat_map(runner, held_out_images.of_class(label), label, norm, plan.budget, seed)

    return torch.stack(runner.each_class(draw, "Fourier heat maps"))
