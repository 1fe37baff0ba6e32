"""Taking each class's verdict and tables from the part of the images where it fares worst.

A *part* is one split, under its name, or all the images together, under the name `ALL_SPLITS`.
"""

from collections.abc import Mapping

import pandas as pd

from freq_shortcuts.auditing.affected_images import (
    MOST_GALLERIES,
    Gallery,
    carriers,
    one_for_a_pair,
    strengths_by_class,
)
from freq_shortcuts.auditing.inspection.evidence import Evidence
from freq_shortcuts.auditing.inspection.views import Views

ALL_SPLITS = ""
_IMAGE_COLUMNS = "file class cause strength cue_class split label cue_label image".split()


def stacked(tables: Mapping[str, pd.DataFrame], class_names: tuple[str, ...]) -> pd.DataFrame:
    """Return the `tables` of several parts as one, with each part's name in the column `split`.

    A split numbers only the classes that it has, so any `label` is made anew from `class_names`.
    """
    named = [table.assign(split=split) for split, table in tables.items()]
    table = pd.concat(named, ignore_index=True)
    if "label" not in table:
        return table
    labels = {name: label for label, name in enumerate(class_names)}
    return table.assign(label=table["class"].map(labels).astype(int))


def deciding_tables(
    views: Views, parts: Mapping[str, Evidence], deciding: pd.DataFrame
) -> tuple[dict[str, pd.DataFrame], dict[int, Gallery]]:
    """Return an inspection's tables by name, and its galleries by label.

    Each class has its rows in every table from the one part that decides its verdict.

    Args:
        views: all the images.
        parts: the evidence of each part.
        deciding: a row for each `class`, with the name of its deciding part in `split`.
    """
    class_names = views.whole.class_names
    parts = {split: parts[split] for split in deciding["split"]}

    def deciding_rows(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """Return, of one table for each part, each class's rows in its deciding part."""
        return stacked(tables, class_names).astype({"class": str}).merge(deciding)

    findings = deciding_rows({split: _named_findings(part) for split, part in parts.items()})
    findings = findings.sort_values("label", ignore_index=True).drop(columns="too_few")
    images, galleries = _affected_images(views, parts, findings)
    strengths = strengths_by_class(images, len(class_names))
    columns = {
        split: part.columns(_strengths_in_part(strengths, views, split, part))
        for split, part in parts.items()
    }
    verdicts = deciding_rows({split: parts[split].verdicts(columns[split]) for split in parts})
    tables = {
        "verdicts": verdicts.drop(columns="too_few").sort_values("label", ignore_index=True),
        "findings": findings,
        "files": deciding_rows({split: part.files for split, part in parts.items()}),
        "images": images[_IMAGE_COLUMNS],
        "columns": deciding_rows(columns),
    }
    return tables, galleries


def _named_findings(part: Evidence) -> pd.DataFrame:
    """Return a part's findings, with the name of each `class` as their first column."""
    names = dict(enumerate(part.views.whole.class_names))
    findings = part.findings.copy()
    findings.insert(0, "class", findings["label"].map(names))
    return findings


def _affected_images(
    views: Views, parts: Mapping[str, Evidence], findings: pd.DataFrame
) -> tuple[pd.DataFrame, dict[int, Gallery]]:
    """Return how far each sampled image carries each confirmed difference, and their galleries.

    `findings` has each class's row from its deciding part. What is returned numbers the classes
    and the images as `views` does, and not as the parts do.
    """
    strengths = {}
    differences = {}
    confirmed = findings[findings["confirmed"]]
    for label, name, split in confirmed[["label", "class", "split"]].to_numpy():
        part = parts[split]
        label_in_part = part.views.whole.class_names.index(name)
        rows, values = part.strengths[label_in_part]
        if split != ALL_SPLITS:
            rows = views.rows_of(split)[rows]
        strengths[label] = (rows, values)
        differences[label] = part.differences[label_in_part]
    shown = one_for_a_pair(list(strengths), differences, len(views.whole.class_names))
    causes = {label: differences[label].cause for label in shown}
    return carriers(views.table, views.whole, strengths, causes, MOST_GALLERIES)


def _strengths_in_part(
    strengths: Mapping[int, pd.Series], views: Views, split: str, part: Evidence
) -> dict[int, pd.Series]:
    """Return the cues' `strengths` in one part, by its own labels and its own image numbers.

    They are given by the labels and the image numbers of `views`. `split` names the `part`.
    """
    rows = range(len(views.whole)) if split == ALL_SPLITS else views.rows_of(split).tolist()
    renumbered = {}
    for label_in_part, name in enumerate(part.views.whole.class_names):
        label = views.whole.class_names.index(name)
        if label in strengths:
            in_part = strengths[label].reindex(rows).reset_index(drop=True)
            renumbered[label_in_part] = in_part.dropna()
    return renumbered
