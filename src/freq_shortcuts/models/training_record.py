"""The images that a model was fitted on in this process, so that no audit tests it on them."""

from typing import Any, Self

from freq_shortcuts.images.overlap import KnownImages
from freq_shortcuts.models.classifier import Classifier, Model

_ATTRIBUTE = "_freq_shortcuts_training_record"


class _Record(tuple[KnownImages, ...]):
    """It goes with a copy of the model, but never into a file, since it holds thumbnails."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return tuple, ()


def training_record(model: Model) -> tuple[KnownImages, ...]:
    """Return the sets of images that the `model` is known to have been fitted on."""
    record: tuple[KnownImages, ...] = getattr(_module_of(model), _ATTRIBUTE, ())
    return record


def remember_training(model: Model, images: KnownImages) -> None:
    """Add the `images` to those that the `model` has been fitted on."""
    setattr(_module_of(model), _ATTRIBUTE, _Record((*training_record(model), images)))


def _module_of(model: Model) -> Model:
    return model.module if isinstance(model, Classifier) else model
