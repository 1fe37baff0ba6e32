"""What decides whether a synthetic class keeps its recall when two of four bands are removed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from freq_shortcuts.images.synthetic import CLASS_NAMES
from freq_shortcuts.reproduction.estimates import Estimate
from freq_shortcuts.reproduction.synthetic import BASELINE, SyntheticModel

NEAR_ZERO = 10  # points of recall
BAND_STOPS = ("B12", "B13", "B14", "B23", "B24", "B34")
_OTHER_FILTERS = ("circular", "rescaled", "pattern", "rest")


def changes(model: SyntheticModel, kind: str = "") -> pd.DataFrame:
    """The change of recall in points: a row for each band-stop set, a column for each class."""
    own = model.deltas[model.deltas["class"] == model.deltas["predicted"]]
    sets = [f"{name}_{kind}" if kind else name for name in BAND_STOPS]
    table = own.pivot(index="test_set", columns="class", values="delta")
    tested = model.deltas.loc[model.deltas["test_set"].isin(sets), "class"].unique()
    return table.reindex(index=sets, columns=tested).fillna(0).set_axis(BAND_STOPS)


def kept(change: pd.DataFrame | pd.Series) -> float:
    """The share of the changes that are near zero."""
    return float((np.abs(change.to_numpy()) <= NEAR_ZERO).mean())


def variations(models: Sequence[SyntheticModel]) -> pd.DataFrame:
    """A row for each variant of the model, and for each other filter on the baseline.

    `gain` is C0's change against that of the baseline with the same dataset and seed.
    """
    baselines = {(m.dataset, m.seed): m for m in models if m.variant == BASELINE}
    groups = {
        variant: [(m, changes(m)) for m in models if m.variant == variant]
        for variant in dict.fromkeys(m.variant for m in models)
    }
    groups |= {kind: [(m, changes(m, kind)) for m in baselines.values()] for kind in _OTHER_FILTERS}
    rows = []
    for name, group in groups.items():
        if not group:
            continue
        gains = (
            (change["C0"] - changes(baselines[m.dataset, m.seed])["C0"]).mean()
            for m, change in group
            if (m.dataset, m.seed) in baselines
        )
        together, accuracies = pd.concat(c for _, c in group), [m.accuracy for m, _ in group]
        row = {"variation": name, "models": len(group), "least_accuracy": min(accuracies)}
        row |= {f"{c}_kept": kept(together[c]) for c in CLASS_NAMES if c in together}
        row |= Estimate.mean(change["C0"].mean() for _, change in group).columns("C0_change")
        rows.append(row | Estimate.mean(gains).columns("gain"))
    return pd.DataFrame(rows)


def by_dataset(models: Sequence[SyntheticModel]) -> pd.DataFrame:
    """The baseline's mean change of recall, for each dataset, class and band-stop set."""
    tables = [
        changes(m).T.rename_axis("class").reset_index().assign(dataset=m.dataset)
        for m in models
        if m.variant == BASELINE
    ]
    if not tables:
        return pd.DataFrame()
    return pd.concat(tables).groupby(["class", "dataset"]).mean().reset_index()
