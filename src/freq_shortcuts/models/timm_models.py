"""Models from timm, with the preprocessing and the classes that they carry."""

import os
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import timm
from timm.data import (
    ImageNetInfo,
    create_transform,
    infer_imagenet_subset,
    resolve_model_data_config,
)
from torch import nn

from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.utils.errors import InputError, suggestion
from freq_shortcuts.utils.process_state import silenced


def check_timm_name(name: str, pretrained: bool) -> None:
    known = timm.list_pretrained()
    has_weights = name in known or ("." not in name and timm.is_model_pretrained(name))
    if not (has_weights if pretrained else name in known or name in timm.list_models()):
        raise InputError(
            f"timm has no {'pretrained ' * pretrained}model '{name}'.{suggestion(name, known)} "
            "timm.list_pretrained() lists the names."
        )


def timm_module(
    name: str,
    pretrained: bool,
    classes: int | None = None,
    shape: tuple[int, int, int] | None = None,
) -> nn.Module:
    """The model `name`, with a new head of `classes` outputs and for inputs of `shape` if given."""
    check_timm_name(name, pretrained)
    options: dict[str, Any] = {"num_classes": classes} if classes else {}
    if shape:
        options["in_chans"] = shape[0]
        if timm.get_pretrained_cfg_value(name, "fixed_input_size"):
            options["img_size"] = shape[1:]
    if pretrained and (stored := _downloaded_weights(name)):
        options["pretrained_cfg_overlay"] = {"file": stored}
    try:
        with silenced("huggingface_hub"):
            module: nn.Module = timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:
        raise InputError(
            f"timm could not build or download '{name}' ({str(error).splitlines()[0]}). "
            "Check the name, the image size and the connection to huggingface.co."
        ) from None
    if pretrained and classes:
        module.reset_classifier(classes)  # type: ignore[operator]
    return module


def _downloaded_weights(name: str) -> str | None:
    """Left to itself, timm asks the hub about weights that it has, on every load."""
    from huggingface_hub import try_to_load_from_cache

    config = timm.get_pretrained_cfg(name)
    if config is None or not config.hf_hub_id or config.custom_load or config.hf_hub_filename:
        return None
    repository = config.hf_hub_id
    path = try_to_load_from_cache(repository, "model.safetensors")
    return path if isinstance(path, str) else None


def timm_preprocessing(module: nn.Module) -> Preprocessing:
    config = resolve_model_data_config(module)
    return Preprocessing(
        size=config["input_size"][1:],
        mean=config["mean"],
        std=config["std"],
        crop=min(config["crop_pct"], 1.0),
        squash=config["crop_mode"] == "squash",
        interpolation=config["interpolation"],
    )


def timm_transform(module: nn.Module) -> Any:
    return create_transform(**resolve_model_data_config(module))


def timm_output_names(module: nn.Module) -> tuple[tuple[str, ...], ...]:
    """For each output, its WordNet id and then its English names. Empty if timm knows none."""
    subset = infer_imagenet_subset(module)
    return () if subset is None else imagenet_names(subset)


def imagenet_names(subset: str) -> tuple[tuple[str, ...], ...]:
    info = ImageNetInfo(subset)
    return tuple(
        (wnid, *info.label_name_to_description(wnid).split(", ")) for wnid in info.label_names()
    )


def timm_normalisation(name: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and std that the pretrained weights `name` expect."""
    check_timm_name(name, pretrained=True)
    mean, std = (tuple(timm.get_pretrained_cfg_value(name, key) or ()) for key in ("mean", "std"))
    return mean, std
