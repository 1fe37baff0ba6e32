"""What a run records in MLflow: its inputs, and each result as a pipeline makes it."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from freq_shortcuts.auditing.inspection.inspection import Inspected
from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.report.markdown import markdown_proof, markdown_summary
from freq_shortcuts.report.summary import audit_summary
from freq_shortcuts.reproduction.claims import Weighed
from freq_shortcuts.tracking import metrics
from freq_shortcuts.tracking.model_store import log_model
from freq_shortcuts.tracking.runs import TrackedRun, quiet_mlflow
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.folders import MANIFEST, result_files

_VERDICT_COLUMNS = "display_name verdict cause gap lost drawn_in severity sentence".split()
_DECIMALS = 2  # in the table of verdicts
_IN_A_USERS_RUN = "shortcuts/"  # the prefix of our names there
# The columns of a table of trials that hold neither a threshold nor a rate.
_TRIAL_DESCRIPTORS = ["trial", "study", "chosen", "on_front"]
_TABLE_ROW = re.compile(r"\| [^-]")  # in Markdown, but not the rule below the header


def log_audit(run: TrackedRun, result: AuditResult, prefix: str = "", step: int = 0) -> None:
    """Record an audit's tags and metrics, with a `prefix` before their names and at a `step`."""
    tags = {"headline": audit_summary(result).title, "scores": result.scored}
    tags |= _verdict_tags(result.verdicts)
    if shift := result.shift:
        tags["shift"] = shift.outcome
        if shift.worst_part is not None:
            tags["shift/worst"] = shift.worst_part["part"]
    _log(run, tags, metrics.audit_metrics(result), prefix, step)


def log_to_the_active_run(result: AuditResult, step: int | None) -> None:
    """Record an audit in the MLflow run that the user has started, at a `step` of that run."""
    with quiet_mlflow():
        import mlflow

        active = mlflow.active_run()
        if active is None:
            raise InputError("MLflow has no active run. Call this inside mlflow.start_run().")
        run = TrackedRun(mlflow.MlflowClient(), active.info.run_id)
        log_audit(run, result, _IN_A_USERS_RUN, step or 0)
        _remove_outdated_tags(run, result)


def _remove_outdated_tags(run: TrackedRun, result: AuditResult) -> None:
    """Delete the verdicts and causes that an earlier audit has left in a user's run.

    A tag has no step, so they would seem to be those of this `result`.
    """
    current = {_IN_A_USERS_RUN + key for key in _verdict_tags(result.verdicts)}
    prefixes = (f"{_IN_A_USERS_RUN}verdict/", f"{_IN_A_USERS_RUN}cause/")
    for key in run.client.get_run(run.id).data.tags:
        if key.startswith(prefixes) and key not in current:
            run.client.delete_tag(run.id, key)


def record(run: TrackedRun, name: str, data: Any) -> None:
    """Record a node's output `data`, which the catalog calls `name`, if it is of a kind we show.

    What belongs to a mitigated model, or to its audit, is recorded under `after/`.
    """
    is_after_mitigation = name.startswith(("after.", "mitigated"))
    prefix = "after/" if is_after_mitigation else ""
    match data:
        case AuditResult() if name.endswith("audit_result"):
            log_audit(run, data, prefix)
            _log_verdict_table(run, data, prefix)
            if data.shift:
                _log(run, {}, metrics.part_curve(data.shift), prefix)
            if not is_after_mitigation:
                run.describe(_first_page(data, run.id))
                _log_best_trials(run, data.trials)
        case Inspected():
            _log(run, _verdict_tags(data.verdicts), metrics.inspection_metrics(data), "inspection/")
        case SideBySide():
            _log(run, {"outcome": data.outcome}, metrics.comparison_metrics(data))
            run.describe(markdown_proof(data.proof))
        case Weighed():
            tags = {f"holds/{row['name']}": row["holds"] for row in data.claims.to_dict("records")}
            _log(run, tags, metrics.reproduction_metrics(data))
        case Classifier():
            curves = metrics.training_metrics(data.records) if data.records else ()
            _log(run, {"fingerprint.weights": data.fingerprint()}, curves, prefix)
            if name != "own_model":
                log_model(run, data, name.replace("classifier", "model"))
        case pd.DataFrame() if name == "filtered_rates":
            _log(run, {}, metrics.filtering_metrics(data))


def record_images(run: TrackedRun, images: ImageSets, locations: Mapping[str, str]) -> None:
    """Record each part of the images as an input. `locations` has those of the user's own parts."""
    for part, source in images.some("train", "test", "shifted", "stylised").items():
        name = "images" if part == "test" else f"{part}_images"
        digest = source.fingerprint()
        run.log_tags({f"fingerprint.{name}": digest})
        run.log_dataset(name, digest, locations.get(part, "drawn by the study"))


def record_report(run: TrackedRun, folder: Path, artifact_folder: str) -> None:
    """Copy the report in `folder` to the run's `artifact_folder`, which is empty for the top."""
    for file in (*result_files(folder), folder / MANIFEST):
        destination = Path(artifact_folder, file.relative_to(folder)).parent.as_posix()
        run.log_file(file, None if destination == "." else destination)


def _log_verdict_table(run: TrackedRun, result: AuditResult, prefix: str) -> None:
    """Record the verdicts as a table that MLflow can show, with the most urgent first."""
    table = by_urgency(result.verdicts)[_VERDICT_COLUMNS].rename(columns={"display_name": "class"})
    run.client.log_table(run.id, table.round(_DECIMALS), f"{prefix}verdicts.json")


def _first_page(result: AuditResult, run_id: str) -> str:
    """Return the Markdown for the run's first page: the summary, and figures from its report."""
    lines = []
    for line in markdown_summary(result).splitlines():
        if _TABLE_ROW.match(line):  # MLflow leaves no space between a table's cells
            line = line.replace(" | ", "&emsp; | ")
        lines.append(line)
    figures = ["overview", "dfms"] if result.scores else ["overview"]
    for name in figures:
        lines += ["", f"![{name}](get-artifact?path=figures/{name}.png&run_uuid={run_id})"]
    return "\n".join(lines)


def _verdict_tags(verdicts: pd.DataFrame) -> dict[str, str]:
    """Return a tag for each class's verdict, and for its cause if it has one."""
    names = metrics.metric_names(verdicts["class"]).values()
    tags = {}
    for column in ("verdict", "cause"):
        for name, text in zip(names, verdicts[column], strict=True):
            if text:
                tags[f"{column}/{name}"] = text
    return tags


def _log(
    run: TrackedRun,
    tags: dict[str, str],
    values: Iterable[metrics.Metric],
    prefix: str = "",
    step: int = 0,
) -> None:
    """Record tags and metrics with a `prefix` on each name, and `step` added to each step."""
    run.log_tags({prefix + key: text for key, text in tags.items()})
    run.log_metrics((prefix + metric.name, metric.value, metric.step + step) for metric in values)


def _log_best_trials(run: TrackedRun, trials: pd.DataFrame) -> None:
    """Record the chosen trials, and those on a Pareto front, as child runs.

    Of trials that tie, one is enough, and a chosen one is preferred. The gate's are left out.
    """
    if trials.empty:
        return
    is_best = trials["on_front"] | trials["chosen"]
    shown = trials[is_best & (trials["study"] != "gate")]
    shown = shown.sort_values("chosen", ascending=False, kind="stable")
    shown = shown.drop_duplicates(["study", "recall", "false_alarms"])
    for trial in shown.to_dict("records"):
        _log_trial(run, trial)


def _log_trial(run: TrackedRun, trial: Mapping[Any, Any]) -> None:
    """Record a row of the trials as a child run: thresholds as parameters, and rates as metrics."""
    thresholds = {}
    rates = {}
    for column, value in trial.items():
        if column in _TRIAL_DESCRIPTORS or pd.isna(value):
            continue
        if column.endswith(("recall", "false_alarms")):
            rates[column] = value
        else:
            thresholds[column] = value
    name = f"{trial['study']}, trial {trial['trial']}"
    if trial["chosen"]:
        name += " (chosen)"
    run.log_child(name, {"optuna_study": trial["study"]}, thresholds, rates)
