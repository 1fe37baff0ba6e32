"""What the report of an inspection says first."""

import pandas as pd

from freq_shortcuts.auditing.inspection.inspection import Inspected
from freq_shortcuts.auditing.verdicts.advice import data_advice
from freq_shortcuts.images.confounds import MENDED
from freq_shortcuts.report.summary import Summary, reasons_of, some_classes
from freq_shortcuts.report.words import counted

# For each column in which two copies of an image may differ, the harm that it does.
_HARM_OF_COPIES = {
    "class": "so one of the labels is wrong",
    "split": "which inflates the test accuracy",
}


def inspection_summary(found: Inspected) -> Summary:
    """Return the headline, the reasons and the next steps of an inspection."""
    verdicts = found.verdicts
    class_count = len(verdicts)
    confounded = verdicts[verdicts["verdict"] == "confounded"]
    inconclusive = verdicts[verdicts["verdict"] == "inconclusive"]
    split_steps = _steps_for_splits(found.differences)
    steps = [
        *data_advice(pd.concat([confounded, inconclusive]), found.columns),
        *_steps_for_copies(found.copies),
        *split_steps,
    ]

    if len(confounded):
        classes = some_classes(confounded, class_count, "class")
        lead = (
            f"{classes} can be told apart by how the images were captured or processed. "
            "A model may learn that shortcut instead of what the images show, and then fail in "
            "deployment."
        )
        reasons = reasons_of(confounded[~confounded["mirrored"]], class_count)
        return Summary("stop", "Fix this data before training", lead, reasons, steps)

    if len(inconclusive):
        if (found.files["cause"] == MENDED).any():
            steps.append("Collect some images of each class from the other classes' sources.")
        steps.append(
            "Check whether these classes come from a different source than the others, such as "
            "another camera or site. Then train a model, and audit it."
        )
        classes = some_classes(inconclusive, class_count, "class")
        lead = f"{classes} may differ from the rest in how the images were captured or processed."
        reasons = reasons_of(inconclusive, class_count)
        return Summary("unsure", "This data may hold a shortcut", lead, reasons, steps)

    status = "unsure" if len(found.copies) or split_steps else "go"
    lead = (
        f"None of the {class_count} classes can be told apart by how its images were captured or "
        "processed."
    )
    if len(found.copies):
        lead += " But some images are copies of others, in another class or split."
    if split_steps:
        lead += " The splits do differ in that way."
    steps.append(
        "Train a model, and audit it. It may learn a shortcut that is too faint to see here."
    )
    return Summary(status, "No confounded class found", lead, [], steps)


def _steps_for_copies(copies: pd.DataFrame) -> list[str]:
    """Return a step for any images that recur in another class, and one for another split."""
    steps = []
    for column, harm in _HARM_OF_COPIES.items():
        count = (copies[column] != copies[f"other_{column}"]).sum()
        if count:
            repeats = counted(count, "image repeats", "images repeat")
            steps.append(
                f"Remove the copies in copies.csv: {repeats} one of another {column}, {harm}."
            )
    return steps


def _steps_for_splits(differences: pd.DataFrame) -> list[str]:
    """Return a step for each split whose images were made otherwise than another split's."""
    return [
        f"The split `{row['split']}` was captured or processed differently from "
        f"`{row['against']}`. {row['sentence']} Unless you mean to test a shift, prepare both in "
        "the same way."
        for row in differences.to_dict("records")
        if row["verdict"] == "differs"
    ]
