"""What the report of an inspection says first."""

import pandas as pd

from freq_shortcuts.auditing.inspection.inspection import Inspected
from freq_shortcuts.auditing.verdicts.advice import data_advice
from freq_shortcuts.images.confounds import MENDED
from freq_shortcuts.report.summary import Summary, reasons_of, some_classes


def inspection_summary(found: Inspected) -> Summary:
    """Return the headline, the reasons and the next steps."""
    verdicts, classes, copies = found.verdicts, len(found.verdicts), found.copies
    flagged, unsure = (verdicts[verdicts["verdict"] == v] for v in ("confounded", "inconclusive"))
    steps = data_advice(pd.concat([flagged, unsure]), found.columns)
    for column, harm in (("class", "one of the labels is wrong"), ("split", "flatters the test")):
        if count := (copies[column] != copies[f"other_{column}"]).sum():
            steps.append(
                f"Remove the copies in copies.csv: {count:,} repeat an image of another {column}, "
                f"{'so' if column == 'class' else 'which'} {harm}."
            )
    shifts = [row for row in found.differences.to_dict("records") if row["verdict"] == "differs"]
    steps += [
        f"The split `{row['split']}` wasn't made as `{row['against']}` was. {row['sentence']} "
        "Unless you mean to test a shift, make both by the same steps."
        for row in shifts
    ]
    if len(flagged):
        lead = (
            f"{some_classes(flagged, classes, 'class')} can be told apart by how their pictures "
            "were made. A model may learn that in place of what they show, and fail elsewhere."
        )
        return Summary(
            "stop",
            "Mend this data before training",
            lead,
            reasons_of(flagged[~flagged["mirrored"]], classes),
            steps,
        )
    if len(unsure):
        if (found.files["cause"] == MENDED).any():
            steps.append("Collect some images of each class from the other classes' sources.")
        lead = (
            f"{some_classes(unsure, classes, 'class')} may differ in how their pictures were made."
        )
        steps.append("Check whether these classes have a source of their own, and audit the model.")
        return Summary(
            "unsure", "This data needs a closer look", lead, reasons_of(unsure, classes), steps
        )
    lead = f"None of the {classes} classes can be told apart by how its pictures were made."
    steps.append("Train, and then audit the model: it may find a cue that is too faint for this.")
    return Summary(
        "unsure" if len(copies) or shifts else "go",
        "No class has a trace of its own",
        lead,
        [],
        steps,
    )
