"""A model bound to the images that it is examined on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from freq_shortcuts.images.bands import UnfitPicture, check_bands
from freq_shortcuts.images.decoding import AS_SHOWN, Reading
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.models.class_map import ClassMap
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.evaluator import ComputeSettings, Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.readings import best_reading
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.tables import normalise_name

Among = Literal["mapped", "all"]
_SAMPLE = 4


@dataclass(frozen=True, eq=False)
class Binding(Record):
    """Each class's output, a `sample` of inputs, and what a result says `about` the model.

    `reading` is how the model wants files read, and `remarks` say why.
    """

    class_names: tuple[str, ...]
    display_names: list[str]  # each with the model's own word for its output, if that differs
    outputs: list[int]
    among_all: bool
    sample: Tensor
    about: dict[str, Any]
    reading: Reading = AS_SHOWN
    remarks: tuple[str, ...] = ()

    def read(self, images: ImageSource) -> ImageSource:
        return replace(images, reading=self.reading) if isinstance(images, ImageFiles) else images


# The steps of a run share a binding, and so one fast copy of the model and one cluster.
_RUNNERS: WeakKeyDictionary[Binding, JobRunner] = WeakKeyDictionary()


def prepared(model: Model, images: ImageSource) -> ImageSet:
    if isinstance(images, ImageSet) and images.normalised:
        return images
    if not isinstance(model, Classifier):
        raise InputError(
            "A plain model doesn't say how to preprocess pictures. Pass the tensor that it takes, "
            "or preprocessing=dict(size=..., mean=..., std=...) or dict(transform=...)."
        )
    if model.preprocessing.channels == 1 and not isinstance(images, ImageSet):
        _check_grey_or_colour(images)
    return images.prepared(model.preprocessing)


def _check_grey_or_colour(images: ImageSource) -> None:
    """The one channel that a multi-band picture can give is a preview, and no model's input."""
    if shape := images.subset(torch.arange(len(images.labels))[:1]).native_shape():
        try:
            check_bands(shape[0], 1)
        except UnfitPicture as error:
            raise InputError(f"The first image doesn't fit the model. {error}") from None


def bind_model_to_images(
    classifier: Model,
    images: ImageSource,
    class_map: ClassMap | None = None,
    predict_among: Among = "mapped",
    compute: ComputeSettings | None = None,
) -> Binding:
    """Check that the model runs on the images and that their classes match its outputs."""
    names, among_all = images.class_names, predict_among == "all"
    if predict_among not in ("mapped", "all"):
        raise InputError(f"predict_among is '{predict_among}'. Use 'mapped' or 'all'.")
    if len(names) < 2 and not among_all:
        raise InputError("The images are all of one class. Add another, or set predict_among=all.")
    spread = torch.linspace(0, len(images.labels) - 1, _SAMPLE).long().unique()
    sample = prepared(classifier, images.subset(spread)).inputs()
    evaluator = Evaluator(classifier, sample, names, class_map, among_all, compute, images.order)
    model = evaluator.runnable
    if model.kind != "logits" and not (model.single or evaluator.settings.output_kind):
        kind = "probabilities" if model.kind == "probabilities" else "a sigmoid probability each"
        say(f"The model's outputs are taken as {kind}. If they aren't, set compute.output_kind.")
    known, shown = classifier if isinstance(classifier, Classifier) else None, []
    for name, output in zip(names, evaluator.outputs, strict=True):
        aliases = known.output_names[output] if known and known.output_names else (name,)
        words = aliases[1:] or aliases
        shown.append(
            name if normalise_name(name) in map(normalise_name, words) else f"{name} ({words[0]})"
        )
    about = {
        "model": known.name if known else type(classifier).__name__,
        "preprocessing": known and known.preprocessing.in_words(),
        "weights_fingerprint": known and known.fingerprint(),
        "device": evaluator.device.type,
        "outputs": evaluator.outputs,
        "output_kind": model.kind,
        "predict_among": predict_among,
        "label_threshold": getattr(known.module if known else classifier, "label_threshold", None),
    }
    reading, remarks = AS_SHOWN, list[str]()
    if known and isinstance(images, ImageFiles):
        reading, remarks = best_reading(images, known.preprocessing, evaluator)
    binding = Binding(
        names, shown, evaluator.outputs, among_all, sample, about, reading, (*remarks,)
    )
    _RUNNERS[binding] = JobRunner(evaluator)
    return binding


@contextmanager
def running(
    classifier: Model, binding: Binding, compute: ComputeSettings | None = None, local: bool = False
) -> Iterator[JobRunner]:
    """The runner of a bound model. With `local`, no cluster is started for it."""
    if binding not in _RUNNERS:
        mapping = (binding.class_names, binding.outputs, binding.among_all)
        evaluator = Evaluator(classifier, binding.sample, *mapping, compute)
        _RUNNERS.setdefault(binding, JobRunner(evaluator))
    with (runner := _RUNNERS[binding]).turn:
        try:
            if not local:
                runner.connect()
            yield runner
        except BaseException:
            runner.close()
            raise


def leave_cluster(binding: Binding) -> None:
    if binding in _RUNNERS:
        _RUNNERS[binding].close()
