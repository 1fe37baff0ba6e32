"""The paper's figures, for one result or for several side by side. `fs.plot` is this module."""

from collections.abc import Mapping, Sequence
from functools import partial

import torch
from matplotlib.figure import Figure
from torch import Tensor

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.paper.scores import dominant_frequency_maps
from freq_shortcuts.report import drawing, spectra
from freq_shortcuts.spectrum.filtering import apply_mask
from freq_shortcuts.utils.errors import InputError, listing

Results = AuditResult | Mapping[str, AuditResult]


@drawing.styled()
def adcs(results: Results, classes: Sequence[object] | None = None) -> Figure:
    """A figure of ADCS, with a row for each result and a column for each of the `classes`."""
    chosen, names = _chosen(results, classes)
    rows = {name: r.adcs[labels] for name, (r, labels) in chosen.items() if r.adcs is not None}
    count = max(len(result.verdicts) for result, _ in chosen.values())
    figure = spectra.by_class(rows, names, partial(spectra.adcs_map, classes=count))[0]
    figure.colorbar(figure.axes[0].images[0], ax=figure.axes, label="ADCS", shrink=0.8)
    return figure


@drawing.styled()
def dfms(results: Results, top: float = 0.05, classes: Sequence[object] | None = None) -> Figure:
    """A figure of the DFMs that hold the share `top` of all frequencies, laid out as for `adcs`."""
    chosen, names = _chosen(results, classes)
    return spectra.by_class(_masks(chosen, top), names, drawing.mask_map)[0]


@drawing.styled()
def filtered(
    results: Results, top: float = 0.05, classes: Sequence[object] | None = None
) -> Figure:
    """A figure of an image of each class, and below it, that image with only each DFM kept."""
    chosen, names = _chosen(results, classes)
    rows: dict[str, Tensor] = {}
    for name, masks in _masks(chosen, top).items():
        result, labels = chosen[name]
        if not all(label in result.samples for label in labels):
            raise InputError("The result holds no image of these classes. Audit with pictures.")
        images = torch.stack([result.samples[label] for label in labels])
        kept = (
            apply_mask(x.float() - 128, mask) + 128 for x, mask in zip(images, masks, strict=True)
        )
        rows.setdefault("image", images)
        rows[f"{name} DFM".strip()] = torch.stack(list(kept)).clamp(0, 255).byte()
    return spectra.by_class(rows, names, drawing.picture, frequencies=False)[0]


def _masks(chosen: dict[str, tuple[AuditResult, list[int]]], top: float) -> dict[str, Tensor]:
    each = ((name, result.scores, labels) for name, (result, labels) in chosen.items())
    return {name: dominant_frequency_maps(s, top)[labels] for name, s, labels in each if s}


def _chosen(
    results: Results, classes: Sequence[object] | None
) -> tuple[dict[str, tuple[AuditResult, list[int]]], list[str]]:
    """Each result with its labels of the classes, and their names. By default, the shared ones."""
    named = results if isinstance(results, Mapping) else {"": results}
    if not named or not all(isinstance(r, AuditResult) and r.scores for r in named.values()):
        raise InputError("Give results that have the paper's measures: audit without paper=False.")
    known = {str(name): list(map(str, r.verdicts["class"])) for name, r in named.items()}
    shared = [c for c in next(iter(known.values())) if all(c in own for own in known.values())]
    names = shared[: drawing.MOST_CLASSES] if classes is None else list(map(str, classes))
    if not names or set(names) - set(shared):
        raise InputError(
            f"Choose classes that every result has: {listing(shared) or 'there are none'}."
        )
    pairs = zip(known.items(), named.values(), strict=True)
    return {name: (r, list(map(own.index, names))) for (name, own), r in pairs}, names
