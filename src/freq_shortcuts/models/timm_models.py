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
    """Refuse a name that timm doesn't know, or with `pretrained`, one that has no weights."""
    known = timm.list_pretrained()
    if pretrained:
        has_tag = "." in name  # as in resnet50.a1_in1k; with none, timm takes its default weights
        exists = name in known or (not has_tag and timm.is_model_pretrained(name))
    else:
        exists = name in known or name in timm.list_models()
    if not exists:
        noun = "pretrained model" if pretrained else "model"
        raise InputError(
            f"timm has no {noun} '{name}'.{suggestion(name, known)} "
            "timm.list_pretrained() lists the names."
        )


def timm_module(
    name: str,
    pretrained: bool,
    classes: int | None = None,
    shape: tuple[int, int, int] | None = None,
) -> nn.Module:
    """Return timm's model `name`, with its published weights if `pretrained`.

    If they are given, it gets a new head of `classes` outputs, and takes inputs of `shape`
    (C, H, W).
    """
    check_timm_name(name, pretrained)
    options: dict[str, Any] = {"num_classes": classes} if classes else {}
    if shape:
        options["in_chans"] = shape[0]
        if timm.get_pretrained_cfg_value(name, "fixed_input_size"):
            options["img_size"] = shape[1:]
    weights_file = downloaded_weights(name) if pretrained else None
    if weights_file:
        options["pretrained_cfg_overlay"] = {"file": weights_file}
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


def downloaded_weights(name: str) -> str | None:
    """Return the path of the model's weights in the hub's local cache, or None.

    Left to itself, timm asks the hub about weights that it has, on every load.
    """
    from huggingface_hub import try_to_load_from_cache

    config = timm.get_pretrained_cfg(name)
    if config is None or not config.hf_hub_id or config.custom_load or config.hf_hub_filename:
        return None
    path = try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    return path if isinstance(path, str) else None


def timm_preprocessing(module: nn.Module) -> Preprocessing:
    """Return the preprocessing that a timm model's configuration asks for."""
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
    """Return timm's own evaluation transform for the model."""
    return create_transform(**resolve_model_data_config(module))


def timm_output_names(module: nn.Module) -> tuple[tuple[str, ...], ...]:
    """Return each output's WordNet id and then its English names, or () if timm knows none."""
    subset = infer_imagenet_subset(module)
    return () if subset is None else imagenet_names(subset)


def imagenet_names(subset: str) -> tuple[tuple[str, ...], ...]:
    """Return each class's WordNet id and then its English names, for a subset of ImageNet."""
    info = ImageNetInfo(subset)
    return tuple(
        (wnid, *info.label_name_to_description(wnid).split(", ")) for wnid in info.label_names()
    )


def timm_normalisation(name: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return the mean and std that the pretrained weights `name` expect."""
    check_timm_name(name, pretrained=True)
    mean = timm.get_pretrained_cfg_value(name, "mean") or ()
    std = timm.get_pretrained_cfg_value(name, "std") or ()
    return tuple(mean), tuple(std)
