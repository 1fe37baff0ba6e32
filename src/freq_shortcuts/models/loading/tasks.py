"""What a model takes from the images: a probe's examples, or a prompt's classes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.images.copies import copies_among, thumbnails_of, units_of
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.sampling import halve_by_group, sample_of, unsplit
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.progress import say_once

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
        if (given := self.training) is None:
            return self.images.subset(_halves(self.images, self.seed)[0])
        if shared := set(getattr(given, "paths", ())) & set(getattr(self.images, "paths", ())):
            raise InputError(
                f"{len(shared)} of the images are training images too. Leave out train_images, and "
                "the probe is fitted on a half that the audit leaves out."
            )
        given = given.subset(sample_of(given.labels, given.groups, _FITTED_A_CLASS, self.seed))
        if not len(self.images.labels) or not (seen := _also_among(given, self.images)).any():
            return given
        if len(given.labels[~seen].unique()) < len(given.class_names):
            raise InputError(
                "A class's training images are all copies of test images, or of the same groups. "
                "Leave out train_images, and the probe is fitted on half of the images."
            )
        say_once(f"The probe leaves out {int(seen.sum())} copies, or group mates, of test images.")
        return given.subset(~seen)


def _also_among(training: ImageSource, test: ImageSource) -> Tensor:
    """bool `[N]`: the `training` images that repeat a `test` image, or are of one's group."""
    seen = copies_among(thumbnails_of(training), thumbnails_of(test))
    names, tested = getattr(training, "group_names", ()), set(getattr(test, "group_names", ()))
    if names and training.groups is not None:
        seen |= torch.tensor([name in tested for name in names])[training.groups]
    return seen


def is_probe(spec: object) -> bool:
    return isinstance(spec, str) and spec.startswith(PROBE)


def is_made_here(spec: object) -> bool:
    """Whether its outputs are the classes of the images, whatever those are."""
    return isinstance(spec, str) and spec.startswith((PROBE, ZERO_SHOT))


def unfitted_half(images: ImageSource, seed: int) -> ImageSource:
    """What is left to audit, where a probe has no training images of its own."""
    return images.subset(_halves(images, seed)[1])


def _halves(images: ImageSource, seed: int) -> tuple[Tensor, Tensor]:
    """The rows to fit on, and those to audit. No group or picture is in both."""
    rows = sample_of(images.labels, images.groups, 2 * _FITTED_A_CLASS, seed)
    sample = thumbnails_of(images.subset(rows))
    units = units_of(sample)
    units = torch.arange(len(rows)) if units is None else units
    half = halve_by_group(sample.labels, units, "probe", seed)
    if unsplit(sample.labels, half).any():
        raise InputError(
            "A class has too few different images or groups to fit a probe on half of them. Add "
            "more, or set train_images (--train-images)."
        )
    return rows[half], rows[~half]
