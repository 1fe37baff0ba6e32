"""Models by name, from timm, torchvision and transformers."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from freq_shortcuts.images.preprocessing import Preparation, Preprocessing
from freq_shortcuts.models.loading.loaded import Loaded
from freq_shortcuts.models.loading.recipes import faithful, of_processor
from freq_shortcuts.utils.errors import AuditWarning, InputError, missing_extra, suggestion
from freq_shortcuts.utils.process_state import environment, silenced
from freq_shortcuts.utils.tables import normalise_name

_TRANSFORM_INPUT = (
    "{name} is built with transform_input=False. If your training started from the published "
    "weights, it was True: build the model so in a function, and give that as MODULE:FUNCTION."
)
_IMAGENET_CLASSES = 1000
_MIN_IMAGENET_MATCHES = 950  # labels that must be ImageNet's, which leaves room for other spellings
Names = tuple[tuple[str, ...], ...]  # for each output, all the names that it goes by


def from_timm(name: str, pretrained: bool, size: tuple[int, int] | None) -> Loaded:
    """Return timm's model `name`, built for inputs of `size` if that is given."""
    from freq_shortcuts.models import timm_models

    shape = (3, *size) if size else None
    module = timm_models.timm_module(name, pretrained, shape=shape)
    names = timm_models.timm_output_names(module)
    return Loaded(module, timm_steps(module), names, from_library=True)


def from_torchvision(text: str, pretrained: bool, size: tuple[int, int] | None) -> Loaded:
    """Return torchvision's model `text`: `resnet50`, or with its weights, `resnet50.IMAGENET1K_V1`.

    `size` is that of the inputs. Only a vision transformer that isn't `pretrained` is built for it.
    """
    from torchvision import models

    name, _, tag = text.partition(".")
    weights = _torchvision_weights(name, tag)
    options = {}
    if size and name.startswith("vit") and not pretrained:
        options["image_size"] = size[0]
    try:
        with warnings.catch_warnings(action="ignore"):
            module = models.get_model(name, weights=weights if pretrained else None, **options)
    except Exception as error:
        raise InputError(
            f"torchvision could not build or download '{text}' ({error}). Check the connection, "
            "or give a file in weights."
        ) from None
    if not pretrained and hasattr(module, "transform_input"):
        warnings.warn(_TRANSFORM_INPUT.format(name=name), AuditWarning, stacklevel=2)
    names = _output_names(weights.meta["categories"])
    return Loaded(module, torchvision_steps(weights.transforms()), names, from_library=True)


def _torchvision_weights(name: str, tag: str) -> Any:
    """Return torchvision's entry for the weights `tag` of a model. No tag gives the default."""
    from torchvision import models

    known = models.list_models(models)
    if name not in known:
        raise InputError(f"torchvision has no classifier '{name}'.{suggestion(name, known)}")
    by_tag = models.get_model_weights(name).__members__
    weights = by_tag.get(tag.upper() or "DEFAULT")
    if weights is None:
        raise InputError(f"torchvision's {name} has no weights '{tag}'. Use {', '.join(by_tag)}.")
    return weights


def torchvision_steps(theirs: Any) -> Preparation:
    """Return the preprocessing that matches `theirs`, the transform of torchvision's weights."""
    ours = Preprocessing(
        size=theirs.crop_size[0],
        crop=min(1.0, theirs.crop_size[0] / theirs.resize_size[0]),
        mean=theirs.mean,
        std=theirs.std,
        interpolation=theirs.interpolation.value,
    )
    return faithful(ours, theirs)


def timm_steps(module: nn.Module) -> Preparation:
    """Return the preprocessing that matches timm's own for `module`."""
    from freq_shortcuts.models.timm_models import timm_preprocessing, timm_transform

    return faithful(timm_preprocessing(module), timm_transform(module))


class _Logits(nn.Module):
    """This module wraps a Hugging Face classifier, so that it takes images and returns logits."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(pixel_values=images).logits
        return logits


def unwrapped(module: nn.Module) -> nn.Module:
    """Return the Hugging Face model inside our wrapper, or any other module as it is."""
    return module.model if isinstance(module, _Logits) else module


def from_transformers(repository: str, pretrained: bool, size: tuple[int, int] | None) -> Loaded:
    """Return the classifier in a repository on the hub, or in a folder from `save_pretrained`.

    No remote code is run. `size` is unused: it is there since all libraries' loaders take it.
    """
    model, untrained = transformers_model(repository, "AutoModelForImageClassification", pretrained)
    if untrained:
        raise InputError(
            f"'{repository}' has no weights for {untrained[0]}. Give a trained classifier, or for "
            f"a backbone, probe:hf:{repository}."
        )
    labels = [model.config.id2label[number] for number in range(model.config.num_labels)]
    names = () if labels[0] == "LABEL_0" else _output_names(labels)
    problem = model.config.problem_type if pretrained else None
    if problem == "regression":
        raise InputError(f"The problem_type of '{repository}' is regression. Give a classifier.")
    exclusive = problem == "single_label_classification"
    loaded = Loaded(_Logits(model), {}, names, from_library=True, exclusive=exclusive)
    processor = image_processor(repository)
    if processor is None:
        return loaded
    adapted = partial(of_processor, processor)
    return replace(loaded, carried=adapted(), adapted=adapted)


def _transformers() -> Any:
    """Import and return transformers, with the hub's telemetry off unless the user has set it."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import transformers
    except ImportError:
        raise missing_extra("A model hf:REPO", "hf") from None
    return transformers


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Turn off transformers' logs, progress bars and conversion to safetensors, for a while.

    It also works as a decorator. The conversion would call the hub.
    """
    logging = _transformers().logging
    with ExitStack() as restore:
        restore.enter_context(silenced("transformers", "huggingface_hub"))
        restore.enter_context(environment(DISABLE_SAFETENSORS_CONVERSION="1"))
        if logging.is_progress_bar_enabled():
            restore.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        yield


def check_not_an_adapter(folder: Path) -> None:
    """Refuse a folder that holds only an adapter from peft, such as a LoRA."""
    if (folder / "adapter_config.json").is_file():
        raise InputError(
            f"'{folder}' holds an adapter, such as a LoRA, and not a whole model. Merge it into "
            "its base with peft, as in model.merge_and_unload().save_pretrained(FOLDER), save the "
            "image processor there too, and give hf:FOLDER."
        )


@quiet_transformers()
def transformers_model(repository: str, auto_class: str, pretrained: bool) -> tuple[Any, list[str]]:
    """Return a repository's model, and the names of the weights that the repository lacks.

    `auto_class` names the class of transformers that builds it, such as `AutoModel`. Without
    `pretrained`, only the configuration is read.
    """
    check_not_an_adapter(Path(repository).expanduser())
    transformers = _transformers()
    builder = getattr(transformers, auto_class)
    try:
        if not pretrained:
            return builder.from_config(_from_pretrained(transformers.AutoConfig, repository)), []
        model, loading_info = _from_pretrained(
            builder, repository, output_loading_info=True, dtype=torch.float32
        )
    except Exception as error:
        raise InputError(
            f"transformers could not load '{repository}' ({str(error).splitlines()[0]}). Give an "
            "image model's repository or folder, and check the connection."
        ) from None
    return model, sorted(key for key in loading_info["missing_keys"] if "num_batches" not in key)


@quiet_transformers()
def image_processor(repository: str) -> Any:
    """Return the repository's image processor, or None if it has none that loads."""
    try:
        return _from_pretrained(_transformers().AutoImageProcessor, repository)
    except (OSError, ValueError):
        return None


@quiet_transformers()
def tokenizer(repository: str) -> Any:
    """Return the repository's tokenizer. Refuse a repository that has none that loads."""
    try:
        return _from_pretrained(_transformers().AutoTokenizer, repository)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"'{repository}' has no tokenizer that loads ({str(error).splitlines()[0]}). Save the "
            "model's processor beside it."
        ) from None


def _from_pretrained(auto_class: Any, repository: str, **options: Any) -> Any:
    """Return `auto_class.from_pretrained(repository)`, from local files if they are there.

    Left to itself, transformers asks the hub about files that it has, on every load.
    """
    repository = os.path.expanduser(repository)
    try:
        return auto_class.from_pretrained(
            repository, local_files_only=True, trust_remote_code=False, **options
        )
    except (OSError, ValueError):
        return auto_class.from_pretrained(repository, trust_remote_code=False, **options)


def _output_names(labels: Sequence[str]) -> Names:
    """Return the names of each output: its label, and the synonyms that the label lists.

    ImageNet's labels get their WordNet ids and timm's names instead of those synonyms.
    """
    from freq_shortcuts.models.timm_models import imagenet_names

    if len(labels) == _IMAGENET_CLASSES:
        pairs = list(zip(labels, imagenet_names("imagenet-1k"), strict=True))
        matches = [label for label, names in pairs if _is_same_class(label, names)]
        if len(matches) >= _MIN_IMAGENET_MATCHES:
            return tuple((*names, label) for label, names in pairs)
    return tuple((label, *label.split(", ")) for label in labels)


def _is_same_class(label: str, imagenet_class: Sequence[str]) -> bool:
    """Return whether the label's first synonym is the name that follows a class's WordNet id."""
    first_synonym = label.split(",")[0]
    return normalise_name(first_synonym) == normalise_name(imagenet_class[1])
