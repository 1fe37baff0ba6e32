"""Results as MLflow metrics: a name, a value and a step."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from freq_shortcuts.auditing.inspection import inspection
from freq_shortcuts.auditing.inspection.inspection import Inspected
from freq_shortcuts.auditing.recall import CLEAN
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.shifted.result import Shift
from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.auditing.verdicts.limits import VERDICTS
from freq_shortcuts.paper.rule import dfm_rates
from freq_shortcuts.paper.transfer import ALL_RENDITIONS
from freq_shortcuts.reproduction.claims import Weighed

_CLASS_COLUMNS = ("gap", "lost", "drawn_in", "severity", "recall")  # of an audit's verdicts
_RATES = ("tpr", "fpr")
_LONGEST_NAME = 100  # characters, which leaves room for a prefix within MLflow's 250 for a key


class Metric(NamedTuple):
    """A metric is a named value. Its `step` is an epoch or an iteration, if it is on a curve."""

    name: str
    value: float
    step: int = 0


def metric_names(classes: Iterable[object]) -> dict[object, str]:
    """Return a different name for each class, of the characters that MLflow allows.

    Names that would be the same, even if only in another case, end in the class's position.
    """
    safe = {name: re.sub(r"[^\w -]", "_", str(name))[:_LONGEST_NAME] for name in classes}
    counts = Counter(text.casefold() for text in safe.values())
    return {
        name: text if counts[text.casefold()] == 1 else f"{text}.{position}"
        for position, (name, text) in enumerate(safe.items())
    }


def training_metrics(records: dict[str, pd.DataFrame]) -> Iterator[Metric]:
    """Yield a training's history by epoch, and each class's F1 under each filter by iteration."""
    for row in records["history"].to_dict("records"):
        epoch = row.pop("epoch")
        for column, value in row.items():
            yield Metric(f"training/{column}", value, epoch)
    names = metric_names(records["dynamics"]["class"].unique())
    for row in records["dynamics"].to_dict("records"):
        name = f"training/f1/{row['filter']}/{names[row['class']]}"
        yield Metric(name, row["f1"], row["iteration"])


def filtering_metrics(rates: pd.DataFrame) -> Iterator[Metric]:
    """Yield the balanced accuracy on each filtered test set."""
    for test_set, accuracy in rates.groupby("test_set")["recall"].mean().items():
        yield Metric(f"filtered/accuracy/{test_set}", accuracy)


def audit_metrics(result: AuditResult) -> Iterator[Metric]:
    """Yield an audit's metrics. The few that say whether to ship the model have no prefix."""
    yield Metric("passes", result.passes)
    yield Metric("accuracy", result.provenance.accuracy)
    if expected := result.expected_accuracy:
        yield Metric("expected_accuracy", expected.value)
        yield Metric("expected_accuracy_low", expected.low)
        yield Metric("expected_accuracy_high", expected.high)
    names = metric_names(result.verdicts["class"])
    yield from _verdict_metrics(result.verdicts, names)
    yield from _recall_metrics(result.recall, names)
    if result.shift:
        yield from _shift_metrics(result.shift, names)
    yield from _rate_metrics("dfm", dfm_rates(result.rates), names)
    transfer = result.transfer[result.transfer["rendition"] == ALL_RENDITIONS]
    yield from _rate_metrics("transfer", transfer, names)


def _verdict_metrics(verdicts: pd.DataFrame, names: dict[object, str]) -> Iterator[Metric]:
    """Yield how many classes have each verdict, and each class's measures under its `names`."""
    for verdict in VERDICTS:
        yield Metric(f"classes/{verdict}", (verdicts["verdict"] == verdict).sum())
    for row in verdicts.to_dict("records"):
        for column in _CLASS_COLUMNS:
            yield Metric(f"{column}/{names[row['class']]}", row[column])


def _recall_metrics(recall: pd.DataFrame, names: dict[object, str]) -> Iterator[Metric]:
    """Yield the balanced accuracy and each class's recall, on every set but the clean images."""
    for images, rows in recall[recall["images"] != CLEAN].groupby("images"):
        yield Metric(f"{images}/accuracy", rows["recall"].mean())
        for class_name, value in zip(rows["class"], rows["recall"], strict=True):
            yield Metric(f"{images}/recall/{names[class_name]}", value)


def _shift_metrics(shift: Shift, names: dict[object, str]) -> Iterator[Metric]:
    """Yield the accuracy on the shifted images: in all, for each class, and for each part."""
    yield Metric("shift/accuracy", shift.accuracy.value)
    yield Metric("shift/accuracy_low", shift.accuracy.low)
    yield Metric("shift/accuracy_high", shift.accuracy.high)
    yield Metric("shift/drop", shift.drop.value)
    yield Metric("shift/images", shift.n_rated)
    yield Metric("shift/labelled", shift.n_labelled)
    by_label = list(names.values())
    for row in shift.by_class.to_dict("records"):
        yield Metric(f"shift/share/{by_label[row['label']]}", row["share"])
        yield Metric(f"shift/recall/{by_label[row['label']]}", row["recall"])
    parts = shift.by_part.to_dict("records")
    part_names = metric_names(row["part"] for row in parts)
    for row in parts:
        yield Metric(f"shift/part/{part_names[row['part']]}", row["accuracy"])


def part_curve(shift: Shift) -> Iterator[Metric]:
    """Yield the accuracy and its interval with a step for each part, which for weeks is a curve."""
    for step, row in enumerate(shift.by_part.to_dict("records"), 1):
        for column in ("accuracy", "low", "high"):
            yield Metric(f"shift/by_part/{column}", row[column], step)


def _rate_metrics(prefix: str, rates: pd.DataFrame, names: dict[object, str]) -> Iterator[Metric]:
    """Yield each class's true and false positive rate under its DFM of each size."""
    for row in rates.to_dict("records"):
        for rate in _RATES:
            yield Metric(f"{prefix}/top_{row['top']:g}/{rate}/{names[row['class']]}", row[rate])


def inspection_metrics(inspected: Inspected) -> Iterator[Metric]:
    """Yield how many classes have each verdict, the number of copies, and each class's gap."""
    counts = inspected.verdicts["verdict"].value_counts()
    for verdict in inspection.VERDICTS:
        yield Metric(f"classes/{verdict}", counts.get(verdict, 0))
    yield Metric("copies", len(inspected.copies))
    names = metric_names(inspected.verdicts["class"])
    for row in inspected.verdicts.to_dict("records"):
        yield Metric(f"gap/{names[row['class']]}", row["gap"])


def reproduction_metrics(weighed: Weighed) -> Iterator[Metric]:
    """Yield each claim's value, and each model's accuracy and its rates under the DFMs."""
    for row in weighed.claims.to_dict("records"):
        yield Metric(f"claims/{row['name']}", row["value"])
    models = metric_names(weighed.models["model"])
    for row in weighed.models.to_dict("records"):
        yield Metric(f"accuracy/{row['images']}/{models[row['model']]}", row["accuracy"])
    if weighed.rates.empty:
        return
    classes = metric_names(weighed.rates["class"])
    for row in weighed.rates.query("control == 'none'").to_dict("records"):
        prefix = f"dfm/{row['family']}/{models[row['model']]}/top_{row['top']:g}"
        for rate in _RATES:
            yield Metric(f"{prefix}/{rate}/{classes[row['class']]}", row[rate])


def comparison_metrics(compared: SideBySide) -> Iterator[Metric]:
    """Yield each study's shortcuts, severities and accuracies, and the change that is expected."""
    studies = metric_names(compared.studies)
    classes = metric_names(compared.verdicts["class"].unique())
    for study, rows in compared.verdicts.groupby("study"):
        prefix = f"compared/{studies[study]}"
        yield Metric(f"{prefix}/shortcuts", (rows["verdict"] == "shortcut").sum())
        for class_name, severity in zip(rows["class"], rows["severity"], strict=True):
            yield Metric(f"{prefix}/severity/{classes[class_name]}", severity)
    for row in compared.accuracy.drop(columns="n_images").to_dict("records"):
        study = row.pop("study")
        images = row.pop("images")
        for column, value in row.items():
            yield Metric(f"compared/{studies[study]}/{images}/{column}", value)
    if change := compared.proof.change:
        yield Metric("expected_accuracy_change", change.value)
    if gain := compared.proof.gain:
        yield Metric("shift/gain", gain.value)
