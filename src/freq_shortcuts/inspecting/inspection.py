"""An inspection, from its images to its verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.progress import display, progress, say
from freq_shortcuts.base.records import Record
from freq_shortcuts.base.version import versions
from freq_shortcuts.cues.carriers import Gallery, anonymous, gallery_of
from freq_shortcuts.cues.gauges import Gauge, Readings
from freq_shortcuts.images.copies import equal_pairs
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.splits import SPLIT_KINDS, kinds_of
from freq_shortcuts.inspecting.differences import split_differences
from freq_shortcuts.inspecting.evidence import Evidence
from freq_shortcuts.inspecting.views import Views
from freq_shortcuts.verdicts.columns import without_values

VERDICTS = ("confounded", "inconclusive", "none")  # by urgency
TABLES = ("verdicts", "findings", "files", "images", "columns", "copies", "splits", "differences")
_NAMING_SPLITS = ("split", "other_split", "against")
_OF_A_GAUGE = ["label", "class", "split", "kind"]
_ALPHA = 0.05
_MOST_ROWS, _MOST_GALLERIES = 500_000, 8
_IMAGES = "file class cause strength cue_class split label cue_label image".split()


@dataclass(frozen=True, eq=False, repr=False)
class Inspected(Record):
    """docs/inspecting.md describes the tables' columns.

    Attributes:
        verdicts: a row for each class.
        findings: a row for each class and kind of trace that was looked for.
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
    about: dict[str, Any]
    splits: pd.DataFrame = field(default_factory=pd.DataFrame)
    differences: pd.DataFrame = field(default_factory=pd.DataFrame)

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
        splits = self.about["splits"]
        hidden = {n: f"split {at + 1}" for at, n in enumerate(splits) if n not in SPLIT_KINDS}
        for name, table in tables.items():
            tables[name] = table = table.replace(dict.fromkeys(_NAMING_SPLITS, hidden))
            for old, new in hidden.items() if "sentence" in table else ():
                table["sentence"] = table["sentence"].str.replace(f"`{old}`", f"`{new}`")
        about = anonymous(self.about) | {"splits": [hidden.get(name, name) for name in splits]}
        return replace(self, galleries={}, about=about, **tables)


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
        alpha = _ALPHA / (1 + len(apart))
        parts = {"": Evidence.of(views, alpha, seed)}
        parts |= {name: Evidence.of(_split(views, name), alpha, seed) for name in apart}
        each = _stacked({name: e.verdicts(e.columns({})) for name, e in parts.items()}, names)
        # Too small a test split leaves no doubt, but nothing else can clear a training split.
        judged = each[~each["too_few"] | each["split"].map(kinds | {"": "train"}).eq("train")]
        worst = judged.sort_values("verdict", key=lambda v: v.map(VERDICTS.index), kind="stable")
        deciding = worst.drop_duplicates("class")[["class", "split"]]
        tables, galleries = _decided(views, parts, deciding)
        differences = split_differences(views, apart, alpha, seed)
        copies = _copies(views)
    by_split = each[each["split"] != ""].reset_index(drop=True)
    tables["verdicts"]["sentence"] += [_by_split(by_split, name) for name in names]
    skipped = {k: v for source in splits.values() for k, v in getattr(source, "skipped", ())}
    about = {"images": len(views.whole), "splits": [name for name in splits if name], "seed": seed}
    return Inspected(
        **tables,
        copies=copies,
        galleries=galleries,
        about=about | {"skipped": skipped, "versions": versions()},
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

    leading = chosen({n: named(e.leading.reset_index(), e) for n, e in parts.items()})
    gauges = {
        (label, kind): parts[split].gauges[parts[split].views.whole.class_names.index(name), kind]
        for label, name, split, kind in leading.dropna(subset="kind")[_OF_A_GAUGE].to_numpy()
    }
    images, galleries = _carriers(views, leading.set_index("label").sort_index(), gauges)
    columns = {}
    for split, part in parts.items():
        rows = views.rows_of(split).tolist() if split else range(len(views.whole))
        own, strengths = part.views.whole.class_names, {}
        for name, found in images[images["cue_class"].isin(own)].groupby("cue_class"):
            values = found.set_index("image")["strength"].reindex(rows).reset_index(drop=True)
            strengths[own.index(str(name))] = values.dropna()
        if len(own) == 2 and strengths:
            strengths = dict.fromkeys(range(2), next(iter(strengths.values())))
        columns[split] = part.columns(strengths)
    verdicts = chosen({name: e.verdicts(columns[name]) for name, e in parts.items()})
    findings = chosen({name: named(e.findings, e) for name, e in parts.items()})
    findings["doubtful"] &= ~findings["confirmed"]
    return {
        "verdicts": verdicts.drop(columns="too_few").sort_values("label", ignore_index=True),
        "findings": findings.drop(columns=["wide", "named"]),
        "files": chosen({name: part.files for name, part in parts.items()}),
        "images": images,
        "columns": chosen(columns),
    }, galleries


def _by_split(verdicts: pd.DataFrame, name: str) -> str:
    """A sentence, if the splits disagree about the class `name`."""
    own = verdicts[verdicts["class"] == name]
    words = own["verdict"].mask(own["too_few"], "too few images")
    each = ", ".join(f"`{split}`: {word}" for split, word in zip(own["split"], words, strict=True))
    return f" Its splits disagree ({each})." * (words.nunique() > 1)


def _carriers(
    views: Views, leading: pd.DataFrame, gauges: dict[tuple[int, str], Gauge]
) -> tuple[pd.DataFrame, dict[int, Gallery]]:
    """Of two classes, the trace is laid at the one that has it, or else shows it most."""
    whole, chosen = views.whole, leading[leading["confirmed"].eq(True)]
    chosen = chosen.sort_values(["lacking", "wide"], ascending=[True, False])
    chosen = chosen.head(1) if len(leading) == 2 else chosen
    names = np.array(whole.class_names)
    table = views.table.assign(label=whole.labels.numpy(), **{"class": names[whole.labels.numpy()]})
    readings = {"texture": Readings(views.fine)}
    others, tables, galleries = Readings(whole), [], dict[int, Gallery]()
    with progress("Measuring every image", len(chosen)) as advance:
        for label, row in zip(chosen.index.tolist(), chosen.to_dict("records"), strict=True):
            rows = torch.arange(len(whole))
            if len(chosen) * len(whole) > _MOST_ROWS:
                rows = rows[whole.labels == label]
            values = readings.get(row["kind"], others)(gauges[label, row["kind"]], rows)
            values = -values if row["lacking"] else values
            about = {"cause": row["cause"], "cue_class": names[label], "cue_label": label}
            part = table.iloc[rows.numpy()].assign(image=rows.numpy(), strength=values.numpy())
            tables.append(part.assign(**about)[_IMAGES])
            if len(galleries) < _MOST_GALLERIES:
                galleries[label] = gallery_of(whole, rows, values, label)
            advance(1)
    images = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_IMAGES)
    return images, galleries


def _copies(views: Views) -> pd.DataFrame:
    later, first = equal_pairs(views.whole).numpy().T
    names = np.array(views.whole.class_names)[views.whole.labels.numpy()]
    table = views.table.assign(**{"class": names}).rename_axis("image").reset_index()
    other = table.take(first).add_prefix("other_").rename(columns={"other_file": "same_as"})
    pairs = table.take(later).reset_index(drop=True).join(other.reset_index(drop=True))
    across = (pairs["class"] != pairs["other_class"]) | (pairs["split"] != pairs["other_split"])
    return pairs[across].reset_index(drop=True)
