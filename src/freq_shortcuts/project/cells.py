"""What a grid asks of a cell's catalog: the work that is left, and then the result."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from kedro.framework.project import pipelines
from kedro.pipeline import Pipeline
from torch import Tensor

from freq_shortcuts.auditing.task import images_a_class
from freq_shortcuts.base.progress import duration, say
from freq_shortcuts.experiments.comparison import CellResult
from freq_shortcuts.experiments.cost import measured_speed
from freq_shortcuts.experiments.grid import Cell
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.devices import pick_device
from freq_shortcuts.models.evaluator import GRADIENT_COST
from freq_shortcuts.project.checks import check_inputs, training_images
from freq_shortcuts.project.freshness import Freshness
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.project.planning import is_finished, planned
from freq_shortcuts.report.drawing import MOST_CLASSES
from freq_shortcuts.search.scores import default_budget
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.training.data import training_preprocessing

Work = tuple[float, float] | None  # FLOPs and seconds; None if the cell is finished
_VERDICT_EVALUATIONS = 55  # for each audited image
_SAMPLES = 6


def remaining_work(requested: Pipeline, catalog: Any, parameters: Parameters) -> Work:
    whole = pipelines["__default__"]
    freshness = Freshness(whole, catalog)
    plan = planned(requested, whole, freshness)
    check_inputs(plan, catalog, parameters)
    if is_finished(plan, freshness):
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
    if "classifier" in plan.all_outputs() and not freshness.is_fresh("classifier"):
        seen = training.epochs * count * (2 if training.augmentation == "sin" else 1)
        watch = training.dynamics
        probes = min(watch.iterations, seen / training.batch_size) / watch.every
        evaluations += (
            GRADIENT_COST * seen + probes * len(watch.filters) * classes * watch.per_class
        )
    if "audit_result" in plan.all_outputs():
        budget = audit.budget or default_budget(speed.flops)
        tested = min(tested, images_a_class(audit, budget))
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
