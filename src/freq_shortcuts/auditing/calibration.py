"""Setting the thresholds, from the search images or from the user's labelled cases."""

import math
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.auditing.searching import Searches, Shortlist
from freq_shortcuts.auditing.task import AuditTask
from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import Result
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.verdicts import tuning
from freq_shortcuts.verdicts.thresholds import Rule, Thresholds
from freq_shortcuts.verdicts.trials import Bench, Trial

_RANDOM_CASES = 20  # for each mask size; one mask gives a case for every class
_FEWEST_IMAGES, _MOST_IMAGES, _BUDGET_AN_IMAGE = 15, 50, 200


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


def _images_a_class(task: AuditTask) -> int:
    return min(max(task.budget // _BUDGET_AN_IMAGE, _FEWEST_IMAGES), _MOST_IMAGES)


def kept_rates(evaluator: Evaluator, sample: ClassSample, masks: dict[float, Tensor]) -> Result:
    bench = Bench(evaluator, sample, 0)
    return {"rows": [{"top": top} | Trial(bench, m).rates("kept") for top, m in masks.items()]}


def _dfm_cases(task: AuditTask, searches: Searches) -> pd.DataFrame:
    def rate(label: int) -> pd.DataFrame:
        sample = task.sample(task.search, label).first(_images_a_class(task))
        masks = searches["dfm"][label].masks
        return pd.DataFrame(task.runner.run(kept_rates, sample, masks)["rows"]).assign(label=label)

    return pd.concat(task.each_class("Rating DFMs on the search images", rate), ignore_index=True)


def answers(evaluator: Evaluator, images: ImageSet, masks: Tensor) -> Result:
    return {"answers": torch.stack([evaluator.filtered(images, m).argmax(1) for m in masks])}


def _random_cases(task: AuditTask) -> pd.DataFrame:
    grid, classes = task.subject.evaluator.grid, len(task.images.class_names)
    chosen = sample_each_class(task.search.labels, _images_a_class(task), task.seed)
    images = task.search.subset(chosen)
    counts, rng = torch.bincount(images.labels), generator("random masks", task.seed)
    tops = [top for top in task.settings.tops for _ in range(math.ceil(_RANDOM_CASES / classes))]
    masks = torch.stack(
        [top_mask(torch.rand(grid.count, generator=rng), grid.size_of(top)) for top in tops]
    )
    given = task.each_class(
        "Rating random masks",
        lambda label: task.runner.run(answers, images.of_class(label), masks)["answers"],
    )
    labels, tables = torch.arange(classes).repeat_interleave(counts), []
    for top, said in zip(tops, torch.cat(given, dim=1), strict=True):
        right = said == labels
        hits, errors = (
            torch.bincount(said[r], minlength=classes)[:classes] for r in (right, ~right)
        )
        rates = {"tpr": hits.double() / counts, "fpr": errors.double() / (len(images) - counts)}
        tables.append(pd.DataFrame({name: r.numpy() for name, r in rates.items()}).assign(top=top))
    return pd.concat(tables, ignore_index=True)
