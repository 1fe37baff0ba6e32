"""Everything that the verdicts need of the model, so that they can be replayed without it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from torch import Tensor

from freq_shortcuts.auditing.differences import Appearance, in_words
from freq_shortcuts.auditing.observing import try_edits
from freq_shortcuts.auditing.proposals import Proposals, propose_edits
from freq_shortcuts.auditing.reliance import images_that_rely
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.sampling import budget_of
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.sources import SourceEvidence
from freq_shortcuts.models.binding import BoundModel, ModelDescription
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.utils.records import Record
from freq_shortcuts.utils.schemas import OBSERVATIONS

_OF_A_CLASS = ["complete", "gap_left", "fallback_rate"]  # among the columns that `try_edits` gives


@dataclass(frozen=True, eq=False)
class Evidence(Record):
    """What a result needs of the model beside the observations.

    Attributes:
        proposals: each class's appearance, and the edits that it alone was tried with.
        sources: what a second source shows, without the rows that the observations have.
        reliance: by label, the numbers of the images whose prediction needs the class's appearance.
        description: of the model.
        display_names: of the classes, with the model's own words for them.
        budget: the evaluations that the paper's scores may take for each class.
        scoring_flops: about what those scores will cost.
    """

    proposals: Proposals
    sources: SourceEvidence
    reliance: dict[int, Tensor]
    description: ModelDescription
    display_names: list[str]
    budget: int
    scoring_flops: float


def observe(
    model: BoundModel,
    sample: AuditSample,
    appearance: Appearance,
    sources: SourceEvidence,
    settings: AuditSettings,
) -> tuple[pd.DataFrame, Evidence]:
    """Return the observations, which have a row for each image and edit, and the other evidence.

    Each class gets the appearance of the others, and they get that of the class.
    """
    with model.running() as runner:
        proposals = propose_edits(runner, sample, appearance, settings.finders)
        edited = try_edits(runner, sample, proposals, settings.exhaustive)
        facts = _facts(sample, proposals.appearance)
        facts = facts.assign(**sources.facts).join(edited.groupby("label")[_OF_A_CLASS].first())
        rows = pd.concat([edited.drop(columns=_OF_A_CLASS), sources.observations])
        observations = OBSERVATIONS.of(rows.join(facts, on="label"))
        reliance = images_that_rely(runner, sample, observations, proposals)
    budget = budget_of(runner.evaluator, settings)
    evidence = Evidence(
        proposals=proposals,
        sources=replace(sources, observations=pd.DataFrame()),
        reliance=reliance,
        description=model.binding.description,
        display_names=model.binding.display_names,
        budget=budget,
        scoring_flops=_scoring_flops(runner.evaluator, sample, budget),
    )
    return observations, evidence


def _facts(sample: AuditSample, appearance: Appearance) -> pd.DataFrame:
    """Return a row for each class, with what its images and its files show."""
    names = sample.images.class_names
    differences = sample.file_differences
    traits = [differences[differences["class"] == name] for name in names]
    return appearance.gaps.table.join(in_words(appearance.differences, len(names))).assign(
        name=names,
        recall=sample.recall["recall"],
        fell=sample.fell_when_mended,
        files=[" ".join(dict.fromkeys(rows["cause"])) for rows in traits],
        files_described=[" and ".join(map(_described, rows.to_dict("records"))) for rows in traits],
    )


def _described(difference: Mapping[Any, Any]) -> str:
    return f"{difference['trait']} ({difference['text']})"


def _scoring_flops(evaluator: Evaluator, sample: AuditSample, budget: int) -> float:
    """Return the cost of removing each frequency from each search image, or of the budget."""
    full_sweep = len(sample.images) / 2 * evaluator.grid.count
    allowed = budget * len(sample.images.class_names)
    return float(min(full_sweep, allowed) * evaluator.flops)
