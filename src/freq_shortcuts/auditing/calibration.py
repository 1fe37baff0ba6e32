"""Setting the thresholds, from the search images or from the user's labelled cases."""

import math
from dataclasses import dataclass

import pandas as pd
import torch

from freq_shortcuts.auditing.searching import Searches, Shortlist
from freq_shortcuts.auditing.task import AuditTask
from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.verdicts import tuning
from freq_shortcuts.verdicts.thresholds import Rule, Thresholds
from freq_shortcuts.verdicts.trials import Trial

_RANDOM_CASES = 20  # for each mask size; one mask gives a case for every class
_RANDOM_IMAGES = 25  # a class


@dataclass(frozen=True, eq=False)
class Calibration:
    """`trials` has a row for each Optuna trial, with the `study` (`rule` or `verdict`) it is of."""

    rule: Rule
    thresholds: Thresholds
    trials: pd.DataFrame


def tune_thresholds(task: AuditTask, searches: Searches, shortlist: Shortlist) -> Calibration:
    cases, options = task.cases, task.settings.tuning
    effort = (options.trials, task.seed)
    if cases is not None and "tpr" in cases:
        rule = tuning.rule_from_labels(cases, *effort)
    else:
        found, random = _dfm_cases(task, searches), _random_cases(task)
        rule = tuning.rule_from_controls(found, random, options.false_alarms, *effort)
    trials = [rule.trials.assign(study="rule", objective=rule.objective)]
    thresholds = task.settings.thresholds
    if thresholds is None:
        if cases is not None and "removal_effect" in cases:
            tuned = tuning.thresholds_from_labels(cases, *effort)
        else:
            effects, controls = shortlist.effects, shortlist.controls
            tuned = tuning.tightened_thresholds(effects, controls, options.false_alarms, *effort)
        thresholds = tuned.best
        trials.append(tuned.trials.assign(study="verdict", objective=tuned.objective))
    return Calibration(rule.best, thresholds, pd.concat(trials, ignore_index=True))


def _dfm_cases(task: AuditTask, searches: Searches) -> pd.DataFrame:
    rows = []
    for label in task.labels("Rating DFMs on the search images"):
        bench = task.bench(task.search, label)
        for top, mask in searches["dfm"][label].masks.items():
            rows.append({"label": label, "top": top} | Trial(bench, mask).rates("kept"))
    return pd.DataFrame(rows)


def _random_cases(task: AuditTask) -> pd.DataFrame:
    evaluator, classes = task.subject.evaluator, len(task.images.class_names)
    images = task.search.subset(sample_each_class(task.search.labels, _RANDOM_IMAGES, task.seed))
    counts, rng = torch.bincount(images.labels), generator("random masks", task.seed)
    tables = []
    for top in task.settings.tops:
        for _ in range(math.ceil(_RANDOM_CASES / classes)):
            lot = torch.rand(evaluator.grid.count, generator=rng)
            mask = top_mask(lot, evaluator.grid.size_of(top))
            answers = torch.cat([evaluator.filtered(b, mask).argmax(1) for b in images.batches()])
            right = answers == images.labels
            hits, errors = (
                torch.bincount(answers[r], minlength=classes)[:classes] for r in (right, ~right)
            )
            rates = {"tpr": hits.double() / counts, "fpr": errors.double() / (len(images) - counts)}
            tables.append(
                pd.DataFrame({name: r.numpy() for name, r in rates.items()}).assign(top=top)
            )
    return pd.concat(tables, ignore_index=True)
