"""Refusing at once what a later node would refuse, perhaps after hours of training."""

import warnings
from typing import Any

from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from freq_shortcuts.auditing.planning import check_auditable
from freq_shortcuts.auditing.robustness import check_shifted
from freq_shortcuts.base.errors import AuditWarning, InputError, listing
from freq_shortcuts.base.folders import check_replaceable
from freq_shortcuts.base.tables import composed
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.preprocessing import Transform, probe_inputs
from freq_shortcuts.images.synthetic import synthetic_images
from freq_shortcuts.loading.specs import OWN_FILE
from freq_shortcuts.mitigating.refitting import check_refittable
from freq_shortcuts.mitigating.treating import check_every_output, check_trainable
from freq_shortcuts.models.class_map import class_outputs
from freq_shortcuts.models.devices import pick_device
from freq_shortcuts.project.freshness import Freshness
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.training.data import (
    check_augmentable,
    check_same_classes,
    check_stylised,
    training_preprocessing,
)

_SLICES = "tags node_names from_nodes to_nodes from_inputs to_outputs namespaces".split()


def check_request(run: dict[str, Any], parameters: Parameters) -> None:
    """`run` is what Kedro's hooks are told of a run."""
    names, grid = run["pipeline_names"] or [], parameters.grid
    if "ParallelRunner" in run["runner"]:
        raise InputError("The nodes share one model. For several processes, set compute.cluster.")
    if ("comparison" in names) != bool(parameters.compare):
        raise InputError("Give --pipeline comparison and compare=[STUDY,STUDY] together.")
    if parameters.out and "inspection" in names and len(names) > 1:
        raise InputError("out takes one report. Run the pipeline inspection apart, with its own.")
    if grid is None and "grid_report" in names:
        raise InputError("No grid is declared. Use --env paper_cpu, or see docs/experiments.md.")
    if grid and (names != ["grid_report"] or any(run[key] for key in _SLICES)):
        raise InputError("A grid runs whole: as grid_report, with grid.pipelines in each cell.")
    if grid and "mitigation" in grid.pipelines:
        raise InputError("A grid can't be mitigated. Leave out --env.")


def check_inputs(
    pipeline: Pipeline, catalog: DataCatalog, parameters: Parameters, freshness: Freshness
) -> None:
    pick_device(parameters.compute.device)
    made = {name for n in pipeline.nodes if not freshness.is_supplied(n) for name in n.outputs}
    if all(map(freshness.is_supplied, pipeline.grouped_nodes[-1])):
        raise InputError(
            "Your own inputs leave this pipeline nothing to make. To train, set train_images= and "
            "leave out model=. To plant shortcuts, set planting.plants."
        )
    _check_writes(pipeline, catalog, parameters, freshness)
    if parameters.compare:
        catalog.load("compared_studies")
        if catalog.load("comparison_report").with_name("about.json").exists():
            raise InputError("The comparison would replace an audit. Set another study= or out=.")
        return
    if not made & {"classifier", "binding", "plan", "remedy"}:
        return
    own = parameters.own_images
    test = catalog.load("unplanted_images") if own else synthetic_images(1, 2, "test")
    if "classifier" in made and own and not parameters.train_images:
        raise InputError(
            "images is set without a model. Set model=, such as model=timm:resnet18.a1_in1k, or "
            "train_images= to train one."
        )
    if "binding" in made and test is None:
        raise InputError(
            "train_images is set without images to examine the model on. Set images= to a folder "
            "of test images, or run --pipeline training."
        )
    examined = [test] if "binding" in made else []
    if "plan" in made:
        catalog.load("labelled_cases")
        if others := catalog.load("shifted_images"):
            check_shifted(others, test.class_names if own else others.class_names, "shifted")
            examined.append(others)
        if shifted := catalog.load("ood_images"):
            examined.append(shifted.matched(test.class_names).files)
    if "remedy" in made:
        _check_mitigation(test, catalog, parameters)
    if "classifier" not in made or not freshness.stored["classifier"].stale:
        return  # the first nodes make the other checks
    images = training_images(catalog, parameters)
    _check_training(images, test, catalog, parameters)
    preprocessing = training_preprocessing(images, parameters.training, parameters.planting.size)
    if not parameters.planting.plants:  # else they are read, and resized, before the training
        for source in examined:
            source.prepared(preprocessing)
    if examined:
        names = images.class_names
        class_outputs(names, len(names), class_map=parameters.class_map)
    if "plan" in made:
        check_auditable(test, frequency_grid(*preprocessing.size), parameters.audit)


def _check_writes(
    pipeline: Pipeline, catalog: DataCatalog, parameters: Parameters, freshness: Freshness
) -> None:
    read = {p.resolve() for path in parameters.input_paths() for p in (path, path / OWN_FILE)}
    for name in sorted(pipeline.all_outputs() & freshness.stored.keys()):
        if not (dataset := freshness.stored[name]).supplied:
            dataset.check_replaceable()
            if both := [path for path in dataset.targets() if path.resolve() in read]:
                raise InputError(
                    f"{both[0]} is an input of this run, which would replace it. Copy it "
                    "elsewhere, or set another out= or study=."
                )
    for name in sorted(pipeline.inputs()):
        if name.endswith("checkpoint"):
            check_replaceable((path := catalog.load(name)).parent, [path.name])


def _check_mitigation(test: ImageSource, catalog: DataCatalog, parameters: Parameters) -> None:
    settings = parameters.mitigation
    if parameters.own_images:
        if not parameters.train_images:
            raise InputError("A mitigation trains. Set train_images= to the training images.")
        if parameters.model:  # else the checks of the first training see to it
            _check_test_images(training_images(catalog, parameters), test)
        if unknown := set(map(composed, settings.classes or ())) - set(test.class_names):
            raise InputError(
                f"The images have no class {listing(unknown)}. Check mitigation.classes."
            )
    if parameters.model:
        if parameters.label:
            raise InputError(
                "Training for one label would spoil the others. Use fs.remedy_for in your own loop."
            )
        if settings.mode == "retrain":
            raise InputError(
                "A model of your own can only be fine-tuned or refitted. Leave out "
                "mitigation.mode, or set it to refit."
            )
        check_trainable(classifier := catalog.load("classifier"))
        sample = probe_inputs(classifier.preprocessing)
        check_every_output(classifier, sample, test.class_names, settings.only_these_classes)
        if settings.mode == "refit":
            check_refittable(classifier.module)
        elif isinstance(classifier.preprocessing, Transform):
            check_augmentable(settings.fine_tuning)


def training_images(catalog: DataCatalog, parameters: Parameters) -> ImageSource:
    """The user's own, or a few like the synthetic ones, which may not be drawn yet."""
    own = parameters.own_images
    return catalog.load("unplanted_train_images") if own else synthetic_images(1, 2)


def _check_test_images(images: ImageSource, test: ImageSource) -> None:
    check_same_classes(images, test, "test images")
    if shared := set(getattr(images, "paths", ())) & set(getattr(test, "paths", ())):
        message = f"{len(shared)} test images are training images, which flatters the rates."
        warnings.warn(message, AuditWarning, stacklevel=2)


def _check_training(
    images: ImageSource, test: ImageSource | None, catalog: DataCatalog, parameters: Parameters
) -> None:
    parameters.training.architecture.check_exists()
    if test:
        _check_test_images(images, test)
    if parameters.training.augmentation == "sin":
        check_stylised(images if parameters.own_images else None, catalog.load("stylised_images"))
