"""What a report says about the deployment images, in sentences."""

import numpy as np
import pandas as pd

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.shifted.features import count_reference_images
from freq_shortcuts.auditing.shifted.result import Shift
from freq_shortcuts.auditing.verdicts.wording import quoted, quoted_names
from freq_shortcuts.report.words import SHIFTED_SETTING, counted, in_points
from freq_shortcuts.shift.outcome import FEWEST_LABELS
from freq_shortcuts.utils.statistics import Estimate

OUTCOMES = {
    "holds": "The model works on the deployment images.",
    "fails": "The model fails on the deployment images.",
    "unsettled": "It is not yet clear whether the model works on the deployment images.",
}
_EXPLAINS = 0.5  # the share of the drop that an edit must cause, for the difference to explain it
_A_FALL = 0.1  # of a class's recall, which is worth a sentence
_MOST_CLASSES = 2  # that get a sentence


def accuracy_name(shift: Shift) -> str:
    """Return what the accuracy is called, with the number of images and labels behind it."""
    images = counted(shift.n_rated, "deployment image")
    if shift.is_measured:
        return f"Measured on {images}"
    labels = f"{shift.n_labelled:,} labelled" if shift.n_labelled else "none labelled"
    return f"Estimated on {images} ({labels})"


def shift_lead(shift: Shift, test_recall: pd.DataFrame) -> str:
    """Return the outcome and the accuracy, and the worst site or period if there are any."""
    verb = "is" if shift.is_measured else "is estimated at"
    accuracy = f"Its accuracy there {verb} {shift.accuracy}"
    points = counted(round(100 * shift.drop.value), "point")
    match shift.outcome, shift.reason:
        case "holds", _:
            text = f"{OUTCOMES['holds']} {accuracy}."
        case "fails", "drop":
            text = (
                f"{OUTCOMES['fails']} {accuracy}, which is {points} below "
                "what its test results predict."
            )
        case "fails", _:
            names = quoted_names(shift.by_class["class"][shift.by_class["collapses"]])
            text = (
                f"The model fails on the deployment images, where its recall collapses for "
                f"{names}. {accuracy}."
            )
        case _, "reference":
            text = f"{OUTCOMES['unsettled']} {_distrust(shift, test_recall)}"
        case _:
            doubt = "a class's recall may have collapsed"
            if shift.reason == "drop":
                doubt = "it may be over 10 points below what its test results predict"
            text = f"{OUTCOMES['unsettled']} {accuracy}, and {doubt}."
    return " ".join(filter(None, [text, _worst_part(shift)]))


def _distrust(shift: Shift, test_recall: pd.DataFrame) -> str:
    if shift.is_model_labelled:
        return (
            "It was trained on labels that another model guessed, so only true labels can test it."
        )
    return (
        "The reference model, which guesses the missing labels, can't be trusted for these "
        f"classes: its balanced accuracy is only {shift.reference_accuracy:.0%} on "
        f"{counted(count_reference_images(test_recall), 'test image')}."
    )


def _worst_part(shift: Shift) -> str:
    worst = shift.worst_part
    if worst is None:
        return ""
    accuracy = Estimate(worst["accuracy"], worst["low"], worst["high"])
    fails = ", where the model fails" if worst["outcome"] == "fails" else ""
    return (
        f"Of {counted(len(shift.by_part), 'part')} by {quoted(shift.part_column)}, the worst is "
        f"{quoted(worst['part'])}{fails}: its accuracy is {accuracy} on "
        f"{counted(worst['images'], 'image')}."
    )


def shift_reasons(result: AuditResult) -> list[str]:
    """Return why the model fails or may fail: the classes that fall, and how the images differ."""
    shift = result.shift
    if shift is None or shift.reason == "reference":
        return []
    if shift.outcome == "holds" and not shift.fails_somewhere:
        return []
    texts = [_falls(shift, result.test_recall), _difference(shift)]
    if shift.outcome == "fails" and (result.verdicts["verdict"] == "none").all():
        texts.append("No class has a shortcut, so this is a general shift in the images.")
    return list(filter(None, texts))


def _falls(shift: Shift, test_recall: pd.DataFrame) -> str:
    by_class = shift.by_class.assign(fall=shift.by_class["test_recall"] - shift.by_class["recall"])
    fallen = by_class[by_class["fall"] > _A_FALL]
    worst = fallen.assign(lost=fallen["fall"] * fallen["share"]).nlargest(_MOST_CLASSES, "lost")
    on_test_images = test_recall.set_index("label")
    return " ".join(_fall(row, on_test_images.loc[row["label"]]) for _, row in worst.iterrows())


def _fall(row: pd.Series, test: pd.Series) -> str:
    before = Estimate(test["recall"], test["low"], test["high"])
    recall = Estimate(row["recall"], row["recall_low"], row["recall_high"])
    text = f"Recall for {quoted(row['class'])} drops from {before} to {recall} in deployment."
    if row["taken_by"]:
        text += f" It is most often mistaken for {quoted(row['taken_by'])}."
    return text


def _difference(shift: Shift) -> str:
    cause = shift.cause
    if cause is None or cause.drop is None:
        return ""
    drop = _drop_to_explain(shift, cause.classes)
    explains = drop > 0 and cause.drop.low > 0 and cause.drop.value >= _EXPLAINS * drop
    of_classes = f" of {quoted_names(cause.classes)}" if cause.classes else ""
    if cause.words:
        words = cause.words
    elif explains:
        words = "differ in colour or texture from"
    else:
        words = "differ little in their spectrum from"
    differs = f"The deployment images{of_classes} {words} the test images{of_classes}."
    if drop <= 0:
        return differs
    return (
        f"{differs} When those test images are edited to match, accuracy on them falls by "
        f"{in_points(cause.drop)}, so that difference "
        f"{'explains much of' if explains else 'does not explain'} the drop."
    )


def _drop_to_explain(shift: Shift, classes: tuple[str, ...]) -> float:
    """Return the drop on the images that were compared: of some classes, some parts, or all."""
    if classes:
        rows = shift.by_class[shift.by_class["class"].isin(classes)]
        return float(np.average(rows["test_recall"] - rows["recall"], weights=rows["share"]))
    return shift.failing_parts["drop"].max() if shift.outcome == "holds" else shift.drop.value


def shift_steps(shift: Shift | None) -> list[str]:
    """Return what would settle or narrow the estimate for the deployment images."""
    if shift is None or shift.outcome == "holds":
        return []
    steps = []
    if len(shift.to_label):
        steps.append(_labelling_step(shift))
    elif shift.outcome == "unsettled":
        steps.append("Add more deployment images, to settle whether the model works on them.")
    if shift.reason == "reference" and not shift.is_model_labelled:
        steps.append(
            "Or name a reference model from your own field: `--reference-model`, or with Kedro "
            "`reference_model`."
        )
    return steps


def _labelling_step(shift: Shift) -> str:
    purpose = "narrow the estimate and get a better fix" if shift.outcome == "fails" else "find out"
    if shift.reason == "reference":
        purpose += f" (at least {FEWEST_LABELS} labels are needed)"
    images = counted(len(shift.to_label), "image")
    if len(shift.listed):
        return (
            f"To {purpose}, open `label.html` beside this report and label its "
            f"{images}. Then run again, and give the saved list as {SHIFTED_SETTING}."
        )
    return (
        f"To {purpose}, label the {images} that `to_label.csv` numbers from 0, "
        "and give all the deployment images again with those labels."
    )


def shift_notes(shift: Shift | None) -> list[str]:
    """Return facts about the deployment images that a reader should know."""
    if shift is None or shift.images.empty:
        return []
    unfamiliar = int(shift.images["unfamiliar"].sum())
    if not unfamiliar:
        return []
    verb = "resembles" if unfamiliar == 1 else "resemble"
    return [
        f"{unfamiliar:,} of {shift.n_rated:,} deployment images {verb} no known class. The "
        "estimate counts such an image as the class that it is nearest to."
    ]
