"""Logging each dataset of interest, the first time that a run touches it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from kedro.framework.hooks import hook_impl

from freq_shortcuts.base.folders import MANIFEST, result_files
from freq_shortcuts.tracking import metrics
from freq_shortcuts.tracking.model_store import log_model
from freq_shortcuts.tracking.runs import TrackedRun

_REPORT_FOLDERS = {"after.report": ("after",), "after.comparison_report": ("comparison",)}


class TrackingHooks:
    """`path_of` and `fingerprint_of` take the name of a dataset."""

    def __init__(
        self,
        run: TrackedRun,
        path_of: Callable[[str], Path | None],
        fingerprint_of: Callable[[str], Any],
    ) -> None:
        self._run, self._path_of, self._fingerprint_of = run, path_of, fingerprint_of
        self._seen: set[str] = set()

    @hook_impl
    def after_dataset_loaded(self, dataset_name: str, data: Any) -> None:
        self._log(dataset_name, data)

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, data: Any) -> None:
        self._log(dataset_name, data)
        path = self._path_of(dataset_name)
        if path and dataset_name.endswith("report"):
            top = _REPORT_FOLDERS.get(dataset_name, ())
            for file in (*result_files(path), path / MANIFEST):
                folders = (*top, *file.relative_to(path).parts[:-1])
                self._run.log_file(file, "/".join(folders) or None)
        elif path and dataset_name == "classifier":
            log_model(self._run, data, "model")
        elif dataset_name == "mitigated_model_file":
            log_model(self._run, data, "mitigated_model")
        elif path and dataset_name in ("filtered_rates", "relative_confusion"):
            self._run.log_file(path, "filtering")

    def _log(self, dataset: str, data: Any) -> None:
        if dataset in self._seen or data is None:
            return
        self._seen.add(dataset)
        name = dataset.removeprefix("after.").removeprefix("mitigated_")
        prefix = "after/" * (name != dataset and name != "comparison")
        tags: dict[str, str] = {}
        values: Iterable[tuple[str, float, int]] = ()
        if name in ("images", "train_images", "stylised_images", "shifted_images", "ood_images"):
            tags = {f"fingerprint.{name}": self._fingerprint_of(name)}
        elif name == "classifier":
            tags = {"fingerprint.weights": data.fingerprint()}
            values = metrics.training_metrics(data.records) if data.records else ()
        elif name == "filtered_rates":
            values = metrics.filtering_metrics(data)
        elif name == "comparison":
            values = metrics.comparison_metrics(data)
        elif name == "audit_result":
            names = metrics.metric_names(data.verdicts["class"])
            verdicts = zip(names.values(), data.verdicts["verdict"], strict=True)
            tags = {f"verdict/{class_name}": verdict for class_name, verdict in verdicts}
            tags["scores"] = data.scores.description
            values = metrics.audit_metrics(data)
        self._run.log_tags({prefix + key: text for key, text in tags.items()})
        self._run.log_metrics((prefix + key, value, step) for key, value, step in values)
