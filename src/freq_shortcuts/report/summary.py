"""What a report says first, to a reader who knows nothing of the method."""

from dataclasses import dataclass, field

import pandas as pd

from freq_shortcuts.auditing.carriers import lacks
from freq_shortcuts.auditing.inspection.inspection import Inspected
from freq_shortcuts.auditing.outcome import Outcome, by_urgency
from freq_shortcuts.auditing.verdicts.advice import data_advice
from freq_shortcuts.auditing.verdicts.rule import UNNAMED
from freq_shortcuts.auditing.verdicts.wording import to_collect
from freq_shortcuts.utils.errors import listing
from freq_shortcuts.utils.statistics import Estimate

_REASONS, _MOST_ROWS = 2, 20
_FIGURES = {"gap": ".1f", "lost": ".0%", "drawn_in": ".0%"}
_OF_THE_LOOK = ("depends", "draws_in", "both", "other_class", "trace_or_content")
_SHORTCUT = "something in how the pictures were made, and not in what they show."
_MITIGATE = "Train with a remedy, and have the fix tested: `freq-shortcuts mitigate`."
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


def telling_first(rows: pd.DataFrame, result: Outcome) -> pd.DataFrame:
    """Of two classes, the one that has a trace comes before the one that lacks it."""
    lacking = [
        len(result.verdicts) == 2 and lacks(result.differences.get(n)) for n in rows["label"]
    ]
    return rows.iloc[pd.Series(lacking, dtype=bool).argsort(kind="stable")]


def _for_the_data(rows: pd.DataFrame, result: Outcome) -> list[str]:
    """Images that we drew ourselves have no device to be found."""
    if result.about.get("synthetic"):
        return data_advice(rows[rows["cause"] == "jpeg"], result.columns)
    steps, names = data_advice(rows, result.columns), list(map(str, result.verdicts["class"]))
    asked = rows[rows["cause"].isin(["", *UNNAMED]) & rows["reason"].isin(_OF_THE_LOOK)]
    if len(asked):
        steps.append(
            f"Collect {to_collect(names, int(asked['label'].iloc[0]))}. Give them as "
            "--shifted-images, and the audit measures what it has only estimated."
        )
    return steps


def audit_summary(result: Outcome) -> Summary:
    """Its status is `go` if, and only if, the result `passes`."""
    rows, classes = telling_first(result.open_findings, result), len(result.verdicts)
    flagged, plain = rows[rows["verdict"] == "shortcut"], result.about["accuracy"]
    found = {
        "On the audited images": Estimate(plain, plain, plain),
        "Expected where no look goes with a class": result.expected_accuracy,
        "Measured on your shifted images": result.shifted_accuracy,
    }
    accuracies = {name: estimate for name, estimate in found.items() if estimate}
    stop, unsure = "Don't ship this model yet", "We can't yet say whether this model can ship"
    if len(flagged):
        lead = f"For {_names(flagged, classes, 'display_name')} it uses a shortcut: {_SHORTCUT}"
        steps = [*_for_the_data(flagged, result), _MITIGATE]
        return Summary("stop", stop, lead, _reasons(flagged, classes), steps, accuracies)
    if result.fails_when_shifted:
        lead = "No shortcut is confirmed, but it does much worse on your shifted images."
        steps = [
            "Find what differs in the shifted images, and add such images to the training set."
        ]
        fallen = result.verdicts[result.verdicts["source_lost_low"] > 0]
        return Summary(
            "stop", stop, lead, _reasons(pd.concat([rows, fallen]), classes), steps, accuracies
        )
    if len(rows):
        lead = (
            f"For {_names(rows, classes, 'display_name')}, a shortcut is neither confirmed nor "
            f"ruled out. A shortcut is {_SHORTCUT}"
        )
        steps = _for_the_data(rows, result)
        if rows["reason"].eq("trace_or_content").any():
            steps.append(
                "If that look is the class's subject, as a forest is green, say so with --accept."
            )
        return Summary(
            "unsure", unsure, lead, _reasons(rows, classes), [*steps, _NOT_LOOKED_FOR], accuracies
        )
    if not result.passes:
        lead = "An earlier release made this result, without today's tests for shortcuts."
        return Summary("unsure", unsure, lead, [], ["Audit the model again."], accuracies)
    lead = f"None of its {classes} classes was found to rest on a shortcut: {_SHORTCUT}"
    if len(known := by_urgency(result.verdicts).query("verdict != 'none'")):
        lead = (
            f"The findings on {_names(known, classes, 'display_name')} are accepted, or no worse "
            "than in the baseline. Nothing else was found."
        )
    lead += " Whether its accuracy is enough is yours to judge."
    title = "No shortcut is found that should stop it shipping"
    return Summary(
        "go", title, lead, [], [*data_advice(rows, result.columns), _NOT_LOOKED_FOR], accuracies
    )


def markdown_summary(result: Outcome) -> str:
    """For a pull request, and for the first page of an MLflow run."""
    summary, rows = audit_summary(result), by_urgency(result.verdicts).head(_MOST_ROWS)
    lines = [f"### {summary.title}", "", summary.lead, ""]
    lines += [f"- {name}: **{in_words(found)}**" for name, found in summary.accuracies.items()]
    lines += ["", "| Class | Verdict | Cause | Gap | Lost | Drawn in |", "| --- " * 6 + "|"]
    for row in rows.to_dict("records"):
        cells = (f"`{row['display_name']}`".replace("|", "\\|"), row["verdict"], row["cause"])
        figures = (f"{row[n]:{form}}" if pd.notna(row[n]) else "" for n, form in _FIGURES.items())
        lines.append(f"| {' | '.join((*cells, *figures))} |")
    lines += ["", *(f"{text}\n" for text in summary.reasons)]
    text = "\n".join([*lines, *(f"{n}. {step}" for n, step in enumerate(summary.steps, 1)), ""])
    for name in {*map(str, result.verdicts["class"]), *rows["display_name"]}:
        if "`" in name or "\n" in name:  # which would end the code span that keeps it text
            text = text.replace(name, name.replace("`", "'").replace("\n", " "))
    return text


def in_words(found: Estimate) -> str:
    return str(found) if found.high > found.low else f"{found.value:.0%}"


def inspection_summary(found: Inspected) -> Summary:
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
