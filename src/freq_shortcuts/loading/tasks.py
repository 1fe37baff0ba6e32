"""What a model takes from the images: a probe's examples, a prompt's classes, or one label."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.labelling import ClassOrder
from freq_shortcuts.images.sampling import halve_by_group, sample_of, unsplit
from freq_shortcuts.models.acceleration import runnable
from freq_shortcuts.models.binding import prepared
from freq_shortcuts.models.class_map import ClassMap, class_outputs
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.outputs import output_matrix

PROBE, ZERO_SHOT = "probe:", "zero-shot:"
_FITTED_A_CLASS = 500


@dataclass(frozen=True)
class Task:
    """The `images` to examine, and any `training` images of the same classes."""

    images: ImageSource
    training: ImageSource | None = None
    seed: int = 0
    device: str = "auto"

    def examples(self) -> ImageSource:
        """What a probe is fitted on."""
        given = self.training
        if given is None:
            given = self.images.subset(_fitted_half(self.images, self.seed))
        elif shared := set(getattr(given, "paths", ())) & set(getattr(self.images, "paths", ())):
            raise InputError(
                f"{len(shared)} of the images are training images too. Leave out train_images, and "
                "the probe is fitted on a half that the audit leaves out."
            )
        return given.subset(sample_of(given.labels, given.groups, _FITTED_A_CLASS, self.seed))


def is_probe(spec: object) -> bool:
    return isinstance(spec, str) and spec.startswith(PROBE)


def is_made_here(spec: object) -> bool:
    """Whether its outputs are the classes of the images, whatever those are."""
    return isinstance(spec, str) and spec.startswith((PROBE, ZERO_SHOT))


def unfitted_half(images: ImageSource, seed: int) -> ImageSource:
    """What is left to audit, where a probe has no training images of its own."""
    return images.subset(~_fitted_half(images, seed))


def _fitted_half(images: ImageSource, seed: int) -> Tensor:
    groups = torch.arange(len(images.labels)) if images.groups is None else images.groups
    half = halve_by_group(images.labels, groups, "probe", seed)
    if unsplit(images.labels, half).any():
        raise InputError(
            "A class has too few images or groups to fit a probe on half of them. Add more, or "
            "set train_images (--train-images)."
        )
    return half


class _OneOutput(nn.Module):
    def __init__(self, model: Model, output: int) -> None:
        super().__init__()
        self.model, self.output = model, output

    def extra_repr(self) -> str:
        return f"output={self.output}"

    def forward(self, images: Tensor) -> Tensor:
        return output_matrix(self.model(images), len(images))[:, self.output, None]


def one_label(
    model: Model, images: ImageSource, labels: tuple[str, ...], class_map: ClassMap | None
) -> Model:
    """Of a multi-label model, the output for that of the `labels` which `images` are about."""
    label, sample = images.class_names[1], prepared(model, images.subset(torch.tensor([0, -1])))[:]
    whole = runnable(model, sample, "cpu")
    if whole.kind == "probabilities":
        raise InputError(
            "The images can have several labels, but the model's outputs sum to 1. Give a model "
            "with a logit or a sigmoid for each label."
        )
    outputs = 1 if whole.single else whole(sample).shape[1]
    names, place = getattr(model, "output_names", ()), labels.index(label)
    if class_map is None or isinstance(class_map, Mapping | str | os.PathLike):
        order = ClassOrder((place,), len(labels))
        (output,) = class_outputs([label], outputs, names, class_map, order)
    else:
        output = class_outputs(labels, outputs, names, class_map)[place]
    if not isinstance(model, Classifier):
        part = _OneOutput(model, output)
        return part if isinstance(model, nn.Module) else part.forward
    return Classifier(
        _OneOutput(model.module, output),
        model.preprocessing,
        f"{model.name}, output {output}",
        from_library=model.code_is_known,
        origin=fingerprint(model.origin, output),
    )
