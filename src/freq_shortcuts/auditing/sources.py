"""Where a class occurs in two sources, what the model does there is measured, and not estimated.

An image is *crossed* if it comes from another source than is usual for its class. It is *valid* if
it may also clear the class: it is independent of the model's training and of the usual images, and
its source is one that another class has too, or that the user has given as shifted images.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.further_sets import (
    AnsweredImages,
    depleted_classes,
    with_logits,
)
from freq_shortcuts.auditing.gaps import measure_gaps
from freq_shortcuts.auditing.independence import is_independent
from freq_shortcuts.auditing.left_out import LeftOut
from freq_shortcuts.auditing.recall import SHIFTED, recall_table
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.shifted.estimating import ShiftEvidence
from freq_shortcuts.auditing.shifted.predictions import ShiftedPredictions
from freq_shortcuts.auditing.shifted.result import Shift
from freq_shortcuts.auditing.shifted.sampling import MOST_SHIFTED
from freq_shortcuts.auditing.shifted.second_source import estimated_losses, fair_sample
from freq_shortcuts.auditing.verdicts.limits import FEWEST_CROSSED
from freq_shortcuts.auditing.verdicts.measures import OTHER_SOURCE
from freq_shortcuts.images.confounds import file_differences
from freq_shortcuts.images.files import ImageFiles, other_columns, sources_of
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.joining import joined
from freq_shortcuts.images.ordering import ordered_sample
from freq_shortcuts.images.overlap import KnownImages
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.sampling import sample_each_class, sample_other_classes
from freq_shortcuts.images.source_names import UNKNOWN, source_names
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.schemas import BY_SOURCE, RECALL
from freq_shortcuts.utils.statistics import wilson_interval
from freq_shortcuts.utils.tables import column_name

AUDITED = "audited"  # the sources of images that the user names none for
RARE = "rare"  # the set of test images from rarer sources that the audit's sample left out
_MOST_RARE = 50  # images of a class
_MOST_FOR_A_GAP = 100  # images of a class, both usual and crossed
_MOST_OTHERS = 400  # usual images of other classes, which give a class's FPR
_GOES_WITH = 0.3  # of a class's images, that would have to change source to be mixed as the rest
_MOSTLY = 0.6  # of the images, for one source to be the usual one
_FEWEST_TO_SHARE = 3  # groups of a class in a source; fewer are strays
_GAP_LEFT = 0.1  # of a class's gap, on the crossed images, where its appearance is its source's
_GAP_LOST = 4.0  # and the gap that it loses there. Sampling alone seldom moves a gap by half that.


@dataclass(frozen=True, eq=False)
class SourceEvidence(Record):
    """What the shifted images and the images' sources show.

    Attributes:
        facts: a row for each class, with its columns of the observations.
        observations: the rows of the observations whose `edit` is the other source.
        by_source: the result's table of that name.
        recall: on the shifted images, and on the test images without any plants.
        left_out: how many images were no evidence.
        shift: whether the model works on the shifted images.
        skipped: by path, why each unreadable shifted image was left out.
    """

    facts: pd.DataFrame
    observations: pd.DataFrame = field(default_factory=pd.DataFrame)
    by_source: pd.DataFrame = field(default_factory=BY_SOURCE.of)
    recall: pd.DataFrame = field(default_factory=RECALL.of)
    left_out: LeftOut = LeftOut()
    shift: Shift | None = None
    skipped: dict[str, str] = field(default_factory=dict)


def measure_sources(
    model: BoundModel,
    images: ImageSets,
    sample: AuditSample,
    predictions: ShiftedPredictions,
    estimate: ShiftEvidence,
    settings: AuditSettings,
) -> SourceEvidence:
    """Return what the model does on the shifted images, and on each source of the test images."""
    assert sample.independent is not None
    independent = sample.independent
    column = settings.source_column
    shift = estimate.shift
    sets = {AUDITED: AnsweredImages.of(sample.images, images["test"].subset(sample.rows))}
    recall = [RECALL.of()]
    if rare := rare_images(images["test"], sample, column):
        sets[RARE] = AnsweredImages.of(with_logits(model, rare), rare)
    labelled = fair_sample(predictions, shift)
    depleted: tuple[str, ...] = ()
    if len(labelled):
        decoded = predictions.decoded(model, images, labelled)
        is_new = torch.tensor(labelled["independent"].to_numpy())
        sets[SHIFTED] = AnsweredImages.of(decoded, predictions.source(images, labelled), is_new)
        if not predictions.has_unlabelled:
            counted = decoded.subset(torch.tensor(labelled["rated"].to_numpy()))
            recall.append(recall_table(SHIFTED, counted))
            depleted = tuple(depleted_classes(sets[SHIFTED]))
    if unplanted := images.get("unplanted"):
        rated = unplanted.subset(ordered_sample(unplanted, MOST_SHIFTED, sample.seed))
        recall.append(recall_table("unplanted", with_logits(model, rated)))

    if column is None and SHIFTED not in sets:
        evidence = _with_one_source(len(model.class_names))
    else:
        evidence = _by_source(sets, sample, column, model.compute.device)
    left_out = replace(
        evidence.left_out,
        test_images=int((~independent.test).sum()),
        shifted_images=int((~independent.shifted).sum()),
        depleted_classes=depleted,
    )
    facts = evidence.facts
    if shift and shift.outcome == "fails" and not shift.is_measured:
        losses = _losses_without_the_gap(model, images, sample, predictions, shift)
        facts = facts.assign(shift_lost=losses)
    return replace(
        evidence,
        facts=facts,
        recall=pd.concat(recall),
        left_out=left_out,
        shift=shift,
        skipped=predictions.skipped,
    )


def _losses_without_the_gap(
    model: BoundModel,
    images: ImageSets,
    sample: AuditSample,
    predictions: ShiftedPredictions,
    shift: Shift,
) -> np.ndarray:
    """Return the estimated loss of each class that stands out in the test images alone, else NaN.

    A class that fails and keeps its appearance, or that never had one, meets a general shift.
    """
    rated = predictions.rated.assign(label=shift.images["label"].to_numpy())
    few = sample_each_class(torch.tensor(rated["label"].to_numpy()), _MOST_FOR_A_GAP, sample.seed)
    both = joined([sample.images, predictions.decoded(model, images, rated.iloc[few.numpy()])])
    is_shifted = torch.arange(len(both)) >= len(sample.images)
    gaps = measure_gaps(both, sample.seed, is_shifted, model.compute.device).table
    return np.where(_is_gone(gaps), estimated_losses(shift, sample), np.nan)


def _with_one_source(classes: int) -> SourceEvidence:
    flags = dict.fromkeys(("tied", "own_source", "second_source_valid", "files_persist"), False)
    facts = flags | {"crossed_gap": np.nan, "at_home": np.nan}
    return SourceEvidence(pd.DataFrame(facts, range(classes)))


def rare_images(images: ImageSource, sample: AuditSample, column: str | None) -> ImageSource | None:
    """Return the images of each class's rarer sources that the audit's sample has left out."""
    sources = sources_of(images, column)
    if sources is None:
        return None
    cells = pd.DataFrame({"label": images.labels, "source": source_names(sources)})
    assert sample.independent is not None
    cells = cells[sample.independent.test.numpy() & (cells["source"] != UNKNOWN)]
    sizes = cells.groupby(["label", "source"])["label"].transform("size")
    is_rare = sizes < sizes.groupby(cells["label"]).transform("max")
    rows = torch.tensor(cells.index[is_rare & ~cells.index.isin(sample.rows.numpy())])
    if not len(rows):
        return None
    return images.subset(rows[sample_each_class(images.labels[rows], _MOST_RARE, sample.seed)])


def _by_source(
    sets: Mapping[str, AnsweredImages], sample: AuditSample, column: str | None, device: str
) -> SourceEvidence:
    """Return what the sources show.

    `sets` has the `AUDITED` images first, and any `RARE` and `SHIFTED` ones. Without a `column`,
    the shifted images are the second source.
    """
    images = joined([each.images for each in sets.values()])
    listed = _listed(sets, images, column)
    known = listed[listed["source"] != UNKNOWN]
    shares = _shares(known, len(images.class_names))
    usual, tied = _usual(known, shares)
    known = known.join(pd.Series(usual.stack(), name="usual"), on=["truth", "source"])
    known = known.assign(valid=_are_valid(known, images))
    valid_groups = known[known["valid"]].groupby("truth")["group"].nunique()
    can_clear = valid_groups.reindex(shares.index, fill_value=0) >= FEWEST_CROSSED
    # A class with too few valid images is rated on all its crossed ones, which can only convict it.
    is_rated = known["valid"] | ~known["truth"].map(can_clear)
    table = known[is_rated.where(~known["usual"], known["independent"])]

    gaps = _gaps(table, images, sample.seed, device)
    at_home = usual[shares.idxmax(axis=1)].mean(axis=1)
    if column is None:
        tied, at_home = _tied_by_appearance(gaps, at_home)
    facts = {
        "tied": tied,
        "crossed_gap": gaps["crossed_gap"],
        "at_home": at_home,
        "own_source": (at_home <= 0.5) & tied,
        "second_source_valid": can_clear,
        "files_persist": _files_persist(table, sample.file_differences, images.class_names),
    }
    observations = [_observations(table, label, sample.seed) for label in shares.index]
    invalid = ~known["usual"] & ~known["valid"] & known["independent"]
    return SourceEvidence(
        facts=pd.DataFrame(facts, gaps.index),
        observations=pd.concat(observations),
        by_source=_recall(table, images.class_names),
        left_out=LeftOut(
            unknown_source=len(listed) - len(known), no_second_source=int(invalid.sum())
        ),
    )


def _listed(
    sets: Mapping[str, AnsweredImages], images: ImageSet, column: str | None
) -> pd.DataFrame:
    """Return a row for each of the joined `images`, with its source and the model's answer."""
    parts = []
    for name, each in sets.items():
        assert each.images.logits is not None
        sources = other_columns(each.images).get(column_name(column or ""))
        unnamed = SHIFTED if name == SHIFTED else AUDITED
        part = {
            "set": name,
            "source": unnamed if sources is None else sources.to_numpy(object),
            "named": sources is not None,
            "predicted": each.images.logits.argmax(1).numpy(),
            "independent": each.independent.numpy(),
            "path": pd.Series(each.paths, dtype=object),
        }
        parts.append(pd.DataFrame(part))
    table = pd.concat(parts, ignore_index=True)
    assert images.groups is not None
    table = table.assign(truth=images.labels.numpy(), group=images.groups.numpy())
    table["source"] = source_names(table["source"])
    table["right"] = table["predicted"] == table["truth"]
    # A class that names no source at all still has its test images to set shifted ones against.
    is_audited = table["set"] == AUDITED
    names_a_source = (is_audited & (table["source"] != UNKNOWN)).groupby(table["truth"])
    table.loc[is_audited & ~names_a_source.transform("any"), "source"] = AUDITED
    return table


def _shares(table: pd.DataFrame, classes: int) -> pd.DataFrame:
    """Return the share of each class's audited images that comes from each source."""
    audited = table[table["set"] == AUDITED]
    shares = pd.crosstab(audited["truth"], audited["source"], normalize="index")
    return shares.reindex(index=range(classes), columns=table["source"].unique(), fill_value=0)


def _usual(table: pd.DataFrame, shares: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """Return whether each source is usual for each class, and whether a source predicts a class.

    Where sources are mixed evenly, the model may have been trained on others. A class's usual ones
    are then those in which the model does best.
    """
    rest = (shares.sum() - shares) / (len(shares) - 1)
    commonest = shares.eq(shares.max(axis=1), axis=0)
    if ((shares - rest).abs().sum(axis=1) / 2).max() >= _GOES_WITH:
        return (shares > rest) | commonest, True
    if shares.mean().max() >= _MOSTLY:
        return commonest, False
    recall = table.pivot_table("right", "truth", "source").reindex(columns=shares.columns)
    order = recall.where(shares > 0).rank(axis=1, method="first", ascending=False)
    return order.le(order.count(axis=1).clip(lower=2) // 2, axis=0), False


def _are_valid(table: pd.DataFrame, images: ImageSet) -> pd.Series:
    """Return whether each image is a crossed one that may clear its class."""
    independent = table[table["independent"]]
    groups = independent.groupby(["source", "truth"])["group"].nunique()
    classes_in_source = (groups >= _FEWEST_TO_SHARE).groupby("source").sum()
    is_shared = table["source"].map(classes_in_source) >= 2
    is_declared = (table["set"] == SHIFTED) & ~table["named"]
    valid = ~table["usual"] & table["independent"] & (is_shared | is_declared)
    if valid.any():
        crossed, usual = (_known(images, table.index[rows]) for rows in (valid, table["usual"]))
        valid[valid] = is_independent(crossed, [], usual).numpy()
    return valid


def _known(images: ImageSet, rows: pd.Index) -> KnownImages:
    chosen = images.subset(torch.tensor(rows))
    return KnownImages.of(chosen, chosen)


def _gaps(table: pd.DataFrame, images: ImageSet, seed: int, device: str) -> pd.DataFrame:
    """Return each class's `gap` on its usual images, and its `crossed_gap` on the others."""
    rated = images.subset(torch.tensor(table.index))
    crossed = torch.tensor(~table["usual"].to_numpy())
    few = sample_each_class(2 * rated.labels + crossed.long(), _MOST_FOR_A_GAP, seed)
    return measure_gaps(rated.subset(few), seed, crossed[few], device).table


def _is_gone(gaps: pd.DataFrame) -> pd.Series:
    """Return whether each class stands out in its usual source, and no longer in the second one."""
    lost = gaps["gap"] - gaps["crossed_gap"]
    return (gaps["crossed_gap"] <= _GAP_LEFT * gaps["gap"]) & (lost >= _GAP_LOST)


def _tied_by_appearance(gaps: pd.DataFrame, at_home: pd.Series) -> tuple[bool, pd.Series]:
    """Return whether a class went with a source, and each class's chance of its usual source.

    With no column to say so, a class went with a source if its gap is gone in the second one.
    """
    lost = gaps["gap"] - gaps["crossed_gap"]
    is_gone = _is_gone(gaps)
    if not is_gone.any():
        return False, at_home
    is_alone = gaps.index == lost.where(is_gone).idxmax()
    return True, pd.Series(np.where(is_alone, 1 / len(gaps), 1 - 1 / len(gaps)), gaps.index)


def _files_persist(
    table: pd.DataFrame, differences: pd.DataFrame, names: tuple[str, ...]
) -> list[bool]:
    """Return whether each class's files stand out in the second source as they do in the first."""
    has_crossed = (~table["usual"]).groupby(table["truth"]).transform("any")
    rows = table[(table["usual"] != has_crossed) & table["path"].notna()]
    if differences.empty or rows.empty:
        return [False] * len(names)
    files = ImageFiles(tuple(rows["path"]), torch.tensor(rows["truth"].to_numpy()), names)
    again = differences.merge(file_differences(files), on=["class", "trait", "value"])
    persisting = set(again["class"][again["value"] != ""])
    return [name in persisting for name in names]


def _observations(table: pd.DataFrame, label: int, seed: int) -> pd.DataFrame:
    """Return a row for each image, with an answer `before` if it is usual, and else `after`."""
    labels: Tensor = torch.tensor(table["truth"].to_numpy())
    others = table.index[sample_other_classes(labels, label, _MOST_OTHERS, "sources", seed).numpy()]
    chosen = table[(table["truth"] == label) | table.index.isin(others) | ~table["usual"]]
    is_early = chosen.groupby("usual").cumcount() < 4 * _MOST_OTHERS
    rows = chosen[(chosen["truth"] == label) | is_early]
    taken = (rows["predicted"] == label).astype(float)
    return rows[["group", "truth"]].assign(
        own=rows["truth"] == label,
        label=label,
        edit=OTHER_SOURCE,
        fine=False,
        image=rows.index,
        before=taken.where(rows["usual"]),
        after=taken.mask(rows["usual"]),
    )


def _recall(table: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    cells = table.groupby(["truth", "source"], as_index=False).agg(
        images=("right", "size"),
        recall=("right", "mean"),
        n_units=("group", "nunique"),
        usual=("usual", "first"),
    )
    counts = zip(cells["recall"], cells["n_units"], strict=True)
    cells[["low", "high"]] = [wilson_interval(recall * units, units) for recall, units in counts]
    cells["class"] = [names[label] for label in cells["truth"]]
    return BY_SOURCE.of(cells.rename(columns={"truth": "label"}))
