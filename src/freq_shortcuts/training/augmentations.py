"""Augmentations of a batch of pixels. They draw from torch's global generator."""

from collections.abc import Callable

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import eight_bits
from freq_shortcuts.training.settings import Augmentation

Augment = Callable[[Tensor], Tensor]


def augmenter(name: Augmentation, size: tuple[int, int]) -> Augment:
    """A function of float pixels `[N, C, H, W]`. All but `none` begin with crop and flip.

    torchvision augments one image at a time, so that is done on the CPU, as in a data loader.
    """
    if name == "none":
        return lambda pixels: pixels
    from torchvision.transforms import v2

    small = min(size) <= 64
    steps = [
        v2.RandomCrop(size, padding=4) if small else v2.RandomResizedCrop(size),
        v2.RandomHorizontalFlip(),
    ]
    if name == "resized_crop":  # the paper's authors use it at every size
        steps[:1] = [v2.Pad(4), v2.RandomResizedCrop(size)]
    elif name == "autoaugment":
        policy = v2.AutoAugmentPolicy.CIFAR10 if small else v2.AutoAugmentPolicy.IMAGENET
        steps.append(v2.AutoAugment(policy))
    elif name == "augmix":
        steps.append(v2.AugMix())

    def augment(pixels: Tensor) -> Tensor:
        done = []
        for image in eight_bits(pixels).cpu():
            for step in steps:
                image = step(image)
            done.append(image)
        return torch.stack(done) / 255

    return augment
