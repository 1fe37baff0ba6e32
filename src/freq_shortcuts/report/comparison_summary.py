"""What a comparison says first, and its tables in a reader's words."""

from dataclasses import dataclass

import pandas as pd

from freq_shortcuts.auditing.recall import SHIFTED
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.side_by_side import SideBySide, change_between
from freq_shortcuts.auditing.verdicts.limits import VERDICTS
from freq_shortcuts.report.shift_summary import OUTCOMES, accuracy_name
from freq_shortcuts.report.summary import TITLES, Summary, some_classes
from freq_shortcuts.report.words import (
    IMAGE_SETS,
    WITHOUT_THE_SHORTCUT,
    in_points,
    in_words,
    no_shortcut_in,
)
from freq_shortcuts.utils.statistics import Estimate

NOT_IN_STUDY = "not audited"  # in place of a verdict
_STATUS_OF_OUTCOME = {"fixed": "go", "unproven": "unsure"}  # any other outcome is a stop
_EXPECTED = "expected"  # in the column `images`, for the rows of the estimate
_EXPECTED_IN_WORDS = "images with the cue in all classes alike (an estimate)"
_BASELINE = "baseline"  # in place of a change


@dataclass(frozen=True, eq=False)
class StudyCard:
    """One study's column on the first screen. `status` and `title` are those of its audit."""

    name: str
    model: str
    status: str
    title: str
    findings: str
    accuracies: dict[str, Estimate]


@dataclass(frozen=True, eq=False)
class ComparisonScreen:
    """The first screen of a comparison: the outcome, the studies side by side, and any caveats."""

    summary: Summary
    cards: list[StudyCard]
    caveats: list[str]
    has_shortcut: bool

    def shows(self, accuracy: str) -> bool:
        """Return whether any study's card has the accuracy of this name."""
        return any(accuracy in card.accuracies for card in self.cards)


def comparison_screen(compared: SideBySide) -> ComparisonScreen:
    """Return the first screen. If any model has a shortcut, all show their accuracy without it."""
    has_shortcut = bool((compared.verdicts["verdict"] == "shortcut").any())
    cards = [_card(name, result, has_shortcut) for name, result in compared.studies.items()]
    return ComparisonScreen(comparison_summary(compared), cards, compared.caveats(), has_shortcut)


def comparison_summary(compared: SideBySide) -> Summary:
    """Return the headline of a comparison, which says whether the fix is proven."""
    proof = compared.proof
    return Summary(
        status=_STATUS_OF_OUTCOME.get(proof.outcome, "stop"),
        title=proof.outcome.capitalize(),
        lead=proof.reasons,
        reasons=[],
        steps=[proof.next_step],
    )


def _card(name: str, result: AuditResult, with_expected: bool) -> StudyCard:
    accuracies = {"Accuracy on the test images": result.test_accuracy}
    if with_expected and result.expected_accuracy and result.shift is None:
        accuracies[WITHOUT_THE_SHORTCUT] = result.expected_accuracy
    if result.shift and result.shift.reason != "reference":
        accuracies[accuracy_name(result.shift)] = result.shift.accuracy
    status = result.status
    model = result.provenance.model
    return StudyCard(name, model, status, TITLES[status], _findings(result), accuracies)


def _findings(result: AuditResult) -> str:
    """Return an audit's verdicts, and its outcome on any deployment images, in short sentences."""
    verdicts = result.verdicts
    texts = []
    for verdict, words in (("shortcut", "Shortcut for"), ("inconclusive", "Inconclusive for")):
        rows = verdicts[verdicts["verdict"] == verdict]
        if len(rows):
            texts.append(f"{words} {some_classes(rows, len(verdicts), 'display_name')}.")
    if not texts:
        texts.append(no_shortcut_in(len(verdicts)))
    if result.shift:
        texts.append(OUTCOMES[result.shift.outcome])
    else:
        texts.append("Not tested on deployment images.")
    return " ".join(texts)


def verdict_grid(compared: SideBySide) -> pd.DataFrame:
    """Return the verdicts with a row for each class, most urgent first, and a column a study."""
    verdicts = compared.verdicts
    has_cause = (verdicts["verdict"] == "shortcut") & (verdicts["cause"] != "")
    cells = verdicts["verdict"] + verdicts["cause"].map(" ({})".format).where(has_cause, "")
    grid = verdicts.assign(cell=cells).pivot(index="class", columns="study", values="cell")
    grid = grid.loc[_classes_by_urgency(verdicts), list(compared.studies)].fillna(NOT_IN_STUDY)
    return grid.rename(columns={"class": "class (study)"}).reset_index()  # a study may be `class`


def _classes_by_urgency(verdicts: pd.DataFrame) -> pd.Index:
    """Return the classes in the order of their worst verdict in any study, and then by severity."""
    rank_of_verdict = {verdict: rank for rank, verdict in enumerate(VERDICTS)}
    ranks = verdicts["verdict"].map(rank_of_verdict).fillna(len(rank_of_verdict))
    sort_keys = ranks - verdicts["severity"]
    worst_by_class = sort_keys.groupby(verdicts["class"], sort=False).min()
    return worst_by_class.sort_values(kind="stable").index


def accuracy_grid(compared: SideBySide) -> pd.DataFrame:
    """Return, as text, each study's accuracy on each set of images, and its expected accuracy."""
    rows = []
    for row in compared.accuracy.to_dict("records"):
        accuracy = Estimate(row["accuracy"], row["low"], row["high"])
        change = Estimate(row["change"], row["change_low"], row["change_high"])
        change_text = in_points(change, signed=True) or _BASELINE
        rows.append((row["images"], row["study"], str(accuracy), change_text))
    rows += _expected_rows(compared)
    return pd.DataFrame(rows, columns=["images", "study", "accuracy", "change"])


def _expected_rows(compared: SideBySide) -> list[tuple[str, str, str, str]]:
    """Return the rows of the expected accuracy, which formats 1 and 2 estimated in another way."""
    rows = []
    baseline = None
    for study, result in compared.studies.items():
        expected = result.expected_accuracy
        if expected is None:
            continue
        if result.earlier:
            change = "not comparable: from an earlier release"
        elif baseline is None:
            baseline = expected
            change = _BASELINE
        else:
            change = in_points(change_between(baseline, expected), signed=True)
        rows.append((_EXPECTED, study, in_words(expected), change))
    return rows


def accuracy_table(compared: SideBySide) -> pd.DataFrame:
    """Return `accuracy_grid` in a reader's words.

    `deployment_table` has the deployment images, which say more than the estimate does.
    """
    grid = accuracy_grid(compared)
    grid = grid[grid["images"] != SHIFTED]
    if all(result.shift for result in compared.studies.values()):
        grid = grid[grid["images"] != _EXPECTED]
    names = grid["images"].replace(IMAGE_SETS | {_EXPECTED: _EXPECTED_IN_WORDS})
    return grid.assign(images=names).rename(columns=str.capitalize)


def deployment_table(compared: SideBySide) -> pd.DataFrame:
    """Return each study's `shift` as text, with the proof's gain. It is empty if none has any."""
    if not any(result.shift for result in compared.studies.values()):
        return pd.DataFrame()
    gain = compared.proof.gain
    first, *_, last = compared.studies
    gains = {first: _BASELINE, last: in_points(gain, signed=True) if gain else "not measured"}
    rows = []
    for study, result in compared.studies.items():
        shift = result.shift
        if shift is None:
            rows.append((study, "not tested", "unknown", 0, 0, "not measured"))
            continue
        accuracy = "needs true labels" if shift.reason == "reference" else str(shift.accuracy)
        counts = (shift.n_rated, shift.n_labelled)
        rows.append((study, shift.outcome, accuracy, *counts, gains.get(study, "not measured")))
    columns = ["Study", "Outcome", "Accuracy", "Images", "True labels", "Gain"]
    return pd.DataFrame(rows, columns=columns)
