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

_RESAMPLES = 2000  # of the classes, in the bootstrap of a rank correlation
_MIN_SPREAD = 1e-12  # keeps a constant row's correlation from being 0 / 0


def dfms(model: Examined, top: float) -> Tensor:
    """Return bool `[2, K, F]`: from each half of the images, each class's DFM of the size `top`."""
    grid = grid_of(model.scores)
    scores = grid.from_map(model.scores)
    masks = [top_mask(row, grid.size_of(top)) for row in scores.flatten(0, 1)]
    return torch.stack(masks).reshape(scores.shape)


def own_and_others(matrix: Tensor) -> dict[str, np.ndarray]:
    """Return, from a `[K, K]` matrix of similarities, each class's with itself and with the others.

    `same_class` is the diagonal, and `other_classes` the mean of the rest of each row and column.
    """
    own = matrix.diagonal()
    others = (matrix.sum(0) + matrix.sum(1) - 2 * own) / (2 * len(matrix) - 2)
    return {"same_class": own.numpy(), "other_classes": others.numpy()}


def overlaps(models: Sequence[Examined], top: float) -> pd.DataFrame:
    """Return, for each class and pair of models, the share of one DFM that the other holds.

    The two DFMs come from different images, or they would share those images' accidents. The share
    is given with the DFM of the `same_class`, with those of `other_classes`, and with a mask
    shuffled within the `same_rings`. `differ` names what the two models differ in.
    """
    masks = {model: dfms(model, top).double() for model in models}
    tables = []
    for first, second in itertools.combinations_with_replacement(models, 2):
        difference = _difference(first, second)
        if difference is None:
            continue
        first_masks = masks[first]
        second_masks = masks[second].flip(0)  # sets each half against the other half
        mask_size = first_masks[0, 0].sum()
        overlap = (first_masks @ second_masks.mT).mean(0) / mask_size  # [K, K]
        shuffled = ring_means(grid_of(second.scores), second_masks)
        overlap_by_chance = (first_masks * shuffled).sum(2).mean(0) / mask_size  # [K]
        columns = {
            **own_and_others(overlap),
            "same_rings": overlap_by_chance.numpy(),
            "class": first.class_names,
        }
        tables.append(pd.DataFrame(columns).assign(family=first.family, differ=difference))
    return pd.concat(tables)


def _difference(first: Examined, second: Examined) -> str | None:
    """Return what two models differ in, or None if they aren't to be compared.

    Models of different families aren't, nor is a published model with one that was trained here
    under a named augmentation.
    """
    if first.family != second.family:
        return None
    if first is second:
        return "images alone"
    if first.augmentation != second.augmentation:
        return "augmentation" if first.augmentation and second.augmentation else None
    return "seed" if first.architecture == second.architecture else "architecture"


def recurrence(models: Sequence[Examined]) -> pd.DataFrame:
    """Return how far a class's DFM recurs in another model, beyond what different classes share."""
    return _beyond_others(overlaps(models, MIDDLE_TOP), ["family", "differ"])


def _beyond_others(cases: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return, for each group of `cases` with the same `keys`, each column's mean over the classes.

    The added column `beyond` is `same_class` less `other_classes`, and has an interval.
    """
    rows = []
    for key, group in cases.groupby(keys, sort=False):
        by_class = group.drop(columns=keys).groupby("class").mean()
        beyond = Estimate.mean(by_class["same_class"] - by_class["other_classes"])
        row = dict(zip(keys, key, strict=True)) | by_class.mean().to_dict()
        rows.append(row | beyond.columns("beyond"))
    return pd.DataFrame(rows)


def adcs_aucs(models: Sequence[Examined]) -> pd.DataFrame:
    """Return, for each model and class, the AUC of three predictors of the frequencies in its DFM.

    They are the ADCS of the `same_class`, that of the `other_classes`, and `low_first`, which ranks
    the lowest frequencies first. The DFM is from one half of the images, and ADCS from the other.
    """
    tables = []
    for model in models:
        grid = grid_of(model.adcs)
        masks = dfms(model, MIDDLE_TOP)[0].numpy()
        adcs = grid.from_map(model.adcs[1]).numpy()
        # A row for each class's DFM, and a column for each class's ADCS.
        aucs = torch.tensor([[roc_auc_score(mask, row) for row in adcs] for mask in masks])
        own = aucs.diagonal()
        columns = {
            "same_class": own,
            "other_classes": (aucs.sum(1) - own) / (len(own) - 1),
            "low_first": [roc_auc_score(mask, -grid.radius.numpy()) for mask in masks],
            "class": model.class_names,
        }
        tables.append(pd.DataFrame(columns).assign(family=model.family))
    return pd.concat(tables)


def adcs_forecast(models: Sequence[Examined]) -> pd.DataFrame:
    """Return, by family, how well a class's ADCS tells which frequencies a model will use."""
    return _beyond_others(adcs_aucs(models), ["family"])


def failure_forecast(models: Sequence[Examined]) -> pd.DataFrame:
    """Return, by family, how well each warning ranks the classes as a shift does.

    The values are rank correlations, averaged over the models: `error` with a class's error under
    the shifts, and `drop` with the recall that they cost it. A family's models must be adjacent.
    """
    with_shift = [model for model in models if len(model.shifted)]
    rows: list[dict[str, object]] = []
    for family, members in itertools.groupby(with_shift, lambda model: model.family):
        rows += _forecast_rows(family, list(members))
    return pd.DataFrame(rows)


def _forecast_rows(family: str, models: list[Examined]) -> Iterator[dict[str, object]]:
    """Yield one family's rows of `failure_forecast`, one for each warning."""
    cases = pd.concat(
        model.forecasts.assign(shifted_recall=model.shifted.mean(axis=1)) for model in models
    )
    # In both of these, a higher value is worse.
    warnings = {
        "our verdict": cases["verdict"].isin(["shortcut", "inconclusive"]),
        "our largest effect": cases["most_lost"].fillna(0),
        "the paper's rule": cases["paper_rule"],
        "HFSS's TPR": cases["hfss_tpr"],
        "low clean recall": -cases["clean_recall"],
    }
    outcomes = {
        "error": -cases["shifted_recall"],
        "drop": cases["clean_recall"] - cases["shifted_recall"],
    }

    def by_model(column: pd.Series) -> np.ndarray:
        """Return a column of `cases` as `[models, classes]`."""
        return column.to_numpy(float).reshape(len(models), -1)

    for name, warning in warnings.items():
        flagged = f"{warning.sum()} of {len(warning)}" if warning.dtype == bool else ""
        row: dict[str, object] = {"family": family, "warning": name, "flagged": flagged}
        for outcome_name, outcome in outcomes.items():
            correlation = rank_correlation(by_model(warning), by_model(outcome))
            row |= correlation.columns(outcome_name)
        yield row


def rank_correlation(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Return Spearman's correlation of two `[models, classes]` arrays, as a mean over the models.

    A constant row counts as 0. The interval is from a bootstrap of the classes.
    """
    class_count = first.shape[1]
    resamples = np.random.default_rng(0).integers(class_count, size=(_RESAMPLES, class_count))
    resampled = _mean_spearman(first[:, resamples], second[:, resamples])
    low, high = np.quantile(resampled, [0.025, 0.975])
    return Estimate(float(_mean_spearman(first, second)), low, high, class_count)


def _mean_spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Spearman's correlation along the last axis, averaged over the first axis."""
    first_ranks = _centred_ranks(first)
    second_ranks = _centred_ranks(second)
    covariance = (first_ranks * second_ranks).sum(-1)
    spread = np.sqrt((first_ranks**2).sum(-1) * (second_ranks**2).sum(-1))
    return (covariance / spread.clip(_MIN_SPREAD)).mean(0)


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    """Return the ranks of `values` along the last axis, less their mean."""
    ranks = stats.rankdata(values, axis=-1)
    return ranks - ranks.mean(-1, keepdims=True)
