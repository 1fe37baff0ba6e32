"""The Optuna study that the thresholds of traces come from. It replays stored findings."""

import pandas as pd

from benchmarks.planted.summary import NEGATIVE_ROLES
from benchmarks.prepared import prepare
from benchmarks.real_images import RESULTS, WORK
from benchmarks.tables import keep
from benchmarks.traces.cases import Case, cases
from benchmarks.traces.truth import subject
from freq_shortcuts import AuditSettings
from freq_shortcuts.auditing.finding import find_traces, observe_traces
from freq_shortcuts.base.storage import atomic_file
from freq_shortcuts.verdicts.findings import measured
from freq_shortcuts.verdicts.thresholds import Thresholds
from freq_shortcuts.verdicts.traces import rated
from freq_shortcuts.verdicts.tuning import optimise

CAP, TRIALS = 0.03, 500
_EFFECTS = [step / 20 for step in range(4, 13)]
# The upper ends of the gaps are those of two hospitals' X-rays, which must not be let through.
LEVELS = {
    "gap": [3, 3.5, 4, 4.5, 5],
    "edit_gap": [1.75, 2, 2.25, 2.5, 3],
    "envelope_gap": [2.5, 3, 3.5, 4],
    "border_gap": [1.75, 2, 2.25],
    "tone_gap": [3, 3.25, 3.5],
    "place_gap": [5, 6, 7, 8],
    **dict.fromkeys(("exchange", "envelope", "mixture", "edit"), _EFFECTS),
}


def findings(case: Case) -> pd.DataFrame:
    """Beside the truth. The observations are stored, so the model is run once."""
    path = WORK / "traces" / f"{case.name}-observations.parquet"
    if not path.exists():
        found = subject(case)
        task = prepare(found.classifier, found.audited)
        traces = find_traces(task.search, task.plan, 0)
        found.truth.to_parquet(path.with_suffix(".truth"))
        with atomic_file(path) as scratch:
            observe_traces(task.runner, task.held_out, traces, True, 0).to_parquet(scratch)
    truth = pd.read_parquet(path.with_suffix(".truth")).rename(columns={"kind": "trace"})
    return measured(pd.read_parquet(path)).join(truth, on="label").assign(classes=len(truth))


def rates(table: pd.DataFrame, thresholds: Thresholds) -> tuple[float, float]:
    """Recall, and the share of false alarms, of the traces alone, with all models rated as one."""
    keys = table.groupby(["model", "label"]).ngroup()
    traces = rated(table.assign(label=keys), thresholds, keys.nunique())
    hit = 2 * traces["claim"] * traces["classes"] <= AuditSettings().alpha
    flagged = hit.groupby(
        traces["label"].astype(str).where(traces["classes"] > 2, traces["model"])
    ).transform("any")
    classes = traces.assign(flagged=flagged).drop_duplicates("label")
    return tuple(
        classes["flagged"][classes["role"].isin(roles)].mean()
        for roles in (["positive"], NEGATIVE_ROLES)
    )  # type: ignore[return-value]


def tune() -> None:
    table = pd.concat(map(findings, cases("tuning")), ignore_index=True)
    keep(table, "traces_tuning")

    def objective(thresholds: Thresholds) -> float:
        """Ties go to the thresholds that do best when they are a tenth higher or lower."""
        recall, false_alarms = rates(table, thresholds)
        higher, lower = (
            rates(table, Thresholds(**{key: getattr(thresholds, key) * factor for key in LEVELS}))
            for factor in (1.1, 0.9)
        )
        return recall + 0.05 * (higher[0] - lower[1]) if false_alarms <= CAP else CAP - false_alarms

    best = optimise(
        Thresholds, LEVELS, objective, "recall", TRIALS, 0, lambda t: -t.exchange - t.edit
    ).best
    (RESULTS / "trace_thresholds.json").write_text(
        best.model_dump_json(indent=1, include=set(LEVELS)) + "\n"
    )
    print("Tuned: {}. Recall {:.3f}, false alarms {:.3f}.".format(best, *rates(table, best)))
    if best != Thresholds():
        print("These differ from the shipped ones, in src/freq_shortcuts/verdicts/thresholds.py.")
