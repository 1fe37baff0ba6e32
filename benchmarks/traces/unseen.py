"""Kinds of trace that were made up after the method was fixed, for the held-out part alone."""

import io

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.traces.unnamed import on_values


def _interlacing(values, pixels, _):
    """Every second row was taken a moment later."""
    moved = ndimage.shift(values, (0, pixels, 0), order=1, mode="nearest")
    return np.where(np.arange(len(values))[:, None, None] % 2, moved, values)


def _demosaicing(values, share, _):
    """A sensor sees one colour at each pixel, and the rest is filled in from the neighbours."""
    down, across = np.indices(values.shape[:2])
    seen = np.stack([down % 2 + across % 2 == n for n in range(values.shape[2])], 2).astype(float)
    kernel = np.outer([1, 2, 1], [1, 2, 1])[..., None]
    filled = ndimage.convolve(values * seen, kernel) / ndimage.convolve(seen, kernel).clip(1e-6)
    return values + share * (np.where(seen > 0, values, filled) - values)


def _blotches(values, levels, rng):
    """Coarse noise of colour, as in a dark scene."""
    noise = ndimage.gaussian_filter(rng.normal(size=values.shape), (1, 1, 0))
    return values + levels * noise / noise.std()


def _clipping(values, share, _):
    """The highlights are cut off."""
    return values.clip(max=255 * (1 - share))


def _webp(picture: Image.Image, quality: float, _: np.random.Generator) -> Image.Image:
    picture.save(content := io.BytesIO(), "WEBP", quality=round(quality))
    return Image.open(content).convert(picture.mode)


UNSEEN = {
    "interlacing": (on_values(_interlacing), (0.8, 1.3, 2)),
    "demosaicing": (on_values(_demosaicing), (0.7, 0.85, 1)),
    "blotches": (on_values(_blotches), (8, 12, 18)),
    "clipping": (on_values(_clipping), (0.3, 0.4, 0.5)),
    "webp": (_webp, (20, 8, 1)),
}
