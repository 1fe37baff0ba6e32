"""The look that all figures share."""

import io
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
BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
GREY = "#999999"
COLOURS = (BLUE, ORANGE, GREEN, RED, PINK, SKY, "#000000")
MOST_CLASSES = 20  # in one figure
_TURN = threading.RLock()  # matplotlib's settings are global
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a class may be called $5
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this. It also works as a decorator."""
    with _TURN, mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """So that a notebook shows it without pyplot."""
        self.savefig(content := io.BytesIO(), format="png")
        return content.getvalue()


def panels(
    rows: int, columns: int, width: float, height: float, **options: Any
) -> tuple[Figure, np.ndarray]:
    """A figure and its `[rows, columns]` axes, each about `width` by `height` inches."""
    figure = _Figure(figsize=(columns * width + 0.8, rows * height + 0.5), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def wrapped_panels(count: int, most: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """`count` axes in rows of at most `most`."""
    rows = -(-count // most)
    figure, grid = panels(rows, -(-count // rows), width, height)
    for unused in grid.flat[count:]:
        unused.remove()
    return figure, list(grid.flat[:count])


def short(name: object, width: int = 24) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= width else text[: width - 1] + "…"


def folded(name: object, width: int = 16) -> str:
    return textwrap.fill(short(name, 2 * width), width)


def line_style(number: int) -> dict[str, Any]:
    dashes = ("-", "--", ":")[number // len(COLOURS) % 3]
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": dashes, "linewidth": 1.2}


def spectrum(axes: Axes, values: Tensor, **options: Any) -> AxesImage:
    """A centred `[H, W]` map, with its axes in cycles per image."""
    height, width = values.shape
    left, top = -(width // 2) - 0.5, -(height // 2) - 0.5
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True))
    axes.spines[:].set_visible(True)
    extent = (left, left + width, top + height, top)
    return axes.imshow(values.float().numpy(), extent=extent, interpolation="nearest", **options)


def mask_map(axes: Axes, mask: Tensor) -> None:
    spectrum(axes, mask, cmap="gray_r", vmin=0, vmax=1)
    if min(mask.shape) > 64 and mask.sum() < 200:  # single points would be too small to see
        rows, columns = mask.nonzero().T
        axes.plot(
            columns - mask.shape[1] // 2, rows - mask.shape[0] // 2, "s", color="black", ms=1.5
        )


def label_frequencies(figure: Figure) -> None:
    figure.supxlabel("v: cycles across the image", fontsize=8)
    figure.supylabel("u: cycles down the image", fontsize=8)


def picture(axes: Axes, pixels: Tensor) -> None:
    """uint8 `[C, H, W]`."""
    array = pixels.permute(1, 2, 0).squeeze(2).numpy()
    axes.imshow(array, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def beside_examples(
    examples: Tensor, titles: Sequence[str], height: float, ratio: float
) -> tuple[Figure, SubFigure]:
    """A figure with any `examples [view, image, C, H, W]` on its left, and the rest of it."""
    if not examples.shape[1]:
        figure = Figure(figsize=(11 * ratio / (1 + ratio), height), layout="constrained")
        return figure, figure.subfigures(squeeze=False)[0, 0]
    figure = Figure(figsize=(11, height), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(1, ratio))[0]
    grid = left.subplots(examples.shape[1], len(titles), squeeze=False)
    for column, (title, images) in enumerate(zip(titles, examples, strict=True)):
        for axes, pixels in zip(grid[:, column], images, strict=True):
            picture(axes, pixels)
        grid[0, column].set_title(title)
    return figure, right


def legend_of(
    figure: Figure, axes: Axes, place: Any = "outside right upper", columns: int = 1
) -> None:
    """From the lines' own labels: matplotlib would drop those that start with an underscore."""
    lines = axes.get_lines()
    figure.legend(lines, [str(line.get_label()) for line in lines], loc=place, ncols=columns)


def numbered_matrix(axes: Axes, values: np.ndarray, pattern: str, **options: Any) -> AxesImage:
    """A heat map that shows its values if they are few enough to read."""
    image = axes.imshow(values, aspect="auto", **options)
    for (row, column), value in np.ndenumerate(values if values.size <= 200 else values[:0]):
        if np.isfinite(value):
            dark = sum(image.cmap(image.norm(value))[:3]) < 1.5
            colour = "white" if dark else "black"
            axes.text(
                column, row, pattern.format(value), ha="center", va="center", color=colour, size=6
            )
    return image
