"""The reference model, whose features give a second opinion on images that have no labels."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.preprocessing import Preprocessing, probe_inputs
from freq_shortcuts.images.unlabelled import has_unlabelled
from freq_shortcuts.models.acceleration import runnable
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.loading import heads
from freq_shortcuts.models.loading.input_forms import as_module
from freq_shortcuts.models.loading.loaded import Loaded
from freq_shortcuts.models.loading.options import ModelOptions
from freq_shortcuts.models.loading.specs import from_source
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.progress import progress, say
from freq_shortcuts.utils.storage import read_tensors, write_tensors

DEFAULT_REFERENCE = "timm:vit_small_patch14_dinov2.lvd142m"
REFERENCE_SIZE = 112  # px, at which the default takes a quarter of the time that 224 would
_DEFAULT_MEGABYTES = 88
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_BATCH_SIZE = 16
_STORED_AT_ONCE = 128  # images, which are the most that a killed run has to do again
_REMEDY = (
    "Deployment images without labels need a reference model. Connect once so that it can be "
    "downloaded, or name one on this machine in reference_model (--reference-model), or label "
    "every deployment image."
)


@dataclass(frozen=True, eq=False)
class Reference:
    """A frozen network whose `model` maps inputs `[N, C, H, W]` to features `[N, D]`."""

    model: Classifier

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def preprocessing(self) -> Preprocessing:
        assert isinstance(self.model.preprocessing, Preprocessing)
        return self.model.preprocessing

    def fingerprint(self) -> str:
        return self.model.fingerprint()

    @torch.no_grad()
    def features(self, images: ImageSet, device: str = "auto", cache: str | None = None) -> Tensor:
        """Return `[N, D]`, of unit length. Those that the folder `cache` holds are reused."""
        network = runnable(self.model, probe_inputs(self.preprocessing), device, "logits")
        key = self.fingerprint()
        parts = []
        with progress("Running the reference model", len(images)) as advance:
            for rows in torch.arange(len(images)).split(_STORED_AT_ONCE):
                inputs = images[rows]
                name = f"features-{fingerprint(key, inputs)}.safetensors"
                path = Path(cache).expanduser() / name if cache else None
                if path and path.exists():
                    features = read_tensors(path, "features")[0]["features"]
                else:
                    batches = (network(batch).cpu() for batch in inputs.split(_BATCH_SIZE))
                    features = normalize(torch.cat(list(batches)).float())
                    if path:
                        write_tensors(path, "features", {"features": features})
                parts.append(features)
                advance(len(rows))
        features = torch.cat(parts)
        if not features.isfinite().all():
            raise InputError(f"The reference model {self.name} returns NaN. Name another.")
        return features


@dataclass(frozen=True, eq=False)
class ReferenceChoice:
    """The arguments of `load_reference`. The model is loaded only if it turns out to be needed."""

    spec: Model | str | os.PathLike[str] | None = None
    size: int = REFERENCE_SIZE

    @cached_property
    def reference(self) -> Reference:
        return load_reference(self.spec, self.size)

    def check_for(self, shifted: ImageSource) -> None:
        """Load the model now if these images need it, so that a fault stops the run at once."""
        if has_unlabelled(shifted):
            _ = self.reference


def load_reference(
    spec: Model | str | os.PathLike[str] | None = None, size: int = REFERENCE_SIZE
) -> Reference:
    """Return the reference model that `spec` names, or by default DINOv2.

    Args:
        spec: `timm:NAME` or `hf:REPO` for a backbone, or any model whose outputs are features.
        size: the side of its inputs. An exported model that fixes its own size keeps that.
    """
    loaded: Loaded | Classifier
    if isinstance(spec, Classifier):
        name = spec.name
        loaded = spec
    elif callable(spec):
        name = getattr(spec, "__name__", type(spec).__name__)
        loaded = Loaded(as_module(spec))
    else:
        name = os.fspath(spec or DEFAULT_REFERENCE)
        try:
            loaded = _loaded(name, size)
        except InputError as error:
            raise InputError(f"{error} {_REMEDY}") from None
    if isinstance(loaded, Classifier):
        loaded = Loaded(loaded.module, loaded.preprocessing, from_library=loaded.code_is_known)
    steps = _preprocessing(loaded, size)
    model = Classifier(
        loaded.module.eval(),
        steps,
        name,
        from_library=loaded.from_library,
        origin=loaded.code or "",
    )
    _check_runs(model)
    return Reference(model)


def _loaded(name: str, size: int) -> Loaded | Classifier:
    library, _, backbone = name.partition(":")
    if library == "timm":
        from freq_shortcuts.models.timm_models import check_timm_name, downloaded_weights

        check_timm_name(backbone, pretrained=True)
        if not downloaded_weights(backbone):
            amount = f" ({_DEFAULT_MEGABYTES} MB)" if name == DEFAULT_REFERENCE else ""
            say(
                f"Downloading the reference model {name}{amount} from huggingface.co, for the "
                "deployment images that have no labels. None of your data is sent."
            )
    if library in ("timm", "hf"):
        return heads.backbone(name, (size, size))
    return from_source(name, ModelOptions())


def _preprocessing(loaded: Loaded, size: int) -> Preprocessing:
    """Return steps that keep the whole picture, with the model's own mean and std if it has any."""
    carried = loaded.carried
    known = carried if isinstance(carried, dict) else {}
    if isinstance(carried, Preprocessing):
        known = {"mean": carried.mean, "std": carried.std}
    steps = _IMAGENET | {key: known[key] for key in ("mean", "std", "size") if key in known}
    return Preprocessing(**{"size": size, "interpolation": "bicubic"} | steps)


def _check_runs(model: Classifier) -> None:
    try:
        runnable(model, probe_inputs(model.preprocessing), "cpu", "logits")
    except InputError as error:
        raise InputError(
            f"The reference model {model.name} can't be used. {error} It gets RGB images of "
            "reference_size (--reference-size), and must return features [N, D]."
        ) from None
