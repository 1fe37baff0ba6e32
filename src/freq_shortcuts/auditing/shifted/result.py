"""What an audit has found on the shifted images."""

from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd
from torch import Tensor

from freq_shortcuts.utils.limits import HARMLESS_DROP, ROUNDING
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.statistics import Estimate

ANOTHER_OUTPUT = "(another output)"  # a prediction that is none of the audited classes


@dataclass(frozen=True)
class Rate(Estimate, Record):
    """An estimate that can be stored."""

    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        return cls(estimate.value, estimate.low, estimate.high)


@dataclass(frozen=True, eq=False)
class ShiftCause(Record):
    """How the shifted images differ from test images of the same classes.

    Attributes:
        gap: how far they lie apart in how they were made, in units of their spread.
        cause: the kind of difference, such as `blur` or `tone`. It is empty if the gap is small.
        words: what stands between the two sets in a sentence, such as "are softer than".
        spectrum: float `[H, W]`, centred: by how many decibels the shifted images are stronger.
        drop: the accuracy that test images lose when an edit gives them that difference. It is
            None where that was not tried.
        classes: the only ones that were compared, where the recall of the others has held.
    """

    gap: float
    cause: str
    words: str
    spectrum: Tensor
    drop: Rate | None = None
    classes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Shift(Record):
    """Whether the model works on the shifted images. docs/deployment.md describes the tables.

    Attributes:
        outcome: `holds`, `fails` or `unsettled`.
        reason: `drop` or `collapse`, or `reference` if the reference model can't be trusted.
        accuracy: the share of the images that the model gets right, with its 95% interval.
        drop: how far that is below what the test recalls predict for the classes' shares.
        by_class: each class's share and recall, and the class that takes its images.
        n_given: how many shifted images the user has given.
        n_rated: how many of those the estimate is from.
        n_labelled: how many of the rated ones have a true label.
        confusion: the share of the images for each class and prediction.
        images: a row for each rated image, with the chance that the model gets it wrong.
        by_part: a row for each site or period, where the images have any.
        part_column: the column that those are from.
        to_label: the images whose labels would help most, with the most useful first.
        listed: the list that the page for labelling saves. It is empty unless they are files.
        pictures: by the number in the column `image`, uint8 `[C, H, W]` for those that are shown.
        reference: the reference model's name, if one was needed.
        reference_accuracy: its balanced accuracy on the test images, cross-validated.
        is_model_labelled: whether the audited model was trained on a reference model's labels.
        cause: how the images differ from the test images.
    """

    outcome: str
    reason: str
    accuracy: Rate
    drop: Rate
    by_class: pd.DataFrame
    n_given: int
    n_rated: int
    n_labelled: int
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    images: pd.DataFrame = field(default_factory=pd.DataFrame)
    by_part: pd.DataFrame = field(default_factory=pd.DataFrame)
    part_column: str = ""
    to_label: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["path"]))
    listed: pd.DataFrame = field(default_factory=pd.DataFrame)
    pictures: dict[int, Tensor] = field(default_factory=dict)
    reference: str = ""
    reference_accuracy: float | None = None
    is_model_labelled: bool = False
    cause: ShiftCause | None = None

    @property
    def is_measured(self) -> bool:
        """Whether every rated image has a true label."""
        return self.n_labelled == self.n_rated

    @property
    def failing_parts(self) -> pd.DataFrame:
        """The rows of `by_part` on which the model fails."""
        return (
            self.by_part[self.by_part["outcome"] == "fails"] if len(self.by_part) else self.by_part
        )

    @property
    def fails_somewhere(self) -> bool:
        """Whether the model fails on the images as a whole, or at one site or in one period."""
        return self.outcome == "fails" or bool(len(self.failing_parts))

    @property
    def worst_part(self) -> pd.Series | None:
        """The row of `by_part` with the lowest accuracy, among any that fail."""
        parts = self.failing_parts if len(self.failing_parts) else self.by_part
        if parts.empty or parts["accuracy"].isna().all():
            return None
        return parts.iloc[parts["accuracy"].argmin()]

    def __repr__(self) -> str:
        return f"Shift({self.outcome}: accuracy {self.accuracy} on {self.n_rated:,} images)"

    def without_pictures(self) -> Self:
        """Return a copy without the user's images, their names, and the names of the parts."""
        parts = self.by_part.get("part", pd.Series())
        numbered = {name: f"part {number}" for number, name in enumerate(parts, 1)}

        def anonymous(table: pd.DataFrame) -> pd.DataFrame:
            if "image" in table:
                table = table.assign(path=table["image"].astype(str))
            if "part" in table:
                table = table.assign(part=table["part"].map(numbered).fillna(""))
            return table

        return replace(
            self,
            images=anonymous(self.images),
            by_part=anonymous(self.by_part),
            to_label=anonymous(self.to_label),
            listed=pd.DataFrame(),
            pictures={},
        )

    @classmethod
    def of_format_4(cls, accuracy: Estimate, test: pd.DataFrame, shifted: pd.DataFrame) -> Self:
        """Return what a result from before this record says, with the outcome that its gate gave.

        Args:
            accuracy: the balanced accuracy on its shifted images, which all had labels.
            test: its recalls on the test images.
            shifted: its recalls on the shifted images.
        """
        test_recalls = test.set_index("label")["recall"][shifted["label"]].to_numpy()
        at_home = float(test_recalls.mean())
        drop = Rate(at_home - accuracy.value, at_home - accuracy.high, at_home - accuracy.low)
        outcome = "holds"
        if drop.value > HARMLESS_DROP + ROUNDING:
            outcome = "fails" if drop.low > HARMLESS_DROP + ROUNDING else "unsettled"
        count = int(shifted["n_images"].sum())
        by_class = shifted[["class", "label", "recall"]].assign(
            share=shifted["n_images"] / count,
            recall_low=shifted["low"],
            recall_high=shifted["high"],
            test_recall=test_recalls,
            taken_by="",
            collapses=False,
            labelled=shifted["n_images"],
        )
        reason = "" if outcome == "holds" else "drop"
        by_class = by_class.reset_index(drop=True)
        return cls(outcome, reason, Rate.of(accuracy), drop, by_class, count, count, count)
