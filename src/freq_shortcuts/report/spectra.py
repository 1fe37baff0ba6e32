"""Figures of spectra and masks, and the layout of the paper's tables."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from torch import Tensor

from freq_shortcuts.paper.scores import FrequencyScores
from freq_shortcuts.report import drawing
from freq_shortcuts.report.exhibit import Exhibit, map_numbers, mask_numbers

_TITLE_CHARACTERS_AN_INCH = 14
# The colours of a difference reach to this quantile of its magnitudes, so that a few extreme
# frequencies don't set the scale, and at least this far, so that a flat spectrum stays pale.
_COLOUR_QUANTILE = 0.999
_MIN_COLOUR_LIMIT_DB = 3


def mark_approximate(figure: Figure | None, scores: Mapping[str, FrequencyScores | None]) -> None:
    """Say above a figure which of its rows are from approximate `scores`, if any are.

    The `scores` are by the rows' names. The name of a single row may be empty.
    """
    methods = [
        f"{drawing.short(name)} ({each.method})" if name else each.method
        for name, each in scores.items()
        if each and each.approximate
    ]
    if figure and methods:
        width = int(_TITLE_CHARACTERS_AN_INCH * figure.get_figwidth())
        figure.suptitle(textwrap.fill(f"Approximate scores: {', '.join(methods)}", width), size=8)


def adcs_map(axes: Axes, adcs: Tensor, classes: int) -> AxesImage:
    """Draw a centred ADCS map, and return its image.

    The colours span all the values that ADCS can take among so many `classes`.
    """
    return drawing.spectrum(axes, adcs, cmap="RdBu_r", vmin=1 - classes, vmax=classes - 1)


def difference_map(axes: Axes, excess_db: Tensor) -> AxesImage:
    """Draw a centred difference of two spectra in decibels, and return its image."""
    limit = max(float(excess_db.abs().flatten().quantile(_COLOUR_QUANTILE)), _MIN_COLOUR_LIMIT_DB)
    image = drawing.spectrum(axes, excess_db, cmap="RdBu_r", vmin=-limit, vmax=limit)
    axes.set(xlabel="cycles across", ylabel="cycles down")
    return image


def adcs_exhibit(
    name: str, title: str, maps: Mapping[str, Tensor], classes: int, columns: int = 5
) -> Exhibit:
    """Return a figure with a panel for each ADCS map.

    Args:
        maps: centred `[H, W]` maps, by the titles of their panels.
        classes: how many classes the ADCS was computed among, which sets the range of the colours.
        columns: the most panels in a row.
    """
    figure, axes = drawing.wrapped_panels(len(maps), columns, width=1.8, height=1.9)
    for panel, (class_name, adcs) in zip(axes, maps.items(), strict=True):
        image = adcs_map(panel, adcs, classes)
        panel.set_title(drawing.short(class_name))
    figure.colorbar(image, ax=axes, label="ADCS", shrink=0.8)
    drawing.label_frequencies(figure)
    caption = (
        "The accumulative difference of class-wise average spectra (ADCS) is red where a class's "
        "mean amplitude exceeds the other classes', and blue where it falls short. "
        "This describes the images, not the model."
    )
    return Exhibit(name, title, caption, map_numbers(maps), figure)


def by_class(
    rows: Mapping[str, Tensor],
    class_names: Sequence[str],
    draw: Callable[[Axes, Tensor], object],
    frequencies: bool = True,
) -> tuple[Figure, dict[tuple[object, ...], Tensor]]:
    """Return a figure with a column for each class, and its panels' values by row and class.

    Args:
        rows: by each row's name, a map or an image for each of the `class_names`.
        draw: draws one of those in a panel.
        frequencies: whether to label the figure's axes as those of a spectrum.
    """
    figure, axes = drawing.panels(
        len(rows), len(class_names), width=1.4, height=1.4, sharex="row", sharey="row"
    )
    shown: dict[tuple[object, ...], Tensor] = {}
    for row_axes, (row_name, maps) in zip(axes, rows.items(), strict=True):
        row_axes[0].set_ylabel(drawing.folded(row_name))
        for panel, class_name, values in zip(row_axes, class_names, maps, strict=True):
            shown.setdefault((row_name, class_name), values)
            draw(panel, shown[row_name, class_name])
    for panel, class_name in zip(axes[0], class_names, strict=True):
        panel.set_title(drawing.folded(class_name))
    if frequencies:
        drawing.label_frequencies(figure)
    return figure, shown


def masks_exhibit(
    name: str, title: str, caption: str, rows: Mapping[str, Tensor], class_names: Sequence[str]
) -> Exhibit:
    """Return a figure of masks. `rows` holds, by each row's name, masks `[classes, H, W]`."""
    figure, shown = by_class(rows, class_names, drawing.mask_map)
    return Exhibit(name, title, caption, mask_numbers(shown, ["row", "class"]), figure)


def heat_maps_exhibit(rows: Mapping[str, Tensor], class_names: Sequence[str]) -> Exhibit:
    """Return a figure of Fourier heat maps. `rows` holds, by name, error rates `[classes, H, W]`.

    The name of a single row may be empty.
    """
    draw = partial(drawing.spectrum, cmap="magma_r", vmin=0, vmax=1)
    figure, shown = by_class(rows, class_names, draw)
    figure.colorbar(figure.axes[0].images[0], ax=figure.axes, label="error rate", shrink=0.8)
    numbers = {f"{row}: {name}".removeprefix(": "): maps for (row, name), maps in shown.items()}
    caption = (
        "Each class's error rate when a wave of one frequency is added to its images. A dark spot "
        "that several classes share is often the shortcut of the class that they are mistaken for."
    )
    return Exhibit("heat_maps", "Fourier heat maps", caption, map_numbers(numbers), figure)


def rates_by_class(rates: pd.DataFrame, rows: list[str]) -> pd.DataFrame:
    """Return `rates` as in the paper's Tables 2 and 3: TPR above FPR, and a column for each class.

    The columns named in `rows` split `rates` into groups, each with the same classes in one order.
    """
    lines = []
    for key, group in rates.groupby(rows, sort=False):
        class_names = group["class"].astype(str)
        for rate in ("tpr", "fpr"):
            lines.append([*key, rate.upper(), *group[rate]])
    return pd.DataFrame(lines, columns=[*rows, "rate", *class_names])
