"""The supplement's claims about natural images."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.paper.transfer import ALL_RENDITIONS
from freq_shortcuts.reproduction import questions
from freq_shortcuts.reproduction.estimates import Claim, Estimate
from freq_shortcuts.reproduction.examination import (
    LARGEST_TOP,
    MIDDLE_TOP,
    SMALLEST_TOP,
    Examined,
    passes_paper_rule,
)
from freq_shortcuts.spectrum.grid import FrequencyGrid, grid_of
from freq_shortcuts.spectrum.masks import ring_means

# The columns that identify a class, a model, and a case, which is one class in one model.
_CLASS = ["family", "class"]
_MODEL = ["family", "model"]
_CASE = ["family", "model", "augmentation", "class"]
_SHIP_AND_TRUCK_LABELS = {"cifar10": (8, 9), "imagenette": (6,), "imagenet10": (8, 9)}


def natural_claims(models: Sequence[Examined]) -> Iterator[Claim]:
    """Yield each claim about natural images, with its measure on `models` if it has one."""
    one_of_each_family = _one_of_each_family(models)
    yield _spectra_differ(one_of_each_family)
    yield _ships_and_trucks_have_lines(one_of_each_family)
    yield _models_follow_adcs(models)
    yield _same_classes_lead_early(models)
    yield _dfms_lie_on_axes(models)
    yield _architectures_are_alike(models)
    yield from _claims_about_the_rule(all_rates(models))
    yield _shortcuts_transfer(models)
    yield Claim(
        name="sin",
        claim="Stylised training images bring shortcuts of shape.",
        measured="see the tables of ImageNet-10",
    )
    yield Claim(
        name="particular",
        claim=(
            "Particular classes, such as the zebra and the ox, have the spectra and shortcuts "
            "shown."
        ),
        measured="see the figures of ImageNet-10",
    )


def all_rates(models: Sequence[Examined]) -> pd.DataFrame:
    """Return every model's `rates` in one table, with the names of its family, model and class."""
    tables = []
    for model in models:
        columns: dict[str, Any] = {
            "family": model.family,
            "model": model.name,
            "augmentation": model.augmentation,
            "class": model.rates["label"].map(dict(enumerate(model.class_names))),
        }
        tables.append(model.rates.assign(**columns))
    return pd.concat(tables, ignore_index=True)


def _mean_over_classes(cases: pd.DataFrame, values: pd.Series) -> Estimate:
    """Return the mean of `values`, of which there is one for each row of `cases`.

    A class counts once, however many models it was examined in.
    """
    return Estimate.mean(cases.assign(value=values).groupby(_CLASS)["value"].mean())


def _one_of_each_family(models: Sequence[Examined]) -> list[Examined]:
    """Return each family's first model, which is enough for claims about the images alone.

    The family `cifar4` is left out, because its images are a part of `cifar10`.
    """
    by_family = {model.family: model for model in reversed(models) if model.family != "cifar4"}
    return list(by_family.values())


def _scaled_adcs(model: Examined) -> Tensor:
    """Return `[2, K, F]`: the ADCS of each half of the images, scaled to lie from -1 to 1."""
    highest = len(model.class_names) - 1
    return grid_of(model.adcs).from_map(model.adcs).double() / highest


def _is_on_axes(grid: FrequencyGrid) -> Tensor:
    """Return bool `[F]`: the frequencies of horizontal or vertical stripes."""
    return (grid.u == 0) | (grid.v == 0)


def _spectra_differ(models: Sequence[Examined]) -> Claim:
    """Return the claim that a class's ADCS is its own, and recurs in other images of it."""
    leads = []
    for model in models:
        class_count = len(model.class_names)
        correlations = torch.corrcoef(_scaled_adcs(model).flatten(0, 1))
        between_halves = correlations[:class_count, class_count:]
        similarity = questions.own_and_others(between_halves)
        leads += list(similarity["same_class"] - similarity["other_classes"])
    return Claim(
        name="adcs_differs",
        claim="Classes differ in their spectra.",
        measured=(
            "the correlation of a class's ADCS between two halves of the images, less other "
            "classes'"
        ),
        estimate=Estimate.mean(leads),
        bar=0,
        cases="classes",
    )


def _ships_and_trucks_have_lines(models: Sequence[Examined]) -> Claim:
    """Return the claim that the ADCS of ships and trucks is higher on the spectrum's axes."""
    excesses = []
    for model in models:
        labels = _SHIP_AND_TRUCK_LABELS.get(model.family, ())
        present_labels = [label for label in labels if label < len(model.class_names)]
        adcs = _scaled_adcs(model)[:, present_labels]
        on_axes = _is_on_axes(grid_of(model.adcs))
        excess = adcs[..., on_axes].mean(2) - adcs[..., ~on_axes].mean(2)
        excesses += excess.flatten().tolist()
    return Claim(
        name="ships_and_trucks",
        claim="Ships and trucks have more energy in horizontal and vertical lines.",
        measured="their mean ADCS on the axes less that off them, where the highest ADCS is 1",
        estimate=Estimate.mean(excesses),
        bar=0,
        cases="halves of classes",
    )


def _models_follow_adcs(models: Sequence[Examined]) -> Claim:
    """Return the claim that a class's ADCS predicts its DFM better than other classes' does."""
    aucs = questions.adcs_aucs(models)
    return Claim(
        name="adcs_and_dfms",
        claim="Models use the frequencies in which a class has more energy.",
        measured="the AUC of a class's ADCS for its top-5% DFM, less that of other classes' ADCS",
        estimate=_mean_over_classes(aucs, aucs["same_class"] - aucs["other_classes"]),
        bar=0,
        cases="classes",
    )


def _same_classes_lead_early(models: Sequence[Examined]) -> Claim:
    """Return the claim that architectures agree on which classes they learn first.

    A class's lead is its mean F1 under a filter, less that of all classes. The models of two
    architectures are paired in their order.
    """
    leads_by_architecture: dict[str, list[pd.Series]] = {}
    for model in models:
        if len(model.dynamics):
            f1 = model.dynamics.groupby(["filter", "class"])["f1"].mean()
            leads = f1 - f1.groupby("filter").mean()
            leads_by_architecture.setdefault(model.architecture, []).append(leads)
    correlations = []
    for first_models, second_models in itertools.combinations(leads_by_architecture.values(), 2):
        for first, second in zip(first_models, second_models, strict=False):
            correlations.append(first.corr(second))
    return Claim(
        name="early_classes",
        claim=(
            "Early in training, the same classes lead on low- and high-passed images in any "
            "network."
        ),
        measured=(
            "the correlation of the classes' mean F1 between architectures, over 1,200 iterations"
        ),
        estimate=Estimate.mean(correlations),
        bar=0,
        cases="pairs of models",
    )


def share_on_axes(masks: Tensor) -> dict[str, float]:
    """Return the share of the frequencies in `masks [N, H, W]` that lie on the spectrum's axes.

    That is `on_axes`. Low rings lie mostly on the axes, so `expected` is the same share for masks
    shuffled within their rings.
    """
    grid = grid_of(masks)
    on_axes = _is_on_axes(grid).double()
    selected = grid.from_map(masks)
    weights = selected.double().sum(0) / selected.sum()  # [F], which add up to 1
    return {
        "on_axes": float(weights @ on_axes),
        "expected": float(weights @ ring_means(grid, on_axes)),
    }


def _dfms_lie_on_axes(models: Sequence[Examined]) -> Claim:
    """Return the claim that the smallest DFMs lie on the spectrum's axes more than by chance."""
    rows = []
    for model in models:
        maps = grid_of(model.scores).to_map(questions.dfms(model, SMALLEST_TOP))  # [2, K, H, W]
        for label, name in enumerate(model.class_names):
            rows.append({"family": model.family, "class": name} | share_on_axes(maps[:, label]))
    shares = pd.DataFrame(rows)
    return Claim(
        name="on_axes",
        claim="The most dominant frequencies are horizontal and vertical lines.",
        measured=(
            "the share of a top-1% DFM on the axes, less that of a mask shuffled within its rings"
        ),
        estimate=_mean_over_classes(shares, shares["on_axes"] - shares["expected"]),
        bar=0,
        cases="classes",
    )


def _architectures_are_alike(models: Sequence[Examined]) -> Claim:
    """Return the claim that two architectures' largest DFMs overlap more than by chance."""
    pairs = questions.overlaps(models, LARGEST_TOP).query("differ == 'architecture'")
    return Claim(
        name="alike",
        claim="Architectures have similar top-10% DFMs.",
        measured=(
            "the share that two have in common, less that of masks shuffled within their rings"
        ),
        estimate=_mean_over_classes(pairs, pairs["same_class"] - pairs["same_rings"]),
        bar=0,
        cases="classes",
    )


def _claims_about_the_rule(rates: pd.DataFrame) -> Iterator[Claim]:
    """Yield the claims about DFMs' rates and the paper's rule. `rates` is from `all_rates`."""
    dfm_rates = rates[rates["control"] == "none"]
    control_rates = rates[rates["control"] != "none"]
    # These two have a row for each case, and a column for each size of DFM.
    flagged = dfm_rates.pivot(index=_CASE, columns="top", values="flagged")
    tpr = dfm_rates.pivot(index=_CASE, columns="top", values="tpr")

    yield Claim(
        name="one_percent",
        claim="Some models know a class by 1% of the frequencies, with a high TPR and FPR.",
        measured="the share of models with such a class",
        estimate=Estimate.share(flagged[SMALLEST_TOP].groupby(_MODEL).any()),
        bar=0,
        cases="models",
    )
    rise = tpr[LARGEST_TOP] - tpr[SMALLEST_TOP]
    yield Claim(
        name="tpr_rises",
        claim="TPR is higher with 10% of the frequencies than with 1%.",
        measured="the rise",
        estimate=Estimate.mean(rise.groupby(_CLASS).mean()),
        bar=0,
        cases="classes",
    )
    flagged_at_middle = flagged[MIDDLE_TOP]
    yield Claim(
        name="same_at_ten",
        claim="The top 10% show the same shortcuts as the top 5%.",
        measured="the share of the classes flagged at 5% that are flagged at 10%",
        estimate=Estimate.share(flagged[LARGEST_TOP][flagged_at_middle]),
        bar=0.5,
        cases="flagged cases",
    )
    flagged_at_any_size = flagged.any(axis=1)
    yield _augmentation_leaves_shortcuts(flagged_at_any_size)
    yield _shortcuts_recur_in_other_models(flagged_at_any_size)
    yield _rule_beats_controls(flagged_at_middle, control_rates)


def _augmentation_leaves_shortcuts(flagged: pd.Series) -> Claim:
    """Return the claim that augmented models have shortcuts. `flagged` has a flag for each case."""
    is_augmented = ~flagged.index.get_level_values("augmentation").isin(["", "none"])
    return Claim(
        name="augmentation",
        claim="AutoAugment and AugMix leave shortcuts.",
        measured="the share of the augmented models with a flagged class",
        estimate=Estimate.share(flagged[is_augmented].groupby(_MODEL).any()),
        bar=0,
        cases="models",
    )


def _shortcuts_recur_in_other_models(flagged: pd.Series) -> Claim:
    """Return the claim that models flag the same classes. `flagged` has a flag for each case."""
    by_class = flagged.astype(float).groupby(_CLASS)
    # Only flagged cases are used below, so each takes one flag and one model from its class.
    share_of_other_models = (by_class.transform("sum") - 1) / (by_class.transform("size") - 1)
    share_in_family = flagged.groupby("family").transform("mean")
    excess = (share_of_other_models - share_in_family)[flagged]
    return Claim(
        name="same_class",
        claim="A class with a shortcut in one model has one in others.",
        measured=(
            "the share of the other models that flag it, less the share of all classes flagged"
        ),
        estimate=Estimate.mean(excess.groupby(_CLASS).mean()),
        bar=0,
        cases="flagged classes",
    )


def _rule_beats_controls(flagged: pd.Series, control_rates: pd.DataFrame) -> Claim:
    """Return the claim that where the rule flags a DFM, it doesn't flag the control mask too.

    `flagged` has a flag for each case, at the middle size of DFM.
    """
    control_flagged = control_rates.groupby(_CASE)["flagged"].any()
    control_flagged = control_flagged.reindex(flagged.index, fill_value=False)
    return Claim(
        name="rule",
        claim="Thresholds on TPR and FPR identify shortcuts.",
        measured=(
            "the share of the flagged top-5% DFMs that a mask shuffled within rings doesn't match"
        ),
        estimate=Estimate.share(~control_flagged[flagged]),
        bar=0.5,
        cases="flagged cases",
    )


def _shortcuts_transfer(models: Sequence[Examined]) -> Claim:
    """Return the claim that a DFM that is flagged on photos is flagged on the renditions too."""
    carries_over = []
    for model in models:
        if not len(model.transfer):
            continue
        flagged_dfms = model.rates.query("control == 'none' and flagged")[["label", "top"]]
        pooled = model.transfer[model.transfer["rendition"] == ALL_RENDITIONS]
        on_renditions = pooled.merge(flagged_dfms)
        carries_over += list(passes_paper_rule(on_renditions).groupby(on_renditions["label"]).any())
    return Claim(
        name="transfer",
        claim="A shortcut carries over to other renditions of its class.",
        measured=(
            "the share of the classes flagged on photos whose DFM passes the rule on renditions too"
        ),
        estimate=Estimate.share(carries_over),
        bar=0.5,
        cases="flagged cases",
    )
