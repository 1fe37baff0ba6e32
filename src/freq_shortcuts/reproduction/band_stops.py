"""What decides whether a synthetic class keeps its recall when two of four bands are removed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from freq_shortcuts.images.synthetic import CLASS_NAMES
from freq_shortcuts.reproduction.estimates import Estimate
from freq_shortcuts.reproduction.synthetic import BASELINE, SyntheticModel

NEAR_ZERO = 10  # points of recall, within which a change counts as none; a round figure
BAND_STOPS = ("B12", "B13", "B14", "B23", "B24", "B34")
# The filters that stand in for the square ones: see `band_stops` and `dissections` in synthetic.py.
_OTHER_FILTERS = ("circular", "rescaled", "pattern", "rest")

_Baselines = dict[tuple[str, int], SyntheticModel]  # by dataset and seed


def changes(model: SyntheticModel, kind: str = "") -> pd.DataFrame:
    """Return the change of recall in points: a row for each band-stop set, a column for each class.

    The filters are the square ones, unless `kind` names one of `_OTHER_FILTERS`. Only the classes
    that were tested with those filters have a column.
    """
    deltas = model.deltas
    test_sets = [f"{name}_{kind}" if kind else name for name in BAND_STOPS]
    tested_classes = deltas.loc[deltas["test_set"].isin(test_sets), "class"].unique()
    diagonal = deltas[deltas["class"] == deltas["predicted"]]
    table = diagonal.pivot(index="test_set", columns="class", values="delta")
    return table.reindex(index=test_sets, columns=tested_classes).fillna(0).set_axis(BAND_STOPS)


def kept(change: pd.DataFrame | pd.Series) -> float:
    """Return the share of the changes of recall that are within `NEAR_ZERO` points of zero."""
    return float((np.abs(change.to_numpy()) <= NEAR_ZERO).mean())


def variations(models: Sequence[SyntheticModel]) -> pd.DataFrame:
    """Return a row for each variant of the model, and for each other filter on the baseline.

    `C0_kept` and the like are as from `kept`, and `C0_change` is C0's mean change of recall.
    `gain` is that change less the baseline's under square filters, with the same dataset and seed.
    """
    baselines = {
        (model.dataset, model.seed): model for model in models if model.variant == BASELINE
    }
    rows = []
    for variant in dict.fromkeys(model.variant for model in models):
        of_variant = [model for model in models if model.variant == variant]
        rows.append(_variation_row(variant, of_variant, baselines))
    if baselines:
        for kind in _OTHER_FILTERS:
            rows.append(_variation_row(kind, list(baselines.values()), baselines, kind))
    return pd.DataFrame(rows)


def _variation_row(
    name: str, models: list[SyntheticModel], baselines: _Baselines, kind: str = ""
) -> dict[str, object]:
    """Return the row `name` of `variations`, from the `models` under the filters of this `kind`."""
    changes_by_model = [changes(model, kind) for model in models]
    gains = []
    for model, change in zip(models, changes_by_model, strict=True):
        baseline = baselines.get((model.dataset, model.seed))
        if baseline is not None:
            gains.append((change["C0"] - changes(baseline)["C0"]).mean())

    row: dict[str, object] = {
        "variation": name,
        "models": len(models),
        "least_accuracy": min(model.accuracy for model in models),
    }
    all_changes = pd.concat(changes_by_model)
    for class_name in CLASS_NAMES:
        if class_name in all_changes:
            row[f"{class_name}_kept"] = kept(all_changes[class_name])
    c0_change = Estimate.mean(change["C0"].mean() for change in changes_by_model)
    return {**row, **c0_change.columns("C0_change"), **Estimate.mean(gains).columns("gain")}


def by_dataset(models: Sequence[SyntheticModel]) -> pd.DataFrame:
    """Return the baseline's change of recall on each band-stop set, as a mean over the seeds.

    There is a row for each class and dataset.
    """
    tables = [
        changes(model).T.rename_axis("class").reset_index().assign(dataset=model.dataset)
        for model in models
        if model.variant == BASELINE
    ]
    if not tables:
        return pd.DataFrame()
    return pd.concat(tables).groupby(["class", "dataset"]).mean().reset_index()
