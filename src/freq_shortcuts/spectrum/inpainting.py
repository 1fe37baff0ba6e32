"""Taking a pattern out of an image, and leaving the picture's own share of its frequencies."""

import torch
from torch import Tensor

from freq_shortcuts.spectrum.filtering import gain_of, half_spectrum
from freq_shortcuts.spectrum.grid import grid_of

_STEPS = 40  # of gradient descent
_MOMENTUM = 0.8
_VALUES_AT_ONCE = 2**17  # so that the steps stay in the processor's cache
# Differences between neighbours count as edges above a scale, and are smoothed below it. The scale
# falls from the first step to the last, and is a share of the image's standard deviation.
_FIRST_EDGE_SCALE = 0.3
_LAST_EDGE_SCALE = 0.005
_MIN_SPREAD = 1e-12  # keeps a flat image from being divided by zero


def inpainted(images: Tensor, mask: Tensor, periodic: bool = True) -> Tensor:
    """Return `images [N, C, H, W]` with the frequencies `mask` (`[F]` or `[N, F]`) inferred anew.

    Edges need every frequency, so emptying some draws their stripes across flat areas. A model
    takes those for the very pattern that was to be removed. Here they get the values that leave the
    least total variation, by gradient steps on a smoothed form of it that is sharpened as they go.

    If `periodic`, opposite borders count as neighbours, as they do in the Fourier transform.
    Otherwise the step between them, such as from ground to sky, stays with the picture.
    """
    chunk_size = max(1, _VALUES_AT_ONCE // images[0].numel()) if images.is_cpu else len(images)
    masks = mask.expand(len(images), -1)
    chunks = zip(images.split(chunk_size), masks.split(chunk_size), strict=True)
    return torch.cat(
        [_minimise_variation(chunk, chunk_masks, periodic) for chunk, chunk_masks in chunks]
    )


def _minimise_variation(images: Tensor, masks: Tensor, periodic: bool) -> Tensor:
    """Return the images with the frequencies `masks [N, F]` set for the least total variation.

    Those frequencies start at zero, and are all that the gradient steps change.
    """
    gain = gain_of(masks, grid_of(images), images.device)

    def masked_part(values: Tensor) -> Tensor:
        return torch.fft.irfft2(half_spectrum(values).mul_(gain), s=images.shape[2:]).to(values)

    result = images - masked_part(images)
    spread = result.std((1, 2, 3), keepdim=True) + _MIN_SPREAD
    velocity = torch.zeros_like(result)
    for step in range(_STEPS):
        decay = (_LAST_EDGE_SCALE / _FIRST_EDGE_SCALE) ** (step / (_STEPS - 1))
        edge_scale = spread * _FIRST_EDGE_SCALE * decay
        descent = _variation_descent(result, edge_scale, periodic)
        velocity = masked_part(descent).add_(velocity, alpha=_MOMENTUM)
        result += velocity
    return result


def _variation_descent(images: Tensor, edge_scale: Tensor, periodic: bool) -> Tensor:
    """Return a step down the gradient of the smoothed total variation.

    That is the sum over pixels of sqrt(down² + across² + edge_scale²), where `down` and `across`
    are the differences to the next pixel. The step size is `edge_scale / 4`. For speed, the
    arithmetic is done in place.
    """
    down = images.roll(-1, dims=2).sub_(images)
    across = images.roll(-1, dims=3).sub_(images)
    if not periodic:
        down[:, :, -1] = 0
        across[..., -1] = 0
    squared_length = edge_scale.square().addcmul(down, down).addcmul_(across, across)
    weight = squared_length.rsqrt_().mul_(edge_scale / 4)
    down.mul_(weight)
    across.mul_(weight)
    # This is the divergence of the weighted differences.
    return (down + across).sub_(down.roll(1, dims=2)).sub_(across.roll(1, dims=3))
