"""Logging each dataset of interest, the first time that a run touches it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from kedro.framework.hooks import hook_impl

from freq_shortcuts.base.folders import MANIFEST, result_files
from freq_shortcuts.tracking import metrics
from freq_shortcuts.tracking.model_store import log_model
from freq_shortcuts.tracking.runs import TrackedRun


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
            for file in (*result_files(path), path / MANIFEST):
                self._run.log_file(file, "/".join(file.relative_to(path).parts[:-1]) or None)
        elif path and dataset_name == "classifier":
            log_model(self._run, path, "model")
        elif path and dataset_name in ("filtered_rates", "relative_confusion"):
            self._run.log_file(path, "filtering")

    def _log(self, name: str, data: Any) -> None:
        if name in self._seen or data is None:
            return
        self._seen.add(name)
        run = self._run
        if name in ("images", "train_images", "stylised_images", "ood_images"):
            run.log_tags({f"fingerprint.{name}": self._fingerprint_of(name)})
        elif name == "classifier":
            run.log_tags({"fingerprint.weights": data.fingerprint()})
            if data.records:
                run.log_metrics(metrics.training_metrics(data.records))
        elif name == "filtered_rates":
            run.log_metrics(metrics.filtering_metrics(data))
        elif name == "audit_result":
            names = metrics.metric_names(data.verdicts["class"])
            verdicts = zip(names.values(), data.verdicts["verdict"], strict=True)
            tags = {f"verdict/{class_name}": verdict for class_name, verdict in verdicts}
            run.log_tags(tags | {"scores": data.scores.description})
            run.log_metrics(metrics.audit_metrics(data))
