"""Whether a stored dataset is still what its inputs, the settings and the code would give."""

import uuid
from pathlib import Path
from typing import Any

from kedro.framework.project import pipelines
from kedro.pipeline import Node, Pipeline

from freq_shortcuts.auditing.steps import PAPER, STEPS
from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.fingerprints import fingerprint, source_fingerprint
from freq_shortcuts.datasets.base import Recipe, ScratchDataset, StoredDataset
from freq_shortcuts.datasets.inputs import ClassifierDataset
from freq_shortcuts.loading.user_code import imported
from freq_shortcuts.models.class_map import BY_ORDER, read_class_map


class Freshness:
    """Marks the datasets of a run of `pipeline` as stale or not, before any node runs."""

    def __init__(self, pipeline: Pipeline, catalog: Any) -> None:
        self._pipeline, self._catalog = pipeline, catalog
        whole = pipelines["__default__"] + pipelines["mitigation"] + pipeline
        self._producers = {name: node for node in whole.nodes for name in node.outputs}
        found = {name: catalog.get(name) for name in whole.datasets()}
        self.stored = {name: d for name, d in found.items() if isinstance(d, StoredDataset)}
        self._faults: dict[str, str | None] = {}
        for name, node in self._producers.items():
            if PAPER in node.tags and not catalog.load("params:audit.paper"):
                self.stored[name].supplied = True
        for name in ("images", "train_images"):  # with no plants, the user's are read once
            images, plain = self.stored[name], self.stored[f"unplanted_{name}"]
            if images.supplied and plain.supplied and images.source == plain.source:
                images.held, images.content = plain.load(), plain.content
        for name in sorted(pipeline.inputs() & self.stored.keys()):
            self._take(name)
        for name in sorted(pipeline.datasets() & self.stored.keys()):
            self.stored[name].stale, self.stored[name].recipe = bool(self._fault(name)), {}

    def is_supplied(self, node: Node) -> bool:
        return any(name in self.stored and self.stored[name].supplied for name in node.outputs)

    def is_finished(self) -> bool:
        made = self._pipeline.all_outputs() & self.stored.keys() - {"preview"}
        return not any(self.stored[name].stale for name in made)

    def cost(self) -> float:
        """Of the audit's steps that will run."""
        costs = {step.outputs.partition(" ")[0]: step.cost for step in STEPS}
        made = self._pipeline.all_outputs() & self.stored.keys()
        return sum(costs.get(n.removeprefix("after."), 0) for n in made if self.stored[n].stale)

    def spares(self, node: Node) -> bool:
        """Whether `node`, whose inputs are ready, need not run. If it must, it gets its recipe."""
        if self.is_supplied(node) or ("preview" in node.outputs and not self._fault("scores")):
            return True
        recipe, outputs = self._recipe(node), [self.stored.get(name) for name in node.outputs]
        for dataset in filter(None, outputs):
            dataset.recipe = recipe
        return bool(outputs) and all(d and d.reusable and not d.fault(recipe) for d in outputs)

    def _take(self, name: str) -> None:
        """An input that an earlier run has made must be fresh."""
        dataset, fault = self.stored[name], self._fault(name)
        if fault and not dataset.optional:
            raise InputError(
                f"This part of the pipeline starts from a stale or missing result, since {fault}. "
                "Give the settings of the earlier run, or run the whole pipeline."
            )
        dataset.supplied |= bool(fault)

    def _fault(self, name: str) -> str | None:
        node, dataset = self._producers.get(name), self.stored.get(name)
        if node is None or self.is_supplied(node) or name == "previewed":  # it only sets the order
            return None
        if name not in self._faults:
            needed = (i for i in node.inputs if i not in self.stored or not self.stored[i].optional)
            fault = next(filter(None, map(self._fault, needed)), None)
            if not fault:
                own = dataset.fault(self._recipe(node)) if dataset else "it is never stored"
                fault = own and f"for {name}, {own}"
            self._faults[name] = fault
        return self._faults[name]

    def _recipe(self, node: Node) -> Recipe:
        recipe: Recipe = {"the code": source_fingerprint()}
        for name in node.inputs:
            dataset = self._catalog.get(name)
            if name.startswith("params:"):
                recipe[name.removeprefix("params:")] = fingerprint(self._setting(name))
            elif isinstance(dataset, ClassifierDataset) and dataset.supplied:
                recipe["the model's name or file"] = dataset.origin()
                if name in self._pipeline.datasets():  # a replay loads no model
                    recipe[name] = dataset.content
            elif isinstance(dataset, StoredDataset):
                recipe[name] = None if dataset.supplied and not dataset.source else dataset.content
            elif not isinstance(dataset, ScratchDataset):
                recipe[name] = uuid.uuid4().hex
        return recipe

    def _setting(self, name: str) -> Any:
        """With the content of any file that it names."""
        value = self._catalog.load(name)
        if name == "params:class_map" and isinstance(value, str) and value != BY_ORDER:
            return read_class_map(Path(value).expanduser())
        return list(map(imported, value)) if name == "params:audit.finders" else value
