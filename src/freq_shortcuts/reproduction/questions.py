"""Three questions that the paper leaves open. Every interval is over the classes."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from scipy import stats
from sklearn.metrics import roc_auc_score
from torch import Tensor

from freq_shortcuts.reproduction.estimates import Estimate
from freq_shortcuts.reproduction.examination import MIDDLE_TOP, Examined
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.spectrum.masks import ring_means, top_mask

_RESAMPLES = 2000


def dfms(model: Examined, top: float) -> Tensor:
    """`[2, K, F]`: each class's DFM, from each half of the images."""
    grid = grid_of(model.scores)
    scores = grid.from_map(model.scores)
    masks = [top_mask(row, grid.size_of(top)) for row in scores.flatten(0, 1)]
    return torch.stack(masks).reshape(scores.shape)


def own_and_others(matrix: Tensor) -> dict[str, np.ndarray]:
    """Of a `[K, K]` matrix: its diagonal, and the mean of the rest of each row and column."""
    own = matrix.diagonal()
    others = (matrix.sum(0) + matrix.sum(1) - 2 * own) / (2 * len(matrix) - 2)
    return {"same_class": own.numpy(), "other_classes": others.numpy()}


def overlaps(models: Sequence[Examined], top: float) -> pd.DataFrame:
    """For each class and pair of models, the share of one DFM that the other holds.

    The two DFMs come from different images, or they would share those images' accidents.
    """
    tables, masks = [], {model: dfms(model, top).double() for model in models}
    for a, b in itertools.combinations_with_replacement(models, 2):
        if a.family != b.family or not (differ := _difference(a, b)):
            continue
        first, second, size = masks[a], masks[b].flip(0), masks[a][0, 0].sum()
        shared = (first @ second.mT).mean(0) / size
        rings = (first * ring_means(grid_of(b.scores), second)).sum(2).mean(0) / size
        columns = own_and_others(shared) | {"same_rings": rings.numpy(), "class": a.class_names}
        tables.append(pd.DataFrame(columns).assign(family=a.family, differ=differ))
    return pd.concat(tables)


def _difference(a: Examined, b: Examined) -> str:
    if a is b:
        return "images alone"
    if a.augmentation != b.augmentation:
        return "augmentation" if a.augmentation and b.augmentation else ""
    return "seed" if a.architecture == b.architecture else "architecture"


def recurrence(models: Sequence[Examined]) -> pd.DataFrame:
    """Does a class's DFM recur in another model, beyond what different classes share?"""
    return _beyond_others(overlaps(models, MIDDLE_TOP), ["family", "differ"])


def _beyond_others(cases: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    rows = []
    for key, part in cases.groupby(keys, sort=False):
        classes = part.drop(columns=keys).groupby("class").mean()
        beyond = Estimate.mean(classes["same_class"] - classes["other_classes"])
        row = dict(zip(keys, key, strict=True)) | classes.mean().to_dict()
        rows.append(row | beyond.columns("beyond"))
    return pd.DataFrame(rows)


def adcs_aucs(models: Sequence[Examined]) -> pd.DataFrame:
    """For each model and class, how well each predictor ranks the frequencies of its DFM first."""
    tables = []
    for model in models:
        grid, masks = grid_of(model.adcs), dfms(model, MIDDLE_TOP)[0].numpy()
        adcs = grid.from_map(model.adcs[1]).numpy()
        aucs = torch.tensor([[roc_auc_score(mask, row) for row in adcs] for mask in masks])
        own = aucs.diagonal()
        columns = {"same_class": own, "other_classes": (aucs.sum(1) - own) / (len(own) - 1)}
        low = [roc_auc_score(mask, -grid.radius.numpy()) for mask in masks]
        table = pd.DataFrame(columns | {"low_first": low, "class": model.class_names})
        tables.append(table.assign(family=model.family))
    return pd.concat(tables)


def adcs_forecast(models: Sequence[Examined]) -> pd.DataFrame:
    """Does a class's ADCS tell which frequencies a model will use?"""
    return _beyond_others(adcs_aucs(models), ["family"])


def failure_forecast(models: Sequence[Examined]) -> pd.DataFrame:
    """Which warning ranks the classes as a shift does? Rank correlations, averaged over models.

    `error` is a class's error under the shifts, and `drop` the recall that they cost it.
    """
    shifted = [model for model in models if len(model.shifted)]
    families = itertools.groupby(shifted, lambda model: model.family)
    return pd.DataFrame(row for name, group in families for row in _forecasts(name, list(group)))


def _forecasts(family: str, models: list[Examined]) -> Iterator[dict[str, object]]:
    found = pd.concat(m.forecasts.assign(shifted=m.shifted.mean(axis=1)) for m in models)
    warnings = {
        "our verdict": found["verdict"].isin(["shortcut", "inconclusive"]),
        "our largest effect": found["most_lost"].fillna(0),
        "the paper's rule": found["paper_rule"],
        "HFSS's TPR": found["hfss_tpr"],
        "low clean recall": -found["clean_recall"],
    }
    truths = {"error": -found["shifted"], "drop": found["clean_recall"] - found["shifted"]}
    for name, warning in warnings.items():
        row: dict[str, object] = {"family": family, "warning": name}
        row["flagged"] = f"{warning.sum()} of {len(warning)}" if warning.dtype == bool else ""
        for target, truth in truths.items():
            pair = (column.to_numpy(float).reshape(len(models), -1) for column in (warning, truth))
            row |= rank_correlation(*pair).columns(target)
        yield row


def rank_correlation(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Spearman's, as the mean over the rows of `[models, classes]`. A constant row counts as 0."""

    def mean(classes: np.ndarray) -> np.ndarray:
        ranks = (stats.rankdata(values[:, classes], axis=-1) for values in (first, second))
        a, b = (rank - rank.mean(-1, keepdims=True) for rank in ranks)
        spread = np.sqrt((a**2).sum(-1) * (b**2).sum(-1))
        return ((a * b).sum(-1) / spread.clip(1e-12)).mean(0)

    count = first.shape[1]
    resampled = mean(np.random.default_rng(0).integers(count, size=(_RESAMPLES, count)))
    low, high = np.quantile(resampled, [0.025, 0.975])
    return Estimate(float(mean(np.arange(count))), low, high, count)
