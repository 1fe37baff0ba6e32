"""Whether a second model has fixed the shortcuts of a first."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.findings import Kind, findings_of
from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.shifted.gain import true_gain
from freq_shortcuts.auditing.verdicts.limits import UNNAMED
from freq_shortcuts.auditing.verdicts.wording import quoted_names, to_collect
from freq_shortcuts.shift.outcome import FEWEST_LABELS
from freq_shortcuts.utils.limits import A_COLLAPSE, HARMLESS_DROP, ROUNDING
from freq_shortcuts.utils.statistics import Estimate
from freq_shortcuts.utils.tables import to_nfc

_A_LOSS = 0.05  # of the expected accuracy
_MOST_LEFT = 0.5  # of a class's severity, for its shortcut to count as gone
_LABEL_MORE = (
    "Open `label.html` beside the new model's audit, and label its images. Then run the same "
    "command, with the saved list as the deployment images."
)
_CORRECT_THE_GUESSES = (
    "Don't use the new model. Many of the labels that it was trained on may be wrong, so label the "
    "images on `label.html` beside the first model's audit, and run the same command with the "
    "saved list."
)
# The findings that more labels on the deployment images can settle.
_SETTLED_BY_LABELS = (Kind.SHIFT, Kind.EDITS, Kind.SOURCES, Kind.FILES)


@dataclass(frozen=True)
class Proof:
    """Whether a fix is proven.

    Attributes:
        outcome: `fixed`, `not fixed`, `worse` or `unproven`.
        why: in a sentence.
        next_step: in a sentence.
        change: of the expected accuracy, where both results have one.
        needless: whether the first model had nothing to fix, and the last passes and is no worse.
        gain: of the accuracy on shifted images that the first model failed on, by true labels.
    """

    outcome: str
    why: str
    next_step: str
    change: Estimate | None = None
    needless: bool = False
    gain: Estimate | None = None

    @property
    def reasons(self) -> str:
        shown = self.gain or self.change
        if not shown:
            return self.why
        subject = "The estimated accuracy without the shortcut"
        if self.gain:
            subject = "On the deployment images that both models were tested on, the accuracy"
        value, low, high = (f"{100 * share:+.0f}" for share in vars(shown).values())
        return f"{self.why} {subject} changes by {value} points ({low} to {high})."


def proof_of(before: AuditResult, after: AuditResult) -> Proof:
    """Return whether the model of `after` has fixed what `before` found.

    It is `fixed` only if `after` passes the gate, and has cleared each failure on evidence that is
    as good as that which showed it. Labels that a model has guessed prove nothing.
    """
    change = _change(before, after)
    if not (before.shift and before.shift.fails_somewhere and after.shift):
        return _proof(before, after, change)
    if proof := _collapse_on_the_test_images(before, after):
        return proof
    if not after.shift.is_measured and after.shift.n_labelled < FEWEST_LABELS:
        why = (
            "Model-labelled images can't prove a fix. That takes true labels on at least "
            f"{FEWEST_LABELS} deployment images that the new model was not trained on, and there "
            f"are {after.shift.n_labelled}."
        )
        return Proof("unproven", why, _LABEL_MORE)
    gain = true_gain(before.shift, after.shift)
    if gain is None and not after.shift.is_measured:
        why = "The two audits have no deployment image in common, and most of them have no label."
        return Proof("unproven", why, "Audit both models on the same deployment images.")
    proof = replace(_proof(before, after, gain or change), change=change, gain=gain)
    if (
        proof.outcome in ("worse", "not fixed")
        and _can_label(after)
        and after.shift.fails_somewhere
    ):
        return replace(proof, next_step=_CORRECT_THE_GUESSES)
    return proof


def _proof(before: AuditResult, after: AuditResult, change: Estimate | None) -> Proof:
    """Return the proof, in which `change` is that of the accuracy that matters."""
    flagged = _flagged(before)
    has_failed = before.shift is not None and before.shift.fails_somewhere
    for test in (_worse, _not_fixed):
        if proof := test(before, after, change):
            return proof
    if before.earlier or after.earlier or change is None:
        needless = flagged.empty and not has_failed and after.passes
        why = "One result is from a release before 0.3.0, whose tests were different."
        return Proof("unproven", why, "Audit that model again.", change, needless)
    if not after.passes:
        why = "The new model's audit can neither confirm nor rule out a problem."
        if after.shift and {finding.kind for finding in after.gate} == {Kind.SHIFT}:
            why = (
                f"The new model may work on the deployment images, but {after.shift.n_labelled:,} "
                "true labels are too few to be sure."
            )
        step = "Settle what its report asks for, and audit it again."
        if _can_label(after) and all(finding.kind in _SETTLED_BY_LABELS for finding in after.gate):
            step = _LABEL_MORE
        return Proof("unproven", why, step, change)
    if flagged.empty and not has_failed:
        why = "The first model had no confirmed shortcut, so there is no fix to prove."
        return Proof("unproven", why, "Choose between them by their accuracy.", change, True)
    for test in (_not_tested_alike, _no_clear_gain):
        if proof := test(before, after, change):
            return proof
    why = "The new model works on the deployment images."
    if len(flagged):
        why = f"The model no longer uses the shortcut of {quoted_names(flagged.index)}."
    step = "Use the new model."
    if after.shift is None:
        step = "Use the new model, and test it on images from where it will run."
    return Proof("fixed", why, step, change)


def _can_label(result: AuditResult) -> bool:
    return result.shift is not None and not result.shift.is_measured


def _collapse_on_the_test_images(before: AuditResult, after: AuditResult) -> Proof | None:
    """A model that gives up a shortcut does lose accuracy on test images that hold it."""
    old = before.test_accuracy
    new = after.test_accuracy
    may_have_shortcut = (before.verdicts["verdict"] != "none").any()
    limit = A_COLLAPSE if may_have_shortcut else HARMLESS_DROP
    has_fallen = old.value - new.value > limit + ROUNDING and new.high < old.low
    if not has_fallen:
        return None
    why = f"Its accuracy on the test images has fallen from {old} to {new}."
    return Proof("worse", why, "Keep the earlier model.")


def _change(before: AuditResult, after: AuditResult) -> Estimate | None:
    """Return the change of the expected accuracy, with Newcombe's interval."""
    old = before.expected_accuracy
    new = after.expected_accuracy
    if before.earlier or after.earlier or not (old and new):
        return None
    step = new.value - old.value
    below = np.hypot(new.value - new.low, old.high - old.value)
    above = np.hypot(new.high - new.value, old.value - old.low)
    return Estimate(step, float(step - below), float(step + above))


def _by_name(result: AuditResult) -> pd.DataFrame:
    verdicts = by_urgency(result.verdicts)
    return verdicts.set_axis(verdicts["class"].map(to_nfc).tolist())


def _flagged(result: AuditResult) -> pd.DataFrame:
    """Return the classes with a shortcut that the user has not accepted, by name."""
    rows = _by_name(result)
    accepted = {finding.identity for finding in result.accepted}
    names = [
        f.class_name for f in findings_of(result) if f.confirmed and f.identity not in accepted
    ]
    return rows[(rows["verdict"] == "shortcut") & rows.index.isin(names)]


def _shortcuts_left(before: AuditResult, after: AuditResult) -> pd.DataFrame:
    """Return the new model's shortcuts. Accepting one that was to be fixed doesn't fix it."""
    rows = _by_name(after)
    counted = rows.index.isin([*_flagged(before).index, *_flagged(after).index])
    return rows[(rows["verdict"] == "shortcut") & counted]


def _worse(before: AuditResult, after: AuditResult, change: Estimate | None) -> Proof | None:
    is_less_accurate = change is not None and (change.high < 0 or change.value <= -_A_LOSS)
    if not (is_less_accurate or (before.passes and after.status == "stop")):
        return None
    left = _shortcuts_left(before, after)
    if len(left):
        why = f"It has a shortcut for {quoted_names(left.index)}."
    else:
        why = "It is less accurate."
    return Proof("worse", why, "Keep the earlier model.", change)


def _not_fixed(before: AuditResult, after: AuditResult, change: Estimate | None) -> Proof | None:
    left = _shortcuts_left(before, after)
    has_open_shortcut = len(left) and (len(_flagged(before)) or not after.passes)
    if has_open_shortcut:
        more = "more images from the missing sources"
        if not (left["reason"] == "sources").any():
            more = to_collect(after.class_names, int(left["label"].iloc[0]))
        why = f"The new model has a shortcut for {quoted_names(left.index)}."
        return Proof("not fixed", why, f"Add {more}, and mitigate again.", change)
    if after.status == "stop":
        why = "The new model has no shortcut, but it is still not accurate enough."
        step = "Add images like those that it fails on to the training set, and train again."
        return Proof("not fixed", why, step, change)
    return None


def _not_tested_alike(
    before: AuditResult, after: AuditResult, change: Estimate | None
) -> Proof | None:
    """A model can learn to ignore our edits and still go by the source.

    So where a cause has no name, or a failure was measured, only a second source can prove a fix.
    """
    flagged = _flagged(before)
    rows = _by_name(after).reindex(flagged.index)
    missing = _by_name(before).index.difference(_by_name(after).index)
    fingerprints = {result.provenance.weights_fingerprint for result in (before, after)}
    had_shifted_images = before.shift is not None and (
        before.shift.outcome != "holds" or before.shift.fails_somewhere
    )
    was_measured = flagged["reason"].isin(("sources", "model_labelled"))
    needs_a_source = flagged["cause"].isin(UNNAMED) | was_measured
    unmeasured = rows[needs_a_source & (rows["reason"] != "sources")]
    if len(missing):
        why = f"The second audit lacks {quoted_names(missing)}."
        step = "Audit the new model on every class of the first audit."
    elif len(fingerprints) == 1 and None not in fingerprints:
        why = "Both audits are of the same model, so only the images have changed."
        step = "Train the model again, and audit the new one."
    elif len(unmeasured):
        names = quoted_names(unmeasured.index)
        why = f"No shortcut shows any more, but the images of {names} have only one source."
        label = int(unmeasured["label"].iloc[0])
        step = f"Add {to_collect(after.class_names, label)}, and audit again."
        if _can_label(after):
            why = (
                f"No shortcut shows any more, but too few deployment images of {names} have a "
                "label."
            )
            step = _LABEL_MORE
    elif had_shifted_images and after.shift is None:
        why = "The first model failed on deployment images, and the new one was not tested on any."
        step = "Audit it with deployment images that it was not trained on."
    else:
        return None
    return Proof("unproven", why, step, change)


def _no_clear_gain(
    before: AuditResult, after: AuditResult, change: Estimate | None
) -> Proof | None:
    flagged = _flagged(before)
    rows = _by_name(after).reindex(flagged.index)
    effect = rows["source_lost"].where(rows["reason"] == "sources", rows["by_detail"])
    is_gone = (rows["verdict"] == "none") & (effect <= _MOST_LEFT * flagged["severity"] + ROUNDING)
    if flagged.empty:
        if change is not None and change.low > 0:
            return None
        why = "The new model passes the gate, but no clear gain over the first one is shown."
        step = _LABEL_MORE if _can_label(after) else "Audit both models on more deployment images."
        return Proof("unproven", why, step, change)
    if change is not None and change.value >= 0 and is_gone.all():
        return None
    why = f"No shortcut is found for {quoted_names(flagged.index)} now, but no clear gain is shown."
    return Proof("unproven", why, "Audit both models on more images.", change)
