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

_PROBED_IMAGES = 8  # from all over the source, which show what kind of outputs the model has


@dataclass(frozen=True)
class _Pick:
    """This is a model with one output, which is one of those of a multi-label model.

    Attributes:
        model: the multi-label model.
        output: the number of the output that is kept.
        kind: what the outputs are. A logit stays a logit, and a sigmoid a sigmoid.
        offset: the logit above which the label is present. It is moved to a probability of 0.5.
    """

    model: Model
    output: int
    kind: Kind
    offset: float

    @property
    def label_threshold(self) -> float:
        """The multi-label model's probability above which the label is present."""
        return _sigmoid(self.offset)

    def __call__(self, images: Tensor) -> Tensor:
        return self.of(self.model(images), len(images))

    def of(self, answers: object, count: int) -> Tensor:
        """Return `[count, 1]`: the one output, from the model's `answers` to `count` images."""
        values = output_matrix(answers, count)[:, self.output, None]
        at_least_float32 = torch.promote_types(values.dtype, torch.float32)
        logit = as_logits(values.to(at_least_float32), self.kind) - self.offset
        return logit if self.kind == "logits" else logit.sigmoid()


class _PickingModule(nn.Module):
    """This is a `_Pick` as a module, so that its model can be copied and moved to a device."""

    def __init__(self, pick: _Pick) -> None:
        super().__init__()
        self.model = pick.model
        self.pick = pick
        self.label_threshold = pick.label_threshold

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
    """Return a model with one output, for the label that the two classes of `images` are about.

    The label is present above the user's threshold, or else above the best on the search images.

    Args:
        model: has a logit or a sigmoid for each label.
        images: in two classes: without the label, and with it.
        class_map: the labels' outputs, if the user has given them.
        audit: has any `label_threshold`, and says which images are searched.
        compute: where and how the model is run.
        seed: the audit's, so that the search images are the same.
    """
    label = images.class_names[1]
    kind, n_outputs = _probe_outputs(model, images, compute)
    output = _output_of_label(model, images, n_outputs, class_map)
    threshold = _given_threshold(audit, label)
    if threshold is not None:
        offset = math.log(threshold / (1 - threshold))
    else:
        unmoved = _with_one_output(model, output, kind, offset=0)
        odds, labels = _search_odds(unmoved, images, audit, compute, seed)
        offset = best_offset(odds, labels)
        say_once(
            f"{label} counts as present above a probability of {_sigmoid(offset):.3g}, "
            "which is best on the search images. label_threshold sets another."
        )
    return _with_one_output(model, output, kind, offset)


def _sigmoid(logit: float) -> float:
    """Return the probability for a `logit`, in a form that can't overflow."""
    return (1 + math.tanh(logit / 2)) / 2


def _probe_outputs(model: Model, images: ImageSource, compute: ComputeSettings) -> tuple[Kind, int]:
    """Return the kind and the number of the model's outputs, and refuse a softmax."""
    rows = torch.linspace(0, len(images.labels) - 1, _PROBED_IMAGES).long().unique()
    sample = prepared(model, images.subset(rows))[:]
    probed = runnable(model, sample, compute.device, compute.output_kind)
    is_single_label = getattr(model, "exclusive", False) and not compute.output_kind
    if probed.kind == "probabilities" or is_single_label:
        sign = "its problem_type is single-label" if is_single_label else "its outputs sum to 1"
        raise InputError(
            f"The images can have several labels, but the model is a softmax: {sign}. Give a model "
            "with a logit or a sigmoid for each label, or if it has, set output_kind."
        )
    with torch.no_grad():
        n_outputs = 1 if probed.single else probed(sample).shape[1]
    return probed.kind, n_outputs


def _output_of_label(
    model: Model, images: ImageSource, n_outputs: int, class_map: ClassMap | None
) -> int:
    """Return the number of the model's output for the one label that the `images` are about.

    A `class_map` that is a list has an output for every label of the images' source, in their
    order. Otherwise only this label has to be found, as a class would be: in a mapping or a file,
    among the outputs' names, or by its place among the source's labels.
    """
    assert images.order
    label = images.class_names[1]
    all_labels = images.order.labels
    output_names = getattr(model, "output_names", ())

    if class_map is not None and not isinstance(class_map, Mapping | str | os.PathLike):
        listed_outputs = list(class_map)
        labels = _labels_with_an_output(all_labels, label, len(listed_outputs))
        place = labels.index(label)
        return class_outputs(labels, n_outputs, output_names, listed_outputs)[place]

    labels = _labels_with_an_output(all_labels, label, n_outputs)
    place = labels.index(label)
    # Labels such as 3, 7 and 12, which are not as many as the outputs, are the outputs' numbers.
    labels_are_outputs = all(map(str.isdecimal, labels)) and len(labels) != n_outputs
    if labels_are_outputs:
        order = ClassOrder(places=(int(label),))
    else:
        order = ClassOrder(places=(place,), total=len(labels))
    return class_outputs([label], n_outputs, output_names, class_map, order)[0]


def _labels_with_an_output(labels: tuple[str, ...], audited: str, count: int) -> tuple[str, ...]:
    """Return those of a source's `labels` that the model is taken to have an output for.

    If the labels are as many as its outputs, which are `count`, that is all of them. Otherwise a
    label such as `No Finding` is taken to have none, unless it is itself the `audited` one.
    """
    if len(labels) != count and audited in real_labels(labels):
        return real_labels(labels)
    return labels


def _given_threshold(audit: AuditSettings, label: str) -> float | None:
    """Return the probability that the user has set for this `label` or for all, if there is one."""
    given = audit.label_threshold
    if not isinstance(given, Mapping):
        return given
    by_label = {normalise_name(name): threshold for name, threshold in given.items()}
    return by_label.get(normalise_name(label))


def _with_one_output(model: Model, output: int, kind: Kind, offset: float) -> Model:
    """Return the `model` with only one `output`, which says "present" above the logit `offset`.

    A `Classifier` stays a `Classifier`, a module a module, and a function a function.
    """
    if isinstance(model, Classifier):
        return Classifier(
            _PickingModule(_Pick(model.module, output, kind, offset)),
            model.preprocessing,
            f"{model.name}, output {output}",
            from_library=model.code_is_known,
            origin=fingerprint(model.origin, output),
        )
    pick = _Pick(model, output, kind, offset)
    return _PickingModule(pick) if isinstance(model, nn.Module) else pick


def _search_odds(
    model: Model, images: ImageSource, audit: AuditSettings, compute: ComputeSettings, seed: int
) -> tuple[Tensor, Tensor]:
    """Return the logits and the classes of the images that the audit will search, and not rate."""
    bound = bind_model_to_images(model, images, compute=compute)
    with bound.running(local=True) as runner:
        per_class = images_per_class(runner.evaluator, audit)
        sample = AuditSample.draw(images, bound.prepare, per_class, seed)
        search, _ = replace(sample, protocol=audit.protocol).halves
        return log_odds(runner.evaluator.clean(search), 1), search.labels


def best_offset(odds: Tensor, labels: Tensor) -> float:
    """Return the threshold on the logit with the best balanced accuracy, or 0 if 0 does as well.

    `odds [N]` are the images' logits, and `labels [N]` are 1 where the label is present, else 0.
    """
    values = odds.unique()
    midpoints = (values[1:] + values[:-1]) / 2
    thresholds = torch.cat([values.new_zeros(1), midpoints])  # 0 is first, so that it wins a tie
    says_present = odds > thresholds[:, None]
    true_positive_rate = says_present[:, labels == 1].double().mean(1)
    false_positive_rate = says_present[:, labels == 0].double().mean(1)
    youden_index = (true_positive_rate - false_positive_rate).nan_to_num()
    return float(thresholds[youden_index.argmax()])
