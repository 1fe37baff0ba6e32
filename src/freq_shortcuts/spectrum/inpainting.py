"""Taking a pattern out of an image, and leaving the picture's own share of its frequencies."""

import torch
from torch import Tensor

from freq_shortcuts.spectrum.filtering import filtered

_STEPS, _MOMENTUM = 40, 0.8
_FIRST_EDGE, _LAST_EDGE = 0.3, 0.005  # of the image's standard deviation


def inpainted(images: Tensor, mask: Tensor, periodic: bool = True) -> Tensor:
    """`images [N, C, H, W]`, with the frequencies `mask` (`[F]` or `[N, F]`) inferred anew.

    Edges need every frequency, so emptying some draws their stripes across flat areas. A model
    takes those for the very pattern that was to be removed. Here they get the values that leave the
    least total variation, by gradient steps on a smoothed form of it that is sharpened as they go.

    If `periodic`, opposite borders count as neighbours, as they do in the Fourier transform.
    Otherwise the step between them, such as from ground to sky, stays with the picture.
    """
    result = images - filtered(images, mask)
    spread = result.std((1, 2, 3), keepdim=True) + 1e-12
    step = torch.zeros_like(result)
    for number in range(_STEPS):
        edge = spread * _FIRST_EDGE * (_LAST_EDGE / _FIRST_EDGE) ** (number / (_STEPS - 1))
        down, across = result.roll(-1, 2) - result, result.roll(-1, 3) - result
        if not periodic:
            down[:, :, -1], across[..., -1] = 0, 0
        weight = edge / 4 * (down.square() + across.square() + edge.square()).rsqrt()
        down, across = down * weight, across * weight
        pull = down - down.roll(1, 2) + across - across.roll(1, 3)
        step = _MOMENTUM * step + filtered(pull, mask)
        result += step
    return result
