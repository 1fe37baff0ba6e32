"""Kinds of trace that the audit has no name for, and that its tuning may see."""

import io

import numpy as np
from PIL import Image
from scipy import ndimage


def on_values(change):
    def edit(picture: Image.Image, dose: float, rng: np.random.Generator) -> Image.Image:
        values = np.atleast_3d(np.asarray(picture, dtype=float))
        return Image.fromarray(
            change(values, dose, rng).round().clip(0, 255).astype("uint8").squeeze()
        )

    return edit


def _banding(values, levels, rng):
    """Each row of the sensor has an offset of its own."""
    return values + rng.normal(0, levels, (len(values), 1, 1))


def _fringing(values, pixels, _):
    """A lens moves the first colour one way, and the last the other."""
    moves = np.linspace(-pixels, pixels, values.shape[2]) / 2
    planes = (
        ndimage.shift(values[..., n], move, order=1, mode="nearest") for n, move in enumerate(moves)
    )
    return np.stack(list(planes), 2)


def _ghosting(values, pixels, _):
    """A second exposure, a little way off."""
    return (values + ndimage.shift(values, (pixels, pixels, 0), order=1, mode="nearest")) / 2


def _specks(values, share, rng):
    """Hot and dead pixels, elsewhere in each picture."""
    lot = rng.random((*values.shape[:2], 1))
    return np.where(lot < share, 255.0 * (lot < share / 2), values)


def _dithering(picture: Image.Image, colours: float, _: np.random.Generator) -> Image.Image:
    """A small palette, with error diffusion."""
    coloured = picture.convert("RGB")
    return coloured.quantize(palette=coloured.quantize(round(colours))).convert(picture.mode)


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


UNNAMED = {
    "banding": (on_values(_banding), (6, 9, 14)),
    "fringing": (on_values(_fringing), (0.6, 1, 1.6)),
    "ghosting": (on_values(_ghosting), (1, 1.5, 2)),
    "specks": (on_values(_specks), (0.01, 0.02, 0.04)),
    "dithering": (_dithering, (10, 6, 4)),
}
# These shaped the cues, and no threshold.
TRIED = {
    "interlacing": (on_values(_interlacing), (0.8, 1.3, 2)),
    "demosaicing": (on_values(_demosaicing), (0.7, 0.85, 1)),
    "blotches": (on_values(_blotches), (8, 12, 18)),
    "clipping": (on_values(_clipping), (0.3, 0.4, 0.5)),
    "webp": (_webp, (20, 8, 1)),
}
