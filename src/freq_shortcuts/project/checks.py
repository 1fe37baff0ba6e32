"""Refusing at once what a later node would refuse, perhaps after hours of training."""

from pathlib import Path
from typing import Any

import torch
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from freq_shortcuts.auditing.baseline import check_baseline
from freq_shortcuts.auditing.checks import check_auditable, check_shifted
from freq_shortcuts.auditing.independence import check_enough_remain
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.preprocessing import Transform, probe_inputs
from freq_shortcuts.images.synthetic import synthetic_images
from freq_shortcuts.models.class_map import class_outputs
from freq_shortcuts.models.devices import pick_device
from freq_shortcuts.project.parameters import Parameters
from freq_shortcuts.reproduction.families import FOLDERS
from freq_shortcuts.reproduction.settings import ReproductionSettings
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.training.data import (
    check_augmentable,
    check_same_classes,
    check_stylised,
    training_preprocessing,
)
from freq_shortcuts.training.refitting import check_refittable
from freq_shortcuts.training.retraining import check_every_output, check_trainable
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.folders import check_replaceable
from freq_shortcuts.utils.tables import to_nfc


def check_request(run: dict[str, Any], parameters: Parameters) -> None:
    """`run` is what Kedro's hooks are told of a run."""
    names = run["pipeline_names"] or []
    if "ParallelRunner" in run["runner"]:
        raise InputError("The nodes share one model. For several processes, set compute.cluster.")
    if ("comparison" in names) != bool(parameters.compare):
        raise InputError("Give --pipeline comparison and compare=[STUDY,STUDY] together.")
    if parameters.out and "inspection" in names and len(names) > 1:
        raise InputError("out takes one report. Run the pipeline inspection apart, with its own.")
    if "reproduction" in names and (parameters.own_images or parameters.model or parameters.seed):
        raise InputError(
            "The reproduction trains its own models. Leave out images, model and seed, and set "
            "reproduction.data for its images and reproduction.seeds for its seeds."
        )
    check_baseline_is_kept(parameters)
    idle = {
        "data_synthesis": parameters.own_images and not parameters.planting.plants,
        "training": parameters.model,
    }
    if names and all(idle.get(name) for name in names):
        raise InputError(
            "Your own inputs leave this pipeline nothing to make. To train, set train_images= and "
            "leave out model=. To plant shortcuts, set planting.plants."
        )


def check_baseline_is_kept(parameters: Parameters) -> None:
    """A failing run that replaced its baseline would pass when it is tried again."""
    if parameters.baseline is None:
        return
    written = []
    if parameters.out:
        out = Path(parameters.out).expanduser().resolve()
        written = [out, out / "after"]
    is_the_study = parameters.baseline in (parameters.name, f"{parameters.name}.after")
    baseline = Path(parameters.baseline).expanduser().resolve()
    is_a_report_of_the_study = baseline.parts[-2:] == ("08_reporting", parameters.name)
    if baseline in written or is_the_study or is_a_report_of_the_study:
        raise InputError(
            f"This run would replace its baseline, '{parameters.baseline}'. Set another out "
            "(--out) or study, and copy the report over the baseline once the gate has passed."
        )


def check_inputs(pipeline: Pipeline, catalog: DataCatalog, parameters: Parameters) -> None:
    pick_device(parameters.compute.device)
    made = pipeline.all_outputs() - ({"classifier"} if parameters.model else set())
    for name in sorted(pipeline.inputs()):
        if name.endswith("checkpoint"):
            check_replaceable((path := catalog.load(name)).parent, [path.name])
        elif name in ("compared_studies", "baseline", "labelled_cases"):
            catalog.load(name)
    if parameters.compare and catalog.load("comparison_report").with_name("about.json").exists():
        raise InputError("The comparison would replace an audit. Set another study= or out=.")
    _check_reproduction(made, parameters.reproduction)
    if not made & {"classifier", "bound_model", "audited_images", "mitigated_classifier"}:
        return
    given, own = catalog.load("own_images"), parameters.own_images
    test = given.get("test") if own else synthetic_images(1, 2, "test")
    if "classifier" in made and own and not parameters.train_images:
        raise InputError(
            "images is set without a model. Set model=, such as model=timm:resnet18.a1_in1k, or "
            "train_images= to train one."
        )
    if "bound_model" in made and test is None:
        raise InputError(
            "train_images is set without images to examine the model on. Set images= to a folder "
            "of test images, or run --pipeline training."
        )
    examined = [test] if "bound_model" in made else []
    if "audited_images" in made:
        if own:
            check_baseline(catalog.load("baseline"), test.class_names)
        if others := given.get("shifted"):
            check_shifted(others, test.class_names if own else others.class_names)
            examined.append(others)
        if shifted := catalog.load("ood_images"):
            examined.append(shifted.matched(test.class_names).files)
    if "mitigated_classifier" in made:
        _check_mitigation(test, catalog, parameters)
    if "classifier" not in made:
        return  # the first nodes make the other checks
    images = given["train"] if own else synthetic_images(1, 2)
    _check_training(images, test, given.get("stylised"), parameters)
    preprocessing = training_preprocessing(images, parameters.training, parameters.planting.size)
    if not parameters.planting.plants:  # else they are read, and resized, before the training
        for source in examined:
            source.prepared(preprocessing)
    if examined:
        names = images.class_names
        class_outputs(names, len(names), class_map=parameters.class_map)
    if "audited_images" in made:
        audit = parameters.audit if own else parameters.audit.changed({"accept": ()})
        check_auditable(test, frequency_grid(*preprocessing.size), audit)


def _check_reproduction(made: set[str], settings: ReproductionSettings) -> None:
    parts = (part for part in settings.parts if f"examined_{part}" in made)
    folders = (Path(settings.data, name) for part in parts for name in FOLDERS.get(part, ()))
    if missing := sorted({str(path) for path in folders if not path.expanduser().is_dir()}):
        raise InputError(
            f"The reproduction lacks {listing(missing)}. Set reproduction.data, or choose among "
            "reproduction.parts. docs/experiments.md says where to get the images."
        )


def _check_mitigation(test: ImageSource, catalog: DataCatalog, parameters: Parameters) -> None:
    settings = parameters.mitigation
    if parameters.own_images:
        if not parameters.train_images:
            raise InputError("A mitigation trains. Set train_images= to the training images.")
        if parameters.model:  # else the checks of the first training see to it
            _check_test_images(catalog.load("own_images")["train"], test)
        if unknown := set(map(to_nfc, settings.classes or ())) - set(test.class_names):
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
        check_trainable(classifier := catalog.load("own_model"))
        sample = probe_inputs(classifier.preprocessing)
        check_every_output(classifier, sample, test.class_names, settings.only_these_classes)
        if settings.mode == "refit":
            check_refittable(classifier.module)
        elif isinstance(classifier.preprocessing, Transform):
            check_augmentable(settings.fine_tuning)


def _check_test_images(images: ImageSource, test: ImageSource) -> None:
    check_same_classes(images, test, "test images")
    trained_on = set(getattr(images, "paths", ()))
    if trained_on and isinstance(test, ImageFiles):  # the audit also finds copies, and groups
        check_enough_remain(test, torch.tensor([path not in trained_on for path in test.paths]))


def _check_training(
    images: ImageSource,
    test: ImageSource | None,
    stylised: ImageSource | None,
    parameters: Parameters,
) -> None:
    parameters.training.architecture.check_exists()
    if test:
        _check_test_images(images, test)
    if parameters.training.augmentation == "sin":
        check_stylised(images if parameters.own_images else None, stylised)
