"""Kinds of trace that the audit has no name for, and that its tuning may see."""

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


UNNAMED = {
    "banding": (on_values(_banding), (6, 9, 14)),
    "fringing": (on_values(_fringing), (0.6, 1, 1.6)),
    "ghosting": (on_values(_ghosting), (1, 1.5, 2)),
    "specks": (on_values(_specks), (0.01, 0.02, 0.04)),
    "dithering": (_dithering, (10, 6, 4)),
}
