"""Everything that the verdicts need of the model, so that they can be replayed without it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing import sources
from freq_shortcuts.auditing.differences import in_words
from freq_shortcuts.auditing.gaps import Gaps
from freq_shortcuts.auditing.observing import find_cues, taken, trials_of, try_edits
from freq_shortcuts.auditing.planning import Plan, split_images
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.verdicts.measures import OTHER_SOURCE, edit_effects
from freq_shortcuts.auditing.verdicts.rule import A_REAL_FALL
from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.edits.cues import Cue
from freq_shortcuts.edits.trials import TRIALS
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.models.binding import Binding, running
from freq_shortcuts.models.classifier import Model
from freq_shortcuts.models.evaluator import ComputeSettings, Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.schemas import OBSERVATIONS
from freq_shortcuts.utils.statistics import gap_interval

_MOST_FOLLOWED_UP, _WORTH_IT = 30, 4.0  # classes, and the gap that they need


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

    def edit(self, label: int, name: str) -> str | Cue | None:
        """The edit that the observations call by this `name`."""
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
    rare = sources.rare_images(images, plan, audit.source_column, seed)
    with running(classifier, binding, compute) as runner:
        sets = {
            name: sources.answered(runner, classifier, binding, source, name, seed)
            for name, source in (further | ({"rare": rare} if rare else {})).items()
        }
        arguments = (sets.pop("rare", None), sets.get(sources.SHIFTED), audit.source_column, seed)
        measured = sources.by_source(audited, plan, *arguments)
        cues = find_cues(runner, search, audit.finders, seed)
        gaps, differences = _with_cues(gaps, differences, cues, audited, held_out)
        rows = try_edits(runner, search, held_out, gaps, cues, audit.exhaustive, seed)
        facts = gaps.table.join(in_words(differences, len(cues))).assign(
            name=audited.class_names,
            recall=plan.recall["recall"],
            fell=plan.about["fell_when_mended"],
            **measured.facts,
        )
        facts = facts.join(rows.groupby("label")[["complete", "fallback_rate"]].first())
        rows = pd.concat([rows.drop(columns=["complete", "fallback_rate"]), measured.observations])
        observations = OBSERVATIONS.of(rows.join(facts, on="label"))
        evidence = Evidence(gaps, differences, cues, {}, sources.recall_table(sets), measured.table)
        reliance = _reliance(runner, audited, search, observations, evidence, seed)
    return observations, replace(evidence, reliance=reliance)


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
    edit: str | Cue,
    seed: int,
) -> Tensor:
    """bool `[N]`: the `images` that the class loses by the edit, and not by its control."""
    trial = next(trials_of(search, True, levels, [edit], seed))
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
