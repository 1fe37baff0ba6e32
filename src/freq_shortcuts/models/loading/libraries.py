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
Names = tuple[tuple[str, ...], ...]


def from_timm(name: str, pretrained: bool, size: tuple[int, int] | None) -> Loaded:
    from freq_shortcuts.models import timm_models

    module = timm_models.timm_module(name, pretrained, shape=size and (3, *size))
    names = timm_models.timm_output_names(module)
    return Loaded(module, timm_steps(module), names, from_library=True)


def from_torchvision(text: str, pretrained: bool, size: tuple[int, int] | None) -> Loaded:
    """`resnet50`, or with a set of weights, `resnet50.IMAGENET1K_V1`."""
    from torchvision import models

    name, _, tag = text.partition(".")
    known = models.list_models(models)
    if name not in known:
        raise InputError(f"torchvision has no classifier '{name}'.{suggestion(name, known)}")
    sets = models.get_model_weights(name).__members__
    if (weights := sets.get(tag.upper() or "DEFAULT")) is None:
        raise InputError(f"torchvision's {name} has no weights '{tag}'. Use {', '.join(sets)}.")
    options = {"image_size": size[0]} if size and name.startswith("vit") and not pretrained else {}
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
    names = _with_wordnet_ids(weights.meta["categories"])
    return Loaded(module, torchvision_steps(weights.transforms()), names, True)


def torchvision_steps(theirs: Any) -> Preparation:
    ours = Preprocessing(
        size=theirs.crop_size[0],
        crop=min(1.0, theirs.crop_size[0] / theirs.resize_size[0]),
        mean=theirs.mean,
        std=theirs.std,
        interpolation=theirs.interpolation.value,
    )
    return faithful(ours, theirs)


def timm_steps(module: nn.Module) -> Preparation:
    from freq_shortcuts.models.timm_models import timm_preprocessing, timm_transform

    return faithful(timm_preprocessing(module), timm_transform(module))


class _Logits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(pixel_values=images).logits
        return logits


def unwrapped(module: nn.Module) -> nn.Module:
    return module.model if isinstance(module, _Logits) else module


def from_transformers(repository: str, pretrained: bool, size: tuple[int, int] | None) -> Loaded:
    """A repository on the hub, or a folder that `save_pretrained` wrote. It runs no remote code."""
    model, untrained = transformers_model(repository, "AutoModelForImageClassification", pretrained)
    if untrained:
        raise InputError(
            f"'{repository}' has no weights for {untrained[0]}. Give a trained classifier, or for "
            f"a backbone, probe:hf:{repository}."
        )
    labels = [model.config.id2label[number] for number in range(model.config.num_labels)]
    names = () if labels[0] == "LABEL_0" else _with_wordnet_ids(labels)
    problem = model.config.problem_type if pretrained else None
    if problem == "regression":
        raise InputError(f"The problem_type of '{repository}' is regression. Give a classifier.")
    exclusive = problem == "single_label_classification"
    loaded = Loaded(_Logits(model), {}, names, True, exclusive=exclusive)
    if (processor := image_processor(repository)) is None:
        return loaded
    adapted = partial(of_processor, processor)
    return replace(loaded, carried=adapted(), adapted=adapted)


def _transformers() -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import transformers
    except ImportError:
        raise missing_extra("A model hf:REPO", "hf") from None
    return transformers


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Also a decorator. The conversion that it turns off would call the hub."""
    bars = _transformers().logging
    with ExitStack() as restore:
        restore.enter_context(silenced("transformers", "huggingface_hub"))
        restore.enter_context(environment(DISABLE_SAFETENSORS_CONVERSION="1"))
        if bars.is_progress_bar_enabled():
            restore.callback(bars.enable_progress_bar)
            bars.disable_progress_bar()
        yield


def check_not_an_adapter(folder: Path) -> None:
    if (folder / "adapter_config.json").is_file():
        raise InputError(
            f"'{folder}' holds an adapter, such as a LoRA, and not a whole model. Merge it into "
            "its base with peft, as in model.merge_and_unload().save_pretrained(FOLDER), save the "
            "image processor there too, and give hf:FOLDER."
        )


@quiet_transformers()
def transformers_model(repository: str, kind: str, pretrained: bool) -> tuple[Any, list[str]]:
    """Built by the class `kind`, with the names of the weights that the repository lacks."""
    check_not_an_adapter(Path(repository).expanduser())
    builder = getattr(transformers := _transformers(), kind)
    try:
        if not pretrained:
            return builder.from_config(_fetched(transformers.AutoConfig, repository)), []
        model, notes = _fetched(builder, repository, output_loading_info=True, dtype=torch.float32)
    except Exception as error:
        raise InputError(
            f"transformers could not load '{repository}' ({str(error).splitlines()[0]}). Give an "
            "image model's repository or folder, and check the connection."
        ) from None
    return model, sorted(key for key in notes["missing_keys"] if "num_batches" not in key)


@quiet_transformers()
def image_processor(repository: str) -> Any:
    try:
        return _fetched(_transformers().AutoImageProcessor, repository)
    except (OSError, ValueError):
        return None


@quiet_transformers()
def tokenizer(repository: str) -> Any:
    try:
        return _fetched(_transformers().AutoTokenizer, repository)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"'{repository}' has no tokenizer that loads ({str(error).splitlines()[0]}). Save the "
            "model's processor beside it."
        ) from None


def _fetched(kind: Any, place: str, **options: Any) -> Any:
    """Left to itself, transformers asks the hub about files that it has, on every load."""
    place = os.path.expanduser(place)
    try:
        return kind.from_pretrained(
            place, local_files_only=True, trust_remote_code=False, **options
        )
    except (OSError, ValueError):
        return kind.from_pretrained(place, trust_remote_code=False, **options)


def _with_wordnet_ids(labels: Sequence[str]) -> Names:
    """ImageNet's labels also get their WordNet ids."""
    from freq_shortcuts.models.timm_models import imagenet_names

    known = imagenet_names("imagenet-1k") if len(labels) == 1000 else ()
    same = sum(
        normalise_name(a.split(",")[0]) == normalise_name(b[1])
        for a, b in zip(labels, known, strict=False)
    )
    if same < 950:
        return tuple((label, *label.split(", ")) for label in labels)
    return tuple((*names, label) for names, label in zip(known, labels, strict=True))
