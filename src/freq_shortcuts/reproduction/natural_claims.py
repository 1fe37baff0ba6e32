"""The supplement's claims about natural images."""

import itertools
from collections.abc import Iterator, Sequence

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.paper.rule import Rule
from freq_shortcuts.paper.transfer import ALL_RENDITIONS
from freq_shortcuts.reproduction import questions
from freq_shortcuts.reproduction.estimates import Claim, Estimate
from freq_shortcuts.reproduction.examination import MIDDLE_TOP, TOPS, Examined
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.spectrum.masks import ring_means

_CLASS = ["family", "class"]
_BOXY = {"cifar10": (8, 9), "imagenette": (6,), "imagenet10": (8, 9)}  # ships and trucks


def natural_claims(models: Sequence[Examined]) -> Iterator[Claim]:
    yield from _about_adcs(models)
    yield _about_training(models)
    yield from _about_dfms(models)
    yield from _about_the_rule(all_rates(models))
    yield _about_transfer(models)
    yield Claim(
        "sin", "Stylised training images bring shortcuts of shape.", "see the tables of ImageNet-10"
    )
    yield Claim(
        "particular",
        "Particular classes, such as the zebra and the ox, have the spectra and shortcuts shown.",
        "see the figures of ImageNet-10",
    )


def all_rates(models: Sequence[Examined]) -> pd.DataFrame:
    tables = []
    for model in models:
        about = {"family": model.family, "model": model.name, "augmentation": model.augmentation}
        names = model.rates["label"].map(dict(enumerate(model.class_names)))
        tables.append(model.rates.assign(**about, **{"class": names}))
    return pd.concat(tables, ignore_index=True)


def _over_classes(cases: pd.DataFrame, values: pd.Series) -> Estimate:
    """A class counts once, however many models it was examined in."""
    return Estimate.mean(cases.assign(value=values).groupby(_CLASS)["value"].mean())


def _about_adcs(models: Sequence[Examined]) -> Iterator[Claim]:
    one_each = {m.family: m for m in models[::-1] if m.family != "cifar4"}  # a part of cifar10
    distinct, boxy = [], []
    for family, model in one_each.items():
        grid, classes = grid_of(model.adcs), len(model.class_names)
        adcs = grid.from_map(model.adcs).double() / (classes - 1)
        between = torch.corrcoef(adcs.flatten(0, 1))[:classes, classes:]
        alike = questions.own_and_others(between)
        distinct += list(alike["same_class"] - alike["other_classes"])
        on_axes = (grid.u == 0) | (grid.v == 0)
        chosen = adcs[:, [label for label in _BOXY.get(family, ()) if label < classes]]
        boxy += (chosen[..., on_axes].mean(2) - chosen[..., ~on_axes].mean(2)).flatten().tolist()
    yield Claim(
        "adcs_differs",
        "Classes differ in their spectra.",
        "the correlation of a class's ADCS between two halves of the images, less other classes'",
        Estimate.mean(distinct),
        0,
        "classes",
    )
    yield Claim(
        "ships_and_trucks",
        "Ships and trucks have more energy in horizontal and vertical lines.",
        "their mean ADCS on the axes less that off them, where the highest ADCS is 1",
        Estimate.mean(boxy),
        0,
        "halves of classes",
    )
    aucs = questions.adcs_aucs(models)
    yield Claim(
        "adcs_and_dfms",
        "Models use the frequencies in which a class has more energy.",
        "the AUC of a class's ADCS for its top-5% DFM, less that of other classes' ADCS",
        _over_classes(aucs, aucs["same_class"] - aucs["other_classes"]),
        0,
        "classes",
    )


def _about_training(models: Sequence[Examined]) -> Claim:
    leads: dict[str, list[pd.Series]] = {}
    for model in models:
        if len(model.dynamics):
            f1 = model.dynamics.groupby(["filter", "class"])["f1"].mean()
            leads.setdefault(model.architecture, []).append(f1 - f1.groupby("filter").mean())
    pairs = itertools.chain(*itertools.starmap(zip, itertools.combinations(leads.values(), 2)))
    return Claim(
        "early_classes",
        "Early in training, the same classes lead on low- and high-passed images in any network.",
        "the correlation of the classes' mean F1 between architectures, over 1,200 iterations",
        Estimate.mean(first.corr(second) for first, second in pairs),
        0,
        "pairs of models",
    )


def share_on_axes(masks: Tensor) -> dict[str, float]:
    """Of the frequencies in `masks [K, H, W]`, those of horizontal or vertical stripes.

    Low rings lie mostly on the axes, so `expected` is for masks shuffled within their rings.
    """
    grid = grid_of(masks)
    on_axes = ((grid.u == 0) | (grid.v == 0)).double()
    weight = grid.from_map(masks).double().sum(0) / grid.from_map(masks).sum()
    return {
        "on_axes": float(weight @ on_axes),
        "expected": float(weight @ ring_means(grid, on_axes)),
    }


def _about_dfms(models: Sequence[Examined]) -> Iterator[Claim]:
    rows = []
    for model in models:
        maps = grid_of(model.scores).to_map(questions.dfms(model, TOPS[0]))
        for label, name in enumerate(model.class_names):
            rows.append({"family": model.family, "class": name} | share_on_axes(maps[:, label]))
    axes = pd.DataFrame(rows)
    yield Claim(
        "on_axes",
        "The most dominant frequencies are horizontal and vertical lines.",
        "the share of a top-1% DFM on the axes, less that of a mask shuffled within its rings",
        _over_classes(axes, axes["on_axes"] - axes["expected"]),
        0,
        "classes",
    )
    pairs = questions.overlaps(models, TOPS[-1]).query("differ == 'architecture'")
    yield Claim(
        "alike",
        "Architectures have similar top-10% DFMs.",
        "the share that two have in common, less that of masks shuffled within their rings",
        _over_classes(pairs, pairs["same_class"] - pairs["same_rings"]),
        0,
        "classes",
    )


def _about_the_rule(rates: pd.DataFrame) -> Iterator[Claim]:
    case = ["family", "model", "augmentation", "class"]
    real, controls = (rates[(rates["control"] == "none") == wanted] for wanted in (True, False))
    flagged, tpr = (real.pivot(index=case, columns="top", values=v) for v in ("flagged", "tpr"))
    yield Claim(
        "one_percent",
        "Some models know a class by 1% of the frequencies, with a high TPR and FPR.",
        "the share of models with such a class",
        Estimate.share(flagged[TOPS[0]].groupby(["family", "model"]).any()),
        0,
        "models",
    )
    yield Claim(
        "tpr_rises",
        "TPR is higher with 10% of the frequencies than with 1%.",
        "the rise",
        Estimate.mean((tpr[TOPS[-1]] - tpr[TOPS[0]]).groupby(_CLASS).mean()),
        0,
        "classes",
    )
    middle = flagged[MIDDLE_TOP]
    yield Claim(
        "same_at_ten",
        "The top 10% show the same shortcuts as the top 5%.",
        "the share of the classes flagged at 5% that are flagged at 10%",
        Estimate.share(flagged[TOPS[-1]][middle]),
        0.5,
        "flagged cases",
    )
    at_all = flagged.any(axis=1)
    augmented = ~at_all.index.get_level_values("augmentation").isin(["", "none"])
    yield Claim(
        "augmentation",
        "AutoAugment and AugMix leave shortcuts.",
        "the share of the augmented models with a flagged class",
        Estimate.share(at_all[augmented].groupby(["family", "model"]).any()),
        0,
        "models",
    )
    of_class, of_family = at_all.astype(float).groupby(_CLASS), at_all.groupby("family")
    elsewhere = (of_class.transform("sum") - 1) / (of_class.transform("size") - 1)
    yield Claim(
        "same_class",
        "A class with a shortcut in one model has one in others.",
        "the share of the other models that flag it, less the share of all classes flagged",
        Estimate.mean((elsewhere - of_family.transform("mean"))[at_all].groupby(_CLASS).mean()),
        0,
        "flagged classes",
    )
    by_chance = controls.groupby(case)["flagged"].any().reindex(middle.index, fill_value=False)
    yield Claim(
        "rule",
        "Thresholds on TPR and FPR identify shortcuts.",
        "the share of the flagged top-5% DFMs that a mask shuffled within rings doesn't match",
        Estimate.share(~by_chance[middle]),
        0.5,
        "flagged cases",
    )


def _about_transfer(models: Sequence[Examined]) -> Claim:
    carried = []
    for model in (model for model in models if len(model.transfer)):
        at_home = model.rates.query("control == 'none' and flagged")[["label", "top"]]
        away = model.transfer[model.transfer["rendition"] == ALL_RENDITIONS].merge(at_home)
        carried += list(Rule().passes(away.assign(lead=0.0)).groupby(away["label"]).any())
    return Claim(
        "transfer",
        "A shortcut carries over to other renditions of its class.",
        "the share of the classes flagged on photos whose DFM passes the rule on renditions too",
        Estimate.share(carried),
        0.5,
        "flagged cases",
    )
