"""The last step of an audit, which puts its parts into one result."""

from collections import defaultdict
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.finding import Candidates
from freq_shortcuts.auditing.outcome import TESTED, Outcome
from freq_shortcuts.auditing.planning import Plan
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.base.schemas import FINDING_TABLE, RATES, RECALL, TRANSFER
from freq_shortcuts.base.version import versions
from freq_shortcuts.cues.cue import Candidate, Cue
from freq_shortcuts.models.binding import Binding, leave_cluster
from freq_shortcuts.paper.scores import FrequencyScores
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.verdicts.observations import rates_of


def gather_result(
    verdicts: pd.DataFrame,
    explanations: dict[str, Any],
    observations: pd.DataFrame,
    trace_observations: pd.DataFrame,
    findings: pd.DataFrame,
    cues: list[Candidate],
    candidates: Candidates,
    curve_rates: pd.DataFrame,
    tuned_thresholds: dict[str, Any],
    binding: Binding,
    plan: Plan,
    shifted_recall: pd.DataFrame,
    fourier_heat_maps: Tensor | None,
    adcs: Tensor | None,
    scores: FrequencyScores | None,
    dfms: Candidates | None,
    dfm_rates: pd.DataFrame | None,
    tuned_rule: dict[str, Any] | None,
    transfer: pd.DataFrame | None,
    audit: AuditSettings,
    seed: int,
) -> Outcome:
    leave_cluster(binding)
    grid = grid_of(binding.sample)

    def maps(found: list[Cue]) -> Tensor:
        none = torch.zeros(grid.count, dtype=torch.bool)
        return grid.to_map(
            torch.stack([none if c.frequencies is None else c.frequencies for c in found])
        )

    reported: dict[str, dict[float, list[Cue]]] = defaultdict(lambda: defaultdict(list))
    for found in (c for each in (*(dfms or ()), *candidates) for c in each):
        if found.reported:
            reported[found.search][found.reported].append(found.cue)
    tested = rates_of(observations).join(verdicts[["class", "top"]], on="label")
    rates = pd.concat([dfm_rates, curve_rates, tested.assign(search=TESTED)])
    # Fixed thresholds leave the tuning unused, and its trials are then left out.
    trials = [tuned_thresholds["trials"].head(0 if audit.thresholds else None)]
    about = {
        "seed": seed,
        "thresholds": audit.thresholds.model_dump()
        if audit.thresholds
        else tuned_thresholds["best"],
        "tuned_rule": tuned_rule["best"] if tuned_rule else {},
        "settings": audit.model_dump(mode="json"),
        "versions": versions(),
    }
    return Outcome(
        verdicts=verdicts,
        rates=RATES.of(rates.sort_values("label", kind="stable")),
        recall=RECALL.of(pd.concat([plan.recall, shifted_recall])),
        trials=pd.concat([tuned_rule and tuned_rule["trials"], *trials], ignore_index=True),
        transfer=TRANSFER.of(transfer),
        masks={name: {top: maps(c) for top, c in tops.items()} for name, tops in reported.items()},
        tested_masks=maps([chosen.cue for chosen in cues]),
        scores=scores,
        adcs=adcs,
        heat_maps=fourier_heat_maps,
        about=binding.about | plan.about | about,
        observations=pd.concat([observations, trace_observations], ignore_index=True),
        findings=FINDING_TABLE.of(findings.join(verdicts["class"], on="label")),
        cues=[chosen.cue for chosen in cues],
        **explanations,
    )
