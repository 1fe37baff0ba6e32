"""Previews for kedro-viz, which knows their kinds by the names of these types."""

import base64
import io
from functools import partial
from typing import Any, NewType

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.report import drawing, spectra

TablePreview = NewType("TablePreview", dict[Any, Any])
ImagePreview = NewType("ImagePreview", str)

# How much a preview shows. These are round figures.
_CLASSES = 6
_IMAGES_PER_CLASS = 6
_TILE_SIDE = 96  # pixels
_ROWS = 20
_DECIMALS = 3


def table_preview(table: pd.DataFrame) -> TablePreview:
    """Return the table's first rows as text."""
    shown = table.head(_ROWS).round(_DECIMALS).astype(str).fillna("")
    return TablePreview(shown.to_dict("split"))


def png_preview(content: bytes) -> ImagePreview:
    """Return the `content` of a PNG file in the form that kedro-viz shows."""
    return ImagePreview(base64.b64encode(content).decode())


def images_preview(images: ImageSource | None) -> ImagePreview:
    """Return a sheet of the first images of the first classes, or a white square for no images."""
    from torchvision.transforms.functional import resize, to_pil_image
    from torchvision.utils import make_grid

    tiles = _first_images(images) if images else [torch.ones(1, 1, 1)]
    resized = [resize(tile, [_TILE_SIDE, _TILE_SIDE]) for tile in tiles]
    sheet = make_grid(resized, nrow=_IMAGES_PER_CLASS)
    png = io.BytesIO()
    to_pil_image(sheet.clamp(0, 1)).save(png, "PNG")
    return png_preview(png.getvalue())


def _first_images(images: ImageSource) -> list[Tensor]:
    """Return the pixels `[C, H, W]` of the first images of the first classes. `C` is at most 3."""
    tiles: list[Tensor] = []
    for label in range(min(_CLASSES, len(images.class_names))):
        rows = (images.labels == label).nonzero().flatten()
        chosen = images.subset(rows[:_IMAGES_PER_CLASS])
        if isinstance(chosen, ImageSet):
            pixels = chosen.pixels()
        else:
            pixels = chosen.prepared(Preprocessing(size=_TILE_SIDE, mean=0, std=1)).pixels()
        tiles.extend(pixels[:, :3])
    return tiles


@drawing.styled()
def maps_preview(rows: dict[str, Tensor]) -> ImagePreview:
    """Return a figure of the first classes' masks or ADCS maps.

    `rows` holds a map for each class, as `[K, H, W]`, under the name of each row of the figure.
    """
    shown = {name: maps[:_CLASSES] for name, maps in rows.items() if len(maps)}
    if not shown:
        return images_preview(None)
    first_row = next(iter(rows.values()))
    n_classes = len(first_row)
    are_masks = first_row.dtype == torch.bool
    draw = drawing.mask_map if are_masks else partial(spectra.adcs_map, classes=n_classes)
    class_names = [f"class {label}" for label in range(min(n_classes, _CLASSES))]
    figure, _ = spectra.by_class(shown, class_names, draw)
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png_preview(png.getvalue())
