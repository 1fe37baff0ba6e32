"""From what the user types to a classifier."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from torch import Tensor

from freq_shortcuts.images.overlap import KnownImages
from freq_shortcuts.images.preprocessing import Preprocessing, probe_inputs
from freq_shortcuts.models.acceleration import runnable
from freq_shortcuts.models.binding import prepared
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.loading import heads, libraries
from freq_shortcuts.models.loading.foreign_formats import check_not_foreign
from freq_shortcuts.models.loading.input_forms import as_module, fitted_to_model, without_adapter
from freq_shortcuts.models.loading.loaded import Loaded
from freq_shortcuts.models.loading.options import ModelOptions, PreprocessingOptions
from freq_shortcuts.models.loading.programs import load_program, program_reader
from freq_shortcuts.models.loading.tasks import PROBE, ZERO_SHOT, Task, is_made_here, is_probe
from freq_shortcuts.models.loading.user_code import imported, names_code
from freq_shortcuts.models.loading.weights import load_weights, saved_module
from freq_shortcuts.models.training_record import remember_training
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import fingerprint, module_source
from freq_shortcuts.utils.paths import local
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.storage import stored_kind

OWN_FILE = "classifier.safetensors"
_UNNORMALISED: dict[str, Any] = {"mean": (0.0,), "std": (1.0,)}
_LIBRARIES = {
    "timm": libraries.from_timm,
    "torchvision": libraries.from_torchvision,
    "hf": libraries.from_transformers,
}


def load_classifier(
    spec: str | os.PathLike[str], options: ModelOptions | None = None, task: Task | None = None
) -> Classifier:
    """docs/inputs.md lists the kinds of `spec`. `tracking.model_store` adds MLflow's URIs."""
    text, options = local(spec), options or ModelOptions()
    if options.prompt and not text.startswith(ZERO_SHOT):
        raise InputError(f"prompt is for a model {ZERO_SHOT}REPO. Leave it out.")
    found = _made_here(text, options, task) if is_made_here(text) else _source(text, options)
    if isinstance(found, Classifier):
        if options.weights:
            load_weights(found.module, Path(options.weights), options.weights_key, False)
        return with_preprocessing(found, options.preprocessing)
    carried, hint, name, natural = found.carried, "", text, False
    changes = options.preprocessing
    if options.weights:
        path, module = Path(options.weights).expanduser(), libraries.unwrapped(found.module)
        natural = load_weights(module, path, options.weights_key, options.allow_pickle)
        name = f"{text} with {path.name}"
        if isinstance(carried, Preprocessing):  # that of the published weights, not of these
            hint = f"The published weights use {carried.in_words()}."
        carried = carried if isinstance(carried, dict) else {}
    square = changes.size is None or len(set(changes.size)) == 1
    if found.adapted and square and changes.given().keys() <= {"size", "mean", "std"}:
        carried, changes = found.adapted(changes.given()), PreprocessingOptions()
    if isinstance(carried, dict):
        carried = carried | (_UNNORMALISED if found.takes_pixels else {})
        fitted, preprocessing = fitted_to_model(found.module, changes, carried, hint)
        found = replace(found, module=fitted)
    else:
        preprocessing = changes.applied(carried, hint)
    if found.takes_pixels and (set(preprocessing.mean), set(preprocessing.std)) != ({0}, {1}):
        raise InputError(
            f"{name} takes uint8 pixels, and normalises them itself. Leave out mean and std."
        )
    if isinstance(carried, dict) or options.preprocessing.given() or options.weights:
        say(f"Preprocessing: {preprocessing.in_words()}.")
    probe = probe_inputs(preprocessing)
    if task and isinstance(found.module, heads.Headed) and is_probe(text) and not options.weights:
        source = task.examples()
        examples = prepared(Classifier(found.module, preprocessing, name), source)
        heads.fit_probe(found.module, examples, task.device)
        remember_training(found.module, KnownImages.of(source, examples))
        name = f"{text}, fitted on {len(examples):,} images"
    model = runnable(found.module.eval(), probe, "cpu")
    answers = model(probe).detach()
    count = 1 if model.single else answers.shape[1]
    if options.outputs not in (None, count):
        raise InputError(
            f"outputs is {options.outputs}, but {name} has {count}. Check the weights."
        )
    names = found.output_names if len(found.output_names) == count else ()
    origin = "" if found.from_library else fingerprint(answers, found.code)
    return Classifier(
        found.module,
        preprocessing,
        name,
        names,
        from_library=found.from_library,
        origin=origin,
        natural_order=natural,
        exclusive=found.exclusive,
        published=not (options.weights or Path(text.partition(":")[2]).expanduser().exists())
        and text.partition(":")[0] in _LIBRARIES,
    )


def own_weights(classifier: Classifier) -> dict[str, Tensor]:
    """Under the names that the user's own code knows them by."""
    return libraries.unwrapped(without_adapter(classifier.module)).state_dict()


def with_preprocessing(
    model: Model, options: PreprocessingOptions, image_channels: int | None = None
) -> Classifier:
    """Return any callable `model` as a classifier that prepares pictures as `options` say.

    `image_channels` are those of the pictures, which a model that takes any number then gets.
    """
    if isinstance(model, Classifier):
        return replace(model, preprocessing=options.applied(model.preprocessing))
    module, preprocessing = fitted_to_model(model, options, {}, image_channels=image_channels)
    return Classifier(module, preprocessing, getattr(model, "__name__", type(model).__name__))


def _made_here(text: str, options: ModelOptions, task: Task | None) -> Loaded:
    if task is None:
        raise InputError(f"{text} takes its classes from images. Give it some, with images=.")
    if is_probe(text):
        names = (task.images if task.training is None else task.training).class_names
        return heads.unfitted_probe(text.removeprefix(PROBE), names, options.preprocessing.size)
    repository = text.removeprefix(ZERO_SHOT).removeprefix("hf:")
    return heads.zero_shot(repository, task.images.class_names, options.prompt)


def _source(text: str, options: ModelOptions) -> Loaded | Classifier:
    library, _, name = text.partition(":")
    if library in _LIBRARIES and name:
        return _LIBRARIES[library](name, not options.weights, options.preprocessing.size)
    path = Path(text).expanduser()
    check_not_foreign(path)
    if path.is_dir():
        return _from_folder(path, options)
    if path.is_file():
        return _from_file(path, options)
    if names_code(text):
        return _from_factory(text)
    raise InputError(
        f"The model '{text}' is unknown. Give timm:NAME, torchvision:NAME, hf:REPO, "
        "MODULE:FUNCTION, an MLflow URI, or the path of a model file that exists."
    )


def _from_folder(folder: Path, options: ModelOptions) -> Loaded | Classifier:
    if (folder / OWN_FILE).is_file():
        return Classifier.load(folder / OWN_FILE)
    libraries.check_not_an_adapter(folder)
    if (folder / "config.json").is_file():
        return libraries.from_transformers(str(folder), True, None)
    if (folder / "MLmodel").is_file():
        flavours = yaml.safe_load((folder / "MLmodel").read_bytes()).get("flavors", {})
        files = [folder / flavours["onnx"]["data"]] if "onnx" in flavours else []
        files += sorted(folder.glob("data/model.pt*")) if "pytorch" in flavours else []
        if files:
            return _from_file(files[0], options)
        raise InputError(
            f"The MLflow model has the flavours {', '.join(flavours)}. Log it with mlflow.pytorch "
            "or mlflow.onnx."
        )
    raise InputError(f"The folder '{folder}' holds no model that is known. Give the model's file.")


def _from_file(path: Path, options: ModelOptions) -> Loaded | Classifier:
    if stored_kind(path) == "classifier":
        return Classifier.load(path)
    if path.suffix == ".py":
        raise InputError(f"Name the function in it that builds the model, as in {path}:build.")
    if read := program_reader(path, options.allow_pickle):
        if options.weights:
            raise InputError(f"{path} holds its own weights. Leave out weights.")
        return load_program(path, read)
    if (module := saved_module(path, options.weights_key, options.allow_pickle)) is None:
        raise InputError(
            f"{path} holds weights but no architecture. Give it as weights (--weights), and as "
            "the model give timm:NAME, torchvision:NAME or MODULE:FUNCTION."
        )
    return Loaded(module)


def _from_factory(text: str) -> Loaded:
    factory = imported(text)
    try:
        built = factory()
    except Exception as error:
        raise InputError(
            f"{text} fails ({type(error).__name__}: {error}). Name a function that takes no "
            "arguments and returns the model."
        ) from error
    code = module_source(getattr(factory, "__module__", ""))
    if isinstance(built, Classifier):
        return Loaded(built.module, built.preprocessing, built.output_names, code=code)
    if not callable(built):
        raise InputError(f"{text} returns a {type(built).__name__}. Return the model.")
    return Loaded(as_module(built), code=code)
