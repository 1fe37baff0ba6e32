"""What a model takes from the images: a probe's examples, or a prompt's classes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.images.copies import copies_among, thumbnails_of, units_of
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.sampling import halve_by_group, sample_of, unsplit
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.progress import say_once

# How the names of these two kinds of models start.
PROBE = "probe:"
ZERO_SHOT = "zero-shot:"
_EXAMPLES_PER_CLASS = 500  # the size of the sample that a probe is fitted on; a round figure


@dataclass(frozen=True)
class Task:
    """A task holds the images from which a probe or a zero-shot model is made.

    Attributes:
        images: The images to examine.
        training: Any training images of the same classes.
        seed: It decides which images a probe is fitted on.
        device: Where a probe's features are computed.
    """

    images: ImageSource
    training: ImageSource | None = None
    seed: int = 0
    device: str = "auto"

    def examples(self) -> ImageSource:
        """Return the images that a probe is fitted on.

        They are a sample of the training images, without those that would leak a test image. If
        there are no training images, they are a half of the images to examine.
        """
        if self.training is None:
            fitted_rows, _ = _halves(self.images, self.seed)
            return self.images.subset(fitted_rows)
        _check_no_shared_files(self.training, self.images)
        rows = sample_of(self.training.labels, self.training.groups, _EXAMPLES_PER_CLASS, self.seed)
        sample = self.training.subset(rows)
        if len(self.images.labels) == 0:
            return sample
        leaks = _leaks(sample, self.images)
        if not leaks.any():
            return sample
        if len(sample.labels[~leaks].unique()) < len(sample.class_names):
            raise InputError(
                "A class's training images are all copies of test images, or of the same groups. "
                "Leave out train_images, and the probe is fitted on half of the images."
            )
        say_once(f"The probe leaves out {int(leaks.sum())} copies, or group mates, of test images.")
        return sample.subset(~leaks)


def _check_no_shared_files(training: ImageSource, test: ImageSource) -> None:
    """Refuse training images whose files are among the test images too."""
    training_paths = set(getattr(training, "paths", ()))
    test_paths = set(getattr(test, "paths", ()))
    if shared := training_paths & test_paths:
        raise InputError(
            f"{len(shared)} of the images are training images too. Leave out train_images, and "
            "the probe is fitted on a half that the audit leaves out."
        )


def _leaks(training: ImageSource, test: ImageSource) -> Tensor:
    """Return which `training` images repeat a `test` image or share its group, as bool `[N]`."""
    leaks = copies_among(thumbnails_of(training), thumbnails_of(test))
    training_groups = getattr(training, "group_names", ())
    test_groups = set(getattr(test, "group_names", ()))
    if training_groups and training.groups is not None:
        is_test_group = torch.tensor([name in test_groups for name in training_groups])
        leaks |= is_test_group[training.groups]
    return leaks


def is_probe(spec: object) -> bool:
    """Return whether `spec` names a linear probe, such as `probe:timm:resnet18`."""
    return isinstance(spec, str) and spec.startswith(PROBE)


def is_made_here(spec: object) -> bool:
    """Return whether `spec` names a probe or a zero-shot model.

    The outputs of such a model are the classes of the images, whatever those are.
    """
    return isinstance(spec, str) and spec.startswith((PROBE, ZERO_SHOT))


def unfitted_half(images: ImageSource, seed: int) -> ImageSource:
    """Return the images that are left to audit, where a probe has no training images of its own."""
    _, audited_rows = _halves(images, seed)
    return images.subset(audited_rows)


def _halves(images: ImageSource, seed: int) -> tuple[Tensor, Tensor]:
    """Return the rows to fit a probe on, and those to audit. No group or picture is in both."""
    rows = sample_of(images.labels, images.groups, 2 * _EXAMPLES_PER_CLASS, seed)
    sample = thumbnails_of(images.subset(rows))
    units = units_of(sample)  # the images of a unit, such as a group or copies, stay together
    if units is None:
        units = torch.arange(len(rows))
    is_fitted = halve_by_group(sample.labels, units, "probe", seed)
    if unsplit(sample.labels, is_fitted).any():
        raise InputError(
            "A class has too few different images or groups to fit a probe on half of them. Add "
            "more, or set train_images (--train-images)."
        )
    return rows[is_fitted], rows[~is_fitted]
