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
_BATCH_SIZE = 16  # of the images whose features are computed at a time
_SIGLIP_TOKENS = 64  # the length to which SigLIP's prompts are padded or cut
_INVERSE_REGULARISATION = 0.1  # scikit-learn's C, for the probe
_MAX_ITERATIONS = 2000  # of the probe's solver; a round figure
_MIN_RELATIVE_STD = 0.1  # of the features' mean std, so that a constant feature isn't blown up


class Headed(nn.Module):
    """This module is a pretrained `backbone` with a linear head, whose weights `set_head` gives."""

    def __init__(self, backbone: nn.Module, classes: int) -> None:
        super().__init__()
        self.backbone = backbone.eval()
        self.head = nn.LazyLinear(classes)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone(images))
        return logits

    def set_head(self, weight: Tensor, bias: Tensor) -> None:
        """Replace the head by one with this `weight`, `[classes, features]`, and `bias`."""
        self.head = nn.Linear(weight.shape[1], len(weight))  # type: ignore[assignment]
        self.head.load_state_dict({"weight": weight, "bias": bias})


class _Features(nn.Module):
    """This module turns images into the features of a Hugging Face model, `[N, features]`.

    `pooler` says whether the model's pooler is trained. If not, its last states are averaged.
    """

    def __init__(self, model: Any, pooler: bool) -> None:
        super().__init__()
        self.model = model
        self.pooler = pooler

    def forward(self, images: Tensor) -> Tensor:
        """Return the image embedding of a model such as CLIP, or else the pooled last states."""
        if hasattr(self.model, "get_image_features"):
            return normalize(self.model.get_image_features(pixel_values=images).pooler_output)
        output = self.model(pixel_values=images)
        pooled: Tensor | None = output.get("pooler_output") if self.pooler else None
        if pooled is not None:
            return pooled.flatten(1)
        states: Tensor = output.last_hidden_state
        if states.ndim == 3:  # [N, tokens, features]
            return states.mean(1)
        return states.mean((2, 3))  # [N, features, H, W]


def _hf_backbone(repository: str) -> tuple[_Features, Loaded]:
    """Return a Hugging Face model as a feature extractor, alone and with its preprocessing."""
    model, untrained = libraries.transformers_model(repository, "AutoModel", pretrained=True)
    if lacking := [key for key in untrained if "pooler" not in key]:
        raise InputError(f"'{repository}' has no weights for {lacking[0]}. Give a trained model.")
    for key in untrained:  # unused, and random, which would change the model's fingerprint
        model.state_dict()[key].zero_()
    features = _Features(model, pooler=not untrained)
    processor = libraries.image_processor(repository)
    if processor is None:
        return features, Loaded(features, {}, from_library=True)
    adapted = partial(of_processor, processor)
    return features, Loaded(features, adapted(), from_library=True, adapted=adapted)


def _with_head(backbone: Loaded, class_names: Sequence[str]) -> Loaded:
    """Return the backbone with a linear head, not yet fitted, that has an output for each class."""
    module = Headed(backbone.module, len(class_names))
    return replace(backbone, module=module, output_names=tuple((name,) for name in class_names))


def backbone(text: str, size: tuple[int, int] | None) -> Loaded:
    """Return the pretrained model that `text` names, without its head, so that it gives features.

    `text` is `timm:NAME` or `hf:REPO`. `size` is that of the inputs, if the user gave one.
    """
    library, _, name = text.partition(":")
    if library == "timm":
        loaded = libraries.from_timm(name, pretrained=True, size=size)
        loaded.module.reset_classifier(0)  # type: ignore[operator]
        return loaded
    if library == "hf":
        return _hf_backbone(name)[1]
    raise InputError(f"'probe:{text}' names no backbone. Give probe:timm:NAME or probe:hf:REPO.")


def unfitted_probe(text: str, class_names: Sequence[str], size: tuple[int, int] | None) -> Loaded:
    """Return the `backbone` that `text` names, with a head that `fit_probe` has yet to fit."""
    return _with_head(backbone(text, size), class_names)


@torch.no_grad()
def fit_probe(module: Headed, images: ImageSet, device: str) -> None:
    """Fit the head of `module` to the `images`, as a logistic regression on standardised features.

    Every class counts alike. The standardisation is folded into the head's weight and bias.
    """
    from sklearn.linear_model import LogisticRegression

    features = _extract_features(module.backbone, images, device)
    mean = features.mean(0)
    std = features.std(0)
    std = std.clamp(min=_MIN_RELATIVE_STD * float(std.mean()))
    regression = LogisticRegression(
        C=_INVERSE_REGULARISATION, class_weight="balanced", max_iter=_MAX_ITERATIONS
    )
    regression.fit(((features - mean) / std).numpy(), images.labels.numpy())
    weight = torch.from_numpy(regression.coef_) / std
    bias = torch.from_numpy(regression.intercept_) - weight @ mean
    if len(weight) == 1:  # two classes have one logit, which is shared out between two outputs
        weight = torch.cat([-weight, weight]) / 2
        bias = torch.cat([-bias, bias]) / 2
    module.set_head(weight, bias)


def _extract_features(backbone: nn.Module, images: ImageSet, device: str) -> Tensor:
    """Return the backbone's features of the images, as float64 `[N, features]` on the CPU."""
    model = runnable(backbone, images[:2], device, "logits")
    batches = []
    with progress("Fitting the probe", len(images)) as advance:
        for rows in torch.arange(len(images)).split(_BATCH_SIZE):
            batches.append(model(images[rows].to(model.device)).cpu().double())
            advance(len(rows))
    return torch.cat(batches)


@torch.no_grad()
def zero_shot(repository: str, class_names: Sequence[str], prompt: str | None) -> Loaded:
    """Return a classifier that matches images to the classes' names, with a CLIP or SigLIP model.

    The head holds each class's text, embedded once. Its outputs are `logits_per_image`. A class's
    text is the `prompt`, or else `PROMPT`, with its name in place of `{}`.
    """
    features, backbone = _hf_backbone(repository)
    model = features.model.eval()
    if not (hasattr(model, "get_text_features") and hasattr(model, "logit_scale")):
        raise InputError(
            f"'{repository}' doesn't match images to text. Give a CLIP or SigLIP model, or use "
            f"probe:hf:{repository}."
        )
    template = prompt or PROMPT
    prompts = [template.replace("{}", name.replace("_", " ")) for name in class_names]
    tokens = _tokenize(prompts, repository, is_siglip="siglip" in model.config.model_type)
    embeddings = normalize(model.get_text_features(**tokens).pooler_output)
    weight = model.logit_scale.exp() * embeddings
    bias = torch.zeros(len(class_names)) + getattr(model, "logit_bias", 0)
    loaded = _with_head(backbone, class_names)
    loaded.module.set_head(weight, bias)  # type: ignore[operator]
    del model.text_model
    return loaded


def _tokenize(prompts: list[str], repository: str, is_siglip: bool) -> Any:
    """Return the prompts as a padded batch of tokens, from the tokenizer of the `repository`."""
    tokenizer = libraries.tokenizer(repository)
    if not is_siglip:
        return tokenizer(prompts, return_tensors="pt", padding=True)
    # SigLIP was trained on lower case, and SigLIP 2's tokenizer doesn't convert to it.
    return tokenizer(
        [prompt.lower() for prompt in prompts],
        return_tensors="pt",
        padding="max_length",
        max_length=_SIGLIP_TOKENS,
        truncation=True,
    )
