"""A run of a grid: every cell is a study of its own, and an MLflow child run."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from kedro.pipeline import Pipeline
from torch import Tensor

from freq_shortcuts.auditing.planning import images_a_class
from freq_shortcuts.base.config import merged
from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.progress import duration, say
from freq_shortcuts.experiments.comparison import CellResult
from freq_shortcuts.experiments.cost import measured_speed
from freq_shortcuts.experiments.grid import Cell, GridSettings, set_by_the_grid
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.devices import pick_device
from freq_shortcuts.models.evaluator import GRADIENT_COST
from freq_shortcuts.paper.scores import default_budget
from freq_shortcuts.project.checks import check_inputs, training_images
from freq_shortcuts.project.failures import user_message
from freq_shortcuts.project.freshness import Freshness
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.report.drawing import MOST_CLASSES
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.training.data import training_preprocessing

Work = tuple[float, float] | None  # FLOPs and seconds; None if the cell is finished
_VERDICT_EVALUATIONS = 40  # for each audited image
_SAMPLES = 6


class Grid:
    """Checks every cell's inputs and prints the cost, before the first cell starts.

    `run` is what Kedro's hooks are told of the grid's own run.
    """

    def __init__(
        self, grid: GridSettings, study: Parameters, run: dict[str, Any], conf: str
    ) -> None:
        self._grid, self._study, self._run, self._conf = grid, study, run, conf
        self._typed = merged({}, run["runtime_params"])
        if taken := set_by_the_grid(self._typed):
            raise InputError(f"The grid sets {listing(taken)} for each cell. Change grid.blocks.")
        work = [(cell, self._remaining(cell)) for cell in grid.cells()]
        print_estimate(work)
        self._waiting = [cell for cell, cost in work if cost is not None]

    def run(self, parent: str, tags: dict[str, dict[str, str]]) -> None:
        """Each cell's MLflow tags are left in `tags`, under its study's name."""
        for number, cell in enumerate(self._waiting, 1):
            say(f"\nCell {number} of {len(self._waiting)}: {cell.name}")
            own = {f"cell.{key}": str(value) for key, value in cell.key.items()}
            tags[f"{self._study.name}.{cell.name}"] = own | {"mlflow.parentRunId": parent}
            self._session(cell).run(pipeline_names=list(self._grid.pipelines))

    def results(self) -> list[CellResult]:
        """Empty unless the cells have run as far as their reports."""
        if self._grid.estimate_only or not {"reporting", "__default__"} & {*self._grid.pipelines}:
            return []
        return [cell_result(c, self._session(c).load_context().catalog) for c in self._grid.cells()]

    def _session(self, cell: Cell) -> KedroSession:
        changes = cell.changes(self._typed) | {
            "study": f"{self._study.name}.{cell.name}",
            "grid": None,
        }
        return KedroSession.create(
            self._run["project_path"], False, self._run["env"], changes, self._conf
        )

    def _remaining(self, cell: Cell) -> Work:
        try:
            plan = sum((pipelines[name] for name in self._grid.pipelines), Pipeline([]))
            return remaining_work(plan, self._session(cell).load_context().catalog)
        except Exception as error:
            if (message := user_message(error)) is None:
                raise
            hint = (
                f" Its folders are set in grid.image_sets.{cell.dataset}, and grid.only picks the "
                "datasets to run."
            ) * (cell.dataset in self._grid.image_sets)
            raise InputError(f"In the cell {cell.name}: {message}{hint}") from None


def remaining_work(plan: Pipeline, catalog: Any) -> Work:
    parameters, freshness = Parameters.parse(catalog.load("parameters")), Freshness(plan, catalog)
    check_inputs(plan, catalog, parameters, freshness)
    if freshness.is_finished():
        return None
    training, audit = parameters.training, parameters.audit
    images = training_images(catalog, parameters)
    classes = len(images.class_names)
    count = classes * parameters.synthesis.train_per_class
    tested = parameters.synthesis.test_per_class
    if parameters.own_images:
        count = len(images.labels)
        tested = int(torch.bincount(catalog.load("unplanted_images").labels).max())
    shape = training_preprocessing(images, training, parameters.planting.size).shape
    device = pick_device(parameters.compute.device)
    speed = measured_speed(training.architecture, shape, training.batch_size, device)
    evaluations = 0.0
    if "classifier" in plan.all_outputs() and freshness.stored["classifier"].stale:
        seen = training.epochs * count * (2 if training.augmentation == "sin" else 1)
        watch = training.dynamics
        probes = min(watch.iterations, seen / training.batch_size) / watch.every
        evaluations += (
            GRADIENT_COST * seen + probes * len(watch.filters) * classes * watch.per_class
        )
    if "audit_result" in plan.all_outputs():
        budget = audit.budget or default_budget(speed.flops)
        tested = min(tested, audit.images_per_class or images_a_class(budget))
        searched = tested if audit.protocol == "same" else math.ceil(tested / 2)
        sweep = searched * frequency_grid(*shape[1:]).count
        scoring = {"exact": sweep, "gradient": 0}.get(audit.method, min(sweep, budget))
        evaluations += classes * (scoring + _VERDICT_EVALUATIONS * tested)
    return evaluations * speed.flops, evaluations * speed.seconds


def print_estimate(work: Sequence[tuple[Cell, Work]]) -> None:
    by_dataset: dict[str, list[Work]] = defaultdict(list)
    for cell, cost in work:
        by_dataset[cell.dataset].append(cost)
    say("Estimated cost on this device, without augmenting, reading and drawing:")
    for name, costs in [*by_dataset.items(), ("In all", [cost for _, cost in work])]:
        left = [cost for cost in costs if cost is not None]
        flops, seconds = sum(cost[0] for cost in left), sum(cost[1] for cost in left)
        price = f", {flops:.1e} FLOPs, about {duration(seconds)}" if seconds else ""
        say(f"  {name}: {len(left)} of {len(costs)} cells to run{price}")


def cell_result(cell: Cell, catalog: Any) -> CellResult:
    classifier, images = catalog.load("classifier"), catalog.load("filtered_sets").images
    samples = {
        name: images.of_class(label).pixels(slice(_SAMPLES))
        for label, name in enumerate(images.class_names[:MOST_CLASSES])
    }
    return CellResult(
        cell,
        catalog.load("audit_result"),
        classifier.records["dynamics"],
        catalog.load("relative_confusion"),
        samples,
        _ood_samples(catalog.load("ood_images"), images, classifier.preprocessing),
    )


def _ood_samples(
    shifted: Any, images: ImageSet, preprocessing: Any
) -> dict[str, dict[str, Tensor]]:
    if shifted is None:
        return {}
    found = shifted.matched(images.class_names)
    keys = list(zip(found.files.labels.tolist(), found.renditions, strict=True))
    rows: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for label, rendition in sorted(set(keys)):
        if label in list(found.counterparts)[:MOST_CLASSES]:
            first = found.files.subset(torch.tensor([keys.index((label, rendition))]))
            pixels = first.prepared(preprocessing).pixels()[0]
            rows[found.counterparts[label].name][rendition] = pixels
    return dict(rows)
