"""A model bound to the images that it is examined on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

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
_SAMPLED_INPUTS = 4  # enough to check a model on, and few enough to store


@dataclass(frozen=True)
class ModelDescription(Record):
    """What a result records about its model.

    Attributes:
        model: its name.
        preprocessing: in words, or None where the user gave the model's inputs.
        weights_fingerprint: None for a plain function, whose weights are hidden.
        device: the type of the device that it ran on.
        outputs: each class's output.
        output_kind: whether the outputs are logits or probabilities.
        predict_among: whether the outputs that no class maps to compete too.
        label_threshold: for one label of a multi-label model, the probability that means present.
    """

    model: str
    preprocessing: Any
    weights_fingerprint: str | None
    device: str
    outputs: list[int]
    output_kind: str
    predict_among: str
    label_threshold: float | None


@dataclass(frozen=True, eq=False)
class Binding(Record):
    """What was found out by trying a model on the images. A pipeline stores it.

    Attributes:
        class_names: by label.
        display_names: each with the model's own word for its output, if that differs.
        description: for the result.
        sample: a few inputs, on which the model is checked when it is set up.
        reading: how the model wants files read.
        remarks: sentences that say why the files are read so.
    """

    class_names: tuple[str, ...]
    display_names: list[str]
    description: ModelDescription
    sample: Tensor
    reading: Reading = AS_SHOWN
    remarks: tuple[str, ...] = ()


class BoundModel:
    """A classifier with its preprocessing, its class mapping, and the means to run it.

    The steps of a run share one, and so one fast copy of the model and one cluster.

    Args:
        classifier: the model.
        binding: its classes, and how it wants its images.
        compute: where and how it is run.
        evaluator: one that is set up already. By default it is made when it is first needed.
    """

    def __init__(
        self,
        classifier: Model,
        binding: Binding,
        compute: ComputeSettings,
        evaluator: Evaluator | None = None,
    ) -> None:
        self.classifier = classifier
        self.binding = binding
        self.compute = compute
        self._runner = JobRunner(evaluator) if evaluator else None
        self._setting_up = threading.Lock()

    @property
    def class_names(self) -> tuple[str, ...]:
        """The names of the classes, by label."""
        return self.binding.class_names

    def read(self, images: ImageSource) -> ImageSource:
        """Return the images, with any files set to be decoded as the model wants them."""
        if isinstance(images, ImageFiles):
            return replace(images, reading=self.binding.reading)
        return images

    def prepare(self, images: ImageSource) -> ImageSet:
        """Return the images, decoded and preprocessed for the model."""
        return prepared(self.classifier, self.read(images))

    def evaluator_of(self, model: Model, compute: ComputeSettings) -> Evaluator:
        """Return an evaluator of another `model` with the same outputs, such as a copy."""
        description = self.binding.description
        among_all = description.predict_among == "all"
        sample = self.binding.sample
        return Evaluator(model, sample, self.class_names, description.outputs, among_all, compute)

    @contextmanager
    def running(self, local: bool = False) -> Iterator[JobRunner]:
        """Yield the runner of the model's jobs. With `local`, no cluster is started for it."""
        with self._setting_up:
            if self._runner is None:
                self._runner = JobRunner(self.evaluator_of(self.classifier, self.compute))
        with self._runner.turn:
            try:
                if not local:
                    self._runner.connect()
                yield self._runner
            except BaseException:
                self._runner.close()
                raise

    def leave_cluster(self) -> None:
        """Close any cluster. A further job starts it again."""
        if self._runner:
            self._runner.close()


def prepared(model: Model, images: ImageSource) -> ImageSet:
    """Return the images as the model's inputs. Those that are inputs already stay as they are."""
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
    """Refuse multi-band images, whose one channel is only a preview, and no model's input."""
    first = images.subset(torch.arange(len(images.labels))[:1])
    if shape := first.native_shape():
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
) -> BoundModel:
    """Return the bound model, after checking that it runs on the images and knows their classes."""
    if predict_among not in ("mapped", "all"):
        raise InputError(f"predict_among is '{predict_among}'. Use 'mapped' or 'all'.")
    names = images.class_names
    among_all = predict_among == "all"
    if len(names) < 2 and not among_all:
        raise InputError("The images are all of one class. Add another, or set predict_among=all.")
    spread_out = torch.linspace(0, len(images.labels) - 1, _SAMPLED_INPUTS).long().unique()
    sample = prepared(classifier, images.subset(spread_out)).inputs()
    evaluator = Evaluator(classifier, sample, names, class_map, among_all, compute, images.order)
    _say_output_kind(evaluator)
    binding = Binding(
        class_names=names,
        display_names=_display_names(classifier, names, evaluator.outputs),
        description=_description(classifier, evaluator, predict_among),
        sample=sample,
    )
    if isinstance(classifier, Classifier) and isinstance(images, ImageFiles):
        reading, remarks = best_reading(images, classifier.preprocessing, evaluator)
        binding = replace(binding, reading=reading, remarks=tuple(remarks))
    return BoundModel(classifier, binding, evaluator.settings, evaluator)


def _say_output_kind(evaluator: Evaluator) -> None:
    """Tell the user if the outputs are taken for probabilities, since that was a guess."""
    model = evaluator.runnable
    if model.kind == "logits" or model.single or evaluator.settings.output_kind:
        return
    kind = "probabilities" if model.kind == "probabilities" else "a sigmoid probability each"
    say(f"The model's outputs are taken as {kind}. If they aren't, set compute.output_kind.")


def _display_names(classifier: Model, names: tuple[str, ...], outputs: list[int]) -> list[str]:
    """Return names such as "n01440764 (tench)", where the model has a word of its own."""
    if not isinstance(classifier, Classifier) or not classifier.output_names:
        return list(names)
    shown = []
    for name, output in zip(names, outputs, strict=True):
        aliases = classifier.output_names[output]
        words = aliases[1:] or aliases  # the first of several aliases is an id
        is_same = normalise_name(name) in map(normalise_name, words)
        shown.append(name if is_same else f"{name} ({words[0]})")
    return shown


def _description(classifier: Model, evaluator: Evaluator, predict_among: Among) -> ModelDescription:
    description = ModelDescription(
        model=type(classifier).__name__,
        preprocessing=None,
        weights_fingerprint=None,
        device=evaluator.device.type,
        outputs=evaluator.outputs,
        output_kind=evaluator.runnable.kind,
        predict_among=predict_among,
        label_threshold=getattr(classifier, "label_threshold", None),
    )
    if not isinstance(classifier, Classifier):
        return description
    return replace(
        description,
        model=classifier.name,
        preprocessing=classifier.preprocessing.in_words(),
        weights_fingerprint=classifier.fingerprint(),
        label_threshold=getattr(classifier.module, "label_threshold", None),
    )
