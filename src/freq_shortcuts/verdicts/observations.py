"""Reading the observations: a row for each image, cue, control and edit."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from freq_shortcuts.verdicts.statistics import rate

EDITS = ("kept", "removed", "pasted")  # beside `clean`
ITSELF, BLANK = "none", "blank"  # in the column `control`: the cue, and nearly empty images
OWN_SIDE = "own_side"  # the control of an exchange
SEARCHED = "searched"  # in the column `kind`: the one cue that a class's search ends with
IMPOSTOR = "impostor "  # starts the name of a cue that is only like the found one
_SHARPNESS = 3.0


class Answers:
    """The margins of one class under one cue. Above 0, the class is predicted."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self._margins, self._truth = rows["margin"].to_numpy(), rows["truth_margin"].to_numpy()
        self._groups, self._flags = rows["group"].to_numpy(), rows["baseline"].to_numpy()
        self._table, found = rows, defaultdict(list)
        own = (rows["truth"].to_numpy() == rows["label"].to_numpy()).tolist()
        for row, key in enumerate(
            zip(rows["edit"].tolist(), rows["control"].tolist(), own, strict=True)
        ):
            found[key].append(row)
        self._rows: dict[Any, Any] = {key: np.array(places) for key, places in found.items()}

    def first(self, column: str) -> Any:
        return self._table[column].iloc[0]

    def has(self, edit: str, control: str = ITSELF) -> bool:
        return any(key[:2] == (edit, control) for key in self._rows)

    def by_unit(self, values: np.ndarray, own: bool) -> np.ndarray:
        """From a value for each of the first images of one side to their means by group.

        NaN, from an evaluation that failed, is left out.
        """
        groups = self._groups[self._rows["clean", ITSELF, own][: len(values)]]
        units = np.unique(groups[known := ~np.isnan(values)], return_inverse=True)[1]
        return np.bincount(units, values[known]) / np.bincount(units)

    def strengths(self) -> list[np.ndarray]:
        """Of the cue, in the class's groups and in the others."""
        values = self._table["strength"].to_numpy()
        return [
            self.by_unit(values[self._rows["clean", ITSELF, own]], own) for own in (True, False)
        ]

    def own(self, edit: str, control: str = ITSELF) -> np.ndarray:
        return self._margins[self._rows[edit, control, True]]

    def others(self, edit: str, control: str = ITSELF) -> np.ndarray:
        """The class's margins on the images of other classes."""
        return self._margins[self._rows[edit, control, False]]

    def theirs(self, edit: str, control: str = ITSELF) -> np.ndarray:
        """Those images' margins for their own classes, if they were observed."""
        return self._truth[self._rows.get((edit, control, False), [])]

    def baselines(self, edit: str) -> list[str]:
        """The controls that the cue must beat under `edit`."""
        found = (key[1] for key, at in self._rows.items() if key[0] == edit and self._flags[at[0]])
        return list(dict.fromkeys(found))

    def softened(self, margins: np.ndarray) -> np.ndarray:
        """Squeezed into (0, 1), whatever the logits' scale, so that no image dominates."""
        return (1 + np.tanh(_SHARPNESS * margins / self._typical / 2)) / 2

    @cached_property
    def _typical(self) -> float:
        clean = np.abs(np.concatenate([self.own("clean"), self.theirs("clean")]))
        return max(np.sort(clean)[(len(clean) - 1) // 2], 1e-12)


def rates_of(observations: pd.DataFrame) -> pd.DataFrame:
    """TPR and FPR by `label`, `control` and `filter`. Removal has no FPR."""
    rows, keys = [], ["label", "control", "size", "edit"]
    edited = observations[(observations["edit"] != "clean") & (observations["control"] != BLANK)]
    for (label, control, size, edit), part in edited.groupby(keys, sort=False):
        own, margins = (part["truth"] == label).to_numpy(), part["margin"].to_numpy()
        row = {"label": label, "control": control, "size": size, "filter": edit}
        groups = part["group"].to_numpy()
        row |= rate("tpr", margins[own], groups[own]) if own.any() else {}
        if edit != "removed" and not own.all():
            row |= rate("fpr", margins[~own], groups[~own])
        rows.append(row)
    return pd.DataFrame(rows)
