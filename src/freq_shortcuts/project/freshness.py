"""Whether a stored dataset is still what its inputs and settings would give."""

from pathlib import Path
from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.fingerprints import file_fingerprint, fingerprint
from freq_shortcuts.base.folders import result_files
from freq_shortcuts.base.storage import read_json, write_json
from freq_shortcuts.base.version import VERSION
from freq_shortcuts.datasets import OptionalDataset, SuppliableDataset
from freq_shortcuts.models.class_map import BY_ORDER, read_class_map


class Freshness:
    """Beside each stored dataset lies a stamp: fingerprints of its content and of what made it."""

    def __init__(self, pipeline: Pipeline, catalog: DataCatalog) -> None:
        self._catalog = catalog
        self._producers = {name: node for node in pipeline.nodes for name in node.outputs}
        self._contents: dict[str, str | None] = {}

    def is_supplied(self, name: str) -> bool:
        dataset = self._catalog.get(name)
        return isinstance(dataset, SuppliableDataset) and dataset.supplied

    def is_optional(self, name: str) -> bool:
        return isinstance(self._catalog.get(name), OptionalDataset)

    def producer(self, name: str) -> Node | None:
        return None if self.is_supplied(name) else self._producers.get(name)

    def path(self, name: str) -> Path | None:
        """Where the pipelines store the dataset, if they do."""
        location = self._catalog.config_resolver.resolve_pattern(name).get("filepath")
        return Path(location) if location and self.producer(name) else None

    def is_fresh(self, name: str) -> bool:
        """For a dataset that isn't stored: whether all that it is made from is fresh."""
        producer = self.producer(name)
        if producer is None or self.is_optional(name):
            return True
        if path := self.path(name):
            try:
                if read_json(_stamp_path(path), "stamp") != self._stamp(name):
                    return False
            except InputError:
                return False
        return all(map(self.is_fresh, producer.inputs))

    @hook_impl
    def after_dataset_saved(self, dataset_name: str) -> None:
        if path := self.path(dataset_name):
            self._contents.pop(dataset_name, None)
            write_json(_stamp_path(path), "stamp", self._stamp(dataset_name))

    def identity(self, name: str) -> Any:
        if name.startswith("params:"):
            value = self._catalog.load(name)
            if name == "params:class_map" and isinstance(value, str) and value != BY_ORDER:
                return read_class_map(Path(value).expanduser())
            return value
        if self.is_optional(name):
            return None
        if not self.is_supplied(name) and not self.path(name):
            return self._recipe(name)
        if name not in self._contents:
            self._contents[name] = self._content(name)
        return self._contents[name]

    def _stamp(self, name: str) -> dict[str, Any]:
        return {"content": self.identity(name), "recipe": self._recipe(name)}

    def _recipe(self, name: str) -> str | None:
        node = self.producer(name)
        if node is None:
            return None
        return fingerprint(VERSION, name, [self.identity(i) for i in node.inputs])

    def _content(self, name: str) -> str | None:
        dataset, path = self._catalog.get(name), self.path(name)
        if path is None:
            assert isinstance(dataset, SuppliableDataset)
            return dataset.source_fingerprint()
        try:
            files = result_files(path) if path.is_dir() else [path]
            return fingerprint([file_fingerprint(file) for file in files])
        except (OSError, InputError):
            return None


def _stamp_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.stamp")
