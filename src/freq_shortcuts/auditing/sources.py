"""Where a class occurs in two sources, what the model does there is measured, and not estimated.

An image is *crossed* if it comes from another source than is usual for its class.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.gaps import STANDS_FAR_OUT, measure_gaps
from freq_shortcuts.auditing.planning import Plan, recall_rows
from freq_shortcuts.auditing.verdicts.measures import OTHER_SOURCE
from freq_shortcuts.images.files import other_columns, sources_of
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.joining import joined
from freq_shortcuts.images.ordering import ordered_sample
from freq_shortcuts.images.sampling import sample_each_class, sample_other_classes
from freq_shortcuts.models.binding import Binding, prepared
from freq_shortcuts.models.classifier import Model
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.schemas import BY_SOURCE, RECALL
from freq_shortcuts.utils.statistics import wilson_interval
from freq_shortcuts.utils.tables import column_name

AUDITED, SHIFTED = "audited", "shifted"  # the sources of images that the user names none for
_MOST_SHIFTED, _MOST_RARE, _MOST_FOR_A_GAP, _MOST_OTHERS = 1000, 50, 100, 400  # images a class
_GOES_WITH = 0.3  # of a class's images, that would have to change source to be mixed as the rest
_MOSTLY = 0.6  # of the images, for one source to be the usual one
_LEFT = 0.1  # of a class's gap, on the crossed images, where its look is its source's


@dataclass(frozen=True, eq=False)
class BySource:
    """The table `by_source`, rows of the observations, and `facts` about each class."""

    table: pd.DataFrame = field(default_factory=BY_SOURCE.of)
    observations: pd.DataFrame = field(default_factory=pd.DataFrame)
    facts: dict[str, Any] = field(
        default_factory=lambda: {"tied": False, "crossed_gap": np.nan, "at_home": np.nan}
    )


def check_shifted(source: ImageSource, audited: tuple[str, ...], name: str) -> None:
    """A set may lack some of the `audited` classes, but may have no others."""
    if unknown := [c for c in source.class_names if c not in audited]:
        raise InputError(
            f"The {name} images have classes that the audited ones lack: {listing(unknown)}. "
            f"Name them as those are ({listing(audited, 3)})."
        )


def logits_of(evaluator: Evaluator, images: ImageSet) -> Tensor:
    return evaluator.clean(images).float()


def answered(
    runner: JobRunner,
    classifier: Model,
    binding: Binding,
    source: ImageSource,
    name: str,
    seed: int,
) -> ImageSet:
    """A sample of a further set, with the audited classes' labels and the model's logits."""
    check_shifted(source, names := binding.class_names, name)
    source = binding.read(source.subset(ordered_sample(source, _MOST_SHIFTED, seed)))
    images = prepared(classifier, source)
    labels = torch.tensor([names.index(c) for c in source.class_names])[images.labels]
    images = replace(images, labels=labels, class_names=names, columns=None)
    logits = torch.cat(list(runner.map(logits_of, ((images.subset(p),) for p in images.slices()))))
    return replace(images, logits=logits, columns=other_columns(source))


def recall_table(sets: dict[str, ImageSet]) -> pd.DataFrame:
    rows = []
    for name, images in sets.items():
        assert images.logits is not None
        right = (margins(images.logits, images.labels) > 0).double()
        hits = torch.bincount(images.labels, right, len(images.class_names))
        rows += recall_rows(name, images, hits.long().tolist())
    return RECALL.of(rows)


def rare_images(
    images: ImageSource, plan: Plan, column: str | None, seed: int
) -> ImageSource | None:
    """Those of each class's rarer sources that the audit's sample has left out."""
    if (sources := sources_of(images, column)) is None:
        return None
    cells = pd.DataFrame({"label": images.labels, "source": sources})
    sizes = cells.groupby(["label", "source"])["label"].transform("size")
    rare = (sizes < sizes.groupby(cells["label"]).transform("max")) & ~cells.index.isin(
        plan.rows.numpy()
    )
    rows = torch.tensor(cells.index[rare])
    return (
        images.subset(rows[sample_each_class(images.labels[rows], _MOST_RARE, seed)])
        if len(rows)
        else None
    )


def by_source(
    audited: ImageSet,
    plan: Plan,
    rare: ImageSet | None,
    shifted: ImageSet | None,
    column: str | None,
    seed: int,
) -> BySource:
    """The sets have their logits. Without a `column`, the `shifted` images are a second source."""
    if column is None and shifted is None:
        return BySource()
    name = column_name(column or "")
    given = [(replace(audited, columns=plan.columns), AUDITED), (rare, AUDITED), (shifted, SHIFTED)]
    sets = [each for each, _ in given if each is not None]
    sources = [
        other_columns(s).get(name, pd.Series([n] * len(s))) for s, n in given if s is not None
    ]
    images, logits = joined(sets), torch.cat([each.logits for each in sets])  # type: ignore[misc]
    assert images.groups is not None
    table = pd.DataFrame({"truth": images.labels, "group": images.groups})
    table["source"] = pd.concat(sources, ignore_index=True).astype(str).replace("", "(empty)")
    table["predicted"] = logits.argmax(1).numpy()
    table["right"] = table["predicted"] == table["truth"]
    sampled = table[: len(audited)]
    shares = pd.crosstab(sampled["truth"], sampled["source"], normalize="index")
    usual, tied = _usual(table, shares.reindex(columns=table["source"].unique(), fill_value=0))
    table = table.join(pd.Series(usual.stack(), name="usual"), on=["truth", "source"])
    crossed, count = torch.tensor(~table["usual"].to_numpy()), len(shares)
    few = sample_each_class(2 * images.labels + crossed, _MOST_FOR_A_GAP, seed)
    gaps = measure_gaps(images.subset(few), seed, crossed[few]).table
    left = (gaps["crossed_gap"] / gaps["gap"]).where(gaps["gap"] >= STANDS_FAR_OUT)
    homes = usual[shares.idxmax(axis=1)].mean(axis=1).to_numpy()
    # With no column to say so, a class went with a source if its look is gone in the second one.
    if column is None and (tied := bool((left <= _LEFT).any())):
        lone = gaps["gap"].where(left <= _LEFT).idxmax()
        homes = np.where(np.arange(count) == lone, 1 / count, 1 - 1 / count)
    facts = {"tied": tied, "crossed_gap": gaps["crossed_gap"], "at_home": homes}
    rows = [_observations(table, images.labels, label, seed) for label in range(count)]
    return BySource(_recall(table, audited.class_names), pd.concat(rows), facts)


def _usual(table: pd.DataFrame, shares: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """Whether each source is usual for each class, and whether any class goes with a source.

    Where sources are mixed evenly, the model may have been trained on others. A class's usual ones
    are then those in which the model does best.
    """
    rest = (shares.sum() - shares) / (len(shares) - 1)
    if ((shares - rest).abs().sum(axis=1) / 2).max() >= _GOES_WITH:
        return (shares > rest) | shares.eq(shares.max(axis=1), axis=0), True
    if shares.mean().max() >= _MOSTLY:
        return shares.eq(shares.max(axis=1), axis=0), False
    recall = table.pivot_table("right", "truth", "source").reindex(columns=shares.columns)
    order = recall.where(shares > 0).rank(axis=1, method="first", ascending=False)
    return order.le(order.count(axis=1).clip(lower=2) // 2, axis=0), False


def _observations(table: pd.DataFrame, labels: Tensor, label: int, seed: int) -> pd.DataFrame:
    """An image has an answer `before` if its source is the usual one, and else `after`."""
    others = sample_other_classes(labels, label, _MOST_OTHERS, "sources", seed).numpy()
    chosen = table[(table["truth"] == label) | table.index.isin(others) | ~table["usual"]]
    rows = chosen[
        (chosen["truth"] == label) | (chosen.groupby("usual").cumcount() < 4 * _MOST_OTHERS)
    ]
    taken = (rows["predicted"] == label).astype(float)
    answers = {"before": taken.where(rows["usual"]), "after": taken.mask(rows["usual"])}
    about: dict[str, Any] = {
        "label": label,
        "edit": OTHER_SOURCE,
        "fine": False,
        "image": rows.index,
    }
    return rows[["group", "truth"]].assign(own=rows["truth"] == label, **about, **answers)


def _recall(table: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    cells = table.groupby(["truth", "source"], as_index=False).agg(
        images=("right", "size"),
        recall=("right", "mean"),
        n_units=("group", "nunique"),
        usual=("usual", "first"),
    )
    ends = [
        wilson_interval(r * n, n) for r, n in zip(cells["recall"], cells["n_units"], strict=True)
    ]
    cells[["low", "high"]], cells["class"] = ends, [names[label] for label in cells["truth"]]
    return BY_SOURCE.of(cells.rename(columns={"truth": "label"}))
