"""Previews for kedro-viz."""

import base64
import io

import pandas as pd
import torch
from kedro_datasets._typing import ImagePreview, TablePreview
from PIL import Image

from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.preprocessing import Preprocessing

_CLASSES, _COLUMNS, _SIDE = 6, 6, 96


def table_preview(table: pd.DataFrame) -> TablePreview:
    return TablePreview(dict(table.round(3).to_dict("split")))


def images_preview(rows: list[torch.Tensor]) -> ImagePreview:
    """`rows` holds pixels `[n, C, H, W]` in [0, 1]."""
    from torchvision.transforms.functional import to_pil_image

    sheet = Image.new("RGB", (_COLUMNS * _SIDE, max(1, len(rows)) * _SIDE), "white")
    for row, images in enumerate(rows):
        for column, pixels in enumerate(images[:_COLUMNS]):
            tile = to_pil_image(pixels.clamp(0, 1)).resize(
                (_SIDE - 4,) * 2, Image.Resampling.NEAREST
            )
            sheet.paste(tile, (column * _SIDE, row * _SIDE))
    content = io.BytesIO()
    sheet.save(content, "PNG")
    return ImagePreview(base64.b64encode(content.getvalue()).decode())


def class_rows(images: ImageSource) -> list[torch.Tensor]:
    """The first images of the first classes."""
    small = Preprocessing(size=(_SIDE, _SIDE), mean=(0.0,) * 3, std=(1.0,) * 3)
    rows = []
    for label in range(min(_CLASSES, len(images.class_names))):
        few = images.subset((images.labels == label).nonzero().flatten()[:_COLUMNS])
        rows.append((few if isinstance(few, ImageSet) else few.prepared(small)).pixels())
    return rows
