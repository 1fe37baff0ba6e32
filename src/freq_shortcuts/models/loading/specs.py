"""From what the user types to a classifier."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from torch import Tensor, nn

from freq_shortcuts.images.overlap import KnownImages
from freq_shortcuts.images.preprocessing import Preparation, Preprocessing, probe_inputs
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
from freq_shortcuts.utils.storage import stored_content, stored_kind

OWN_FILE = "classifier.safetensors"  # in a folder, the file of a classifier that we stored
_UNNORMALISED: dict[str, Any] = {"mean": (0.0,), "std": (1.0,)}
# The loader of each `LIBRARY:NAME`. It takes the name, whether to load the published weights, and
# the size of the inputs if the user gave one.
_LIBRARIES = {
    "timm": libraries.from_timm,
    "torchvision": libraries.from_torchvision,
    "hf": libraries.from_transformers,
}


def load_classifier(
    spec: str | os.PathLike[str], options: ModelOptions | None = None, task: Task | None = None
) -> Classifier:
    """Return the classifier that `spec` names, with its weights and its preprocessing.

    Args:
        spec: A name or a path. docs/inputs.md lists the kinds, and `tracking.model_store` adds
            MLflow's URIs.
        options: What the user says about the model beside its name.
        task: The images from which a probe or a zero-shot model takes its classes.
    """
    text = local(spec)
    options = options or ModelOptions()
    if options.prompt and not text.startswith(ZERO_SHOT):
        raise InputError(f"prompt is for a model {ZERO_SHOT}REPO. Leave it out.")
    model = _from_task(text, options, task) if is_made_here(text) else from_source(text, options)
    if isinstance(model, Loaded):
        classifier = _as_classifier(model, text, options, task)
    else:  # one of our own stored classifiers is complete already
        if options.weights:
            load_weights(
                model.module, Path(options.weights), options.weights_key, allow_pickle=False
            )
        classifier = with_preprocessing(model, options.preprocessing)
    if options.weights:
        return classifier.with_adaptation(stored_content(Path(options.weights).expanduser()))
    return classifier


def _as_classifier(
    loaded: Loaded, text: str, options: ModelOptions, task: Task | None
) -> Classifier:
    """Return the model that was `loaded` from `text` as a classifier, with the user's `options`.

    The user's weights are loaded, the preprocessing is settled, and a probe is fitted to the
    `task`. The model is then run once, to count its outputs.
    """
    name = text
    natural_order = False
    if options.weights:
        path = Path(options.weights).expanduser()
        bare_module = libraries.unwrapped(loaded.module)
        natural_order = load_weights(bare_module, path, options.weights_key, options.allow_pickle)
        name = f"{text} with {path.name}"
    module, preprocessing = _module_and_preprocessing(loaded, options, name)
    sample = probe_inputs(preprocessing)
    if task and isinstance(module, heads.Headed) and is_probe(text) and not options.weights:
        example_count = _fit_to_task(module, preprocessing, name, task)
        name = f"{text}, fitted on {example_count:,} images"

    model = runnable(module.eval(), sample, "cpu")
    answers = model(sample).detach()
    output_count = 1 if model.single else answers.shape[1]
    if options.outputs not in (None, output_count):
        raise InputError(
            f"outputs is {options.outputs}, but {name} has {output_count}. Check the weights."
        )
    output_names = loaded.output_names if len(loaded.output_names) == output_count else ()
    origin = "" if loaded.from_library else fingerprint(answers, loaded.code)
    return Classifier(
        module,
        preprocessing,
        name,
        output_names,
        from_library=loaded.from_library,
        origin=origin,
        natural_order=natural_order,
        exclusive=loaded.exclusive,
        published=_is_published(text, options),
    )


def _module_and_preprocessing(
    loaded: Loaded, options: ModelOptions, name: str
) -> tuple[nn.Module, Preparation]:
    """Return the module, adapted to take `[N, C, H, W]`, and the preprocessing of its pictures.

    The user is told the preprocessing, unless it is wholly the model's own. `name` is what an
    error calls the model.
    """
    carried, hint = _carried_preprocessing(loaded, has_own_weights=bool(options.weights))
    changes = options.preprocessing
    if loaded.adapted and _library_can_apply(changes):
        carried = loaded.adapted(changes.given())
        changes = PreprocessingOptions()
    if isinstance(carried, dict):
        if loaded.takes_pixels:
            carried = carried | _UNNORMALISED
        module, preprocessing = fitted_to_model(loaded.module, changes, carried, hint)
    else:
        module = loaded.module
        preprocessing = changes.applied(carried, hint)
    if loaded.takes_pixels and _normalises(preprocessing):
        raise InputError(
            f"{name} takes uint8 pixels, and normalises them itself. Leave out mean and std."
        )
    if isinstance(carried, dict) or options.preprocessing.given() or options.weights:
        say(f"Preprocessing: {preprocessing.in_words()}.")
    return module, preprocessing


def _carried_preprocessing(
    loaded: Loaded, has_own_weights: bool
) -> tuple[Preparation | dict[str, Any], str]:
    """Return what the model's source shows of its preprocessing, and a hint for the user.

    A whole preprocessing is that of the published weights. If the user has weights of their own,
    it is dropped, and only the hint tells of it.
    """
    carried = loaded.carried
    if not has_own_weights or isinstance(carried, dict):
        return carried, ""
    if isinstance(carried, Preprocessing):
        return {}, f"The published weights use {carried.in_words()}."
    return {}, ""


def _library_can_apply(changes: PreprocessingOptions) -> bool:
    """Return whether the user changes no more than the mean, the std and a square size."""
    is_square = changes.size is None or changes.size[0] == changes.size[1]
    return is_square and changes.given().keys() <= {"size", "mean", "std"}


def _normalises(preprocessing: Preparation) -> bool:
    """Return whether the preprocessing has any mean but 0, or any std but 1."""
    return set(preprocessing.mean) != {0} or set(preprocessing.std) != {1}


def _fit_to_task(probe: heads.Headed, preprocessing: Preparation, name: str, task: Task) -> int:
    """Fit a probe to the task's examples, note them as its training images, and count them."""
    source = task.examples()
    examples = prepared(Classifier(probe, preprocessing, name), source)
    heads.fit_probe(probe, examples, task.device)
    remember_training(probe, KnownImages.of(source, examples))
    return len(examples)


def _is_published(text: str, options: ModelOptions) -> bool:
    """Return whether the model is a library's with its published weights, and no local folder."""
    library, _, name = text.partition(":")
    if options.weights or Path(name).expanduser().exists():
        return False
    return library in _LIBRARIES


def own_weights(classifier: Classifier) -> dict[str, Tensor]:
    """Return the classifier's weights, under the names that the user's own code knows them by."""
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


def _from_task(text: str, options: ModelOptions, task: Task | None) -> Loaded:
    """Return a probe, not yet fitted, or a zero-shot model, for the classes of the `task`."""
    if task is None:
        raise InputError(f"{text} takes its classes from images. Give it some, with images=.")
    if is_probe(text):
        images = task.images if task.training is None else task.training
        backbone = text.removeprefix(PROBE)
        return heads.unfitted_probe(backbone, images.class_names, options.preprocessing.size)
    repository = text.removeprefix(ZERO_SHOT).removeprefix("hf:")
    return heads.zero_shot(repository, task.images.class_names, options.prompt)


def from_source(text: str, options: ModelOptions) -> Loaded | Classifier:
    """Return the model of the library, folder, file or function that `text` names."""
    library, _, name = text.partition(":")
    if library in _LIBRARIES and name:
        pretrained = not options.weights
        return _LIBRARIES[library](name, pretrained, options.preprocessing.size)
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
    """Return the model in a folder that we, transformers or MLflow wrote."""
    if (folder / OWN_FILE).is_file():
        return Classifier.load(folder / OWN_FILE)
    libraries.check_not_an_adapter(folder)
    if (folder / "config.json").is_file():
        return libraries.from_transformers(str(folder), pretrained=True, size=None)
    if (folder / "MLmodel").is_file():
        return _from_file(_mlflow_model_file(folder), options)
    raise InputError(f"The folder '{folder}' holds no model that is known. Give the model's file.")


def _mlflow_model_file(folder: Path) -> Path:
    """Return the file of the model in MLflow's `folder`: that for ONNX, or else for PyTorch."""
    flavours = yaml.safe_load((folder / "MLmodel").read_bytes()).get("flavors", {})
    files: list[Path] = []
    if "onnx" in flavours:
        files.append(folder / flavours["onnx"]["data"])
    if "pytorch" in flavours:
        files += sorted(folder.glob("data/model.pt*"))
    if not files:
        raise InputError(
            f"The MLflow model has the flavours {', '.join(flavours)}. Log it with mlflow.pytorch "
            "or mlflow.onnx."
        )
    return files[0]


def _from_file(path: Path, options: ModelOptions) -> Loaded | Classifier:
    """Return the model in a file: a classifier that we stored, a program or a pickled module."""
    if stored_kind(path) == "classifier":
        return Classifier.load(path)
    if path.suffix == ".py":
        raise InputError(f"Name the function in it that builds the model, as in {path}:build.")
    if read := program_reader(path, options.allow_pickle):
        if options.weights:
            raise InputError(f"{path} holds its own weights. Leave out weights.")
        return load_program(path, read)
    module = saved_module(path, options.weights_key, options.allow_pickle)
    if module is None:
        raise InputError(
            f"{path} holds weights but no architecture. Give it as weights (--weights), and as "
            "the model give timm:NAME, torchvision:NAME or MODULE:FUNCTION."
        )
    return Loaded(module)


def _from_factory(text: str) -> Loaded:
    """Return the model that the user's function builds. `text` is `MODULE:FUNCTION`."""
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
