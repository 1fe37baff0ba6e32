"""Augmentations of a batch of pixels. They draw from torch's global generator."""

from collections.abc import Callable

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import eight_bits
from freq_shortcuts.training.settings import Augmentation

Augment = Callable[[Tensor], Tensor]
_PADDING = 4  # px around an image before it is cropped, as in the code of the paper's authors
_LARGEST_SMALL_SIDE = 64  # px: up to it, images are augmented as CIFAR's, and above as ImageNet's


def augmenter(name: Augmentation, size: tuple[int, int]) -> Augment:
    """Return the augmentation `name`, as a function of float pixels `[N, C, H, W]` of this `size`.

    torchvision augments one image at a time, so that is done on the CPU, as in a data loader.
    """
    if name == "none":
        return lambda pixels: pixels
    transforms = _transforms(name, size)

    def augment(pixels: Tensor) -> Tensor:
        augmented = []
        for image in eight_bits(pixels).cpu():
            for transform in transforms:
                image = transform(image)
            augmented.append(image)
        return torch.stack(augmented) / 255

    return augment


def _transforms(name: Augmentation, size: tuple[int, int]) -> list[Augment]:
    """Return torchvision's transforms for the augmentation `name`. All begin with crop and flip."""
    from torchvision.transforms import v2

    is_small = min(size) <= _LARGEST_SMALL_SIDE
    transforms: list[Augment]
    if name == "resized_crop":  # the paper's authors use it at every size
        transforms = [v2.Pad(_PADDING), v2.RandomResizedCrop(size)]
    elif is_small:
        transforms = [v2.RandomCrop(size, padding=_PADDING)]
    else:
        transforms = [v2.RandomResizedCrop(size)]
    transforms.append(v2.RandomHorizontalFlip())
    if name == "autoaugment":
        policy = v2.AutoAugmentPolicy.CIFAR10 if is_small else v2.AutoAugmentPolicy.IMAGENET
        transforms.append(v2.AutoAugment(policy))
    elif name == "augmix":
        transforms.append(v2.AugMix())
    return transforms
