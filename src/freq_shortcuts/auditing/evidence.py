"""Everything that the verdicts need of the model, so that they can be replayed without it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.differences import in_words
from freq_shortcuts.auditing.further_sets import (
    AnsweredImages,
    counted_images,
    depleted_classes,
    recall_table,
    with_logits,
)
from freq_shortcuts.auditing.gaps import Gaps
from freq_shortcuts.auditing.independence import MOST_SHIFTED
from freq_shortcuts.auditing.left_out import LeftOut
from freq_shortcuts.auditing.observing import Choice, find_cues, taken, trials_of, try_edits
from freq_shortcuts.auditing.planning import Plan, split_images
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.sources import AUDITED, RARE, SHIFTED, BySource, by_source, rare_images
from freq_shortcuts.auditing.verdicts.limits import A_REAL_FALL
from freq_shortcuts.auditing.verdicts.measures import OTHER_SOURCE, edit_effects
from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.edits.cues import Cue
from freq_shortcuts.edits.trials import TRIALS
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.images.ordering import ordered_sample
from freq_shortcuts.models.binding import Binding, running
from freq_shortcuts.models.classifier import Model
from freq_shortcuts.models.evaluator import ComputeSettings, Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.schemas import OBSERVATIONS, RECALL, TRACE
from freq_shortcuts.utils.statistics import gap_interval

_MOST_FOLLOWED_UP, _WORTH_IT = 30, 4.0  # classes, and the gap that they need
_OF_THE_EDITS = ["complete", "gap_left", "fallback_rate"]


@dataclass(frozen=True, eq=False)
class Evidence(Record):
    """What a result holds beside the observations.

    The `gaps` and the `differences` include those of the user's `cues`. `reliance` has, by label,
    the numbers of the images whose answer rests on the class's look.
    """

    gaps: Gaps
    differences: dict[int, Difference]
    cues: list[list[Cue]]
    reliance: dict[int, Tensor]
    recall: pd.DataFrame
    by_source: pd.DataFrame
    left_out: LeftOut

    def edit(self, label: int, name: str) -> Choice | None:
        """Return the edit that the observations call by this `name`."""
        if name == TRACE:
            return self.differences[label].named
        own = {cue.describe(): cue for cue in self.cues[label]}
        return own.get(name, name if name in TRIALS else None)


def observe(
    classifier: Model,
    binding: Binding,
    images: ImageSource,
    further: dict[str, ImageSource],
    audited: ImageSet,
    plan: Plan,
    gaps: Gaps,
    differences: dict[int, Difference],
    audit: AuditSettings,
    compute: ComputeSettings,
    seed: int,
) -> tuple[pd.DataFrame, Evidence]:
    """The observations, and the rest. The `further` sets are the `shifted` and `unplanted` ones."""
    search, held_out = split_images(audited, audit.protocol, seed)
    with running(classifier, binding, compute) as runner:

        def answered(source: ImageSource, independent: Tensor | None = None) -> AnsweredImages:
            found = with_logits(runner, classifier, binding, source)
            return AnsweredImages.of(found, source, independent)

        sets = {AUDITED: AnsweredImages.of(audited, images.subset(plan.rows))}
        if rare := rare_images(images, plan, audit.source_column, seed):
            sets[RARE] = answered(rare)
        recall = []
        for name, source in further.items():
            if name == SHIFTED:
                sample = source.subset(plan.independent.shifted_rows)
                sets[name] = answered(sample, plan.independent.shifted)
                rated = sets[name].images.subset(counted_images(sets[name], plan.recall))
            else:
                rated = answered(source.subset(ordered_sample(source, MOST_SHIFTED, seed))).images
            recall.append(recall_table(name, rated))
        measured = by_source(sets, plan, audit.source_column, seed, runner.evaluator.device)
        cues = find_cues(runner, search, audit.finders, seed)
        gaps, differences = _with_cues(gaps, differences, cues, audited, held_out)
        proposed = [_proposed(differences.get(n), each) for n, each in enumerate(cues)]
        rows = try_edits(runner, (search, held_out), gaps, proposed, audit.exhaustive, seed)
        facts = _facts(gaps, differences, plan).assign(**measured.facts)
        facts = facts.join(rows.groupby("label")[_OF_THE_EDITS].first())
        rows = pd.concat([rows.drop(columns=_OF_THE_EDITS), measured.observations])
        observations = OBSERVATIONS.of(rows.join(facts, on="label"))
        evidence = Evidence(
            gaps=gaps,
            differences=differences,
            cues=cues,
            reliance={},
            recall=pd.concat([RECALL.of(), *recall]),
            by_source=measured.table,
            left_out=_left_out(plan, sets.get(SHIFTED), measured),
        )
        reliance = _reliance(runner, audited, search, observations, evidence, seed)
    return observations, replace(evidence, reliance=reliance)


def _proposed(difference: Difference | None, cues: list[Cue]) -> list[Choice]:
    """Return the edits that one class alone is tried with: its named trace and the user's cues."""
    return [difference.named, *cues] if difference and difference.named else [*cues]


def _facts(gaps: Gaps, differences: dict[int, Difference], plan: Plan) -> pd.DataFrame:
    """Return a row for each class, with what its images and its files show."""
    names = plan.recall["class"]
    traits = [plan.file_differences[plan.file_differences["class"] == name] for name in names]
    return gaps.table.join(in_words(differences, len(names))).assign(
        name=names,
        recall=plan.recall["recall"],
        fell=plan.about["fell_when_mended"],
        files=[" ".join(dict.fromkeys(rows["cause"])) for rows in traits],
        files_described=[" and ".join(map(_described, rows.to_dict("records"))) for rows in traits],
    )


def _described(difference: Mapping[Any, Any]) -> str:
    return f"{difference['trait']} ({difference['text']})"


def _left_out(plan: Plan, shifted: AnsweredImages | None, measured: BySource) -> LeftOut:
    return LeftOut(
        test_images=int((~plan.independent.test).sum()),
        shifted_images=int((~plan.independent.shifted).sum()),
        unknown_source=measured.unknown,
        no_second_source=measured.invalid,
        depleted_classes=tuple(depleted_classes(shifted)) if shifted else (),
    )


def _with_cues(
    gaps: Gaps,
    differences: dict[int, Difference],
    cues: list[list[Cue]],
    audited: ImageSet,
    held_out: ImageSet,
) -> tuple[Gaps, dict[int, Difference]]:
    """A user's cue in which a class stands out further than in any signature gives its gap."""
    table, strengths, differences = gaps.table.copy(), dict(gaps.strengths), dict(differences)
    for label, cue in ((label, cue) for label, each in enumerate(cues) for cue in each):
        values, every = (
            torch.cat([cue.measure(b) for b in s.batches()]) for s in (held_out, audited)
        )
        own, others = values[held_out.labels == label], values[held_out.labels != label]
        spread = max(1.4826 * (others - others.median()).abs().median(), 1e-2 * values.std() + 1e-9)
        gap = float((own.median() - others.median()).abs() / spread)
        if gap >= table["gap"][label] / 2:
            gap = max(gap, table["gap"][label])
            table.loc[label, ["gap", "gap_low", "gap_high"]] = gap, *gap_interval(gap, len(own))
            strengths[label] = torch.arange(len(audited)), every.float()
            differences[label] = Difference("other", f"show {cue.describe()}, unlike", cue=cue)
    return Gaps(gaps.levels, table, strengths), differences


def resting(
    evaluator: Evaluator,
    search: ClassSample,
    images: ImageSet,
    levels: Levels,
    edit: Choice,
    seed: int,
) -> Tensor:
    """bool `[N]`: the `images` that the class loses by the edit, and not by its control."""
    trial = next(trials_of(search, True, levels, [edit], seed, evaluator.device))
    before, after = (taken(evaluator, images, search.label, c) for c in (trial.control, trial.edit))
    return torch.from_numpy(np.asarray(before > after))


def _reliance(
    runner: JobRunner,
    audited: ImageSet,
    search: ImageSet,
    observations: pd.DataFrame,
    evidence: Evidence,
    seed: int,
) -> dict[int, Tensor]:
    """For the classes that may get a shortcut, by the edit that each loses most to."""
    effects, gaps = edit_effects(observations[observations["edit"] != OTHER_SOURCE]), evidence.gaps
    most = effects.sort_values("lost", ascending=False, kind="stable").drop_duplicates("label")
    most = most.set_index("label").join(gaps.table["gap"])
    likely = most[(most["gap"] >= _WORTH_IT) & (most["lost"] >= A_REAL_FALL)]
    edits = likely.nlargest(_MOST_FOLLOWED_UP, "gap")["edit"]
    assert audited.logits is not None
    answers = audited.logits.argmax(1)

    def rows(label: int) -> Tensor | None:
        if label not in edits:
            return None
        asked, edit = (answers == label).nonzero().flatten(), evidence.edit(label, edits[label])
        sample = ClassSample.draw(search, label, seed, gaps.apart(label)).held()
        return asked[runner.run(resting, sample, audited.subset(asked), gaps.levels, edit, seed)]

    found = runner.each_class(rows, "Finding the answers that rest on a look")
    return {label: numbers for label, numbers in enumerate(found) if numbers is not None}
