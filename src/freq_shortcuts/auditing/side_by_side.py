"""Tables that set two or more audits side by side. Classes are matched by name."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.proof import Proof, proof_of
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.statistics import mean_of_rates

_EFFECTS = [f"{e}{end}" for e in ("lost", "drawn_in") for end in ("", "_low", "_high")]
_VERDICT_COLUMNS = ["class", "verdict", "cause", "severity", "gap", *_EFFECTS, "sentence"]
_OVERLAP_COLUMNS = ["first", "second", "class", "mask", "overlap", "by_chance"]


@dataclass(frozen=True, eq=False)
class SideBySide:
    """docs/mitigation.md describes the tables. The first of the `studies` is the baseline."""

    studies: dict[str, AuditResult]
    verdicts: pd.DataFrame
    accuracy: pd.DataFrame
    recall: pd.DataFrame
    overlap: pd.DataFrame

    @classmethod
    def of(cls, studies: Mapping[str, AuditResult]) -> Self:
        if len(studies) < 2:
            raise InputError("A comparison needs two studies or more. Name another.")
        if not set.intersection(*(set(_labels(found)) for found in studies.values())):
            raise InputError(
                f"The studies {listing(studies)} have no class in common. Compare audits of the "
                "same classes."
            )
        verdicts = _stacked(
            {name: found.verdicts[_VERDICT_COLUMNS] for name, found in studies.items()}
        )
        recall = _stacked({name: found.recall for name, found in studies.items()})
        return cls(dict(studies), verdicts, _accuracy(recall), recall, _overlap(studies))

    @cached_property
    def proof(self) -> Proof:
        """Whether the last study has fixed what the first one found."""
        first, *_, last = self.studies.values()
        return proof_of(first, last)

    @property
    def outcome(self) -> str:
        """`fixed`, `not fixed`, `worse` or `unproven`."""
        return self.proof.outcome

    def caveats(self) -> list[str]:
        images = {found.provenance.data_fingerprint for found in self.studies.values()}
        classes = {tuple(_labels(found)) for found in self.studies.values()}
        if len(classes) > 1:
            return ["The studies differ in their classes. Accuracy is over those that all have."]
        if len(images) > 1:
            return ["The studies differ in their images or preprocessing, not only in the model."]
        return []


def study_names(folders: list[str]) -> list[str]:
    """The folders' names, with as much of their paths as tells them apart."""
    paths = [Path(folder).expanduser().resolve().parts for folder in folders]
    for depth in range(1, max(map(len, paths), default=0) + 1):
        if len(set(names := ["/".join(parts[-depth:]) for parts in paths])) == len(paths):
            return names
    raise InputError("Name two or more studies to compare, each of them once.")


def _labels(found: AuditResult) -> dict[str, int]:
    return {str(name): label for label, name in enumerate(found.verdicts["class"])}


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables, names=["study", None]).reset_index(0).reset_index(drop=True)
    return table.astype({"class": str})


def _accuracy(recall: pd.DataFrame) -> pd.DataFrame:
    """The interval of a change is Newcombe's, which takes the two test sets to be independent."""
    rows = []
    for images, rated in recall.groupby("images", sort=False):
        everywhere = rated.groupby("class")["study"].transform("size") == rated["study"].nunique()
        first = None
        for study, part in rated[everywhere].groupby("study", sort=False):
            mean, low, high = mean_of_rates(part["recall"].to_numpy(), part["n_units"].to_numpy())
            row = {"images": images, "study": study, "accuracy": mean, "low": low, "high": high}
            if first:
                change = mean - first[0]
                row["change"] = change
                row["change_low"] = change - np.hypot(mean - low, first[2] - first[0])
                row["change_high"] = change + np.hypot(high - mean, first[0] - first[1])
            first = first or (mean, low, high)
            rows.append(row | {"n_images": part["n_images"].sum()})
    columns = "images study accuracy low high change change_low change_high n_images".split()
    return pd.DataFrame(rows, columns=columns)


def _overlap(studies: Mapping[str, AuditResult]) -> pd.DataFrame:
    """The share of the smaller mask that lies in the other. Other image sizes aren't compared."""
    rows = []
    for (first, a), (second, b) in itertools.combinations(studies.items(), 2):
        if a.marks.shape[1:] != b.marks.shape[1:]:
            continue
        grid, theirs = grid_of(a.marks), _labels(b)
        kinds = {
            f"DFM, top {100 * top:g}%": (masks, b.masks["dfm"][top])
            for top, masks in a.masks.get("dfm", {}).items()
            if top in b.masks.get("dfm", {})
        }
        for kind, (ours, others) in kinds.items():
            for name, label in _labels(a).items():
                if name in theirs:
                    one, other = grid.from_map(ours[label]), grid.from_map(others[theirs[name]])
                    small, large = sorted((int(one.sum()), int(other.sum())))
                    shared = int((one & other).sum()) / small if small else np.nan
                    rows.append((first, second, name, kind, shared, large / grid.count))
    return pd.DataFrame(rows, columns=_OVERLAP_COLUMNS)
