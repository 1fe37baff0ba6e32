"""The remedy that an audit calls for."""

import os
from collections.abc import Sequence
from typing import Literal, get_args

from freq_shortcuts.base.errors import InputError, NothingToDo, listing
from freq_shortcuts.base.tables import composed
from freq_shortcuts.training.remedies import DfmX, Drop, Erase, Remedy, Scatter, Swap
from freq_shortcuts.verdicts.findings import Findings

RemedyName = Literal["erase", "scatter", "swap", "drop", "dfm_x"]
_DFM_TOP = 0.05


def _treated(result: Findings, classes: Sequence[str] | None) -> list[int]:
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
    return result.verdicts["label"][chosen].tolist()


def remedy_for(
    result: Findings | str | os.PathLike[str],
    name: RemedyName = "erase",
    share: float | None = None,
    classes: Sequence[str] | None = None,
) -> Remedy:
    """A transform for training, made from an audit's masks. See docs/mitigation.md.

    Args:
        result: an audit, or its folder.
        name: `erase` to train from the start, `scatter` to fine-tune, or `swap`, `drop` or `dfm_x`.
        share: the chance that it changes an image; by default, the remedy's own.
        classes: which to treat; by default, those with a shortcut. `dfm_x` treats all.
    """
    if isinstance(result, str | os.PathLike):
        result = Findings.load(result)
    options = {} if share is None else {"share": share}
    if name == "dfm_x":
        dfms = result.masks["dfm"]
        return DfmX(dfms[min(dfms, key=lambda top: abs(top - _DFM_TOP))], **options)
    if name not in get_args(RemedyName):
        raise InputError(f"The remedy '{name}' is unknown. Use {listing(get_args(RemedyName))}.")
    labels = _treated(result, classes)
    masks = result.tested_masks | result.marks  # a model would turn to the marks that it ignores
    patterns = [result.patterns[label] for label in labels if label in result.patterns]
    if name in ("erase", "scatter") and patterns:
        rest = [label for label in labels if label not in result.patterns]
        swap = Swap(masks[rest], **options) if rest else None
        return (Erase if name == "erase" else Scatter)(patterns, rest=swap, **options)
    return (Drop if name == "drop" else Swap)(masks[labels], **options)
