"""What a report says first, to a reader who knows nothing of the method."""

from dataclasses import dataclass, field

import pandas as pd

from freq_shortcuts.auditing.outcome import Outcome, by_urgency
from freq_shortcuts.base.errors import listing
from freq_shortcuts.inspecting.inspection import Inspected
from freq_shortcuts.verdicts.advice import data_advice, new_data_needed
from freq_shortcuts.verdicts.expectation import Estimate
from freq_shortcuts.verdicts.thresholds import Thresholds
from freq_shortcuts.verdicts.traces import rated

_REASONS = 2
_A_REAL_FALL = 0.1
_NOT_LOOKED_FOR = (
    "Faint traces can be missed, and backgrounds and objects aren't looked for. Test the model on "
    "images from where it will be used."
)


@dataclass(frozen=True)
class Summary:
    """`status` is `stop`, `unsure` or `go`. `accuracies` are by what they are the accuracy on."""

    status: str
    title: str
    lead: str
    reasons: list[str]
    steps: list[str]
    accuracies: dict[str, Estimate] = field(default_factory=dict)


def _names(rows: pd.DataFrame, classes: int, column: str) -> str:
    named = listing((f"`{name}`" for name in rows[column]), 3)
    return f"{len(rows)} of {classes} classes ({named})"


def _reasons(rows: pd.DataFrame, classes: int) -> list[str]:
    """Two classes have one story."""
    told = rows[~rows["sentence"].str.startswith("With two classes")]
    return [
        text if f"`{name}`" in text else f"`{name}`: {text}"
        for name, text in told[["class", "sentence"]].to_numpy()[: _REASONS - (classes == 2)]
    ]


def _mending(rows: pd.DataFrame, found: Outcome | Inspected) -> list[str]:
    total = new_data_needed(rows, found.findings, found.columns)
    return [total] * bool(total) + data_advice(rows, found.columns)


def _with_a_trace(result: Outcome) -> list[int]:
    if result.findings.empty:
        return []
    traces = rated(result.findings, Thresholds(), len(result.verdicts))
    return traces["label"][traces["stands_out"]].tolist()


def audit_summary(result: Outcome) -> Summary:
    verdicts, classes = by_urgency(result.verdicts), len(result.verdicts)
    flagged, unsure = (verdicts[verdicts["verdict"] == v] for v in ("shortcut", "inconclusive"))
    plain, shifted = result.about["accuracy"], result.shifted_accuracy
    found = {
        "On the audited images": Estimate(plain, plain, plain),
        "Expected where no cue goes with a class": result.expected_accuracy,
        "Measured on your shifted images": shifted,
    }
    accuracies = {name: estimate for name, estimate in found.items() if estimate}
    if len(flagged):
        lead = (
            f"For {_names(flagged, classes, 'display_name')} it uses a shortcut: a cue in how the "
            "pictures were made, and not what they show."
        )
        steps = _mending(flagged, result)
        steps.append(
            "Until the data is mended, train with a remedy that unties the cue from the class "
            "(`freq-shortcuts mitigate`), and audit again."
        )
        reasons = _reasons(flagged, classes)
        return Summary("stop", "Don't ship this model yet", lead, reasons, steps, accuracies)
    if shifted and shifted.high < plain - _A_REAL_FALL:
        lead = "No shortcut is confirmed, but it does much worse on your shifted images."
        steps = [
            "Find what differs in the shifted images, and add such images to the training set."
        ]
        reasons = _reasons(unsure, classes)
        return Summary("stop", "Don't ship this model yet", lead, reasons, steps, accuracies)
    if len(unsure):
        lead = (
            f"For {_names(unsure, classes, 'display_name')}, a shortcut is neither confirmed nor "
            "ruled out. A shortcut is a cue in how pictures were made, and not what they show."
        )
        steps = [*_mending(unsure, result), _NOT_LOOKED_FOR]
        title = "We can't yet say whether this model can ship"
        return Summary("unsure", title, lead, _reasons(unsure, classes), steps, accuracies)
    lead = (
        f"None of its {classes} classes was found to rest on a shortcut: a cue in how the pictures "
        "were made, such as their compression, sharpness or tone, and not what they show."
    )
    lead += " Whether its accuracy is enough is yours to judge."
    steps = _mending(verdicts, result)
    if len(traced := verdicts[verdicts["label"].isin(_with_a_trace(result))]):
        steps.append(
            f"The pictures of {_names(traced, classes, 'display_name')} differ clearly from the "
            "rest. The model didn't follow that in our tests, which miss some ways of using it. "
            "Check it on images from another source."
        )
    if steps:
        title, reasons = "No shortcut is found, but the data invites one", _reasons(traced, classes)
        return Summary("unsure", title, lead, reasons, [*steps, _NOT_LOOKED_FOR], accuracies)
    title = "No shortcut is found that should stop it shipping"
    return Summary("go", title, lead, [], [_NOT_LOOKED_FOR], accuracies)


def inspection_summary(found: Inspected) -> Summary:
    verdicts, classes, copies = found.verdicts, len(found.verdicts), found.copies
    flagged, unsure = (verdicts[verdicts["verdict"] == v] for v in ("confounded", "inconclusive"))
    steps = _mending(pd.concat([flagged, unsure]), found)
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
            f"{_names(flagged, classes, 'class')} can be told apart by how their pictures were "
            "made. A model may learn that in place of what they show, and fail elsewhere."
        )
        return Summary(
            "stop", "Mend this data before training", lead, _reasons(flagged, classes), steps
        )
    if len(unsure):
        lead = f"{_names(unsure, classes, 'class')} may differ in how their pictures were made."
        steps.append("Check whether these classes have a source of their own, and audit the model.")
        return Summary(
            "unsure", "This data needs a closer look", lead, _reasons(unsure, classes), steps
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
