"""Refusing at once what a later node would refuse, perhaps after hours of training."""

from pathlib import Path
from typing import Any

import torch
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from freq_shortcuts.auditing.baseline import check_baseline
from freq_shortcuts.auditing.checks import check_auditable
from freq_shortcuts.auditing.independence import check_enough_remain
from freq_shortcuts.auditing.shifted.checks import FEWEST_SHIFTED, check_shifted
from freq_shortcuts.auditing.shifted.sampling import shifted_sample
from freq_shortcuts.images.built_in import stand_in_images
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.preprocessing import Transform, probe_inputs
from freq_shortcuts.images.unlabelled import has_unlabelled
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

# The datasets whose nodes need the study's images.
_MADE_FROM_IMAGES = {"classifier", "bound_model", "audited_images", "mitigated_classifier"}
# The user's inputs that are checked by loading them.
_CHECKED_BY_LOADING = ("compared_studies", "baseline", "labelled_cases")


def check_request(run: dict[str, Any], parameters: Parameters) -> None:
    """Refuse a runner, pipelines and parameters that don't go together.

    `run` is what Kedro's hooks are told of a run.
    """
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
    has_nothing_to_make = {
        "data_synthesis": parameters.own_images and not parameters.planting.plants,
        "training": parameters.model,
    }
    if names and all(has_nothing_to_make.get(name) for name in names):
        raise InputError(
            "Your own inputs leave this pipeline nothing to make. To train, set train_images= and "
            "leave out model=. To plant shortcuts, set planting.plants."
        )


def check_baseline_is_kept(parameters: Parameters) -> None:
    """Refuse a run that would replace its baseline.

    If such a run failed the gate, it would pass when it is tried again.
    """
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
    """Refuse a device, file, model or set of images that a node of the `pipeline` would fail on."""
    pick_device(parameters.compute.device)
    to_make = set(pipeline.all_outputs())
    if parameters.model:
        to_make.discard("classifier")  # its node only hands on the user's model
    _check_files(pipeline, catalog, parameters)
    _check_reproduction(to_make, parameters.reproduction)
    if not to_make & _MADE_FROM_IMAGES:
        return

    own = catalog.load("own_images")
    test = own.get("test") if parameters.own_images else stand_in_images(parameters.dataset, "test")
    _check_nothing_is_missing(to_make, test, parameters)
    examined = [test] if "bound_model" in to_make else []
    if "audited_images" in to_make:
        if parameters.own_images:
            check_baseline(catalog.load("baseline"), test.class_names)
        examined += _checked_further_sets(test, catalog, parameters)
    if "mitigated_classifier" in to_make:
        _check_mitigation(test, catalog, parameters)
    if "classifier" in to_make:  # else the first nodes make these checks soon enough
        _check_model_to_train(own, test, examined, "audited_images" in to_make, parameters)


def _check_files(pipeline: Pipeline, catalog: DataCatalog, parameters: Parameters) -> None:
    """Refuse unreadable studies or cases, and a checkpoint or comparison that would do harm."""
    for name in sorted(pipeline.inputs()):
        if name.endswith("checkpoint"):
            path = catalog.load(name)
            check_replaceable(path.parent, [path.name])
        elif name in _CHECKED_BY_LOADING:
            catalog.load(name)
    if parameters.compare and catalog.load("comparison_report").with_name("about.json").exists():
        raise InputError("The comparison would replace an audit. Set another study= or out=.")


def _check_nothing_is_missing(
    to_make: set[str], test: ImageSource | None, parameters: Parameters
) -> None:
    """Refuse a run that lacks the training or `test` images for the datasets `to_make`."""
    if "classifier" in to_make and parameters.own_images and not parameters.train_images:
        raise InputError(
            "images is set without a model. Set model=, such as model=timm:resnet18.a1_in1k, or "
            "train_images= to train one."
        )
    if "bound_model" in to_make and test is None:
        raise InputError(
            "train_images is set without images to examine the model on. Set images= to a folder "
            "of test images, or run --pipeline training."
        )


def _checked_further_sets(
    test: ImageSource, catalog: DataCatalog, parameters: Parameters
) -> list[ImageSource]:
    """Return any shifted and out-of-distribution images, once they are known to fit the `test`."""
    further_sets = []
    shifted = catalog.load("own_images").get("shifted")
    if shifted:
        check_shifted(shifted, test, parameters.audit)
        catalog.load("reference_model").check_for(shifted)
        if not parameters.model:  # else they are read soon enough
            rows = shifted_sample(shifted, parameters.audit.shifted_sample, parameters.seed)
            further_sets.append(shifted.subset(rows))
    ood_images = catalog.load("ood_images")
    if ood_images:
        further_sets.append(ood_images.matched(test.class_names).files)
    return further_sets


def _check_model_to_train(
    own: ImageSets,
    test: ImageSource | None,
    examined: list[ImageSource],
    is_audited: bool,
    parameters: Parameters,
) -> None:
    """Refuse what would stop the training of a new model, or its examination afterwards.

    Args:
        own: the user's images.
        test: the test images, if there are any.
        examined: every set of images that the trained model will be run on.
        is_audited: whether the run goes on to audit the model.
        parameters: those of the study.
    """
    training = (
        own["train"] if parameters.own_images else stand_in_images(parameters.dataset, "train")
    )
    _check_training(training, test, own.get("stylised"), parameters)
    preprocessing = training_preprocessing(training, parameters.training, parameters.planting.size)
    if not parameters.planting.plants:  # else they are read, and resized, before the training
        for images in examined:
            images.prepared(preprocessing)
    if examined:
        class_names = training.class_names
        class_outputs(class_names, len(class_names), class_map=parameters.class_map)
    if is_audited:
        assert test is not None
        settings = parameters.audit
        if not parameters.own_images:  # the stand-ins may not have the classes that are accepted
            settings = settings.changed({"accept": ()})
        check_auditable(test, frequency_grid(*preprocessing.size), settings)


def _check_reproduction(to_make: set[str], settings: ReproductionSettings) -> None:
    """Refuse a reproduction that lacks a folder of images for one of the parts that it runs."""
    parts = [part for part in settings.parts if f"examined_{part}" in to_make]
    folders = [Path(settings.data, name) for part in parts for name in FOLDERS.get(part, ())]
    missing = sorted({str(folder) for folder in folders if not folder.expanduser().is_dir()})
    if missing:
        raise InputError(
            f"The reproduction lacks {listing(missing)}. Set reproduction.data, or choose among "
            "reproduction.parts. docs/experiments.md says where to get the images."
        )


def _check_mitigation(test: ImageSource, catalog: DataCatalog, parameters: Parameters) -> None:
    """Refuse images, classes or a user's model that a mitigation can't train with."""
    if parameters.own_images:
        if not parameters.train_images:
            raise InputError("A mitigation trains. Set train_images= to the training images.")
        if parameters.model:  # else the checks of the first training see to it
            _check_test_images(catalog.load("own_images")["train"], test)
        chosen = {to_nfc(name) for name in parameters.mitigation.classes or ()}
        unknown = chosen - set(test.class_names)
        if unknown:
            raise InputError(
                f"The images have no class {listing(unknown)}. Check mitigation.classes."
            )
    shifted = catalog.load("own_images").get("shifted")
    if has_unlabelled(shifted) and len(shifted.labels) < 2 * FEWEST_SHIFTED:
        raise InputError(
            f"A fix is trained on half of the deployment images and tested on the rest, so it "
            f"needs {2 * FEWEST_SHIFTED} of them, and there are {len(shifted.labels)}. Add more."
        )
    if parameters.model:
        _check_own_model_is_trainable(test, catalog, parameters)


def _check_own_model_is_trainable(
    test: ImageSource, catalog: DataCatalog, parameters: Parameters
) -> None:
    """Refuse a user's model that can't be fine-tuned or refitted as the mitigation asks."""
    settings = parameters.mitigation
    if parameters.label:
        raise InputError(
            "Training for one label would spoil the others. Use fs.remedy_for in your own loop."
        )
    if settings.mode == "retrain":
        raise InputError(
            "A model of your own can only be fine-tuned or refitted. Leave out "
            "mitigation.mode, or set it to refit."
        )
    classifier = catalog.load("own_model")
    check_trainable(classifier)
    sample = probe_inputs(classifier.preprocessing)
    check_every_output(classifier, sample, test.class_names, settings.only_these_classes)
    if settings.mode == "refit":
        check_refittable(classifier.module)
    elif isinstance(classifier.preprocessing, Transform):
        check_augmentable(settings.fine_tuning)


def _check_test_images(training: ImageSource, test: ImageSource) -> None:
    """Refuse test images of other classes, or with too few files that aren't training images."""
    check_same_classes(training, test, "test images")
    trained_on = set(getattr(training, "paths", ()))
    if trained_on and isinstance(test, ImageFiles):  # the audit also finds copies, and groups
        is_unseen = torch.tensor([path not in trained_on for path in test.paths])
        check_enough_remain(test, is_unseen)


def _check_training(
    images: ImageSource,
    test: ImageSource | None,
    stylised: ImageSource | None,
    parameters: Parameters,
) -> None:
    """Refuse an unknown architecture, and test or stylised images that don't fit the `images`."""
    parameters.training.architecture.check_exists()
    if test:
        _check_test_images(images, test)
    if parameters.training.augmentation == "sin":
        check_stylised(images if parameters.own_images else None, stylised)
