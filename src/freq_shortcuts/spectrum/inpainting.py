"""Taking a pattern out of an image, and leaving the picture's own share of its frequencies."""

import torch
from torch import Tensor

from freq_shortcuts.spectrum.filtering import gain_of, half_spectrum
from freq_shortcuts.spectrum.grid import grid_of

_STEPS, _MOMENTUM = 40, 0.8
_VALUES_AT_ONCE = 2**17  # so that the steps stay in the processor's cache
_FIRST_EDGE, _LAST_EDGE = 0.3, 0.005  # of the image's standard deviation


def inpainted(images: Tensor, mask: Tensor, periodic: bool = True) -> Tensor:
    """`images [N, C, H, W]`, with the frequencies `mask` (`[F]` or `[N, F]`) inferred anew.

    Edges need every frequency, so emptying some draws their stripes across flat areas. A model
    takes those for the very pattern that was to be removed. Here they get the values that leave the
    least total variation, by gradient steps on a smoothed form of it that is sharpened as they go.

    If `periodic`, opposite borders count as neighbours, as they do in the Fourier transform.
    Otherwise the step between them, such as from ground to sky, stays with the picture.
    """
    count = max(1, _VALUES_AT_ONCE // images[0].numel()) if images.is_cpu else len(images)
    masks = mask.expand(len(images), -1).split(count)
    parts = zip(images.split(count), masks, strict=True)
    return torch.cat([_descended(part, own, periodic) for part, own in parts])


def _descended(images: Tensor, mask: Tensor, periodic: bool) -> Tensor:
    gain = gain_of(mask, grid_of(images), images.device)

    def within(values: Tensor) -> Tensor:
        return torch.fft.irfft2(half_spectrum(values).mul_(gain), s=images.shape[2:]).to(values)

    result = images - within(images)
    spread = result.std((1, 2, 3), keepdim=True) + 1e-12
    step = torch.zeros_like(result)
    for number in range(_STEPS):
        edge = spread * _FIRST_EDGE * (_LAST_EDGE / _FIRST_EDGE) ** (number / (_STEPS - 1))
        down, across = result.roll(-1, 2).sub_(result), result.roll(-1, 3).sub_(result)
        if not periodic:
            down[:, :, -1], across[..., -1] = 0, 0
        weight = edge.square().addcmul(down, down).addcmul_(across, across).rsqrt_().mul_(edge / 4)
        down, across = down.mul_(weight), across.mul_(weight)
        pull = (down + across).sub_(down.roll(1, 2)).sub_(across.roll(1, 3))
        step = within(pull).add_(step, alpha=_MOMENTUM)
        result += step
    return result
