"""Results as MLflow metrics: a name, a value and a step."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import pandas as pd

from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.auditing.side_by_side import SideBySide
from freq_shortcuts.inspecting import inspection
from freq_shortcuts.inspecting.inspection import Inspected
from freq_shortcuts.paper.measures import dfm_rates
from freq_shortcuts.paper.transfer import ALL_RENDITIONS
from freq_shortcuts.reproduction.weighing import Weighed
from freq_shortcuts.verdicts.decision import VERDICTS

Metrics = Iterator[tuple[str, float, int]]
_OF_A_CLASS = (
    "severity paper_rule tpr_clean tpr fpr tpr_removed fpr_pasted removal_effect tpr_effect "
    "fpr_effect p_value"
).split()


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
        for rate in ("f1", "precision", "recall"):
            name = f"dynamics/{row['filter']}/{rate}/{names[row['class']]}"
            yield name, row[rate], row["iteration"]


def filtering_metrics(rates: pd.DataFrame) -> Metrics:
    names = metric_names(rates["class"].unique())
    for row in rates.to_dict("records"):
        yield f"filtered/{row['test_set']}/recall/{names[row['class']]}", row["recall"], 0


def audit_metrics(result: Outcome) -> Metrics:
    names = metric_names(result.verdicts["class"])
    yield "accuracy", result.about["accuracy"], 0
    if expected := result.expected_accuracy:
        yield from (
            ("expected_accuracy", expected.value, 0),
            ("expected_accuracy_low", expected.low, 0),
        )
        yield "expected_accuracy_high", expected.high, 0
    yield "evaluations", result.scores.evaluations if result.scores else 0, 0
    if result.scores and result.scores.agreement is not None:
        overlaps = zip(names.values(), result.scores.agreement[:, 0].tolist(), strict=True)
        yield from ((f"agreement/{name}", overlap, 0) for name, overlap in overlaps)
    for verdict in VERDICTS:
        yield f"classes/{verdict}", (result.verdicts["verdict"] == verdict).sum(), 0
    for row in result.verdicts.to_dict("records"):
        yield from ((f"{column}/{names[row['class']]}", row[column], 0) for column in _OF_A_CLASS)
    for row in result.findings.to_dict("records"):
        for column in ("present", "lost", "drawn_in"):
            yield f"findings/{row['kind']}/{column}/{names[row['class']]}", row[column], 0
    for images, rows in result.recall.groupby("images"):
        yield f"accuracy_on/{images}", rows["recall"].mean(), 0
        yield from (
            (f"recall/{images}/{names[r['class']]}", r["recall"], 0)
            for r in rows.to_dict("records")
        )
    transfer = result.transfer[result.transfer["rendition"] == ALL_RENDITIONS]
    for kind, rates in (("dfm", dfm_rates(result.rates)), ("transfer", transfer)):
        for row in rates.to_dict("records"):
            for rate in ("tpr", "fpr"):
                yield f"{kind}/top_{row['top']:g}/{rate}/{names[row['class']]}", row[rate], 0
    for group in ("thresholds", "tuned_rule"):
        yield from ((f"{group}/{name}", value, 0) for name, value in result.about[group].items())
    for row in result.trials.drop(columns="objective").to_dict("records"):
        study, trial = row.pop("study"), row.pop("trial")
        yield from ((f"optuna/{study}/{key}", v, trial) for key, v in row.items())


def inspection_metrics(found: Inspected) -> Metrics:
    names, counts = metric_names(found.verdicts["class"]), found.verdicts["verdict"].value_counts()
    yield from (
        (f"classes/{verdict}", counts.get(verdict, 0), 0) for verdict in inspection.VERDICTS
    )
    yield "copies", len(found.copies), 0
    for row in found.findings.to_dict("records"):
        yield from (
            (f"{row['kind']}/{c}/{names[row['class']]}", row[c], 0) for c in ("present", "gap")
        )


def reproduction_metrics(weighed: Weighed) -> Metrics:
    for row in weighed.claims.to_dict("records"):
        yield f"claims/{row['name']}", row["value"], 0
    models = metric_names(weighed.models["model"])
    for row in weighed.models.to_dict("records"):
        yield f"accuracy/{row['images']}/{models[row['model']]}", row["accuracy"], 0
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
    for row in compared.overlap.query("mask == 'tested'").to_dict("records"):
        pair = f"{studies[row['first']]}/{studies[row['second']]}"
        yield f"overlap/{pair}/{classes[row['class']]}", row["overlap"], 0
