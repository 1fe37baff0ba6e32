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
_CLASSES, _COLUMNS, _SIDE = 6, 6, 96


def table_preview(table: pd.DataFrame) -> TablePreview:
    return TablePreview(table.head(20).round(3).astype(str).fillna("").to_dict("split"))


def images_preview(images: ImageSource | None) -> ImagePreview:
    """The first images of the first classes."""
    from torchvision.transforms.functional import resize, to_pil_image
    from torchvision.utils import make_grid

    tiles: list[Tensor] = [] if images else [torch.ones(1, 1, 1)]
    for label in range(min(_CLASSES, len(images.class_names)) if images else 0):
        assert images
        few = images.subset((images.labels == label).nonzero().flatten()[:_COLUMNS])
        small = Preprocessing(size=_SIDE, mean=0, std=1)
        tiles += list((few if isinstance(few, ImageSet) else few.prepared(small)).pixels()[:, :3])
    sheet, content = make_grid([resize(t, [_SIDE] * 2) for t in tiles], _COLUMNS), io.BytesIO()
    to_pil_image(sheet.clamp(0, 1)).save(content, "PNG")
    return ImagePreview(base64.b64encode(content.getvalue()).decode())


@drawing.styled()
def maps_preview(rows: dict[str, Tensor]) -> ImagePreview:
    """`rows` holds maps `[K, H, W]`, of which those of the first classes are shown."""
    shown = {name: maps[:_CLASSES] for name, maps in rows.items() if len(maps)}
    if not shown:
        return images_preview(None)
    first = next(iter(rows.values()))
    draw = (
        drawing.mask_map
        if first.dtype == torch.bool
        else partial(spectra.adcs_map, classes=len(first))
    )
    names = [f"class {label}" for label in range(min(len(first), _CLASSES))]
    spectra.by_class(shown, names, draw)[0].savefig(content := io.BytesIO(), format="png")
    return ImagePreview(base64.b64encode(content.getvalue()).decode())
