"""An inspection, from its images to its verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.affected_images import (
    MOST_GALLERIES,
    Gallery,
    carriers,
    one_for_a_pair,
    strengths_by_class,
)
from freq_shortcuts.auditing.inspection.evidence import Evidence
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
_NAMING_SPLITS = ("split", "other_split", "against")
_IMAGES = "file class cause strength cue_class split label cue_label image".split()


@dataclass(frozen=True, eq=False, repr=False)
class Inspected(Record):
    """docs/inspecting.md describes the tables' columns.

    Attributes:
        verdicts: a row for each class.
        findings: a row for each class, with its gap in each signature.
        files: a row for each class and trait of its files that tells it apart.
        images: a row for each image and each trace that a verdict is about.
        columns: a row for each class and each other column of the user's list.
        copies: a row for each image that repeats one of another class or split.
        splits: a row for each class in each split, where there are several.
        differences: a row for each split that is set against the training split.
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

    @property
    def about(self) -> dict[str, Any]:
        """The `provenance` as a dict, which is the content of `inspection.json`."""
        return self.provenance.as_dict()

    def __repr__(self) -> str:
        counts = ", ".join(f"{n} {v}" for v, n in self.verdicts["verdict"].value_counts().items())
        return f"{type(self).__name__}({counts})"

    def without_pictures(self) -> Self:
        """With none of the user's images, their files' names or the values of their columns."""
        columns, sentences = without_values(self.columns, self.verdicts["sentence"])
        tables = {name: getattr(self, name) for name in TABLES} | {
            "verdicts": self.verdicts.assign(sentence=sentences),
            "columns": columns,
            "images": self.images.assign(file=self.images["image"].astype(str)),
            "copies": self.copies.assign(
                file=self.copies["image"], same_as=self.copies["other_image"]
            ),
        }
        splits = self.provenance.splits
        hidden = {n: f"split {at + 1}" for at, n in enumerate(splits) if n not in SPLIT_KINDS}
        for name, table in tables.items():
            tables[name] = table = table.replace(dict.fromkeys(_NAMING_SPLITS, hidden))
            for old, new in hidden.items() if "sentence" in table else ():
                table["sentence"] = table["sentence"].str.replace(f"`{old}`", f"`{new}`")
        renamed = {"splits": [hidden.get(name, name) for name in splits]}
        provenance = self.provenance.anonymous().model_copy(update=renamed)
        return replace(self, galleries={}, provenance=provenance, **tables)


def inspect_images(splits: Mapping[str, ImageSource], seed: int) -> Inspected:
    """Each split is judged, and so are all together. A class gets the worst of those verdicts."""
    with display():
        views = Views.of(splits)
        if len(names := views.whole.class_names) < 2:
            raise InputError("The images are all of one class. An inspection needs at least two.")
        kinds = kinds_of(splits)
        apart = sorted(splits, key=lambda name: kinds[name] != "train") if len(splits) > 1 else []
        if apart:
            say(f"Inspecting the splits {listing(apart)}: each by itself, and all together.")
        parts = {"": Evidence.of(views, seed)}
        parts |= {name: Evidence.of(_split(views, name), seed) for name in apart}
        each = _stacked({name: e.verdicts(e.columns({})) for name, e in parts.items()}, names)
        # Too small a test split leaves no doubt, but nothing else can clear a training split.
        judged = each[~each["too_few"] | each["split"].map(kinds | {"": "train"}).eq("train")]
        worst = judged.sort_values("verdict", key=lambda v: v.map(VERDICTS.index), kind="stable")
        deciding = worst.drop_duplicates("class")[["class", "split"]]
        tables, galleries = _decided(views, parts, deciding)
        differences = split_differences(views, apart, seed)
        copies = _copies(views)
    by_split = each[each["split"] != ""].reset_index(drop=True)
    tables["verdicts"]["sentence"] += [_by_split(by_split, name) for name in names]
    skipped = {k: v for source in splits.values() for k, v in getattr(source, "skipped", ())}
    provenance = InspectionProvenance(
        images=len(views.whole),
        splits=[name for name in splits if name],
        seed=seed,
        skipped=skipped,
        versions=versions(),
    )
    return Inspected(
        **tables,
        copies=copies,
        galleries=galleries,
        provenance=provenance,
        splits=by_split[["split", "class", "verdict", "cause"]],
        differences=differences,
    )


def _split(views: Views, name: str) -> Views:
    """A split may lack some classes."""
    present, labels = views.whole.labels[rows := views.rows_of(name)].unique(return_inverse=True)
    return views.among(rows, labels, tuple(views.whole.class_names[n] for n in present.tolist()))


def _stacked(tables: Mapping[str, pd.DataFrame], names: tuple[str, ...]) -> pd.DataFrame:
    """The tables of several splits as one, with the labels that the classes have in `names`."""
    table = pd.concat([t.assign(split=name) for name, t in tables.items()], ignore_index=True)
    labels = {name: label for label, name in enumerate(names)}
    return table.assign(label=table["class"].map(labels).astype(int)) if "label" in table else table


def _decided(
    views: Views, parts: Mapping[str, Evidence], deciding: pd.DataFrame
) -> tuple[dict[str, pd.DataFrame], dict[int, Gallery]]:
    """Each class's rows of every table, from the part whose verdict is `deciding` for it."""
    names, parts = views.whole.class_names, {name: parts[name] for name in deciding["split"]}

    def chosen(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        return _stacked(tables, names).astype({"class": str}).merge(deciding)

    def named(table: pd.DataFrame, part: Evidence) -> pd.DataFrame:
        own = dict(enumerate(part.views.whole.class_names))
        return table.assign(**{"class": table["label"].map(own)})[["class", *table.columns]]

    findings = chosen({name: named(e.findings, e) for name, e in parts.items()})
    findings = findings.sort_values("label", ignore_index=True).drop(columns="too_few")
    strengths, differences = {}, {}
    for label, name, split in findings[findings["confirmed"]][
        ["label", "class", "split"]
    ].to_numpy():
        part = parts[split]
        own = part.views.whole.class_names.index(name)
        rows, values = part.strengths[own]
        strengths[label] = views.rows_of(split)[rows] if split else rows, values
        differences[label] = part.differences[own]
    causes = {
        n: differences[n].cause for n in one_for_a_pair(list(strengths), differences, len(names))
    }
    images, galleries = carriers(views.table, views.whole, strengths, causes, MOST_GALLERIES)
    columns = {}
    for split, part in parts.items():
        places = views.rows_of(split).tolist() if split else range(len(views.whole))
        columns[split] = part.columns(
            {
                own: found.reindex(places).reset_index(drop=True).dropna()
                for own, name in enumerate(part.views.whole.class_names)
                if (found := strengths_by_class(images, len(names)).get(names.index(name)))
                is not None
            }
        )
    verdicts = chosen({name: e.verdicts(columns[name]) for name, e in parts.items()})
    return {
        "verdicts": verdicts.drop(columns="too_few").sort_values("label", ignore_index=True),
        "findings": findings,
        "files": chosen({name: part.files for name, part in parts.items()}),
        "images": images[_IMAGES],
        "columns": chosen(columns),
    }, galleries


def _by_split(verdicts: pd.DataFrame, name: str) -> str:
    """A sentence, if the splits disagree about the class `name`."""
    own = verdicts[verdicts["class"] == name]
    words = own["verdict"].mask(own["too_few"], "too few images")
    each = ", ".join(f"`{split}`: {word}" for split, word in zip(own["split"], words, strict=True))
    return f" Its splits disagree ({each})." * (words.nunique() > 1)


def _copies(views: Views) -> pd.DataFrame:
    later, first = equal_pairs(views.whole).numpy().T
    names = np.array(views.whole.class_names)[views.whole.labels.numpy()]
    table = views.table.assign(**{"class": names}).rename_axis("image").reset_index()
    other = table.take(first).add_prefix("other_").rename(columns={"other_file": "same_as"})
    pairs = table.take(later).reset_index(drop=True).join(other.reset_index(drop=True))
    across = (pairs["class"] != pairs["other_class"]) | (pairs["split"] != pairs["other_split"])
    return pairs[across].reset_index(drop=True)
