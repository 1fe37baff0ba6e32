"""Logging each dataset of interest, the first time that a run meets it."""

from collections.abc import Iterable, Mapping
from typing import Any

from freq_shortcuts.base.folders import MANIFEST, result_files
from freq_shortcuts.tracking import metrics
from freq_shortcuts.tracking.model_store import log_model
from freq_shortcuts.tracking.runs import TrackedRun

_IMAGES = "images train_images stylised_images shifted_images ood_images".split()
_RESULTS = (
    "classifier",
    "filtered_rates",
    "relative_confusion",
    "comparison",
    "audit_result",
    "inspection",
    "claims",
)
_REPORT_FOLDERS = {"after.report": ("after",), "after.comparison_report": ("comparison",)}
_REPORT_FOLDERS["inspection_report"] = ("inspection",)


class Recorder:
    """`stored` has the catalog's stored datasets by name."""

    def __init__(self, run: TrackedRun, stored: Mapping[str, Any]) -> None:
        self._run, self._stored = run, stored
        self._seen: dict[str, object] = {}

    @staticmethod
    def wants(dataset: str) -> bool:
        return dataset in _IMAGES or dataset.endswith((*_RESULTS, "report"))

    def record(self, dataset: str, data: Any) -> None:
        mine = object()  # of two threads, one wins
        if data is None or not self.wants(dataset) or self._seen.setdefault(dataset, mine) != mine:
            return
        run, stored = self._run, self._stored.get(dataset)
        name = dataset.removeprefix("after.").removeprefix("mitigated_")
        prefix = "after/" * (name != dataset and name != "comparison")
        tags: dict[str, str] = {}
        values: Iterable[tuple[str, float, int]] = ()
        if name == "comparison":
            values = metrics.comparison_metrics(data)
        elif name == "claims":
            tags = {f"holds/{row.name}": row.holds for row in data.claims.itertuples()}
            values = metrics.reproduction_metrics(data)
        elif name in ("audit_result", "inspection"):
            names = metrics.metric_names(data.verdicts["class"])
            verdicts = zip(names.values(), data.verdicts["verdict"], strict=True)
            tags = {f"verdict/{class_name}": verdict for class_name, verdict in verdicts}
            causes = zip(names.values(), data.verdicts["cause"], strict=True)
            tags |= {f"cause/{class_name}": cause for class_name, cause in causes if cause}
            if name == "inspection":
                prefix, values = "inspection/", metrics.inspection_metrics(data)
            else:
                tags["scores"], values = data.scored, metrics.audit_metrics(data)
        elif stored is None:
            return
        elif name in _IMAGES:
            tags = {f"fingerprint.{name}": stored.content}
            run.log_dataset(name, stored.content, stored.source or str(stored.filepath))
        elif name == "classifier":
            tags = {"fingerprint.weights": data.fingerprint()}
            values = metrics.training_metrics(data.records) if data.records else ()
            if not stored.supplied:
                log_model(run, data, dataset.replace("classifier", "model"))
        elif name.endswith("report"):
            for file in (*result_files(stored.filepath), stored.filepath / MANIFEST):
                below = file.relative_to(stored.filepath).parts[:-1]
                run.log_file(file, "/".join((*_REPORT_FOLDERS.get(dataset, ()), *below)) or None)
        else:
            run.log_file(stored.filepath, "filtering")
            values = metrics.filtering_metrics(data) if name == "filtered_rates" else ()
        run.log_tags({prefix + key: text for key, text in tags.items()})
        run.log_metrics((prefix + key, value, step) for key, value, step in values)
