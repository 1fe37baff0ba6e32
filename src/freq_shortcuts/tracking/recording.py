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

_TABLE = "display_name verdict cause gap lost drawn_in severity sentence".split()
_IN_A_USERS_RUN = "shortcuts/"  # the prefix of our names there
_NO_THRESHOLDS = ["trial", "study", "chosen", "on_front"]


def log_audit(run: TrackedRun, result: AuditResult, prefix: str = "", step: int = 0) -> None:
    tags = {"headline": audit_summary(result).title, "scores": result.scored}
    _log(run, prefix, tags | _verdict_tags(result.verdicts), metrics.audit_metrics(result), step)


def log_to_the_active_run(result: AuditResult, step: int | None) -> None:
    with quiet_mlflow():
        import mlflow

        if (active := mlflow.active_run()) is None:
            raise InputError("MLflow has no active run. Call this inside mlflow.start_run().")
        run = TrackedRun(mlflow.MlflowClient(), active.info.run_id)
        log_audit(run, result, _IN_A_USERS_RUN, step or 0)
        _remove_outdated_tags(run, result)


def _remove_outdated_tags(run: TrackedRun, result: AuditResult) -> None:
    """A tag has no step, so a cause or a class of an earlier audit would seem to be this one's."""
    current = {_IN_A_USERS_RUN + key for key in _verdict_tags(result.verdicts)}
    of_classes = (f"{_IN_A_USERS_RUN}verdict/", f"{_IN_A_USERS_RUN}cause/")
    for key in run.client.get_run(run.id).data.tags:
        if key.startswith(of_classes) and key not in current:
            run.client.delete_tag(run.id, key)


def record(run: TrackedRun, name: str, data: Any) -> None:
    """`data` is the catalog's dataset of this `name`. A second audit's start with `after`."""
    prefix = "after/" * name.startswith(("after.", "mitigated"))
    match data:
        case AuditResult() if name.endswith("audit_result"):
            log_audit(run, data, prefix)
            table = by_urgency(data.verdicts)[_TABLE].rename(columns={"display_name": "class"})
            run.client.log_table(run.id, table.round(2), f"{prefix}verdicts.json")
            if not prefix:
                run.describe(_first_page(data, run.id))
                _log_the_fronts(run, data.trials)
        case Inspected():
            _log(run, "inspection/", _verdict_tags(data.verdicts), metrics.inspection_metrics(data))
        case SideBySide():
            _log(run, "", {"outcome": data.outcome}, metrics.comparison_metrics(data))
            run.describe(markdown_proof(data.proof))
        case Weighed():
            tags = {f"holds/{row['name']}": row["holds"] for row in data.claims.to_dict("records")}
            _log(run, "", tags, metrics.reproduction_metrics(data))
        case Classifier():
            values = metrics.training_metrics(data.records) if data.records else ()
            _log(run, prefix, {"fingerprint.weights": data.fingerprint()}, values)
            if name != "own_model":
                log_model(run, data, name.replace("classifier", "model"))
        case pd.DataFrame() if name == "filtered_rates":
            _log(run, "", {}, metrics.filtering_metrics(data))


def record_images(run: TrackedRun, images: ImageSets, locations: Mapping[str, str]) -> None:
    """`locations` has those of the user's own parts."""
    for part, each in images.some("train", "test", "shifted", "stylised").items():
        name, digest = "images" if part == "test" else f"{part}_images", each.fingerprint()
        run.log_tags({f"fingerprint.{name}": digest})
        run.log_dataset(name, digest, locations.get(part, "drawn by the study"))


def record_report(run: TrackedRun, folder: Path, place: str) -> None:
    for file in (*result_files(folder), folder / MANIFEST):
        below = Path(place, file.relative_to(folder)).parent.as_posix()
        run.log_file(file, None if below == "." else below)


def _first_page(result: AuditResult, run: str) -> str:
    """MLflow leaves no space between a table's cells. The figures are the report's."""
    lines = markdown_summary(result).splitlines()
    lines = [s.replace(" | ", "&emsp; | ") if re.match(r"\| [^-]", s) else s for s in lines]
    for name in ("overview", "dfms")[: 1 + bool(result.scores)]:
        lines += ["", f"![{name}](get-artifact?path=figures/{name}.png&run_uuid={run})"]
    return "\n".join(lines)


def _verdict_tags(verdicts: pd.DataFrame) -> dict[str, str]:
    names = metrics.metric_names(verdicts["class"]).values()
    columns = ((c, zip(names, verdicts[c], strict=True)) for c in ("verdict", "cause"))
    return {f"{column}/{name}": text for column, pairs in columns for name, text in pairs if text}


def _log(
    run: TrackedRun,
    prefix: str,
    tags: dict[str, str],
    values: Iterable[tuple[str, float, int]],
    step: int = 0,
) -> None:
    run.log_tags({prefix + key: text for key, text in tags.items()})
    run.log_metrics((prefix + key, value, own + step) for key, value, own in values)


def _log_the_fronts(run: TrackedRun, trials: pd.DataFrame) -> None:
    """As child runs, whose parameters are the thresholds. Of trials that tie, one is enough."""
    if trials.empty:
        return
    shown = trials[(trials["on_front"] | trials["chosen"]) & (trials["study"] != "gate")]
    shown = shown.sort_values("chosen", ascending=False, kind="stable")
    for row in shown.drop_duplicates(["study", "recall", "false_alarms"]).to_dict("records"):
        known = {str(k): v for k, v in row.items() if k not in _NO_THRESHOLDS and pd.notna(v)}
        rates = {k: known.pop(k) for k in list(known) if k.endswith(("recall", "false_alarms"))}
        name = f"{row['study']}, trial {row['trial']}" + " (chosen)" * row["chosen"]
        run.log_child(name, {"optuna_study": row["study"]}, known, rates)
