"""One linear filter, such as a blur, a sharpening or a shift between the colours."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad, unfold

from freq_shortcuts.edits.edit import ROUNDING, Edit, crops

_SIDE, _CROP, _PIXELS = 5, 32, 50_000
_FLAT = (6 / 255) ** 2  # the variance below which a patch is not weighted up any further


@dataclass(frozen=True, eq=False)
class Sharpness(Edit):
    """The `kernel [C, C, 5, 5]` that changes patches least while giving them another covariance."""

    kernel: Tensor

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        """The optimal transport between two Gaussians, of which the middle pixel's row is kept."""
        before, after, channels = _covariance(source), _covariance(target), source.shape[1]
        root = _root(before)
        half = torch.linalg.solve(root, _root(root @ after @ root))
        transport = torch.linalg.solve(root, half.T).float()
        return cls(transport[_SIDE**2 // 2 :: _SIDE**2].reshape(channels, channels, _SIDE, _SIDE))

    def __call__(self, images: Tensor) -> Tensor:
        return conv2d(pad(images, (_SIDE // 2,) * 4, "reflect"), self.kernel.to(images))


def _covariance(images: Tensor) -> Tensor:
    """Of patches less their mean. Strong edges are weighted down, or they alone would count."""
    patches = unfold(crops(images, _CROP, _PIXELS).cpu(), _SIDE, stride=2).mT
    patches = patches.reshape(-1, images.shape[1], _SIDE**2).double()
    patches = (patches - patches.mean(2, keepdim=True)).flatten(1)
    weights = (patches.square().mean(1, keepdim=True) + _FLAT).rsqrt()
    return (patches * weights).T @ patches / weights.sum() + ROUNDING * torch.eye(patches.shape[1])


def _root(matrix: Tensor) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    root: Tensor = vectors * values.clamp(min=0).sqrt() @ vectors.T
    return root
