"""The last steps of an audit, which put its parts into one result."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.finding import Candidates
from freq_shortcuts.auditing.outcome import TESTED, Outcome
from freq_shortcuts.auditing.planning import Plan
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.base.schemas import FINDING_TABLE, RATES, RECALL, TRANSFER, VERDICT_TABLE
from freq_shortcuts.base.version import versions
from freq_shortcuts.cues.cue import Candidate, Cue
from freq_shortcuts.models.binding import Binding, leave_cluster
from freq_shortcuts.paper.measures import paper_columns
from freq_shortcuts.paper.scores import FrequencyScores
from freq_shortcuts.spectrum.grid import FrequencyGrid, grid_of
from freq_shortcuts.verdicts.columns import column_sentences
from freq_shortcuts.verdicts.observations import rates_of
from freq_shortcuts.verdicts.thresholds import Rule


def _maps(grid: FrequencyGrid, cues: list[Cue]) -> Tensor:
    none = torch.zeros(grid.count, dtype=torch.bool)
    return grid.to_map(
        torch.stack([none if c.frequencies is None else c.frequencies for c in cues])
    )


def _reported(grid: FrequencyGrid, candidates: Candidates) -> dict[str, dict[float, Tensor]]:
    found: dict[str, dict[float, list[Cue]]] = defaultdict(lambda: defaultdict(list))
    for candidate in (candidate for each in candidates for candidate in each):
        if candidate.reported:
            found[candidate.search][candidate.reported].append(candidate.cue)
    return {name: {top: _maps(grid, c) for top, c in tops.items()} for name, tops in found.items()}


def gather_result(
    verdicts: pd.DataFrame,
    explanations: dict[str, Any],
    image_lists: dict[str, Any],
    expected_accuracy: dict[str, float],
    observations: pd.DataFrame,
    trace_observations: pd.DataFrame,
    findings: pd.DataFrame,
    cues: list[Candidate],
    candidates: Candidates,
    tuned_thresholds: dict[str, Any],
    binding: Binding,
    plan: Plan,
    shifted_recall: pd.DataFrame,
    fourier_heat_maps: Tensor | None,
    audit: AuditSettings,
    seed: int,
) -> Outcome:
    """Without the paper's measures."""
    grid, tested = grid_of(binding.sample), [chosen.cue for chosen in cues]
    rates = rates_of(observations).join(verdicts[["class", "top"]], on="label")
    remarks = column_sentences(image_lists["columns"])
    sentences = [f"{s} {remarks.get(n, '')}".strip() for n, s in enumerate(verdicts["sentence"])]
    about = {
        "seed": seed,
        "expected_accuracy": expected_accuracy,
        "thresholds": dict(audit.thresholds or tuned_thresholds["best"]),
        "tuned_rule": {},
        "settings": audit.model_dump(mode="json"),
        "versions": versions(),
    }
    outcome = Outcome(
        verdicts=verdicts.assign(sentence=sentences),
        rates=RATES.of(rates.assign(search=TESTED)),
        recall=RECALL.of(pd.concat([plan.recall, shifted_recall])),
        # Fixed thresholds leave the tuning unused, and its trials are then left out.
        trials=tuned_thresholds["trials"].head(0 if audit.thresholds else None),
        transfer=TRANSFER.of(),
        masks=_reported(grid, candidates),
        tested_masks=_maps(grid, tested),
        scores=None,
        adcs=None,
        heat_maps=fourier_heat_maps,
        about=binding.about | plan.about | about,
        observations=pd.concat([observations, trace_observations], ignore_index=True),
        findings=FINDING_TABLE.of(findings.join(verdicts["class"], on="label")),
        cues=tested,
        **explanations,
        **image_lists,
    )
    return outcome if audit.pictures else outcome.without_pictures()


def add_the_papers_measures(
    verdict_result: Outcome,
    binding: Binding,
    adcs: Tensor | None,
    scores: FrequencyScores | None,
    dfms: Candidates | None,
    dfm_rates: pd.DataFrame | None,
    curve_rates: pd.DataFrame | None,
    tuned_rule: dict[str, Any] | None,
    transfer: pd.DataFrame | None,
    paper_rule: Rule,
) -> Outcome:
    leave_cluster(binding)
    result = verdict_result
    if dfms is None or dfm_rates is None or tuned_rule is None:
        return result
    columns = paper_columns(dfm_rates, paper_rule, Rule.parse(tuned_rule["best"]))
    verdicts = result.verdicts.assign(paper_measures="measured", **columns)
    rates = pd.concat([dfm_rates, result.rates, curve_rates], ignore_index=True)
    tested = rates["search"] == TESTED
    rates = rates.assign(top=rates["top"].mask(tested, rates["label"].map(verdicts["top"])))
    rates = rates[~(tested & rates.duplicated(["search", "label", "control", "filter"]))]
    return replace(
        result,
        verdicts=VERDICT_TABLE.of(verdicts),
        rates=RATES.of(rates.sort_values("label", kind="stable")),
        trials=pd.concat([tuned_rule["trials"], result.trials], ignore_index=True),
        transfer=TRANSFER.of(transfer),
        masks=_reported(grid_of(binding.sample), dfms) | result.masks,
        scores=scores,
        adcs=adcs,
        about=result.about | {"tuned_rule": tuned_rule["best"]},
    )
