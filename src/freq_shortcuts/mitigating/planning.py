"""The remedy that an audit calls for."""

import os
from collections.abc import Sequence
from typing import Literal, get_args

from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.base.errors import InputError, NothingToDo, listing
from freq_shortcuts.base.tables import composed
from freq_shortcuts.cues.cue import Cue
from freq_shortcuts.cues.edits import Edit
from freq_shortcuts.cues.exchanges import (
    Border,
    BroadDetail,
    Combination,
    Detail,
    Envelope,
    Exchange,
    Tone,
)
from freq_shortcuts.training.remedies import (
    DfmX,
    Drop,
    Equalise,
    Erase,
    Neutralise,
    Remedy,
    Scatter,
    Swap,
)
from freq_shortcuts.verdicts.observations import SEARCHED
from freq_shortcuts.verdicts.traces import MIXTURES, NAMING

RemedyName = Literal["erase", "scatter", "swap", "drop", "dfm_x"]
_DFM_TOP = 0.05
_OF_TEXTURE = ("envelope", "notches", "detail", "texture_edit", *MIXTURES)
_EXCHANGES: dict[str, tuple[type[Exchange], ...]] = {
    "texture": (Envelope, Detail),
    "tone": (Tone,),
    "frame": (Border,),
}


def _treated(result: Outcome, classes: Sequence[str] | None) -> list[int]:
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
    result: Outcome | str | os.PathLike[str],
    name: RemedyName = "erase",
    share: float | None = None,
    classes: Sequence[str] | None = None,
) -> Remedy:
    """A transform for training, made from an audit's cues. See docs/mitigation.md.

    Args:
        result: an audit, or its folder.
        name: `erase` to train from the start, `scatter` to fine-tune, or `swap`, `drop` or `dfm_x`.
        share: the chance that it changes an image; by default, the remedy's own.
        classes: which to treat; by default, those with a shortcut. `dfm_x` treats all.
    """
    if isinstance(result, str | os.PathLike):
        result = Outcome.load(result)
    options = {} if share is None else {"share": share}
    if name == "dfm_x":
        if not (dfms := result.masks.get("dfm")):
            raise InputError("dfm_x needs the paper's measures. Audit again without paper=False.")
        return DfmX(dfms[min(dfms, key=lambda top: abs(top - _DFM_TOP))], **options)
    if name not in get_args(RemedyName):
        raise InputError(f"The remedy '{name}' is unknown. Use {listing(get_args(RemedyName))}.")
    treated, verdicts = _treated(result, classes), result.verdicts
    # Beside a trace, a band or a broad mask is only its side effect.
    own_cue = (verdicts["kind"] == SEARCHED) & ~verdicts["cause"].isin(["band", "spectrum"])
    traced = [label for label in treated if label in result.traces and not own_cue[label]]
    partners = [label for label in treated if verdicts["reason"][label] == "other_class"]
    cues = {label: result.cues[label] for label in treated if label not in (*traced, *partners)}
    if partners and not (cues or traced):  # it alone was asked for, and has the other's cue
        return remedy_for(result, name, share)
    found = {label: result.spare_traces.get(label, {}) | result.traces[label] for label in traced}
    found = (result.spare_traces if traced and classes is None else {}) | found
    compressed = {n: edit for n, kinds in found.items() if (edit := _compression(kinds))}
    traces = _exchanges(
        [
            cue
            for label, kinds in found.items()
            for kind, cue in _gentlest(kinds).items()
            if label not in compressed or kind not in _OF_TEXTURE
        ]
    )
    labels = [label for label, cue in cues.items() if cue.frequencies is not None]
    remedy = _for_frequencies(result, labels, name, options) if labels else None
    others = [cue for label, cue in cues.items() if label not in labels]
    if others := others + list({cue.describe(): cue for cue in traces}.values()):
        share = options.get("share", 0.5 if name == "drop" else 1.0)
        remedy = Neutralise(others, name in ("scatter", "swap"), share, remedy)
    if edits := {edit.describe(): edit for edit in compressed.values()}:
        remedy = Equalise(list(edits.values()), options.get("share", 1.0), remedy)
    assert remedy
    return remedy


def _gentlest(kinds: dict[str, Cue]) -> dict[str, Cue]:
    """Medium detail holds much of what is shown, so it is exchanged only as a last resort."""
    alone = len(kinds.keys() & _OF_TEXTURE) == 1
    return {kind: cue for kind, cue in kinds.items() if alone or kind != BroadDetail.kind}


def _compression(kinds: dict[str, Cue]) -> Cue | None:
    """An exchange would leave some of JPEG's blocks, and compressing them all costs little."""
    edit = kinds.get("texture_edit")
    fits = edit and edit.cause == "jpeg" and not edit.lacking and edit.explains >= NAMING
    return edit if fits else None


def _exchanges(confirmed: list[Cue]) -> list[Cue]:
    """A random donor's property tells nothing of the class, whether the trace has a name or not.

    Each finding calls for all the exchanges of its signature, or the model would turn to the rest.
    """
    found: list[Cue] = []
    for cue in confirmed:
        assert isinstance(cue, Exchange | Edit)
        signatures = ("texture", "tone") if cue.kind == "amplitudes" else (cue.gauge.signature,)
        if isinstance(cue, Combination):
            found += _exchanges(list(cue.parts))
        else:
            kinds = (kind for signature in signatures for kind in _EXCHANGES.get(signature, ()))
            found += [kind(cue.gauge) for kind in kinds] or [cue]
            found += [cue] * isinstance(cue, BroadDetail)
    return found


def _for_frequencies(
    result: Outcome, labels: list[int], name: str, options: dict[str, float]
) -> Remedy:
    masks = result.tested_masks | result.marks  # a model would turn to the marks that it ignores
    patterns = [result.patterns[label] for label in labels if label in result.patterns]
    if name in ("erase", "scatter") and patterns:
        rest = [label for label in labels if label not in result.patterns]
        swap = Swap(masks[rest], **options) if rest else None
        return (Erase if name == "erase" else Scatter)(patterns, rest=swap, **options)
    return (Drop if name == "drop" else Swap)(masks[labels], **options)
