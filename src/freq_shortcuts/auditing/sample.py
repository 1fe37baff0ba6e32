"""The images that an audit or an inspection examines, and all that is known of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.independence import IndependentImages
from freq_shortcuts.auditing.recall import CLEAN, recall_table
from freq_shortcuts.auditing.settings import Protocol
from freq_shortcuts.images.confounds import FILE_DIFFERENCES, file_differences
from freq_shortcuts.images.copies import units_of
from freq_shortcuts.images.files import ImageFiles, file_names, other_columns
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.ordering import content_order, ordered_sample, renumbered
from freq_shortcuts.images.sampling import search_half


@dataclass(frozen=True, eq=False)
class AuditSample:
    """A sample of each class, in an order that follows from the images alone.

    Attributes:
        images: decoded. Their `groups` also join copies, and an audit adds the model's `logits`.
        rows: each image's place among those given.
        given_groups: the groups as the user gave them, if there are any.
        files: each image's path, or else its number among those given.
        columns: the other columns of the user's list, such as the source.
        file_differences: the traits in which a class's files stand out.
        skipped: by path, why each unreadable file was left out.
        seed: of the sample, and of every later random choice.
        protocol: whether edits and masks are rated on other images than they are fitted on.
        scale: the size of the files, over the size that they are resized to.
        independent: which of the given images are evidence, where a model is audited.
        warnings: sentences about the images.
        fell_when_mended: whether the images are mended, and the model is at chance on them.
        is_drawn: whether the images are those of a built-in dataset.
    """

    images: ImageSet
    rows: Tensor
    given_groups: Tensor | None
    files: list[str]
    columns: pd.DataFrame
    file_differences: pd.DataFrame
    skipped: dict[str, str]
    seed: int
    protocol: Protocol = "held_out"
    scale: float = 1.0
    independent: IndependentImages | None = None
    warnings: list[str] = field(default_factory=list)
    fell_when_mended: bool = False
    is_drawn: bool = False

    @classmethod
    def draw(
        cls,
        source: ImageSource,
        prepare: Callable[[ImageSource], ImageSet],
        per_class: int,
        seed: int,
        usable: Tensor | None = None,
    ) -> Self:
        """Return a sample of the `source`.

        Args:
            source: the user's images.
            prepare: decodes the chosen ones.
            per_class: the most images of a class.
            seed: of the choice.
            usable: bool, the images that may be chosen. By default all may.
        """
        candidates = torch.arange(len(source.labels))
        if usable is not None:
            candidates = candidates[usable]
        rows = candidates[ordered_sample(source.subset(candidates), per_class, seed)]
        images = prepare(source.subset(rows))
        order = content_order(images)
        rows = rows[order]
        images = images.subset(order)
        images = replace(images, groups=renumbered(images.groups), columns=None)
        chosen = source.subset(rows)
        return cls(
            images=replace(images, groups=units_of(images)),
            rows=rows,
            given_groups=images.groups,
            files=file_names(source, rows),
            columns=other_columns(chosen),
            file_differences=_file_differences(chosen),
            skipped=dict(getattr(source, "skipped", ())),
            seed=seed,
        )

    @property
    def halves(self) -> tuple[ImageSet, ImageSet]:
        """The search images, which edits and masks are fitted on, and the held-out ones."""
        return split_images(self.images, self.protocol, self.seed)

    @property
    def recall(self) -> pd.DataFrame:
        """The model's recall for each class. The images must have their logits."""
        return recall_table(CLEAN, self.images)

    def fingerprint(self) -> str:
        """Return a fingerprint of the pixels, the labels and the groups that the user gave."""
        return replace(self.images, groups=self.given_groups).fingerprint()


def split_images(images: ImageSet, protocol: Protocol, seed: int) -> tuple[ImageSet, ImageSet]:
    """Return the search half and the held-out half. With the protocol `same`, each is the whole."""
    if protocol == "same":
        return images, images
    is_searched = search_half(images.labels, images.groups, seed)
    return images.subset(is_searched), images.subset(~is_searched)


def _file_differences(source: ImageSource) -> pd.DataFrame:
    if isinstance(source, ImageFiles):
        return file_differences(source)
    return pd.DataFrame(columns=FILE_DIFFERENCES, dtype=str)
