"""One linear filter, such as a blur, a sharpening or a shift between the colours."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad, unfold

from freq_shortcuts.edits.edit import ROUNDING, Edit, crops

_SIDE = 5  # px, of the kernel and of the patches that it is fitted on
_CROP = 32  # px a side, of the crops that the patches come from
_PIXELS = 50_000  # in all the crops of a group
_FLAT = (6 / 255) ** 2  # the variance below which a patch is not weighted up any further


@dataclass(frozen=True, eq=False)
class Sharpness(Edit):
    """The `kernel [C, C, 5, 5]` that changes patches least while giving them another covariance."""

    kernel: Tensor

    @classmethod
    def fitted(cls, source: Tensor, target: Tensor) -> Self:
        """Return the filter that gives the source's patches the covariance of the target's.

        It is the middle pixel's row of the optimal transport between two Gaussians. With S and T
        for their covariances, that is the matrix S^-½ (S^½ T S^½)^½ S^-½.
        """
        source_root = _matrix_root(_patch_covariance(source))
        middle = _matrix_root(source_root @ _patch_covariance(target) @ source_root)
        left_divided = torch.linalg.solve(source_root, middle)
        transport = torch.linalg.solve(source_root, left_divided.T).float()
        middle_pixel_rows = transport[_SIDE**2 // 2 :: _SIDE**2]  # one for each channel
        channels = source.shape[1]
        return cls(middle_pixel_rows.reshape(channels, channels, _SIDE, _SIDE))

    def __call__(self, images: Tensor) -> Tensor:
        return conv2d(pad(images, (_SIDE // 2,) * 4, "reflect"), self.kernel.to(images))


def _patch_covariance(images: Tensor) -> Tensor:
    """Return `[C × 25, C × 25]`, on the CPU: the covariance of patches, each less its mean.

    Strong edges are weighted down, or they alone would count.
    """
    patches = unfold(crops(images, _CROP, _PIXELS).cpu(), _SIDE, stride=2).mT
    patches = patches.reshape(-1, images.shape[1], _SIDE**2).double()
    patches = (patches - patches.mean(2, keepdim=True)).flatten(1)
    weights = (patches.square().mean(1, keepdim=True) + _FLAT).rsqrt()
    covariance = (patches * weights).T @ patches / weights.sum()
    return covariance + ROUNDING * torch.eye(patches.shape[1])


def _matrix_root(matrix: Tensor) -> Tensor:
    """Return the symmetric square root of a covariance `matrix`."""
    values, vectors = torch.linalg.eigh(matrix)
    root: Tensor = vectors * values.clamp(min=0).sqrt() @ vectors.T
    return root
