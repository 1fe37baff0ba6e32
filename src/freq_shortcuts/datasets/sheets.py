"""The pictures that kedro-viz shows as previews, each as the content of a PNG file."""

import io
import math
import textwrap
from collections.abc import Sequence
from functools import partial

import torch
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.preprocessing import Preprocessing
from freq_shortcuts.paper.filtered_sets import FilteredSets
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.spectrum.filtering import filtered

Tile = tuple[str, Tensor]  # a caption, and uint8 pixels `[C, H, W]` with one channel or three

# Sizes are in pixels. kedro-viz stretches a picture to its panel, so all have the panel's shape.
_SIZE = (914, 600)
_MARGIN = 8
_CAPTION_SIZE = 20
_SENTENCE_SIZE = 26
_SENTENCE_COLUMNS = 56  # characters in a line
_DECODED_SIDE = 128
_CLASSES = 4
_IMAGES_PER_CLASS = 4


def class_sheet(images: ImageSource) -> bytes:
    """Return a sheet with a row of images for each of the first classes."""
    labels = images.labels.unique().tolist()[:_CLASSES]
    return _sheet([_tiles_of_class(images, label, _IMAGES_PER_CLASS) for label in labels])


def datasets_sheet(datasets: dict[str, ImageSet]) -> bytes:
    """Return a sheet with a row for each dataset, which has an image of each of its classes."""
    rows = []
    for name, images in datasets.items():
        labels = range(min(_CLASSES, len(images.class_names)))
        tiles = [tile for label in labels for tile in _tiles_of_class(images, label, 1)]
        rows.append([(f"{name} {class_name}", pixels) for class_name, pixels in tiles])
    return _sheet(rows)


def filtered_sheet(sets: FilteredSets) -> bytes:
    """Return a sheet with the first image as it is in each of the filtered test sets."""
    first = sets.images.inputs(slice(1))
    tiles = [
        (name, sets.images.shown(filtered(first, mask), first)[0])
        for name, mask in sets.masks.items()
    ]
    width = math.ceil(math.sqrt(len(tiles)))
    return _sheet([tiles[start : start + width] for start in range(0, len(tiles), width)])


@drawing.styled()
def maps_sheet(rows: dict[str, Tensor]) -> bytes:
    """Return a figure of the first classes' masks or ADCS maps.

    `rows` holds a map for each class, as `[K, H, W]`, under the name of each row of the figure.
    """
    first_row = next(iter(rows.values()))
    n_classes = len(first_row)
    are_masks = first_row.dtype == torch.bool
    draw = drawing.mask_map if are_masks else partial(spectra.adcs_map, classes=n_classes)
    titles = [f"label {label}" for label in range(min(n_classes, _CLASSES))]
    shown = {name: maps[:_CLASSES] for name, maps in rows.items()}
    figure, _ = spectra.by_class(shown, titles, draw)
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return figure_sheet(png.getvalue())


def figure_sheet(png: bytes) -> bytes:
    """Return a figure with white margins that give it the panel's shape."""
    with Image.open(io.BytesIO(png)) as figure:
        scale = max(figure.width / _SIZE[0], figure.height / _SIZE[1])
        size = (round(scale * _SIZE[0]), round(scale * _SIZE[1]))
        return _png(ImageOps.pad(figure.convert("RGB"), size, color="white"))


def sentence_sheet(title: str, sentences: str) -> bytes:
    """Return a picture of a text, which the file also holds as its title and its description."""
    sheet = Image.new("RGB", _SIZE, "white")
    text = f"{title}\n\n{textwrap.fill(sentences, _SENTENCE_COLUMNS)}"
    corner = (_SENTENCE_SIZE, _SENTENCE_SIZE)
    ImageDraw.Draw(sheet).multiline_text(corner, text, "black", _font(_SENTENCE_SIZE), spacing=10)
    return _png(sheet, Title=title, Description=sentences)


def _tiles_of_class(images: ImageSource, label: int, count: int) -> list[Tile]:
    """Return the first `count` images of one class, under its name."""
    rows = (images.labels == label).nonzero().flatten()
    chosen = images.subset(rows[:count])
    if not isinstance(chosen, ImageSet):
        chosen = chosen.prepared(Preprocessing(size=_DECODED_SIDE, mean=0, std=1))
    return [(images.class_names[label], pixels) for pixels in chosen.shown(chosen.inputs())]


def _sheet(rows: Sequence[Sequence[Tile]]) -> bytes:
    """Return a grid of images below their captions, which the file's description lists too."""
    sheet = Image.new("RGB", _SIZE, "white")
    cell_width = _SIZE[0] // max(map(len, rows))
    cell_height = _SIZE[1] // len(rows)
    caption_height = _CAPTION_SIZE + _MARGIN
    room = (cell_width - 2 * _MARGIN, cell_height - caption_height - _MARGIN)
    font = _font(_CAPTION_SIZE)
    for row_number, row in enumerate(rows):
        for column_number, (caption, pixels) in enumerate(row):
            cell = Image.new("RGB", (cell_width, cell_height), "white")
            ImageDraw.Draw(cell).text((_MARGIN, 2), drawing.short(caption), "black", font)
            picture = Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).numpy())
            enlarged = ImageOps.contain(picture, room, Image.Resampling.NEAREST)
            cell.paste(enlarged, (_MARGIN, caption_height))
            sheet.paste(cell, (column_number * cell_width, row_number * cell_height))
    return _png(sheet, Description="\n".join(caption for row in rows for caption, _ in row))


def _font(size: int) -> ImageFont.FreeTypeFont:
    """Return the font that comes with matplotlib, which has more scripts than Pillow's own."""
    return ImageFont.truetype(findfont("DejaVu Sans"), size)


def _png(picture: Image.Image, **texts: str) -> bytes:
    """Return the picture as a PNG file that holds the `texts`."""
    info = PngInfo()
    for key, text in texts.items():
        info.add_itxt(key, text)
    png = io.BytesIO()
    picture.save(png, "PNG", pnginfo=info)
    return png.getvalue()
