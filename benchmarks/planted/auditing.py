"""Auditing each case's model, and keeping the evidence beside the truth."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

import freq_shortcuts as fs
from benchmarks.planted.cases import Case, plants_in
from benchmarks.planted.truth import Subject, subject
from benchmarks.prepared import prepare
from benchmarks.real_images import WORK
from freq_shortcuts.base.fingerprints import fingerprint, source_fingerprint
from freq_shortcuts.base.storage import atomic_file
from freq_shortcuts.cues.hfss import HfssSettings, hfss_mask
from freq_shortcuts.cues.masks import Mask
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.spectrum.grid import frequency_grid
from freq_shortcuts.verdicts.thresholds import Thresholds

JOBS = WORK / "planted" / "jobs"
# A ninth of the candidates that HFSS's paper starts from, so that every class can have a search.
SHORT_HFSS = {"candidates": (50, 100, 200), "images": 8}
SHORT_HFSS_LARGE = {"candidates": (20, 40), "images": 4}


def resumed(
    cases: Iterable[Case], measure: Callable[..., pd.DataFrame], *options: Any
) -> pd.DataFrame:
    """`measure` for every case, beside the truth. A case that is done is read from disk."""
    tables = []
    for case in cases:
        defaults = [fs.AuditSettings(), source_fingerprint()]
        defaults += [Thresholds()] if measure is default_audit else []
        key = fingerprint(case.seed, case.plants, case.decoys, case.training, defaults, options)
        path = WORK / "planted" / f"{case.name}-{measure.__name__}-{key[:8]}.parquet"
        if not path.exists():
            print(f"{case.name}: {measure.__name__}", *options, flush=True)
            found = subject(case)
            measured = measure(case, found, *options).drop(columns="class", errors="ignore")
            with atomic_file(path) as scratch:
                found.truth.join(measured).to_parquet(scratch)
        tables.append(pd.read_parquet(path))
    return pd.concat(tables, ignore_index=True)


def default_audit(case: Case, found: Subject) -> pd.DataFrame:
    """The verdict table of `fs.audit` with its defaults, and how right its frequency lists are."""
    result = fs.audit(found.classifier, found.audited, budget=case.task.budget, paper=False)
    result.store(WORK / "planted" / case.name)
    grid = frequency_grid(*found.audited.shape[1:])
    table = result.verdicts.drop(columns=["sentence", "mask", "cue", "kind", "display_name"])
    for label, plant in zip(case.plants, plants_in(found.audited, case.plants), strict=True):
        planted = plant.frequencies(grid)
        rows = result.frequencies[result.frequencies["label"] == label]
        listed = [grid.number(u, v) for u, v in zip(rows["u"], rows["v"], strict=True)]
        counts = [int(planted.sum()), len(listed), int(planted[listed].sum())]
        table.loc[label, ["planted", "listed", "listed_and_planted"]] = counts
    return table


def paper_rule(case: Case, found: Subject) -> pd.DataFrame:
    result = fs.audit(found.classifier, found.audited, budget=case.task.budget, cache=JOBS)
    return result.verdicts[["paper_rule"]]


def _short_hfss(found: Subject) -> dict[str, Any]:
    return SHORT_HFSS if found.classifier.preprocessing.shape[1] <= 64 else SHORT_HFSS_LARGE


def evidence(case: Case, found: Subject, search: str) -> pd.DataFrame:
    """The evidence alone, from which `decide` gives the verdicts for any thresholds."""
    settings = {"search": search, "budget": case.task.budget, "hfss": _short_hfss(found)}
    settings["paper"] = search == "dfm"  # the other searches don't use the scores
    verdicts = fs.audit(found.classifier, found.audited, settings=settings, cache=JOBS).verdicts
    return verdicts.drop(columns=["sentence", "cue", "kind", "display_name"])


def hfss_rates(case: Case, found: Subject) -> pd.DataFrame:
    """The held-out TPR with only an HFSS mask kept, which is what HFSS's rule looks at."""
    task, settings = (
        prepare(found.classifier, found.audited),
        HfssSettings.parse(_short_hfss(found)),
    )

    def rate(label: int) -> float:
        own = task.search.of_class(label).inputs()
        mask = task.runner.run(hfss_mask, own, label, settings, 0)["mask"]
        kept = Mask.on(task.runner.evaluator.grid, mask).alone
        logits = task.runner.evaluator.edited(task.held_out.of_class(label), kept)
        return float((margins(logits, label) > 0).double().mean())

    return pd.DataFrame({"hfss_tpr": task.runner.each_class(rate, "HFSS")})
