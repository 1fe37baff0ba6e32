"""The images that a training run learns from and is validated on."""

from dataclasses import dataclass

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.preprocessing import Preparation, Preprocessing
from freq_shortcuts.images.sampling import place_in_class
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.errors import InputError, listing

# The normalisation of a model that is trained from scratch. Both are round figures.
_MEAN = 0.5
_STD = 0.25


def training_preprocessing(
    images: ImageSource, settings: TrainingSettings, resized: int | None = None
) -> Preprocessing:
    """Return the size and the normalisation that a new model is trained with.

    Grey 0.5 becomes 0, unless the weights are pretrained and come with their own values.
    `resized` is the size that the images will have been given by the time of training, if any.
    """
    native = images.native_shape()
    side = settings.size or resized
    if side:
        size = (side, side)
    elif native is not None:
        size = native[1:]
    else:
        raise InputError("The training images differ in size. Set training.size, such as 224.")
    channels = native[0] if native else 3
    mean = (_MEAN,) * channels
    std = (_STD,) * channels
    if settings.architecture.pretrained and channels == 3:
        from freq_shortcuts.models.timm_models import timm_normalisation

        mean, std = timm_normalisation(settings.architecture.name.removeprefix("timm:"))
    return Preprocessing(size=size, mean=mean, std=std)


def check_same_classes(images: ImageSource, others: ImageSource, role: str) -> None:
    """Raise unless `others` have the training images' classes. The message calls them `role`."""
    if others.class_names != images.class_names:
        unshared = sorted(set(images.class_names) ^ set(others.class_names))
        raise InputError(
            f"The training images and the {role} differ in these classes: {listing(unshared)}. "
            "Give both the same class folders."
        )


def check_augmentable(settings: TrainingSettings) -> None:
    """Raise if an augmentation is set. Call it for images that the user's own transform makes."""
    if settings.augmentation != "none":
        raise InputError("An augmentation can't follow your own transform. Set it to none.")


def check_stylised(images: ImageSource | None, stylised: ImageSource | None) -> ImageSource:
    """Return the `stylised` images, after checking that both sets are there and share classes."""
    if images is None or stylised is None:
        raise InputError(
            "training.augmentation is 'sin'. Set train_images=, and stylised_images= to a "
            "stylised copy of that folder."
        )
    check_same_classes(images, stylised, "stylised images")
    return stylised


@dataclass(frozen=True)
class TrainingData:
    """`sets` are learned from as one: the images, and their stylised copy if there is one."""

    sets: tuple[ImageSet, ...]
    validation: ImageSet

    def __len__(self) -> int:
        return sum(len(images) for images in self.sets)

    def batch(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Return the pixels and labels at `indices`, which count through one set after another.

        The images come back set by set, and not in the order of the `indices`.
        """
        pixels = []
        labels = []
        start = 0
        for images in self.sets:
            stop = start + len(images)
            rows = indices[(indices >= start) & (indices < stop)] - start
            pixels.append(images.pixels(rows))
            labels.append(images.labels[rows])
            start = stop
        return torch.cat(pixels), torch.cat(labels)


def training_data(
    images: ImageSource,
    stylised: ImageSource | None,
    preprocessing: Preparation,
    settings: TrainingSettings,
    seed: int,
) -> TrainingData:
    """Return the `images`, prepared and split into those for training and for validation.

    Each class has at least one image on either side. For the augmentation `sin` the `stylised`
    images are trained on too, without the validation images' copies if they match one for one.
    """
    counts = torch.bincount(images.labels, minlength=len(images.class_names))
    scarce = [name for name, count in zip(images.class_names, counts, strict=True) if count < 2]
    if scarce:
        raise InputError(
            f"Training needs two images a class or more. Add some to {listing(scarce)}."
        )
    n_validation = (counts * settings.validation_share).round().clamp(min=1).minimum(counts - 1)
    is_validation = place_in_class(images.labels, "validation", seed) < n_validation[images.labels]
    sources = [images.subset(~is_validation)]
    if settings.augmentation == "sin":
        stylised = check_stylised(images, stylised)
        is_copy = torch.equal(stylised.labels, images.labels)
        sources.append(stylised.subset(~is_validation) if is_copy else stylised)
    sets = tuple(source.prepared(preprocessing) for source in sources)
    return TrainingData(sets, images.subset(is_validation).prepared(preprocessing))
