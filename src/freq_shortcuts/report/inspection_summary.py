"""What the report of an inspection says first."""

import pandas as pd

from freq_shortcuts.auditing.inspection.inspection import Inspected
from freq_shortcuts.auditing.verdicts.advice import data_advice
from freq_shortcuts.images.confounds import MENDED
from freq_shortcuts.report.summary import Summary, reasons_of, some_classes

# For each column in which two copies of an image may differ, the harm that it does.
_HARM_OF_COPIES = {"class": "so one of the labels is wrong", "split": "which flatters the test"}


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
            f"{classes} can be told apart by how their pictures were made. "
            "A model may learn that in place of what they show, and fail elsewhere."
        )
        reasons = reasons_of(confounded[~confounded["mirrored"]], class_count)
        return Summary("stop", "Mend this data before training", lead, reasons, steps)

    if len(inconclusive):
        if (found.files["cause"] == MENDED).any():
            steps.append("Collect some images of each class from the other classes' sources.")
        steps.append("Check whether these classes have a source of their own, and audit the model.")
        classes = some_classes(inconclusive, class_count, "class")
        lead = f"{classes} may differ in how their pictures were made."
        reasons = reasons_of(inconclusive, class_count)
        return Summary("unsure", "This data needs a closer look", lead, reasons, steps)

    status = "unsure" if len(found.copies) or split_steps else "go"
    lead = f"None of the {class_count} classes can be told apart by how its pictures were made."
    steps.append("Train, and then audit the model: it may find a cue that is too faint for this.")
    return Summary(status, "No class has a trace of its own", lead, [], steps)


def _steps_for_copies(copies: pd.DataFrame) -> list[str]:
    """Return a step for any images that recur in another class, and one for another split."""
    steps = []
    for column, harm in _HARM_OF_COPIES.items():
        count = (copies[column] != copies[f"other_{column}"]).sum()
        if count:
            steps.append(
                f"Remove the copies in copies.csv: {count:,} repeat an image of another {column}, "
                f"{harm}."
            )
    return steps


def _steps_for_splits(differences: pd.DataFrame) -> list[str]:
    """Return a step for each split whose images were made otherwise than another split's."""
    return [
        f"The split `{row['split']}` wasn't made as `{row['against']}` was. {row['sentence']} "
        "Unless you mean to test a shift, make both by the same steps."
        for row in differences.to_dict("records")
        if row["verdict"] == "differs"
    ]
