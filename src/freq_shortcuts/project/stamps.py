"""A hidden stamp beside each stored dataset says that it is ours, and what it was made from.

A whole pipeline never needs to read them. A run that starts in the middle does, or it would report
the results of other images or settings as its own.
"""

from functools import cache
from pathlib import Path
from typing import Any

from kedro.framework.project import pipelines
from kedro.pipeline import Pipeline

from freq_shortcuts.datasets.base import GivenDataset, StoredDataset
from freq_shortcuts.models.class_map import BY_ORDER, read_class_map
from freq_shortcuts.models.loading.user_code import imported
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import fingerprint, source_fingerprint
from freq_shortcuts.utils.folders import check_replaceable, stamp_of
from freq_shortcuts.utils.storage import read_json, write_json

# The settings that only the node `judge` and those after it use.
_CONCLUDING = {"thresholds", "paper_rule", "alpha", "accept", "illustrated", "pictures"}
_USERS_WORDS = {"own_images": "images", "own_model": "the model's name or file"}


class Stamps:
    """For one run of `pipeline`."""

    def __init__(self, pipeline: Pipeline, catalog: Any) -> None:
        self._pipeline, self._catalog = pipeline, catalog
        after = any(name.startswith("after.") for name in pipeline.datasets())
        self._whole = (
            pipelines["mitigation" if after else "__default__"] + pipelines["reproduction"]
        )
        self._content = cache(self._content_of)

    def check(self, inputs: list[Path]) -> None:
        """Refuse stale inputs, and outputs that would replace a foreign file or an input."""
        for name in sorted(self._pipeline.inputs() & self._whole.all_outputs()):
            if fault := self._fault(name):
                raise InputError(
                    f"This part of the pipeline starts from a stale or missing result: for {name}, "
                    f"{fault}. Give the settings of the earlier run, or run the whole pipeline."
                )
        read = {path.resolve() for path in inputs}
        for name in sorted(self._pipeline.all_outputs()):
            dataset, (path, is_file) = self._catalog.get(name), self._place(name)
            targets = dataset.targets() if isinstance(dataset, StoredDataset) else [path] * is_file
            if isinstance(dataset, StoredDataset):
                dataset.check_replaceable()
            if path and is_file and targets:
                check_replaceable(path.parent, [path.name])
            if both := [target for target in targets if target and target.resolve() in read]:
                raise InputError(
                    f"{both[0]} is an input of this run, which would replace it. Copy it "
                    "elsewhere, or set another out= or study=."
                )

    def stamp(self, names: list[str], finished: bool) -> None:
        """A file gets its stamp before it is written, so that a killed run leaves none without."""
        for name in names:
            dataset, path = self._catalog.get(name), self._place(name)[0]
            if path and not (name == "classifier" and not dataset.targets()):
                known = finished and name in self._whole.all_outputs()
                write_json(
                    stamp_of(path), "recipe", {"recipe": self._recipe(name) if known else {}}
                )

    def _place(self, name: str) -> tuple[Path | None, bool]:
        """Where the catalog puts it, and whether that is a single file."""
        given = self._catalog.config_resolver.resolve_pattern(name) or {}
        path = given.get("filepath") or given.get("path")
        return path and Path(path), "filepath" in given

    def _fault(self, name: str) -> str | None:
        if name == "classifier" and not self._catalog.get(name).targets():
            return None  # it is the user's own
        path = self._place(name)[0]
        stored = (
            read_json(stamp_of(path), "recipe")["recipe"]
            if path and stamp_of(path).exists()
            else {}
        )
        if not stored or not (path and path.exists() or name == "images"):
            return "no run with these inputs has stored it"
        changed = (key for key, value in self._recipe(name).items() if stored.get(key) != value)
        return next((f"{key} has changed" for key in changed), None)

    def _recipe(self, name: str) -> dict[str, str | None]:
        """A fingerprint of each parameter and each of the user's inputs that lead to it."""
        inputs = sorted(self._whole.to_outputs(name).inputs())
        words = (_USERS_WORDS.get(given, given.removeprefix("params:")) for given in inputs)
        return dict(zip(words, map(self._content, inputs), strict=True)) | {
            "the code": source_fingerprint()
        }

    def _content_of(self, name: str) -> str | None:
        if isinstance(dataset := self._catalog.get(name), GivenDataset):
            if name == "baseline" or not dataset.source:
                return None
            return fingerprint(dataset if hasattr(dataset, "fingerprint") else dataset.load())
        value: Any = self._catalog.load(name) if name.startswith("params:") else None
        if name == "params:audit":
            value = (
                value.model_dump(mode="json", exclude=_CONCLUDING),
                [*map(imported, value.finders)],
            )
        elif name == "params:class_map" and isinstance(value, str) and value != BY_ORDER:
            value = read_class_map(Path(value).expanduser())
        return fingerprint(value)
