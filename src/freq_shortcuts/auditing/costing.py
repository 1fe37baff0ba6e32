"""The steps from a verdict to a decision: what it will cost, and which images are behind it."""

from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.planning import Plan
from freq_shortcuts.base.progress import tracked
from freq_shortcuts.base.schemas import FINDINGS, IMAGES
from freq_shortcuts.cues.carriers import Gallery, gallery_of, resting, strengths_of
from freq_shortcuts.cues.cue import Candidate, Cue
from freq_shortcuts.cues.edits import Edit
from freq_shortcuts.cues.exchanges import Exchange
from freq_shortcuts.cues.gauges import Readings
from freq_shortcuts.cues.traces import Traces
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.verdicts import expectation
from freq_shortcuts.verdicts.columns import associations
from freq_shortcuts.verdicts.findings import measured
from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.thresholds import Thresholds
from freq_shortcuts.verdicts.traces import MIXTURES, rated

Reliance = dict[int, Tensor]  # by label, the numbers of the images whose answer rests on its cue
_MOVES = 0.1  # of the answers
_MOST_ROWS = 500_000
_MOST_GALLERIES = 8


def expect_accuracy(
    findings: pd.DataFrame,
    plan: Plan,
    tuned_thresholds: dict[str, Any],
    thresholds: Thresholds | None,
) -> dict[str, float]:
    traces = rated(
        findings, thresholds or Thresholds.parse(tuned_thresholds["best"]), len(plan.recall)
    )
    return vars(expectation.expected_accuracy(plan.recall, findings, traces))


def cue_of(
    label: int, kind: str, cues: list[Candidate], traces: list[list[Traces]]
) -> tuple[Cue, list[int]]:
    """With the classes that it is not set against."""
    found = ((cue, group.apart) for group in traces[label] for cue in group.cues)
    return next((each for each in found if each[0].kind == kind), (cues[label].cue, []))


def _removable(observations: pd.DataFrame, classes: int) -> pd.Series:
    """By label, for any class that may get a shortcut, the kind of cue that best takes it away."""
    complete = observations[observations["complete"]]
    if complete.empty:
        return pd.Series()
    findings = FINDINGS.of(measured(complete).assign(confirmed=False))
    traces = rated(findings, Thresholds(), classes)
    moving = findings[["lost", "drawn_in"]].max(axis=1) >= _MOVES
    suspected = traces["label"].isin(traces["label"][traces["passes"]]) & traces["stands_out"]
    rows = pd.concat([traces[suspected], findings[moving & (findings["kind"] == SEARCHED)]])
    rows = rows.assign(single=rows["passes"].eq(True) & ~rows["kind"].isin(MIXTURES))
    rows = rows.dropna(subset="lost").sort_values("lost", ascending=False, kind="stable")
    best = rows["lost"] + 0.2 * (rows["single"] | (rows["kind"] == SEARCHED))
    return rows.loc[best.groupby(rows["label"]).idxmax()].set_index("label")["kind"]


def measure_reliance(
    runner: JobRunner,
    audited_images: ImageSet,
    cues: list[Candidate],
    traces: list[list[Traces]],
    observations: pd.DataFrame,
    trace_observations: pd.DataFrame,
    seed: int,
) -> Reliance:
    """It comes before the judging, so that a replay needs no model."""
    images, classes = audited_images, len(cues)
    kinds = _removable(pd.concat([observations, trace_observations], ignore_index=True), classes)
    assert images.logits is not None
    answers = images.logits.argmax(1)

    def rows(label: int) -> Tensor | None:
        if label not in kinds:
            return None
        cue, apart = cue_of(label, kinds[label], cues, traces)
        sample, found = ClassSample.draw(images, label, seed, apart), [torch.zeros(0).long()]
        sides = [(label, sample.others), (1 - label, sample.own)]
        for answer, opposite in sides[: 1 + (classes == 2 and not cue.lacking)]:
            if len(asked := (answers == answer).nonzero().flatten()):
                arguments = (images.subset(asked), opposite, cue, label, answer == label)
                found.append(asked[runner.run(resting, *arguments)])
        return torch.cat(found)

    found = runner.each_class(rows, "Finding the answers that rest on a cue")
    return {label: numbers for label, numbers in enumerate(found) if numbers is not None}


def one_for_a_pair(flagged: pd.DataFrame, findings: pd.DataFrame, classes: int) -> pd.DataFrame:
    """Two classes differ by one cue. It is laid at the one that has it, or else shows it most."""
    rows = flagged[["label", "kind", "cause"]].merge(findings.drop(columns="cause"))
    if classes > 2 or rows.empty:
        return rows
    lacking = findings["label"][findings["lacking"] & (findings["explained"] > 0.5)]
    order = rows.assign(has=~rows["label"].isin(lacking)).sort_values(["has", "gap"])
    return order.tail(1)


def list_images(
    verdicts: pd.DataFrame,
    findings: pd.DataFrame,
    cues: list[Candidate],
    traces: list[list[Traces]],
    reliance: Reliance,
    audited_images: ImageSet,
    plan: Plan,
    illustrated: int,
) -> dict[str, Any]:
    """The fields `images`, `columns` and `galleries` of the result.

    Where the rows would be too many, a cue gets only its class's images and those taken for it.
    """
    images, names = audited_images, [*audited_images.class_names, "(another output)"]
    flagged = verdicts[(verdicts["verdict"] == "shortcut") & (verdicts["reason"] != "other_class")]
    flagged = flagged.sort_values("severity", ascending=False, kind="stable")
    chosen = one_for_a_pair(flagged, findings, len(verdicts))
    assert images.logits is not None
    answers = images.logits.argmax(1).clamp(max=len(verdicts))
    named = pd.Series(names)
    table = pd.DataFrame({"file": plan.files}).assign(
        predicted=named[answers.numpy()].array,
        label=images.labels.numpy(),
        **{"class": named[images.labels.numpy()].array},
    )
    tables, strengths, galleries = [IMAGES.of()], {}, dict[int, Gallery]()
    read = Readings(images)
    with tracked("Measuring every image", chosen[["label", "kind", "cause"]].to_numpy()) as each:
        for label, kind, cause in each:
            cue, rows = cue_of(label, kind, cues, traces)[0], torch.arange(len(images))
            if len(chosen) * len(images) > _MOST_ROWS:
                rows = rows[(images.labels == label) | (answers == label)]
            if isinstance(cue, Exchange | Edit):  # these share most of the work
                values = read(cue.gauge, rows)
            else:
                values = strengths_of(cue, images.subset(rows))
            values = -values if cue.lacking else values
            strengths[label] = pd.Series(values.numpy(), rows.numpy())
            relies = torch.isin(rows, reliance[label]).tolist() if label in reliance else None
            about = {
                "image": rows.numpy(),
                "cue_label": label,
                "cue_class": names[label],
                "cause": cause,
            }
            tables.append(
                table.iloc[rows.numpy()].assign(strength=strengths[label], relies=relies, **about)
            )
            if len(galleries) < min(illustrated, _MOST_GALLERIES):
                galleries[label] = gallery_of(images, rows, values, label)
    if len(verdicts) == 2 and strengths:
        strengths = dict.fromkeys(range(2), *strengths.values())
    labels, groups = images.labels.numpy(), None if images.groups is None else images.groups.numpy()
    return {
        "images": IMAGES.of(pd.concat(tables[1:] or tables)),
        "columns": associations(plan.columns, labels, names[:-1], strengths, groups),
        "galleries": galleries,
    }
