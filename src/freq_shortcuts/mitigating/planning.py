"""The remedy that an audit calls for."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from freq_shortcuts.base.errors import InputError, NothingToDo, listing
from freq_shortcuts.base.tables import composed
from freq_shortcuts.training.remedies import DfmX, Drop, Remedy, Swap
from freq_shortcuts.verdicts.findings import Findings

RemedyName = Literal["swap", "drop", "dfm_x"]
_DFM_TOP = 0.05


def flagged_masks(result: Findings, classes: Sequence[str] | None = None) -> Tensor:
    """`[M, H, W]`: the tested mask of each class with a shortcut, and that class's marks.

    A model often uses only a part of a pattern, and would turn to the rest.
    """
    names = result.verdicts["class"].map(composed)
    chosen = result.verdicts["verdict"] == "shortcut"
    if classes is not None:
        if unknown := sorted(set(map(composed, classes)) - set(names)):
            raise InputError(f"The audit has no class {listing(unknown)}. Use {listing(names)}.")
        chosen = names.isin(list(map(composed, classes)))
    if not chosen.any():
        raise NothingToDo(
            "No class has a shortcut, so there is nothing to mitigate. To treat some all the same, "
            "name them in mitigation.classes."
        )
    return (result.tested_masks | result.marks)[torch.tensor(chosen.tolist())]


def remedy_for(
    result: Findings,
    name: RemedyName = "swap",
    share: float | None = None,
    classes: Sequence[str] | None = None,
) -> Remedy:
    """A transform for training, made from an audit's masks. See docs/mitigation.md.

    Args:
        share: the chance that it changes an image; by default, the remedy's own.
        classes: whose masks `swap` and `drop` use; by default, those with a shortcut.
    """
    options = {} if share is None else {"share": share}
    if name == "dfm_x":
        dfms = result.masks["dfm"]
        return DfmX(dfms[min(dfms, key=lambda top: abs(top - _DFM_TOP))], **options)
    if name not in ("swap", "drop"):
        raise InputError(f"The remedy '{name}' is unknown. Use swap, drop or dfm_x.")
    return (Swap if name == "swap" else Drop)(flagged_masks(result, classes), **options)
