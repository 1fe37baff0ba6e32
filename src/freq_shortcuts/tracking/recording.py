"""What a run records in MLflow: its inputs, and each result as a pipeline makes it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from freq_shortcuts.auditing.inspection.inspection import Inspected
from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.report.inspection_summary import inspection_summary
from freq_shortcuts.report.summary import TITLES
from freq_shortcuts.reproduction.claims import Weighed
from freq_shortcuts.tracking import descriptions, metrics
from freq_shortcuts.tracking.first_page import Section
from freq_shortcuts.tracking.model_store import log_model
from freq_shortcuts.tracking.runs import TrackedRun, quiet_mlflow
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.folders import MANIFEST, result_files

_VERDICT_COLUMNS = "display_name verdict cause gap lost drawn_in severity sentence".split()
_DECIMALS = 2  # in the table of verdicts
_IN_A_USERS_RUN = "shortcuts/"  # the prefix of our names there
# The kind of result on whose section of the first page each report's figures are shown.
_SECTION_OF_REPORT = {
    "report": "audit",
    "inspection_report": "inspection",
    "comparison_report": "comparison",
    "after.comparison_report": "comparison",
}
# Where each report goes among the artifacts of the run, if not at the top.
_ARTIFACT_FOLDERS = {
    "after.report": "after",
    "after.comparison_report": "comparison",
    "inspection_report": "inspection",
}


def log_audit(run: TrackedRun, result: AuditResult, prefix: str = "", step: int = 0) -> None:
    """Record an audit's tags and metrics, with a `prefix` before their names and at a `step`."""
    tags = {"headline": TITLES[result.status], "scores": result.scored}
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
                headline = TITLES[data.status]
                run.describe("audit", Section(headline, descriptions.audit_description(data)))
        case Inspected():
            headline = inspection_summary(data).title
            tags = {"headline": headline} | _verdict_tags(data.verdicts)
            _log(run, tags, metrics.inspection_metrics(data), "inspection/")
            run.describe("inspection", Section(headline, descriptions.inspection_description(data)))
        case SideBySide():
            _log(run, {"outcome": data.outcome}, metrics.comparison_metrics(data))
            text = descriptions.comparison_description(data, is_mitigation=name == "proof")
            run.describe("comparison", Section(data.outcome.capitalize(), text))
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


def record_report(run: TrackedRun, name: str, folder: Path) -> None:
    """Copy a report's `folder` to the run's artifacts, and show its main figures on the first page.

    `name` is the catalog's name for the report.
    """
    artifact_folder = _ARTIFACT_FOLDERS.get(name, "")
    for file in (*result_files(folder), folder / MANIFEST):
        destination = Path(artifact_folder, file.relative_to(folder)).parent.as_posix()
        run.log_file(file, None if destination == "." else destination)
    kind = _SECTION_OF_REPORT.get(name, "")
    if section := run.page.sections.get(kind):
        figures = descriptions.log_small_figures(run, folder, artifact_folder)
        run.describe(kind, replace(section, figures=figures))


def _log_verdict_table(run: TrackedRun, result: AuditResult, prefix: str) -> None:
    """Record the verdicts as a table that MLflow can show, with the most urgent first."""
    table = by_urgency(result.verdicts)[_VERDICT_COLUMNS].rename(columns={"display_name": "class"})
    run.client.log_table(run.id, table.round(_DECIMALS), f"{prefix}verdicts.json")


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
