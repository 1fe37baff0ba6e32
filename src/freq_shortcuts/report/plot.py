"""The paper's figures, for one result or for several side by side. `fs.plot` is this module."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import torch
from matplotlib.figure import Figure
from torch import Tensor

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.paper.scores import dominant_frequency_maps
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.spectrum.filtering import apply_mask
from freq_shortcuts.utils.errors import InputError, listing

Results = AuditResult | Mapping[str, AuditResult]
_MID_GREY = 128  # of 8-bit pixels


class _Row(NamedTuple):
    """A result in a figure, with the labels that it has for the figure's classes."""

    result: AuditResult
    labels: list[int]


@drawing.styled()
def adcs(results: Results, classes: Sequence[object] | None = None) -> Figure:
    """Return a figure of ADCS, with a row for each result and a column for each class.

    ADCS is the accumulative difference of class-wise average spectra. A frequency is red where the
    class's mean amplitude exceeds the other classes', and blue where it falls short.
    This describes the images, not the model.

    Args:
        results: an audit's result, or several by the names of their rows.
        classes: the names of the classes to show. By default, the first 20 that all results have.

    Raises:
        InputError: if a result lacks the paper's measures, or one of the classes.

    Examples:
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> def model(x):
        ...     brightness = x.mean((1, 2, 3))
        ...     return torch.stack([1 - brightness, brightness - 1], dim=1)
        >>> result = fs.audit(model, images, labels, class_names=["dark", "light"], quiet=True)
        >>> figure = fs.plot.adcs(result)
        >>> [panel.get_title() for panel in figure.axes[:2]]
        ['dark', 'light']
    """
    rows, class_names = _rows_and_classes(results, classes)
    maps = {
        name: result.adcs[labels]
        for name, (result, labels) in rows.items()
        if result.adcs is not None
    }
    class_count = max(len(row.result.verdicts) for row in rows.values())
    figure, _ = spectra.by_class(maps, class_names, partial(spectra.adcs_map, classes=class_count))
    figure.colorbar(figure.axes[0].images[0], ax=figure.axes, label="ADCS", shrink=0.8)
    return figure


@drawing.styled()
def dfms(results: Results, top: float = 0.05, classes: Sequence[object] | None = None) -> Figure:
    """Return a figure of dominant frequency maps, with a row a result and a column a class.

    If any result's scores are approximate, the figure's title says so.

    Args:
        results: an audit's result, or several by the names of their rows.
        top: the share of all frequencies that each map holds.
        classes: the names of the classes to show. By default, the first 20 that all results have.

    Raises:
        InputError: if a result lacks the paper's measures, or one of the classes.

    Examples:
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> def model(x):
        ...     brightness = x.mean((1, 2, 3))
        ...     return torch.stack([1 - brightness, brightness - 1], dim=1)
        >>> result = fs.audit(model, images, labels, class_names=["dark", "light"], quiet=True)
        >>> figure = fs.plot.dfms({"before": result, "after": result}, top=0.1, classes=["dark"])
        >>> [panel.get_ylabel() for panel in figure.axes]
        ['before', 'after']
    """
    rows, class_names = _rows_and_classes(results, classes)
    figure, _ = spectra.by_class(_dfms_by_row(rows, top), class_names, drawing.mask_map)
    spectra.mark_approximate(figure, {name: row.result.scores for name, row in rows.items()})
    return figure


@drawing.styled()
def filtered(
    results: Results, top: float = 0.05, classes: Sequence[object] | None = None
) -> Figure:
    """Return a figure of an image of each class, and below it, that image with only its DFM kept.

    Args:
        results: an audit's result, or several by name. Each gets a row of filtered images.
        top: the share of all frequencies that each dominant frequency map (DFM) holds.
        classes: the names of the classes to show. By default, the first 20 that all results have.

    Raises:
        InputError: if a result lacks the paper's measures, one of the classes, or its image.

    Examples:
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> def model(x):
        ...     brightness = x.mean((1, 2, 3))
        ...     return torch.stack([1 - brightness, brightness - 1], dim=1)
        >>> result = fs.audit(model, images, labels, class_names=["dark", "light"], quiet=True)
        >>> figure = fs.plot.filtered(result, classes=["light"])
        >>> [panel.get_ylabel() for panel in figure.axes]
        ['image', 'DFM']
    """
    rows, class_names = _rows_and_classes(results, classes)
    pictures: dict[str, Tensor] = {}
    for name, masks in _dfms_by_row(rows, top).items():
        result, labels = rows[name]
        if not all(label in result.samples for label in labels):
            raise InputError("The result holds no image of these classes. Audit with pictures.")
        images = torch.stack([result.samples[label] for label in labels])
        pictures.setdefault("image", images)  # the top row is the first result's
        pictures[f"{name} DFM".strip()] = _keep_only(images, masks)
    figure, _ = spectra.by_class(pictures, class_names, drawing.picture, frequencies=False)
    spectra.mark_approximate(figure, {name: row.result.scores for name, row in rows.items()})
    return figure


def _keep_only(images: Tensor, masks: Tensor) -> Tensor:
    """Return uint8 `images [N, C, H, W]`, each with only the frequencies of its own mask.

    They are filtered around mid-grey, so a mask without the zero frequency leaves a grey image.
    """
    kept = [
        apply_mask(image.float() - _MID_GREY, mask) + _MID_GREY
        for image, mask in zip(images, masks, strict=True)
    ]
    return torch.stack(kept).clamp(0, 255).byte()


def _dfms_by_row(rows: dict[str, _Row], top: float) -> dict[str, Tensor]:
    """Return each row's DFMs `[classes, H, W]`, which hold the share `top` of the frequencies."""
    return {
        name: dominant_frequency_maps(result.scores, top)[labels]
        for name, (result, labels) in rows.items()
        if result.scores
    }


def _rows_and_classes(
    results: Results, classes: Sequence[object] | None
) -> tuple[dict[str, _Row], list[str]]:
    """Return a figure's rows by name, and the names of its classes, after checking the arguments.

    A single result's row has an empty name. By default, the classes are those all results share.
    """
    named = results if isinstance(results, Mapping) else {"": results}
    all_scored = all(isinstance(result, AuditResult) and result.scores for result in named.values())
    if not named or not all_scored:
        raise InputError("Give results that have the paper's measures: audit without paper=False.")

    class_lists = [list(map(str, result.verdicts["class"])) for result in named.values()]
    shared = [name for name in class_lists[0] if all(name in own for own in class_lists)]
    class_names = shared[: drawing.MOST_CLASSES] if classes is None else list(map(str, classes))
    if not class_names or set(class_names) - set(shared):
        raise InputError(
            f"Choose classes that every result has: {listing(shared) or 'there are none'}."
        )

    rows = {}
    for (row_name, result), own_classes in zip(named.items(), class_lists, strict=True):
        labels = [own_classes.index(name) for name in class_names]
        rows[str(row_name)] = _Row(result, labels)
    return rows, class_names
