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
from freq_shortcuts.training.mitigation_settings import RemedyName
from freq_shortcuts.training.remedies import DfmX, Erase, Exchange, Remedy, Scatter, Swap
from freq_shortcuts.utils.errors import InputError, NothingToDo, listing
from freq_shortcuts.utils.tables import to_nfc

# By name, the steps of an `Exchange`. Each maps images and their donors to new images.
Steps = dict[str, Callable[[Tensor, Tensor], Tensor]]
_DFM_TOP = 0.05  # DFM-X gets the audit's DFMs whose size is nearest to this share of frequencies
_SHARE_COMPRESSED = 0.6  # of the images; a model that met only compressed ones would fail on others
_DETAIL_STEPS: Steps = {"sharpness": exchanges.sharpness, "detail": exchanges.detail}
_TONE_STEPS: Steps = {"tone": exchanges.tone}


def remedy_for(
    result: AuditResult | str | os.PathLike[str],
    name: RemedyName = "erase",
    share: float | None = None,
    classes: Sequence[str] | None = None,
) -> Remedy:
    """Return a transform for training, made from what an audit found. See docs/mitigation.md.

    Args:
        result: an audit, or its folder.
        name: `erase` to train from the start, `scatter` to fine-tune, or `dfm_x`.
        share: the chance that it changes an image; by default, the remedy's own.
        classes: which to treat; by default, those with a shortcut. `dfm_x` treats all.

    Examples:
        >>> import torch
        >>> import freq_shortcuts as fs
        >>> labels = torch.arange(2).repeat(4)
        >>> images = torch.rand(8, 1, 8, 8) + labels.view(-1, 1, 1, 1)
        >>> def model(x):
        ...     return x.mean((1, 2, 3))[:, None] - 1
        >>> result = fs.audit(model, images, labels, paper=False, quiet=True)
        >>> remedy = fs.remedy_for(result, classes=["1"])
        >>> remedy(images, labels).shape  # apply it to each batch in training
        torch.Size([8, 1, 8, 8])
    """
    if isinstance(result, str | os.PathLike):
        result = AuditResult.load(result)
    options = {} if share is None else {"share": share}
    if name == "dfm_x":
        return DfmX(_dfms(result), **options)
    if name not in get_args(RemedyName):
        raise InputError(f"The remedy '{name}' is unknown. Use {listing(get_args(RemedyName))}.")
    treated = _labels_to_treat(result, classes)
    differences = {label: _difference(result, label) for label in treated}

    # A pattern or a band is treated at its frequencies, and any other difference by an exchange.
    masks = result.marks | result.earlier.get("tested_masks", False)
    at_frequencies = [
        label
        for label in treated
        if differences[label].cause in ("pattern", "band") and masks[label].any()
    ]
    exchanged = {label: differences[label] for label in treated if label not in at_frequencies}
    if at_frequencies and len(result.verdicts) == 2:
        exchanged = {}  # the two classes have one difference, and it is treated already
    if exchanged and classes is None:
        exchanged |= _named_traces(result)  # a model that loses its shortcut would turn to these
    steps = _exchange_steps(result, exchanged, name)
    frequency_remedy = None
    if at_frequencies:
        frequency_remedy = _frequency_remedy(result, masks, at_frequencies, name, options)
    if not steps:
        assert frequency_remedy
        return frequency_remedy
    chance = 1.0 if share is None else share
    return Exchange(steps, list(exchanged.values()), chance, frequency_remedy)


def _dfms(result: AuditResult) -> Tensor:
    """Return bool `[K, H, W]`: the audit's dominant frequency maps of the size that DFM-X uses."""
    dfms_by_top = result.masks.get("dfm")
    if not dfms_by_top:
        raise InputError("dfm_x needs the paper's measures. Audit again without paper=False.")
    nearest_top = min(dfms_by_top, key=lambda top: abs(top - _DFM_TOP))
    return dfms_by_top[nearest_top]


def _labels_to_treat(result: AuditResult, classes: Sequence[str] | None) -> list[int]:
    """Return the labels of the named `classes`, or by default of those that have a shortcut.

    Two classes have one difference, so both are treated if either is. If there is none to treat,
    `NothingToDo` is raised.
    """
    if classes is None:
        is_treated = result.verdicts["verdict"] == "shortcut"
    else:
        names = result.verdicts["class"].map(to_nfc)
        unknown = sorted(set(map(to_nfc, classes)) - set(names))
        if unknown:
            raise InputError(f"The audit has no class {listing(unknown)}. Use {listing(names)}.")
        is_treated = names.isin(list(map(to_nfc, classes)))
    if not is_treated.any():
        unsolved = "" if result.passes else " The model still doesn't pass the gate."
        if result.shift and result.shift.outcome == "unsettled":
            unsolved += (
                " Whether it fails on the deployment images is unsettled, so label more of them."
            )
        raise NothingToDo(
            f"No class has a shortcut, so there is nothing to mitigate.{unsolved} To treat some "
            "classes all the same, name them in mitigation.classes.",
            result,
        )
    if len(result.verdicts) == 2:
        return [0, 1]
    return result.verdicts["label"][is_treated].tolist()


def _difference(result: AuditResult, label: int) -> Difference:
    """Return how a class differs from the rest, or a stand-in if the result doesn't describe that.

    Results of the formats 1 and 2 give only the cause, and the place of an overlay.
    """
    old_trace = result.earlier.get("traces", {}).get(label, {})
    region = old_trace.get("place", {}).get("region")
    stand_in = Difference(result.verdicts["cause"][label], "", region=region)
    return result.differences.get(label, stand_in)


def _named_traces(result: AuditResult) -> dict[int, Difference]:
    """Return, by label, the differences that are a named trace which no subject would have."""
    return {
        label: difference
        for label, difference in result.differences.items()
        if difference.named and difference.cause not in UNNAMED
    }


def _exchange_steps(result: AuditResult, differences: dict[int, Difference], name: str) -> Steps:
    """Return the steps that treat all these `differences`, for the remedy `name`.

    Compression comes last, since a later change of contrast would show in it.
    """
    verdicts = result.verdicts.to_dict("records")
    compression_last = sorted(
        differences, key=lambda label: _is_compression(differences[label], result.levels)
    )
    steps: Steps = {}
    for label in compression_last:
        steps |= _steps_for(differences[label], verdicts[label], result.levels, name)
    return steps


def _steps_for(
    difference: Difference, verdict: Mapping[Any, Any], levels: Levels | None, name: str
) -> Steps:
    """Return the steps after which one class's `difference` no longer predicts the label.

    Args:
        difference: how the class differs from the rest.
        verdict: the class's row of the audit's verdicts.
        levels: black and white in the model's inputs, if the audit has them.
        name: the remedy. `scatter` puts a user's cue on images, and `erase` takes it off.
    """
    cue = difference.cue
    if isinstance(cue, dict):  # its type was unknown when the audit was loaded
        raise InputError(f"The audit holds a {cue['type']}. Import its module, and load it again.")
    if cue:
        step = cue.put_on if name == "scatter" else partial(_take_off, cue)
        return {cue.describe(): step}
    if difference.region is not None:
        exchange_region = partial(exchanges.place, region=difference.region)
        return {f"the mark of {verdict['class']}": exchange_region}
    if _is_compression(difference, levels):
        # An exchange would leave some of JPEG's blocks, so images of every class are compressed.
        assert difference.named and levels
        return {difference.named.describe(): partial(_compress_some, difference.named, levels)}
    if difference.cause == "overlay":
        return {"surround": exchanges.surround}
    if difference.named:
        return _TONE_STEPS if difference.cause == "tone" else _DETAIL_STEPS
    # With no named trace, the detail is always exchanged, and the tone too if that stands out.
    if difference.cause == "tone" or verdict["tone_gap"] >= Thresholds().far:
        return _DETAIL_STEPS | _TONE_STEPS
    return _DETAIL_STEPS


def _is_compression(difference: Difference, levels: Levels | None) -> bool:
    """Return whether the class has JPEG's trace, at a quality that can be applied to the others."""
    trace = difference.named
    return bool(trace and levels and difference.cause == "jpeg" and trace.has)


def _take_off(cue: Cue, images: Tensor, _: Tensor) -> Tensor:
    """Return the `images` without the user's `cue`. This step has no use for their donors."""
    return cue.take_off(images)


def _compress_some(compress: NamedEdit, levels: Levels, images: Tensor, _: Tensor) -> Tensor:
    """Return the `images` with a random share compressed. This step has no use for their donors."""
    is_chosen = (torch.rand(len(images), 1, 1, 1) < _SHARE_COMPRESSED).to(images.device)
    compressed = levels.inputs(compress(levels.pixels(images))).to(images)
    return torch.where(is_chosen, compressed, images)


def _frequency_remedy(
    result: AuditResult, masks: Tensor, labels: list[int], name: str, options: dict[str, float]
) -> Remedy:
    """Return the remedy for the classes `labels`, whose differences lie at known frequencies.

    A pattern that the audit has in full is erased or scattered, as `name` says. For any other
    class, the content of its entry in `masks [K, H, W]` is swapped between images. `options` are
    the remedies' keyword arguments.
    """
    patterns = [result.patterns[label] for label in labels if label in result.patterns]
    without_pattern = [label for label in labels if label not in result.patterns]
    if not patterns:
        return Swap(masks[without_pattern], **options)
    swap = Swap(masks[without_pattern], **options) if without_pattern else None
    pattern_remedy = Erase if name == "erase" else Scatter
    return pattern_remedy(patterns, rest=swap, **options)
