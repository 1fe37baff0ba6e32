"""What one set of images shows of its classes: their gaps, files and columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self, cast

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.differences import Appearance, in_words, name_differences
from freq_shortcuts.auditing.gaps import SIGNATURES, Gaps, combined, measure_gaps
from freq_shortcuts.auditing.inspection.verdicts import class_verdicts, judge_gaps
from freq_shortcuts.auditing.inspection.views import Views
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.verdicts.columns import associations
from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.images.confounds import FILE_DIFFERENCES, file_differences
from freq_shortcuts.images.image_set import ImageSet

# The classes share a sample of this many images, within the two limits for one class.
_SAMPLE_SIZE = 6000
_FEWEST_PER_CLASS = 40
_MOST_PER_CLASS = 200
_FINE_SIGNATURES = ["detail", "peaks"]  # those that resizing would spoil
_SPOT_CHECK = slice(None, None, 8)  # every eighth image shows whether the two views are the same


@dataclass(frozen=True, eq=False)
class Evidence:
    """This is what one set of images shows about how each class was made.

    Attributes:
        views: the images.
        findings: a row for each class, with its gaps and whether they confirm a difference.
        differences: by label, how a class that stands out differs from the rest.
        strengths: by label, some images' numbers in `views`, and how much each resembles the
            class's.
        files: a row for each class and trait of its files that tells it apart.
    """

    views: Views
    findings: pd.DataFrame
    differences: dict[int, Difference]
    strengths: dict[int, tuple[Tensor, Tensor]]
    files: pd.DataFrame

    @classmethod
    def of(cls, views: Views, seed: int) -> Self:
        """Return the evidence from a seeded sample of the images, and from all of their files."""
        n_classes = len(views.whole.class_names)
        per_class = min(max(_SAMPLE_SIZE // n_classes, _FEWEST_PER_CLASS), _MOST_PER_CLASS)
        sample = AuditSample.draw(
            views.whole, lambda chosen: cast(ImageSet, chosen), per_class, seed
        )
        windows = replace(views.fine.subset(sample.rows), groups=sample.images.groups)
        gaps = measure_gaps(sample.images, seed)
        if torch.equal(windows.pixels(_SPOT_CHECK), sample.images.pixels(_SPOT_CHECK)):
            appearance = name_differences(sample, gaps)
        else:
            appearance = _appearance_in_both_views(sample, gaps, windows)

        if views.files:
            files = file_differences(views.files)
        else:
            files = pd.DataFrame(columns=FILE_DIFFERENCES)
        strengths = {
            label: (sample.rows[places], values)
            for label, (places, values) in appearance.gaps.strengths.items()
        }
        named_gaps = appearance.gaps.table.join(in_words(appearance.differences, n_classes))
        return cls(views, judge_gaps(named_gaps), appearance.differences, strengths, files)

    def columns(self, strengths: Mapping[int, pd.Series]) -> pd.DataFrame:
        """Return how well each column of the user's list predicts each class, and its cue.

        `strengths` has, by label, the strength of the class's cue by the images' numbers.
        """
        images = self.views.whole
        labels = images.labels.numpy()
        groups = None if images.groups is None else images.groups.numpy()
        return associations(self.views.columns, labels, images.class_names, strengths, groups)

    def verdicts(self, columns: pd.DataFrame, name_the_files: bool = False) -> pd.DataFrame:
        """Return a row for each class with its verdict. `class_verdicts` has the arguments."""
        class_names = list(self.views.whole.class_names)
        return class_verdicts(class_names, self.findings, self.files, columns, name_the_files)


def _appearance_in_both_views(sample: AuditSample, gaps: Gaps, windows: ImageSet) -> Appearance:
    """Return each class's gaps and difference, from the view in which it stands out more.

    The windows count for a class if its widest gap there is in a signature that resizing would
    spoil, and is wider than any in the thumbnails. Those signatures are then taken from them.

    Args:
        sample: the thumbnails.
        gaps: those of the thumbnails.
        windows: the same images, as windows of the pictures as they are stored.
    """
    window_gaps = measure_gaps(windows, sample.seed)
    is_fine = window_gaps.table["signature"].isin(_FINE_SIGNATURES)
    uses_window = is_fine & (_widest_gap(window_gaps) > _widest_gap(gaps))

    table = gaps.table.copy()
    table.update(window_gaps.table.loc[uses_window, _FINE_SIGNATURES])
    table = combined(table)
    strengths = dict(gaps.strengths)
    for label in table.index[uses_window]:
        strengths[label] = window_gaps.strengths[label]

    # A class is named in the one view that counts for it. In the other, its gap is left missing.
    in_windows = _with_gap(window_gaps, table["gap"].where(uses_window))
    in_thumbnails = _with_gap(gaps, gaps.table["gap"].mask(uses_window))
    differences = name_differences(replace(sample, images=windows), in_windows).differences
    differences |= name_differences(sample, in_thumbnails).differences
    return Appearance(replace(gaps, table=table, strengths=strengths), differences)


def _widest_gap(gaps: Gaps) -> pd.Series:
    """Return each class's widest gap in any one signature."""
    return gaps.table[list(SIGNATURES)].max(axis=1)


def _with_gap(gaps: Gaps, gap: pd.Series) -> Gaps:
    """Return the `gaps`, with another column `gap`."""
    return replace(gaps, table=gaps.table.assign(gap=gap))
