"""A model bound to the images that it is examined on."""

from dataclasses import dataclass

import torch

from freq_shortcuts.auditing.settings import Among
from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.tables import plain
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.models.class_map import ClassMap
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.evaluator import ComputeSettings, Evaluator

_SAMPLE = 4


@dataclass(frozen=True, eq=False)
class Subject:
    model: Model
    images: ImageSource
    evaluator: Evaluator

    def prepared(self, images: ImageSource) -> ImageSet:
        return _prepared(self.model, images)

    def display_names(self) -> list[str]:
        """The classes' names, each with the model's own word for its output if that differs."""
        known = self.model.output_names if isinstance(self.model, Classifier) else ()
        shown = []
        for name, output in zip(self.images.class_names, self.evaluator.outputs, strict=True):
            words = (known[output][1:] or known[output]) if known else (name,)
            shown.append(name if plain(name) in map(plain, words) else f"{name} ({words[0]})")
        return shown


def _prepared(model: Model, images: ImageSource) -> ImageSet:
    if isinstance(images, ImageSet) and images.normalised:
        return images
    if not isinstance(model, Classifier):
        raise InputError(
            "A plain model doesn't say how to preprocess pictures. Pass the tensor that it takes, "
            "or preprocessing=dict(size=..., mean=..., std=...) or dict(transform=...)."
        )
    return images.prepared(model.preprocessing)


def bind(
    model: Model,
    images: ImageSource,
    class_map: ClassMap | None = None,
    predict_among: Among = "mapped",
    compute: ComputeSettings | None = None,
) -> Subject:
    """Check that the model runs on the images and that their classes match its outputs."""
    if predict_among not in ("mapped", "all"):
        raise InputError(f"predict_among is '{predict_among}'. Use 'mapped' or 'all'.")
    if len(images.class_names) < 2 and predict_among == "mapped":
        raise InputError("The images are all of one class. Add another, or set predict_among=all.")
    spread = torch.linspace(0, len(images.labels) - 1, _SAMPLE).long().unique()
    sample = _prepared(model, images.subset(spread)).inputs()
    evaluator = Evaluator(
        model, sample, images.class_names, class_map, predict_among == "all", compute, images.order
    )
    return Subject(model, images, evaluator)
