"""Which nodes a run needs, and whether its inputs will do."""

import warnings

from kedro.io import DataCatalog
from kedro.pipeline import Node, Pipeline

from freq_shortcuts.base.errors import AuditWarning, InputError
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.synthetic import CLASS_NAMES
from freq_shortcuts.models.devices import pick_device
from freq_shortcuts.project.freshness import Freshness
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.training.data import check_same_classes, check_stylised


def planned(requested: Pipeline, whole: Pipeline, freshness: Freshness) -> Pipeline:
    """The requested nodes that the user's inputs leave needed, and whatever those lack."""
    unneeded: set[Node] = set()
    for node in reversed(whole.nodes):
        users = {other for other in whole.nodes if set(other.inputs) & set(node.outputs)}
        if any(map(freshness.is_supplied, node.outputs)) or (users and users <= unneeded):
            unneeded.add(node)
    waiting = [node for node in requested.nodes if node not in unneeded]
    if not waiting:
        raise InputError(
            "Your own inputs leave this pipeline nothing to make. To train, set train_images= and "
            "leave out model=. To plant shortcuts, set planting.plants."
        )
    nodes = set(waiting)
    while waiting:
        for name in waiting.pop().inputs:
            producer = freshness.producer(name)
            if producer is None or producer in nodes or freshness.is_optional(name):
                continue
            if not (freshness.path(name) and freshness.is_fresh(name)):
                nodes.add(producer)
                waiting.append(producer)
    return Pipeline(nodes)


def is_finished(plan: Pipeline, freshness: Freshness) -> bool:
    return all(map(freshness.is_fresh, filter(freshness.path, plan.all_outputs())))


def check_inputs(plan: Pipeline, catalog: DataCatalog, parameters: Parameters) -> None:
    """Refuse now what a later node would refuse, perhaps after hours of training."""
    pick_device(parameters.compute.device)
    own = parameters.images is not None
    images = catalog.load("unplanted_images") if own else None
    if "classifier" in plan.all_outputs() and parameters.own_images and not parameters.train_images:
        raise InputError(
            "images is set without a model. Set model=, such as model=timm:resnet18.a1_in1k, or "
            "train_images= to train one."
        )
    if "subject" in plan.all_outputs() and parameters.own_images and not own:
        raise InputError(
            "train_images is set without images to examine the model on. Set images= to a folder "
            "of test images, or run --pipeline training."
        )
    if "classifier" in plan.all_outputs():
        _check_training(catalog, parameters, images)
    if "ood_images" in plan.inputs() and (shifted := catalog.load("ood_images")):
        shifted.matched(images.class_names if images else CLASS_NAMES)


def _check_training(catalog: DataCatalog, parameters: Parameters, test: ImageSource | None) -> None:
    parameters.training.architecture.check_exists()
    images = catalog.load("unplanted_train_images") if parameters.own_images else None
    if images and test:
        check_same_classes(images, test, "test images")
        if shared := set(getattr(images, "paths", ())) & set(getattr(test, "paths", ())):
            message = f"{len(shared)} test images are training images, which flatters rates."
            warnings.warn(message, AuditWarning, stacklevel=2)
    if parameters.training.augmentation == "sin":
        check_stylised(images, catalog.load("stylised_images"))
