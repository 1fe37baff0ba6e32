"""What a report says first, to a reader who knows nothing of the method.

It puts the gate's open findings into words, and adds no rule of its own.
"""

from dataclasses import dataclass, field

import pandas as pd

from freq_shortcuts.auditing.affected_images import lacks
from freq_shortcuts.auditing.baseline import changes_since
from freq_shortcuts.auditing.findings import Finding, Kind, findings_of
from freq_shortcuts.auditing.gate import Status, accuracy_if_doubts_hold, lowest_accuracy, status_of
from freq_shortcuts.auditing.left_out import LeftOut
from freq_shortcuts.auditing.result import AuditResult, by_urgency
from freq_shortcuts.auditing.verdicts.advice import data_advice
from freq_shortcuts.auditing.verdicts.limits import FEWEST_CROSSED, PROCESSING, UNNAMED
from freq_shortcuts.auditing.verdicts.second_source import is_measured
from freq_shortcuts.auditing.verdicts.wording import quoted, quoted_names, to_collect
from freq_shortcuts.report.shift_summary import (
    accuracy_name,
    shift_lead,
    shift_notes,
    shift_reasons,
    shift_steps,
)
from freq_shortcuts.report.words import (
    SHIFTED_SETTING,
    WITHOUT_THE_SHORTCUT,
    counted,
    in_words,
    no_shortcut_in,
)
from freq_shortcuts.utils.statistics import Estimate
from freq_shortcuts.utils.tables import to_nfc

TITLES = {
    "stop": "Don't ship this model yet",
    "unsure": "We can't yet say whether this model can ship",
    "go": "No shortcut found",
}
_MOST_REASONS = 2
_SHORTCUT = (
    "A shortcut is a cue in how the images were captured or processed, and not in what they show."
)
_RUN_MITIGATION = "Run `freq-shortcuts mitigate`, or with Kedro the pipeline `mitigation`,"
_MITIGATE = f"{_RUN_MITIGATION} to retrain without the shortcut and to test that fix."
_ADAPT = f"{_RUN_MITIGATION} to train on the deployment images and to test that fix."
_IN_MITIGATION = (
    "This run also retrains the model. See its comparison of before and after for whether that fix "
    "worked."
)
_NOT_TESTED = (
    "Test the model on deployment images, which come from where it will run and need no labels. "
    f"Give them as {SHIFTED_SETTING}. This audit can miss a faint shortcut, and does not test for "
    "shortcuts in backgrounds or objects."
)
_KEEP_TESTING = (
    "Test the model again on new images when the site, the device or the season changes."
)
_STEPS = {
    Kind.CLASS_SHIFT: "Add images from the source on which the model fails to the training set.",
    Kind.SOURCE_SHIFT: "Add more test images from the second source, to settle the drop.",
    Kind.REPEATS: "Give deployment images that are neither test images nor training images.",
    Kind.ACCURACY: "Improve the model, or resolve its inconclusive classes with a second source.",
    Kind.EARLIER: "Audit the model again.",
}


@dataclass(frozen=True, eq=False)
class Summary:
    """The first screen of a report.

    Attributes:
        status: `stop`, `unsure` or `go`.
        accuracies: by what they are the accuracy on.
        notes: facts about the evidence, such as the images that were left out of it.
        changes: with a baseline, a row for each class with its verdict and recall, then and now.
    """

    status: str
    title: str
    lead: str
    reasons: list[str]
    steps: list[str]
    accuracies: dict[str, Estimate] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    changes: pd.DataFrame = field(default_factory=pd.DataFrame)


def audit_summary(result: AuditResult, in_mitigation: bool = False) -> Summary:
    """Return the first screen of an audit. Its status is the gate's.

    An audit that is made `in_mitigation` doesn't advise to run one.
    """
    gate = result.gate
    status = status_of(gate)
    leading = [finding for finding in gate if finding.confirmed] or gate
    rows = telling_first(_rows_of(leading, result), result)
    if not gate:
        lead = _nothing_open(result)
    else:
        lead = " ".join([*_about_classes(rows, status, result), *_about_the_model(gate, result)])
    if result.shift:
        lead = f"{shift_lead(result.shift, result.test_recall)} {lead}".strip()
    told = rows if len(rows) or not gate or result.shift else _fallen(result)
    return Summary(
        status=status,
        title=TITLES[status],
        lead=lead,
        reasons=[*shift_reasons(result), *reasons_of(told, len(result.verdicts))],
        steps=_with_the_fix(_steps(rows, gate, result), rows, result, in_mitigation),
        accuracies=_accuracies(result),
        notes=[*shift_notes(result.shift), *_left_out(result.left_out)],
        changes=_changes(result),
    )


def some_classes(rows: pd.DataFrame, classes: int, column: str) -> str:
    """Return words such as "2 of 5 classes (`a`, `b`)"."""
    return f"{len(rows)} of {classes} classes ({quoted_names(rows[column])})"


def reasons_of(rows: pd.DataFrame, classes: int) -> list[str]:
    """Return the sentences of the first rows. Two classes have one story."""
    most = 1 if classes == 2 else _MOST_REASONS
    told = rows.head(most)
    return [
        text if quoted(name) in text else f"{quoted(name)}: {text}"
        for name, text in zip(told["class"], told["sentence"], strict=True)
    ]


def telling_first(rows: pd.DataFrame, result: AuditResult) -> pd.DataFrame:
    """Of two classes, the one that has a trace comes before the one that lacks it."""
    lacking = [
        len(result.verdicts) == 2 and lacks(result.differences.get(n)) for n in rows["label"]
    ]
    return rows.iloc[pd.Series(lacking, dtype=bool).argsort(kind="stable")]


def _rows_of(findings: list[Finding], result: AuditResult) -> pd.DataFrame:
    """Return the verdicts of the classes that the findings are about, by urgency."""
    names = [finding.class_name for finding in findings]
    return by_urgency(result.verdicts[result.verdicts["class"].map(to_nfc).isin(names)])


def _fallen(result: AuditResult) -> pd.DataFrame:
    return result.verdicts[result.verdicts["source_lost_low"] > 0]


def _about_classes(rows: pd.DataFrame, status: Status, result: AuditResult) -> list[str]:
    classes = len(result.verdicts)
    flagged = rows[rows["verdict"] == "shortcut"]
    if status == "stop" and len(flagged):
        names = some_classes(flagged, classes, "display_name")
        return [f"The model uses a shortcut for {names}. {_SHORTCUT}"]
    if not len(rows):
        return []
    names = some_classes(rows, classes, "display_name")
    if status == "stop":
        return [f"No shortcut is confirmed, but on a second source the model fails for {names}."]
    return [f"For {names}, a shortcut is neither confirmed nor ruled out. {_SHORTCUT}"]


def _about_the_model(gate: list[Finding], result: AuditResult) -> list[str]:
    texts = []
    for finding in gate:
        points = counted(round(100 * finding.severity), "point")
        match finding.kind:
            case Kind.SOURCE_SHIFT:
                texts.append(
                    f"Accuracy is {points} lower on images from a second source, but they are too "
                    "few to be sure."
                )
            case Kind.REPEATS:
                names = quoted_names(result.left_out.depleted_classes)
                texts.append(
                    f"Too few deployment images of {names} remain, once those that repeat test "
                    "images or training images are left out."
                )
            case Kind.ACCURACY if not finding.confirmed:
                texts.append(
                    f"Only more labels can tell whether its accuracy reaches the "
                    f"{result.min_accuracy:.1%} that you ask for."
                )
            case Kind.ACCURACY:
                lowest = lowest_accuracy(result, result.accepted)
                texts.append(
                    f"Its accuracy may be {lowest:.1%}, which is below the "
                    f"{result.min_accuracy:.1%} that you ask for."
                )
            case Kind.EARLIER:
                texts.append("An earlier release made this result, with fewer tests than this one.")
    return texts


def _nothing_open(result: AuditResult) -> str:
    classes = len(result.verdicts)
    excused = _rows_of(findings_of(result), result)
    if len(excused):
        found = (
            f"The findings on {some_classes(excused, classes, 'display_name')} are accepted, or no "
            "worse than in the baseline. Nothing else was found."
        )
    else:
        found = f"{no_shortcut_in(classes)} {_SHORTCUT}"
    if result.shift is None:
        return f"{found} The model is not yet tested on deployment images."
    return f"{found} Check that the model's accuracy is enough for your use."


def _with_the_fix(
    steps: list[str], rows: pd.DataFrame, result: AuditResult, in_mitigation: bool
) -> list[str]:
    """Return the `steps` with that of retraining, if the model needs it.

    For a shortcut, it follows the advice on the data, which removes the cause. For deployment
    images, it follows that of labelling a few, which makes the guessed labels much better.
    """
    fails_in_deployment = result.shift is not None and result.shift.fails_somewhere
    has_shortcut = result.status == "stop" and rows["verdict"].eq("shortcut").any()
    if not (fails_in_deployment or has_shortcut):
        return steps
    labelling = shift_steps(result.shift) if fails_in_deployment else []
    rest = [step for step in steps if step not in labelling]
    if in_mitigation:
        return [_IN_MITIGATION, *rest]
    return [*labelling, _ADAPT, *rest] if fails_in_deployment else [*steps, _MITIGATE]


def _steps(rows: pd.DataFrame, gate: list[Finding], result: AuditResult) -> list[str]:
    status = status_of(gate)
    steps = [*shift_steps(result.shift), *_for_the_data(rows, gate, result)]
    could_be_the_subject = [
        finding
        for finding in gate
        if finding.kind == Kind.EDITS and finding.cause not in PROCESSING
    ]
    if status == "unsure" and could_be_the_subject:
        steps.append(
            "If that colour or texture belongs to the class, as green does to a forest, accept "
            "the finding with `--accept`, or with Kedro `audit.accept`."
        )
    decided = {finding.class_name for finding in result.accepted}
    if changed := sorted({str(f.class_name) for f in could_be_the_subject} & decided):
        steps.append(
            f"{quoted_names(changed)} was accepted for another cause. To accept the new one, audit "
            "once without the baseline."
        )
    steps += [_STEPS[Kind(finding.kind)] for finding in gate if finding.kind in _STEPS]
    if status != "stop" and not result.earlier:
        steps.append(_KEEP_TESTING if result.shift else _NOT_TESTED)
    return list(dict.fromkeys(steps))


def _for_the_data(rows: pd.DataFrame, gate: list[Finding], result: AuditResult) -> list[str]:
    """Images that we drew ourselves have no device to be found."""
    if result.provenance.synthetic:
        return data_advice(rows[rows["cause"] == "jpeg"], result.columns)
    causes = []
    for row in rows.to_dict("records"):
        difference = result.differences.get(row["label"])
        is_processed = difference and difference.cause in PROCESSING and row["verdict"] != "none"
        cause = difference.cause if difference and is_processed else row["cause"]
        causes.append(cause or row["files"].partition(" ")[0])
    steps = data_advice(rows.assign(cause=causes), result.columns)
    unsettled = [
        finding
        for finding in gate
        if finding.kind == Kind.FILES or (finding.kind == Kind.EDITS and finding.cause in UNNAMED)
    ]
    asked = rows[rows["label"].isin(_rows_of(unsettled, result)["label"])]
    if len(asked) and result.shift and not result.shift.is_measured:
        steps.append(
            f"True labels for about {FEWEST_CROSSED} deployment images of each class can clear "
            f"{quoted_names(asked['class'])}, if those are from another source."
        )
    elif len(asked):
        steps.append(
            f"Collect {to_collect(result.class_names, int(asked['label'].iloc[0]))}. Give them as "
            f"{SHIFTED_SETTING}, and the audit measures the recall that it can now only estimate."
        )
    return steps


def _accuracies(result: AuditResult) -> dict[str, Estimate]:
    """The test accuracy is never shown as a forecast, nor an estimate above a measurement."""
    verdicts = result.verdicts
    expected = result.expected_accuracy
    shift = result.shift
    shifted = shift.accuracy if shift else None
    shown: dict[str, Estimate] = {}
    if shift and shift.reason != "reference":
        shown[accuracy_name(shift)] = shift.accuracy
    shown["On the test images"] = result.test_accuracy
    is_crossed = is_measured(verdicts) & verdicts["second_source_valid"] & verdicts["tied"]
    if expected and not (shifted and shifted.value <= expected.value):
        if is_crossed.all():
            shown["Measured on both sources together"] = expected
        elif verdicts["verdict"].eq("shortcut").any():
            shown[WITHOUT_THE_SHORTCUT] = expected
    lower = accuracy_if_doubts_hold(result, result.accepted)
    if lower and expected:
        if len(shown) == 1:
            shown["If no inconclusive class has a shortcut"] = result.test_accuracy
        shown["If an inconclusive class has a shortcut, as low as"] = lower
    return shown


def _left_out(counts: LeftOut) -> list[str]:
    notes = [
        (
            counts.test_images,
            "test image",
            "Left out, as copies of training images or as members of their groups",
        ),
        (
            counts.shifted_images,
            "deployment image",
            "Not counted in the model's favour, since they were trained on, or repeat a test "
            "image or a training image",
        ),
        (counts.unknown_source, "image", "Not used as a second source, for lack of a known source"),
        (
            counts.no_second_source,
            "image",
            "Not used to clear a class, as copies or as from a source that no other class has",
        ),
    ]
    return [f"{reason}: {counted(count, noun)}." for count, noun, reason in notes if count]


def _changes(result: AuditResult) -> pd.DataFrame:
    """Format 3 kept no verdicts of its baseline."""
    if result.baseline is None or result.baseline.classes.empty:
        return pd.DataFrame()
    table = changes_since(result.baseline, result)
    recall_now = {
        to_nfc(row["class"]): in_words(Estimate(row["recall"], row["low"], row["high"]))
        for row in result.test_recall.to_dict("records")
    }
    columns = {
        "Class": table["class"],
        "Verdict before": table["verdict_before"],
        "Verdict now": table["verdict"],
        "Recall before": table["recall_before"].map("{:.0%}".format, na_action="ignore"),
        "Recall now": table["class"].map(recall_now),
    }
    return pd.DataFrame(columns).astype(object).fillna("not audited")
