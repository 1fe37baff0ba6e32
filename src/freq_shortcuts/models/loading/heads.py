"""Classifiers that we make of a pretrained backbone: a linear probe, or zero-shot from names."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.acceleration import runnable
from freq_shortcuts.models.loading import libraries
from freq_shortcuts.models.loading.loaded import Loaded
from freq_shortcuts.models.loading.recipes import of_processor
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.progress import progress

PROMPT = "This is a photo of {}."  # as in transformers' own pipeline
_BATCH, _SIGLIP_TOKENS = 16, 64


class Headed(nn.Module):
    def __init__(self, backbone: nn.Module, classes: int) -> None:
        super().__init__()
        self.backbone, self.head = backbone.eval(), nn.LazyLinear(classes)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone(images))
        return logits

    def set_head(self, weight: Tensor, bias: Tensor) -> None:
        self.head = nn.Linear(weight.shape[1], len(weight))  # type: ignore[assignment]
        self.head.load_state_dict({"weight": weight, "bias": bias})


class _Features(nn.Module):
    """Of a Hugging Face model. Without a trained `pooler`, its last states are averaged."""

    def __init__(self, model: Any, pooler: bool) -> None:
        super().__init__()
        self.model, self.pooler = model, pooler

    def forward(self, images: Tensor) -> Tensor:
        if hasattr(self.model, "get_image_features"):
            return normalize(self.model.get_image_features(pixel_values=images).pooler_output)
        output = self.model(pixel_values=images)
        pooled: Tensor | None = output.get("pooler_output") if self.pooler else None
        if pooled is not None:
            return pooled.flatten(1)
        states: Tensor = output.last_hidden_state
        return states.mean(1 if states.ndim == 3 else (2, 3))


def _hf_backbone(repository: str) -> tuple[_Features, Loaded]:
    model, untrained = libraries.transformers_model(repository, "AutoModel", True)
    if lacking := [key for key in untrained if "pooler" not in key]:
        raise InputError(f"'{repository}' has no weights for {lacking[0]}. Give a trained model.")
    for key in untrained:  # unused, and random, which would change the model's fingerprint
        model.state_dict()[key].zero_()
    features = _Features(model, not untrained)
    if (processor := libraries.image_processor(repository)) is None:
        return features, Loaded(features, {}, from_library=True)
    adapted = partial(of_processor, processor)
    return features, Loaded(features, adapted(), from_library=True, adapted=adapted)


def _headed(backbone: Loaded, names: Sequence[str]) -> Loaded:
    module = Headed(backbone.module, len(names))
    return replace(backbone, module=module, output_names=tuple((name,) for name in names))


def unfitted_probe(text: str, names: Sequence[str], size: tuple[int, int] | None) -> Loaded:
    library, _, name = text.partition(":")
    if library == "timm":
        backbone = libraries.from_timm(name, True, size)
        backbone.module.reset_classifier(0)  # type: ignore[operator]
        return _headed(backbone, names)
    if library == "hf":
        return _headed(_hf_backbone(name)[1], names)
    raise InputError(f"'probe:{text}' names no backbone. Give probe:timm:NAME or probe:hf:REPO.")


@torch.no_grad()
def fit_probe(module: Headed, images: ImageSet, device: str) -> None:
    """A logistic regression on standardised features, in which every class counts alike."""
    from sklearn.linear_model import LogisticRegression

    backbone, parts = runnable(module.backbone, images[:2], device, "logits"), []
    with progress("Fitting the probe", len(images)) as advance:
        for rows in torch.arange(len(images)).split(_BATCH):
            parts.append(backbone(images[rows].to(backbone.device)).cpu().double())
            advance(len(rows))
    features = torch.cat(parts)
    centre, spread = features.mean(0), features.std(0)
    spread = spread.clamp(min=0.1 * float(spread.mean()))
    regression = LogisticRegression(C=0.1, class_weight="balanced", max_iter=2000)
    regression.fit(((features - centre) / spread).numpy(), images.labels.numpy())
    weight = torch.from_numpy(regression.coef_) / spread
    bias = torch.from_numpy(regression.intercept_) - weight @ centre
    if len(weight) == 1:  # of two classes
        weight, bias = torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
    module.set_head(weight, bias)


@torch.no_grad()
def zero_shot(repository: str, names: Sequence[str], prompt: str | None) -> Loaded:
    """The head holds each class's text, embedded once. Its outputs are `logits_per_image`."""
    features, backbone = _hf_backbone(repository)
    model = features.model.eval()
    if not (hasattr(model, "get_text_features") and hasattr(model, "logit_scale")):
        raise InputError(
            f"'{repository}' doesn't match images to text. Give a CLIP or SigLIP model, or use "
            f"probe:hf:{repository}."
        )
    siglip = {"padding": "max_length", "max_length": _SIGLIP_TOKENS, "truncation": True}
    prompts = [(prompt or PROMPT).replace("{}", name.replace("_", " ")) for name in names]
    if is_siglip := "siglip" in model.config.model_type:
        prompts = list(map(str.lower, prompts))  # as in its training; SigLIP 2's tokenizer doesn't
    how = siglip if is_siglip else {"padding": True}
    tokens = libraries.tokenizer(repository)(prompts, return_tensors="pt", **how)
    texts = normalize(model.get_text_features(**tokens).pooler_output)
    bias = torch.zeros(len(names)) + getattr(model, "logit_bias", 0)
    loaded = _headed(backbone, names)
    loaded.module.set_head(model.logit_scale.exp() * texts, bias)  # type: ignore[operator]
    del model.text_model
    return loaded
