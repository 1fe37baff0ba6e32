"""An inspection, from its images to its verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.affected_images import Gallery, class_examples, thumbnails
from freq_shortcuts.auditing.inspection.evidence import Evidence
from freq_shortcuts.auditing.inspection.parts import ALL_SPLITS, deciding_tables, stacked
from freq_shortcuts.auditing.inspection.splits import split_differences
from freq_shortcuts.auditing.inspection.views import Views
from freq_shortcuts.auditing.provenance import InspectionProvenance
from freq_shortcuts.auditing.verdicts.columns import without_values
from freq_shortcuts.images.copies import equal_pairs
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.splits import SPLIT_KINDS, kinds_of
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import display, say
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.version import versions

VERDICTS = ("confounded", "inconclusive", "none")  # by urgency
TABLES = ("verdicts", "findings", "files", "images", "columns", "copies", "splits", "differences")
_CLASSES_WITH_EXAMPLES = 30
_COPIES_WITH_PICTURES = 12
_SPLIT_COLUMNS = ("split", "other_split", "against")  # those whose cells name a split


@dataclass(frozen=True, eq=False, repr=False)
class Inspected(Record):
    """This is all that an inspection found. docs/inspecting.md describes the tables' columns.

    Attributes:
        verdicts: a row for each class.
        findings: a row for each class, with its gap in each signature.
        files: a row for each class and trait of its files that tells it apart.
        images: a row for each image and each trace that a verdict is about.
        columns: a row for each class and each other column of the user's list.
        copies: a row for each image that repeats one of another class or split.
        galleries: by label, some images' numbers and their thumbnails.
        provenance: the number of images, the splits, the seed, skipped files and the versions.
        splits: a row for each class in each split, where there are several.
        differences: a row for each split that is set against the training split.
        class_examples: by label, uint8 `[image, C, H, W]`: a few thumbnails of the first classes.
        copy_pictures: for each of the first `copies`, uint8 `[2, C, H, W]`: it and its original.
    """

    verdicts: pd.DataFrame
    findings: pd.DataFrame
    files: pd.DataFrame
    images: pd.DataFrame
    columns: pd.DataFrame
    copies: pd.DataFrame
    galleries: dict[int, Gallery]
    provenance: InspectionProvenance
    splits: pd.DataFrame = field(default_factory=pd.DataFrame)
    differences: pd.DataFrame = field(default_factory=pd.DataFrame)
    class_examples: dict[int, Tensor] = field(default_factory=dict)
    copy_pictures: list[Tensor] = field(default_factory=list)

    @property
    def about(self) -> dict[str, Any]:
        """The `provenance` as a dict, which is the content of `inspection.json`."""
        return self.provenance.as_dict()

    def __repr__(self) -> str:
        counts = self.verdicts["verdict"].value_counts()
        summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        return f"{type(self).__name__}({summary})"

    def without_pictures(self) -> Self:
        """Return a copy with none of the user's images, file names or values of their columns.

        Files are known by their numbers, and so is a split unless it has one of the usual names.
        """
        columns, sentences = without_values(self.columns, self.verdicts["sentence"])
        tables = {name: getattr(self, name) for name in TABLES}
        tables["verdicts"] = self.verdicts.assign(sentence=sentences)
        tables["columns"] = columns
        tables["images"] = self.images.assign(file=self.images["image"].astype(str))
        tables["copies"] = self.copies.assign(
            file=self.copies["image"], same_as=self.copies["other_image"]
        )
        aliases = {
            split: f"split {number}"
            for number, split in enumerate(self.provenance.splits, start=1)
            if split not in SPLIT_KINDS
        }
        tables = {name: _with_splits_renamed(table, aliases) for name, table in tables.items()}
        splits = [aliases.get(split, split) for split in self.provenance.splits]
        provenance = self.provenance.anonymous().model_copy(update={"splits": splits})
        return replace(
            self, galleries={}, class_examples={}, copy_pictures=[], provenance=provenance, **tables
        )


def _with_splits_renamed(table: pd.DataFrame, aliases: dict[str, str]) -> pd.DataFrame:
    """Return the `table` with `aliases` for the splits' names, in its cells and its sentences."""
    table = table.replace(dict.fromkeys(_SPLIT_COLUMNS, aliases))
    if "sentence" in table:
        for split, alias in aliases.items():
            table["sentence"] = table["sentence"].str.replace(f"`{split}`", f"`{alias}`")
    return table


def inspect_images(splits: Mapping[str, ImageSource], seed: int) -> Inspected:
    """Return whether each class can be told apart by how its pictures were made.

    Each of the `splits` is judged by itself, and so are all together. A class gets the worst of
    those verdicts. Images that have no splits are given under the name "".
    """
    with display():
        views = Views.of(splits)
        class_names = views.whole.class_names
        if len(class_names) < 2:
            raise InputError("The images are all of one class. An inspection needs at least two.")
        kinds = kinds_of(splits)
        separate = []  # the splits that are judged by themselves, with the training split first
        if len(splits) > 1:
            separate = sorted(splits, key=lambda split: kinds[split] != "train")
            say(f"Inspecting the splits {listing(separate)}: each by itself, and all together.")
        parts = {ALL_SPLITS: Evidence.of(views, seed)}
        for split in separate:
            parts[split] = Evidence.of(views.of_split(split), seed)
        by_part = {split: part.verdicts(part.columns({})) for split, part in parts.items()}
        verdicts = stacked(by_part, class_names)
        tables, galleries = deciding_tables(views, parts, _deciding_parts(verdicts, kinds))
        differences = split_differences(views, separate, seed)
        copies = _copies(views)
    by_split = verdicts[verdicts["split"] != ALL_SPLITS].reset_index(drop=True)
    tables["verdicts"]["sentence"] += [_disagreement(by_split, name) for name in class_names]
    return Inspected(
        **tables,
        copies=copies,
        galleries=galleries,
        provenance=_provenance(splits, len(views.whole), seed),
        splits=by_split[["split", "class", "verdict", "cause"]],
        differences=differences,
        class_examples=class_examples(views.whole, range(_CLASSES_WITH_EXAMPLES)),
        copy_pictures=_copy_pictures(views, copies),
    )


def _deciding_parts(verdicts: pd.DataFrame, kinds: Mapping[str, str | None]) -> pd.DataFrame:
    """Return a row for each `class`, with the first `split` in which its verdict is the worst.

    Too small a test split leaves no doubt, so it is passed over. Nothing else can clear a training
    split, so that always counts, and so do all the images together.

    Args:
        verdicts: a row for each class in each split, and in all of them together.
        kinds: by name, what each split is for, such as `train`.
    """
    always_counts = verdicts["split"].map({**kinds, ALL_SPLITS: "train"}).eq("train")
    counted = verdicts[always_counts | ~verdicts["too_few"]]
    return worst_first(counted).drop_duplicates("class")[["class", "split"]]


def _disagreement(by_split: pd.DataFrame, class_name: str) -> str:
    """Return a space and a sentence if the splits disagree about a class, or else nothing."""
    rows = by_split[by_split["class"] == class_name]
    verdicts = rows["verdict"].mask(rows["too_few"], "too few images")
    if verdicts.nunique() <= 1:
        return ""
    pairs = zip(rows["split"], verdicts, strict=True)
    listed = ", ".join(f"`{split}`: {verdict}" for split, verdict in pairs)
    return f" Its splits disagree ({listed})."


def worst_first(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of an inspection's `verdicts`, with the most urgent first."""
    return verdicts.sort_values(
        "verdict", key=lambda column: column.map(VERDICTS.index), kind="stable"
    )


def _copies(views: Views) -> pd.DataFrame:
    """Return a row for each image that repeats an earlier one of another class or split."""
    copy_rows, original_rows = equal_pairs(views.whole).numpy().T
    classes = np.array(views.whole.class_names)[views.whole.labels.numpy()]
    images = views.table.assign(**{"class": classes}).rename_axis("image").reset_index()
    copies = images.take(copy_rows).reset_index(drop=True)
    originals = images.take(original_rows).reset_index(drop=True)
    originals = originals.add_prefix("other_").rename(columns={"other_file": "same_as"})
    pairs = copies.join(originals)
    across_classes = pairs["class"] != pairs["other_class"]
    across_splits = pairs["split"] != pairs["other_split"]
    return pairs[across_classes | across_splits].reset_index(drop=True)


def _copy_pictures(views: Views, copies: pd.DataFrame) -> list[Tensor]:
    """Return the thumbnails of each of the first `copies` and of its original."""
    pairs = copies[["image", "other_image"]].head(_COPIES_WITH_PICTURES).to_numpy().tolist()
    return [thumbnails(views.whole, torch.tensor(pair)) for pair in pairs]


def _provenance(
    splits: Mapping[str, ImageSource], n_images: int, seed: int
) -> InspectionProvenance:
    """Return the record of what was inspected, and of the files that could not be read."""
    skipped: dict[str, str] = {}
    for source in splits.values():
        skipped.update(getattr(source, "skipped", ()))
    return InspectionProvenance(
        images=n_images,
        splits=[split for split in splits if split],
        seed=seed,
        skipped=skipped,
        versions=versions(),
    )
