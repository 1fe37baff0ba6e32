"""Tables that set two or more audits side by side. Classes are matched by name."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.statistics import mean_of_rates

_EFFECTS = [f"{e}_effect{end}" for e in ("removal", "fpr") for end in ("", "_low", "_high")]
_OVERLAP_COLUMNS = ["first", "second", "class", "mask", "overlap", "by_chance"]


@dataclass(frozen=True, eq=False)
class SideBySide:
    """docs/mitigation.md describes the tables. The first of the `studies` is the baseline."""

    studies: dict[str, Outcome]
    verdicts: pd.DataFrame
    accuracy: pd.DataFrame
    recall: pd.DataFrame
    overlap: pd.DataFrame

    @classmethod
    def of(cls, studies: Mapping[str, Outcome]) -> Self:
        if len(studies) < 2:
            raise InputError("A comparison needs two studies or more. Name another.")
        if not set.intersection(*(set(_labels(found)) for found in studies.values())):
            raise InputError(
                f"The studies {listing(studies)} have no class in common. Compare audits of the "
                "same classes."
            )
        verdicts = _stacked({name: _verdicts(found) for name, found in studies.items()})
        recall = _stacked({name: found.recall for name, found in studies.items()})
        return cls(dict(studies), verdicts, _accuracy(recall), recall, _overlap(studies))

    def caveats(self) -> list[str]:
        images = {found.about["data_fingerprint"] for found in self.studies.values()}
        classes = {tuple(_labels(found)) for found in self.studies.values()}
        notes = []
        if len(classes) > 1:
            notes = ["The studies differ in their classes. Accuracy is over those that all have."]
        elif len(images) > 1:
            notes = ["The studies differ in their images or preprocessing, not only in the model."]
        baseline, *others = self.studies
        return notes + [
            f"In '{name}', these classes are no longer flagged, but their effect is not shown to "
            f"have fallen: {listing(doubtful)}. More images would tell."
            for name in others
            if (doubtful := _unflagged_by_chance(self.studies[baseline], self.studies[name]))
        ]


def study_names(folders: list[str]) -> list[str]:
    """The folders' names, with as much of their paths as tells them apart."""
    paths = [Path(folder).expanduser().resolve().parts for folder in folders]
    for depth in range(1, max(map(len, paths), default=0) + 1):
        if len(set(names := ["/".join(parts[-depth:]) for parts in paths])) == len(paths):
            return names
    raise InputError("Name two or more studies to compare, each of them once.")


def _unflagged_by_chance(before: Outcome, after: Outcome) -> list[str]:
    """An effect near its threshold can change the verdict without itself changing."""
    old, new = (found.verdicts.set_axis(list(_labels(found))) for found in (before, after))
    old, new = old.align(new, "inner", axis=0)
    was, now = _effects(before, old, old["kind"]), _effects(after, new, old["kind"])

    def fell(effect: str) -> pd.Series:
        doubt = np.hypot(was[effect] - was[f"{effect}_low"], now[f"{effect}_high"] - now[effect])
        return was[effect] - now[effect] > doubt

    unchanged = old["reason"].isin(["depends", "both"]) & ~fell("removal_effect")
    unchanged |= old["reason"].isin(["draws_in", "both"]) & ~fell("fpr_effect")
    unflagged = (old["verdict"] == "shortcut") & (new["verdict"] != "shortcut")
    return list(old.index[unflagged & unchanged])


def _effects(found: Outcome, verdicts: pd.DataFrame, kinds: pd.Series) -> pd.DataFrame:
    """The `verdicts`, with the effects of the trace of each one's kind in place of the mask's."""
    traces = found.findings.rename(
        columns=lambda name: name.replace("lost", "removal_effect").replace(
            "drawn_in", "fpr_effect"
        )
    )
    traces = traces.set_index(["label", "kind"]).reindex(
        list(zip(verdicts["label"], kinds, strict=True))
    )
    table, traced = verdicts.copy(), (kinds != SEARCHED).to_numpy()
    table.loc[traced, _EFFECTS] = traces.loc[traced, _EFFECTS].to_numpy(float)
    return table


def _labels(found: Outcome) -> dict[str, int]:
    return {str(name): label for label, name in enumerate(found.verdicts["class"])}


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables, names=["study", None]).reset_index(0).reset_index(drop=True)
    return table.astype({"class": str})


def _verdicts(found: Outcome) -> pd.DataFrame:
    """The interval is that of whichever effect gives the severity."""
    v = _effects(found, found.verdicts, found.verdicts["kind"])
    table = v[["class", "verdict", "cause", "severity"]].copy()
    by_removal = ~np.isclose(v["severity"], v["fpr_effect"])
    for end in ("low", "high"):
        lost = v[f"removal_effect_{end}"] / v["tpr_clean"].clip(lower=1e-9)
        value = lost.where(by_removal, v[f"fpr_effect_{end}"]).clip(0, 1)
        table[f"severity_{end}"] = value.where(v["verdict"] == "shortcut")
    return table.join(v[[*_EFFECTS, "size", "sentence"]])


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


def _overlap(studies: Mapping[str, Outcome]) -> pd.DataFrame:
    """The share of the smaller mask that lies in the other. Other image sizes aren't compared."""
    rows = []
    for (first, a), (second, b) in itertools.combinations(studies.items(), 2):
        if a.tested_masks.shape[1:] != b.tested_masks.shape[1:]:
            continue
        grid, theirs = grid_of(a.tested_masks), _labels(b)
        kinds = {"tested": (a.tested_masks, b.tested_masks)} | {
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
