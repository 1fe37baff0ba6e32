"""Results as MLflow metrics: a name, a value and a step."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import pandas as pd

from freq_shortcuts.auditing.inspection import inspection
from freq_shortcuts.auditing.inspection.inspection import Inspected
from freq_shortcuts.auditing.recall import CLEAN
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.auditing.verdicts.limits import VERDICTS
from freq_shortcuts.paper.rule import dfm_rates
from freq_shortcuts.paper.transfer import ALL_RENDITIONS
from freq_shortcuts.reproduction.claims import Weighed

Metrics = Iterator[tuple[str, float, int]]
_OF_A_CLASS = ("gap", "lost", "drawn_in", "severity", "recall")


def metric_names(classes: Iterable[object]) -> dict[object, str]:
    """A different name for each class, of the characters that MLflow allows."""
    safe = {name: re.sub(r"[^\w -]", "_", str(name))[:100] for name in classes}
    counts = Counter(text.casefold() for text in safe.values())
    return {
        name: text if counts[text.casefold()] == 1 else f"{text}.{number}"
        for number, (name, text) in enumerate(safe.items())
    }


def training_metrics(records: dict[str, pd.DataFrame]) -> Metrics:
    for row in records["history"].to_dict("records"):
        epoch = row.pop("epoch")
        yield from ((f"training/{name}", value, epoch) for name, value in row.items())
    names = metric_names(records["dynamics"]["class"].unique())
    for row in records["dynamics"].to_dict("records"):
        yield f"training/f1/{row['filter']}/{names[row['class']]}", row["f1"], row["iteration"]


def filtering_metrics(rates: pd.DataFrame) -> Metrics:
    for name, recall in rates.groupby("test_set")["recall"].mean().items():
        yield f"filtered/accuracy/{name}", recall, 0


def audit_metrics(result: AuditResult) -> Metrics:
    """The few that answer the question have no prefix."""
    names = metric_names(result.verdicts["class"])
    yield "passes", result.passes, 0
    yield "accuracy", result.provenance.accuracy, 0
    if expected := result.expected_accuracy:
        ends = zip(("", "_low", "_high"), vars(expected).values(), strict=True)
        yield from ((f"expected_accuracy{end}", value, 0) for end, value in ends)
    for verdict in VERDICTS:
        yield f"classes/{verdict}", (result.verdicts["verdict"] == verdict).sum(), 0
    for row in result.verdicts.to_dict("records"):
        yield from ((f"{column}/{names[row['class']]}", row[column], 0) for column in _OF_A_CLASS)
    for images, rows in result.recall[result.recall["images"] != CLEAN].groupby("images"):
        yield f"{images}/accuracy", rows["recall"].mean(), 0
        for name, recall in zip(rows["class"], rows["recall"], strict=True):
            yield f"{images}/recall/{names[name]}", recall, 0
    transfer = result.transfer[result.transfer["rendition"] == ALL_RENDITIONS]
    for kind, rates in (("dfm", dfm_rates(result.rates)), ("transfer", transfer)):
        for row in rates.to_dict("records"):
            for rate in ("tpr", "fpr"):
                yield f"{kind}/top_{row['top']:g}/{rate}/{names[row['class']]}", row[rate], 0


def inspection_metrics(found: Inspected) -> Metrics:
    names, counts = metric_names(found.verdicts["class"]), found.verdicts["verdict"].value_counts()
    yield from ((f"classes/{name}", counts.get(name, 0), 0) for name in inspection.VERDICTS)
    yield "copies", len(found.copies), 0
    yield from (
        (f"gap/{names[r['class']]}", r["gap"], 0) for r in found.verdicts.to_dict("records")
    )


def reproduction_metrics(weighed: Weighed) -> Metrics:
    for row in weighed.claims.to_dict("records"):
        yield f"claims/{row['name']}", row["value"], 0
    models = metric_names(weighed.models["model"])
    for row in weighed.models.to_dict("records"):
        yield f"accuracy/{row['images']}/{models[row['model']]}", row["accuracy"], 0
    if weighed.rates.empty:
        return
    names = metric_names(weighed.rates["class"])
    for row in weighed.rates.query("control == 'none'").to_dict("records"):
        start = f"dfm/{row['family']}/{models[row['model']]}/top_{row['top']:g}"
        yield from ((f"{start}/{r}/{names[row['class']]}", row[r], 0) for r in ("tpr", "fpr"))


def comparison_metrics(compared: SideBySide) -> Metrics:
    studies, classes = (
        metric_names(compared.studies),
        metric_names(compared.verdicts["class"].unique()),
    )
    for study, rows in compared.verdicts.groupby("study"):
        yield f"compared/{studies[study]}/shortcuts", (rows["verdict"] == "shortcut").sum(), 0
        for name, severity in zip(rows["class"], rows["severity"], strict=True):
            yield f"compared/{studies[study]}/severity/{classes[name]}", severity, 0
    for row in compared.accuracy.drop(columns="n_images").to_dict("records"):
        start = f"compared/{studies[row.pop('study')]}/{row.pop('images')}"
        yield from ((f"{start}/{key}", value, 0) for key, value in row.items())
    if change := compared.proof.change:
        yield "expected_accuracy_change", change.value, 0
