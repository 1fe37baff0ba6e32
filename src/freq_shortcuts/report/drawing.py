"""The style that all figures share. Sizes of figures and panels are in inches."""

import io
import math
import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from torch import Tensor

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PINK = "#CC79A7"
SKY = "#56B4E9"
GREY = "#999999"
COLOURS = (BLUE, ORANGE, GREEN, RED, PINK, SKY, "#000000")
_DASHES = ("-", "--", ":")

MOST_CLASSES = 20  # in one figure
_MARGIN_WIDTH = 0.8  # beside the panels, for their labels
_MARGIN_HEIGHT = 0.5
_FULL_WIDTH = 11  # of a figure with examples beside it
# In a mask with a longer side and fewer points than these, single points are too small to see.
_LARGE_MASK_SIDE = 64
_SPARSE_MASK_POINTS = 200
_MOST_NUMBERED_CELLS = 200  # in a heat map with more, the numbers couldn't be read
_MID_GREY_SUM = 1.5  # red + green + blue, each from 0 to 1

_STYLE_LOCK = threading.RLock()  # matplotlib's settings are global
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a class may be called $5
    "pdf.fonttype": 42,  # TrueType
}


@contextmanager
def styled() -> Iterator[None]:
    """Apply our matplotlib style, one thread at a time.

    Draw and save every figure inside this. It also works as a decorator.
    """
    with _STYLE_LOCK, mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class _Figure(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        """Return the figure as a PNG file, which is what IPython asks for."""
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def panels(
    rows: int, columns: int, width: float, height: float, **options: Any
) -> tuple[Figure, np.ndarray]:
    """Return a figure and its `[rows, columns]` axes, each about `width` by `height` inches.

    The `options` go to `Figure.subplots`.
    """
    size = (columns * width + _MARGIN_WIDTH, rows * height + _MARGIN_HEIGHT)
    figure = _Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def wrapped_panels(
    count: int, max_columns: int, width: float, height: float
) -> tuple[Figure, list[Axes]]:
    """Return a figure and a list of its `count` axes, laid out in rows of at most `max_columns`."""
    rows = math.ceil(count / max_columns)
    columns = math.ceil(count / rows)
    figure, grid = panels(rows, columns, width, height)
    for unused in grid.flat[count:]:
        unused.remove()
    return figure, list(grid.flat[:count])


def short(name: object, width: int = 24) -> str:
    """Return `name` on one line, cut with an ellipsis to at most `width` characters."""
    text = " ".join(str(name).split())
    return text if len(text) <= width else text[: width - 1] + "…"


def folded(name: object, width: int = 16) -> str:
    """Return `name` cut to twice `width` characters, and wrapped in lines of at most `width`."""
    return textwrap.fill(short(name, 2 * width), width)


def line_style(number: int) -> dict[str, Any]:
    """Return the style of a panel's line `number`. When the colours run out, the dashes change."""
    cycle, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[cycle % len(_DASHES)], "linewidth": 1.2}


def spectrum(axes: Axes, values: Tensor, **options: Any) -> AxesImage:
    """Draw a centred `[H, W]` map with its axes in cycles per image, and return its image.

    The `options` go to `Axes.imshow`.
    """
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True))
    axes.spines[:].set_visible(True)
    height, width = values.shape
    # The half puts each pixel's centre on a whole frequency.
    left = -(width // 2) - 0.5
    top = -(height // 2) - 0.5
    extent = (left, left + width, top + height, top)
    return axes.imshow(values.float().numpy(), extent=extent, interpolation="nearest", **options)


def mask_map(axes: Axes, mask: Tensor) -> None:
    """Draw a centred `[H, W]` mask in black on white, with larger points if it is sparse."""
    spectrum(axes, mask, cmap="gray_r", vmin=0, vmax=1)
    if min(mask.shape) > _LARGE_MASK_SIDE and mask.sum() < _SPARSE_MASK_POINTS:
        height, width = mask.shape
        rows, columns = mask.nonzero().T
        axes.plot(columns - width // 2, rows - height // 2, "s", color="black", ms=1.5)


def label_frequencies(figure: Figure) -> None:
    """Label the two axes of a figure whose panels are all spectra."""
    figure.supxlabel("v: cycles across the image", fontsize=8)
    figure.supylabel("u: cycles down the image", fontsize=8)


def picture(axes: Axes, pixels: Tensor) -> None:
    """Draw uint8 `pixels [C, H, W]`, with no ticks and no frame."""
    array = pixels.permute(1, 2, 0).squeeze(2).numpy()
    axes.imshow(array, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def beside_examples(
    examples: Tensor, titles: Sequence[str], height: float, ratio: float
) -> tuple[Figure, SubFigure]:
    """Return a figure with any example images on its left, and the empty part on its right.

    Args:
        examples: uint8 `[view, image, C, H, W]`. Each view is a column, and each image a row.
        titles: of the views.
        height: of the figure.
        ratio: the width of the empty part over that of the examples.
    """
    image_count = examples.shape[1]
    if not image_count:
        width = _FULL_WIDTH * ratio / (1 + ratio)
        figure = Figure(figsize=(width, height), layout="constrained")
        return figure, figure.subfigures(squeeze=False)[0, 0]

    figure = Figure(figsize=(_FULL_WIDTH, height), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(1, ratio))[0]
    grid = left.subplots(image_count, len(titles), squeeze=False)
    for column, (title, images) in enumerate(zip(titles, examples, strict=True)):
        for axes, pixels in zip(grid[:, column], images, strict=True):
            picture(axes, pixels)
        grid[0, column].set_title(title)
    return figure, right


def legend_of(
    figure: Figure, axes: Axes, place: Any = "outside right upper", columns: int = 1
) -> None:
    """Give the figure a legend of the lines in `axes`.

    The labels are handed over, because matplotlib would drop those that start with an underscore.
    """
    lines = axes.get_lines()
    labels = [str(line.get_label()) for line in lines]
    figure.legend(lines, labels, loc=place, ncols=columns)


def numbered_matrix(axes: Axes, values: np.ndarray, pattern: str, **options: Any) -> AxesImage:
    """Draw a heat map that shows its values if they are few enough to read, and return its image.

    `pattern` formats a value, as `{:.2f}` does. The `options` go to `Axes.imshow`.
    """
    image = axes.imshow(values, aspect="auto", **options)
    if values.size > _MOST_NUMBERED_CELLS:
        return image
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            background_rgb = image.cmap(image.norm(value))[:3]
            colour = "white" if sum(background_rgb) < _MID_GREY_SUM else "black"
            text = pattern.format(value)
            axes.text(column, row, text, ha="center", va="center", color=colour, size=7)
    return image
