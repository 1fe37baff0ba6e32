"""Of a multi-label model, the output for one label, and the point at which it says "present"."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.sampling import images_per_class
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.images.flags import real_labels
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.labelling import ClassOrder
from freq_shortcuts.models.acceleration import runnable
from freq_shortcuts.models.binding import bind_model_to_images, prepared
from freq_shortcuts.models.class_map import ClassMap, class_outputs
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.models.outputs import Kind, as_logits, log_odds, output_matrix
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.progress import say_once
from freq_shortcuts.utils.tables import normalise_name

_SAMPLE = 8


@dataclass(frozen=True)
class _Pick:
    """One `output`, moved so that the logit `offset` lies at a probability of 0.5."""

    model: Model
    output: int
    kind: Kind
    offset: float

    @property
    def label_threshold(self) -> float:
        return (1 + math.tanh(self.offset / 2)) / 2

    def __call__(self, images: Tensor) -> Tensor:
        return self.of(self.model(images), len(images))

    def of(self, answers: object, count: int) -> Tensor:
        values = output_matrix(answers, count)[:, self.output, None]
        logit = as_logits(values.to(torch.promote_types(values.dtype, torch.float32)), self.kind)
        return logit - self.offset if self.kind == "logits" else (logit - self.offset).sigmoid()


class _PickingModule(nn.Module):
    def __init__(self, pick: _Pick) -> None:
        super().__init__()
        self.model, self.pick, self.label_threshold = pick.model, pick, pick.label_threshold

    def extra_repr(self) -> str:
        return f"output={self.pick.output}, offset={self.pick.offset}"

    def forward(self, images: Tensor) -> Tensor:
        return self.pick.of(self.model(images), len(images))


def one_label(
    model: Model,
    images: ImageSource,
    class_map: ClassMap | None,
    audit: AuditSettings,
    compute: ComputeSettings,
    seed: int,
) -> Model:
    """A model with one output, for the label that the two classes of `images` are about."""
    spread = torch.linspace(0, len(images.labels) - 1, _SAMPLE).long().unique()
    label, sample = images.class_names[1], prepared(model, images.subset(spread))[:]
    whole = runnable(model, sample, compute.device, compute.output_kind)
    exclusive = getattr(model, "exclusive", False) and not compute.output_kind
    if whole.kind == "probabilities" or exclusive:
        sign = "its problem_type is single-label" if exclusive else "its outputs sum to 1"
        raise InputError(
            f"The images can have several labels, but the model is a softmax: {sign}. Give a model "
            "with a logit or a sigmoid for each label, or if it has, set output_kind."
        )
    with torch.no_grad():
        output = _output(model, images, 1 if whole.single else whole(sample).shape[1], class_map)

    def at(offset: float) -> Model:
        inner = model.module if isinstance(model, Classifier) else model
        pick = _Pick(inner, output, whole.kind, offset)
        if not isinstance(model, Classifier):
            return _PickingModule(pick) if isinstance(model, nn.Module) else pick
        return Classifier(
            _PickingModule(pick),
            model.preprocessing,
            f"{model.name}, output {output}",
            from_library=model.code_is_known,
            origin=fingerprint(model.origin, output),
        )

    given = audit.label_threshold
    if isinstance(given, Mapping):
        given = {normalise_name(name): value for name, value in given.items()}.get(
            normalise_name(label)
        )
    if given is not None:
        return at(math.log(given / (1 - given)))
    offset = best_offset(*_search_odds(at(0), images, audit, compute, seed))
    say_once(
        f"{label} counts as present above a probability of {(1 + math.tanh(offset / 2)) / 2:.3g}, "
        "which is best on the search images. label_threshold sets another."
    )
    return at(offset)


def _output(model: Model, images: ImageSource, count: int, class_map: ClassMap | None) -> int:
    assert images.order
    label, labels = images.class_names[1], images.order.labels
    listed = not (class_map is None or isinstance(class_map, Mapping | str | os.PathLike))
    class_map = list(class_map) if listed else class_map  # type: ignore[arg-type]
    if len(labels) != (len(class_map) if listed else count) and label in real_labels(labels):  # type: ignore[arg-type]
        labels = real_labels(labels)  # the model has no output for `No Finding`
    names, place = getattr(model, "output_names", ()), labels.index(label)
    if listed:
        return class_outputs(labels, count, names, class_map)[place]
    numbered = all(map(str.isdecimal, labels)) and len(labels) != count
    order = ClassOrder((int(label),)) if numbered else ClassOrder((place,), len(labels))
    return class_outputs([label], count, names, class_map, order)[0]


def _search_odds(
    model: Model, images: ImageSource, audit: AuditSettings, compute: ComputeSettings, seed: int
) -> tuple[Tensor, Tensor]:
    """The logits and the classes of the images that the audit will search, and not rate."""
    bound = bind_model_to_images(model, images, compute=compute)
    with bound.running(local=True) as runner:
        per_class = images_per_class(runner.evaluator, audit)
        sample = AuditSample.draw(images, bound.prepare, per_class, seed)
        search = replace(sample, protocol=audit.protocol).halves[0]
        return log_odds(runner.evaluator.clean(search), 1), search.labels


def best_offset(odds: Tensor, labels: Tensor) -> float:
    """The threshold on the logit that gives the best balanced accuracy, or 0 if 0 does as well."""
    values = odds.unique()
    cuts = torch.cat([values.new_zeros(1), (values[1:] + values[:-1]) / 2])
    present = odds > cuts[:, None]
    lead = present[:, labels == 1].double().mean(1) - present[:, labels == 0].double().mean(1)
    return float(cuts[lead.nan_to_num().argmax()])
