"""The remedy that an audit calls for."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, get_args

import torch
from torch import Tensor

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.verdicts.limits import UNNAMED
from freq_shortcuts.auditing.verdicts.thresholds import Thresholds
from freq_shortcuts.edits import exchanges
from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.edits.cues import Cue
from freq_shortcuts.edits.named import NamedEdit
from freq_shortcuts.images.levels import Levels
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.training.balancing import crossed
from freq_shortcuts.training.holding_out import lent
from freq_shortcuts.training.mitigation_settings import MitigationSettings, RemedyName
from freq_shortcuts.training.remedies import DfmX, Erase, Exchange, Remedy, Scatter, Swap
from freq_shortcuts.training.retraining import Treatment
from freq_shortcuts.utils.errors import InputError, NothingToDo, listing
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.tables import to_nfc

Steps = dict[str, Callable[[Tensor, Tensor], Tensor]]
_DFM_TOP = 0.05
_COMPRESSED = 0.6  # of the images; a model that met only compressed ones would fail on others
_OF_DETAIL: Steps = {"sharpness": exchanges.sharpness, "detail": exchanges.detail}


def _treated(result: AuditResult, classes: Sequence[str] | None) -> list[int]:
    names = result.verdicts["class"].map(to_nfc)
    chosen = result.verdicts["verdict"] == "shortcut"
    if classes is not None:
        if unknown := sorted(set(map(to_nfc, classes)) - set(names)):
            raise InputError(f"The audit has no class {listing(unknown)}. Use {listing(names)}.")
        chosen = names.isin(list(map(to_nfc, classes)))
    if not chosen.any():
        unsolved = "" if result.passes else " The model still doesn't pass the gate."
        raise NothingToDo(
            f"No class has a shortcut, so there is nothing to mitigate.{unsolved} To treat some "
            "classes all the same, name them in mitigation.classes.",
            result,
        )
    return result.verdicts["label"][chosen].tolist()


def remedy_for(
    result: AuditResult | str | os.PathLike[str],
    name: RemedyName = "erase",
    share: float | None = None,
    classes: Sequence[str] | None = None,
) -> Remedy:
    """A transform for training, made from what an audit found. See docs/mitigation.md.

    Args:
        result: an audit, or its folder.
        name: `erase` to train from the start, `scatter` to fine-tune, or `dfm_x`.
        share: the chance that it changes an image; by default, the remedy's own.
        classes: which to treat; by default, those with a shortcut. `dfm_x` treats all.
    """
    if isinstance(result, str | os.PathLike):
        result = AuditResult.load(result)
    options = {} if share is None else {"share": share}
    if name == "dfm_x":
        if not (dfms := result.masks.get("dfm")):
            raise InputError("dfm_x needs the paper's measures. Audit again without paper=False.")
        return DfmX(dfms[min(dfms, key=lambda top: abs(top - _DFM_TOP))], **options)
    if name not in get_args(RemedyName):
        raise InputError(f"The remedy '{name}' is unknown. Use {listing(get_args(RemedyName))}.")
    treated, rows = _treated(result, classes), result.verdicts.to_dict("records")
    if len(rows) == 2:  # they have one difference
        treated = [0, 1]
    masks = result.marks | result.earlier.get("tested_masks", False)
    found = {label: _difference(result, label) for label in treated}
    marked = [n for n in treated if found[n].cause in ("pattern", "band") and masks[n].any()]
    if marked and len(rows) == 2:
        found = {}
    found = {label: each for label, each in found.items() if label not in marked}
    if found and classes is None:  # a model that loses its shortcut would turn to these
        found |= {n: d for n, d in result.differences.items() if d.named and d.cause not in UNNAMED}
    steps: Steps = {}
    # Compression comes last, since a later change of contrast would show in it.
    for label in sorted(found, key=lambda label: _is_compression(found[label], result.levels)):
        steps |= _steps(found[label], rows[label], result.levels, name)
    remedy = _for_frequencies(result, masks, marked, name, options) if marked else None
    if not steps:
        assert remedy
        return remedy
    return Exchange(steps, list(found.values()), share or 1.0, remedy)


def _difference(result: AuditResult, label: int) -> Difference:
    """Formats 1 and 2 give only the cause, and the place of an overlay."""
    place = result.earlier.get("traces", {}).get(label, {}).get("place", {})
    plain = Difference(result.verdicts["cause"][label], "", region=place.get("region"))
    return result.differences.get(label, plain)


def _steps(found: Difference, row: Mapping[Any, Any], levels: Levels | None, name: str) -> Steps:
    """An exchange would leave some of JPEG's blocks, so images of every class are compressed."""
    if isinstance(found.cue, dict):
        raise InputError(
            f"The audit holds a {found.cue['type']}. Import its module, and load it again."
        )
    if found.cue:
        swaps = name == "scatter"
        return {found.cue.describe(): found.cue.put_on if swaps else partial(_off, found.cue)}
    if found.region is not None:
        region = found.region
        return {f"the mark of {row['class']}": partial(exchanges.place, region=region)}
    if _is_compression(found, levels):
        assert found.named and levels
        return {found.named.describe(): partial(_applied, found.named, levels)}
    if found.cause == "overlay":
        return {"surround": exchanges.surround}
    toned: Steps = {"tone": exchanges.tone}
    if found.named:
        return toned if found.cause == "tone" else _OF_DETAIL
    return _OF_DETAIL | (
        toned if found.cause == "tone" or row["tone_gap"] >= Thresholds().far else {}
    )


def _is_compression(found: Difference, levels: Levels | None) -> bool:
    """Return whether the class has JPEG's trace, at a quality that can be applied to the others."""
    return bool(found.named and levels and found.cause == "jpeg" and found.named.has)


def _off(cue: Cue, images: Tensor, _: Tensor) -> Tensor:
    return cue.take_off(images)


def _applied(edit: NamedEdit, levels: Levels, images: Tensor, _: Tensor) -> Tensor:
    hit = (torch.rand(len(images), 1, 1, 1) < _COMPRESSED).to(images.device)
    return levels.inputs(edit(levels.pixels(images))).to(images).where(hit, images)


def _for_frequencies(
    result: AuditResult, masks: Tensor, labels: list[int], name: str, options: dict[str, float]
) -> Remedy:
    patterns = [result.patterns[label] for label in labels if label in result.patterns]
    if patterns:
        rest = [label for label in labels if label not in result.patterns]
        swap = Swap(masks[rest], **options) if rest else None
        return (Erase if name == "erase" else Scatter)(patterns, rest=swap, **options)
    return Swap(masks[labels], **options)


def treatment_for(
    result: AuditResult, images: ImageSets, settings: MitigationSettings, seed: int
) -> Treatment:
    """The images to train and test on, and any edits. A second source takes the edits' place."""
    column = result.provenance.settings.source_column
    chosen = settings.remedy != "auto"
    remedy = remedy_for(result, settings.remedy_name, settings.share, settings.classes)
    flagged = result.verdicts[result.verdicts["verdict"] == "shortcut"]
    if not chosen and flagged["reason"].eq("sources").any():
        return Treatment(lent(images, column, seed), None, column)
    if flagged["cause"].isin(UNNAMED).any() and not crossed(images["train"], column).any():
        say(
            "No class has training images from a second source, so the images are edited. That "
            "mends a trace such as JPEG or a blur, but seldom a real difference of source."
        )
    return Treatment(images, remedy, column)
