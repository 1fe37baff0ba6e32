"""What a report says about the shifted images, in sentences."""

import pandas as pd

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.shifted.result import Shift
from freq_shortcuts.auditing.verdicts.wording import quoted, quoted_names
from freq_shortcuts.shift.outcome import FEWEST_LABELS
from freq_shortcuts.utils.statistics import Estimate

_EXPLAINS = 0.5  # the share of the drop that an edit must cause, for the difference to explain it
_A_FALL = 0.1  # of a class's recall, which is worth a sentence
_MOST_CLASSES = 2  # that get a sentence
_TRAIN = "Train on the shifted images, and have the fix tested: `freq-shortcuts mitigate`."


def accuracy_name(shift: Shift) -> str:
    """Return what the accuracy is called, with the number of images and labels behind it."""
    if shift.is_measured:
        return f"Measured on {shift.n_rated:,} shifted images"
    labels = f"{shift.n_labelled:,} labelled" if shift.n_labelled else "none labelled"
    return f"Estimated on {shift.n_rated:,} shifted images ({labels})"


def shift_lead(shift: Shift) -> str:
    """Return the outcome and the accuracy, and the worst site or period if there are any."""
    verb = "is" if shift.is_measured else "is estimated at"
    accuracy = f"Its accuracy there {verb} {shift.accuracy}"
    points = f"{100 * shift.drop.value:.0f} points"
    match shift.outcome, shift.reason:
        case "holds", _:
            text = f"The model holds on the shifted images. {accuracy}."
        case "fails", "drop":
            text = (
                f"The model fails on the shifted images. {accuracy}, which is {points} less than "
                "the test images predict."
            )
        case "fails", _:
            names = quoted_names(shift.by_class["class"][shift.by_class["collapses"]])
            text = f"The model fails on the shifted images, where its recall collapses for {names}."
            text += f" {accuracy}."
        case _, "reference":
            text = f"Whether the model works on the shifted images is unsettled. {_distrust(shift)}"
        case _:
            doubt = "a class's recall may have collapsed"
            if shift.reason == "drop":
                doubt = "it may be over 10 points less than the test images predict"
            text = f"Whether the model works on the shifted images is unsettled. {accuracy}, and "
            text += f"{doubt}."
    return " ".join(filter(None, [text, _worst_part(shift)]))


def _distrust(shift: Shift) -> str:
    if shift.is_model_labelled:
        return "It was trained on model-labelled images, so only true labels can test it."
    return (
        f"The reference model can't be trusted for these classes: it gets only "
        f"{shift.reference_accuracy:.0%} of the test images right."
    )


def _worst_part(shift: Shift) -> str:
    worst = shift.worst_part
    if worst is None:
        return ""
    accuracy = Estimate(worst["accuracy"], worst["low"], worst["high"])
    fails = ", where the model fails" if worst["outcome"] == "fails" else ""
    return (
        f"By {quoted(shift.part_column)}, the worst of {len(shift.by_part)} is "
        f"{quoted(worst['part'])}{fails}: {accuracy} on {worst['images']:,} images."
    )


def shift_reasons(result: AuditResult) -> list[str]:
    """Return why the model fails or may fail: the classes that fall, and how the images differ."""
    shift = result.shift
    if shift is None or shift.reason == "reference":
        return []
    if shift.outcome == "holds" and not shift.fails_somewhere:
        return []
    texts = [_falls(shift), _difference(shift)]
    if shift.outcome == "fails" and (result.verdicts["verdict"] == "none").all():
        texts.append("No class has a shortcut, so this is a general shift in the images.")
    return list(filter(None, texts))


def _falls(shift: Shift) -> str:
    by_class = shift.by_class.assign(fall=shift.by_class["test_recall"] - shift.by_class["recall"])
    fallen = by_class[by_class["fall"] > _A_FALL]
    worst = fallen.assign(lost=fallen["fall"] * fallen["share"]).nlargest(_MOST_CLASSES, "lost")
    return " ".join(_fall(row) for _, row in worst.iterrows())


def _fall(row: pd.Series) -> str:
    recall = Estimate(row["recall"], row["recall_low"], row["recall_high"])
    text = f"Recall for {quoted(row['class'])} drops from {row['test_recall']:.0%} to {recall}"
    return f"{text}, mostly to {quoted(row['taken_by'])}." if row["taken_by"] else f"{text}."


def _difference(shift: Shift) -> str:
    cause = shift.cause
    if cause is None or cause.drop is None:
        return ""
    differs = "The spectrum of the shifted images differs little from that of the test images."
    if cause.words:
        differs = f"The shifted images {cause.words} the test images."
    drop = shift.failing_parts["drop"].max() if shift.outcome == "holds" else shift.drop.value
    if drop <= 0:
        return differs
    low, high = (f"{100 * end:.0f}" for end in (cause.drop.low, cause.drop.high))
    explains = cause.drop.low > 0 and cause.drop.value >= _EXPLAINS * drop
    return (
        f"{differs} Test images that are edited to match lose {100 * cause.drop.value:.0f} points "
        f"of accuracy ({low} to {high}), so that difference "
        f"{'explains much of' if explains else 'does not explain'} the drop."
    )


def shift_steps(shift: Shift | None) -> list[str]:
    """Return what to do next about the shifted images."""
    if shift is None:
        return []
    steps = [_TRAIN] if shift.fails_somewhere else []
    if shift.outcome == "holds":
        return steps
    if len(shift.to_label):
        steps.append(_labelling_step(shift))
    elif shift.outcome == "unsettled":
        steps.append("Add more shifted images, to settle whether the model works on them.")
    if shift.reason == "reference" and not shift.is_model_labelled:
        steps.append("Or name a reference model from your own field, with --reference-model.")
    return steps


def _labelling_step(shift: Shift) -> str:
    purpose = "narrow the estimate" if shift.outcome == "fails" else "settle it"
    if shift.reason == "reference":
        purpose += f" (at least {FEWEST_LABELS} labels are needed)"
    if len(shift.listed):
        return (
            f"To {purpose}, open `label.html` beside this report and label its "
            f"{len(shift.to_label)} images. Give the list that it saves as --shifted-images."
        )
    return (
        f"To {purpose}, label the {len(shift.to_label)} images that `to_label.csv` numbers from 0, "
        "and give all the shifted images again with those labels."
    )


def shift_notes(shift: Shift | None) -> list[str]:
    """Return facts about the shifted images that a reader should know."""
    if shift is None or shift.images.empty:
        return []
    unfamiliar = int(shift.images["unfamiliar"].sum())
    if not unfamiliar:
        return []
    return [
        f"{unfamiliar:,} of {shift.n_rated:,} shifted images resemble no known class. The estimate "
        "takes each for the class that it is nearest to."
    ]
