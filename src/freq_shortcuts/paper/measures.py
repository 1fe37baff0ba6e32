"""The paper's branch of an audit: ADCS, frequency scores, DFMs, their rates and its rule."""

import math
from functools import partial
from typing import Any, Protocol

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.base.fingerprints import generator
from freq_shortcuts.cues.cue import Candidate
from freq_shortcuts.cues.curves import rate_reported
from freq_shortcuts.cues.masks import Mask
from freq_shortcuts.cues.trials import KEPT, Bench
from freq_shortcuts.images.class_sample import ClassSample
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.jobs import JobRunner
from freq_shortcuts.paper.scores import FrequencyScores, Method, score_frequencies
from freq_shortcuts.spectrum.adcs import class_adcs
from freq_shortcuts.spectrum.filtering import filtered
from freq_shortcuts.spectrum.grid import grid_of
from freq_shortcuts.spectrum.masks import top_mask
from freq_shortcuts.verdicts.observations import rates_of
from freq_shortcuts.verdicts.thresholds import Rule
from freq_shortcuts.verdicts.tuning import TuningSettings, rule_from_controls, rule_from_labels

Dfms = list[list[Candidate]]  # for each class, one for each `top`
_RANDOM_CASES = 20  # for each mask size; one mask gives a case for every class
_FEWEST_IMAGES, _MOST_IMAGES, _BUDGET_AN_IMAGE = 15, 50, 200


class Budgeted(Protocol):
    @property
    def budget(self) -> int: ...


def compute_adcs(audited_images: ImageSet) -> Tensor:
    labels = range(len(audited_images.class_names))
    return class_adcs(audited_images.of_class(label).batches() for label in labels)


def score_for_the_search(
    runner: JobRunner,
    search_images: ImageSet,
    plan: Budgeted,
    search: tuple[str, ...],
    method: Method,
    tops: tuple[float, ...],
    check_frequencies: int | None,
    seed: int,
) -> FrequencyScores | None:
    """The scores wait until the verdicts are out, unless the search `dfm` needs them."""
    if "dfm" not in search:
        return None
    return compute_scores(runner, search_images, None, plan, method, tops, check_frequencies, seed)


def compute_scores(
    runner: JobRunner,
    search_images: ImageSet,
    search_scores: FrequencyScores | None,
    plan: Budgeted,
    method: Method,
    tops: tuple[float, ...],
    check_frequencies: int | None,
    seed: int,
) -> FrequencyScores:
    return search_scores or score_frequencies(
        runner, search_images, method, plan.budget, tops, seed, check_frequencies or 0
    )


def take_dfms(scores: FrequencyScores, tops: tuple[float, ...]) -> Dfms:
    grid = grid_of(scores.values)
    return [
        [
            Candidate(Mask.on(grid, top_mask(row, grid.size_of(top))), reported=top, search="dfm")
            for top in tops
        ]
        for row in grid.from_map(scores.values)
    ]


def rate_dfms(runner: JobRunner, held_out_images: ImageSet, dfms: Dfms, seed: int) -> pd.DataFrame:
    return rate_reported(runner, held_out_images, dfms, seed, "Rating DFMs")


def kept_rates(evaluator: Evaluator, sample: ClassSample, dfms: list[Candidate]) -> pd.DataFrame:
    tables = (Bench(evaluator, sample, rough=True).observe(dfm.cue, KEPT, alone=()) for dfm in dfms)
    return pd.concat(map(rates_of, tables)).assign(
        top=pd.array([dfm.reported for dfm in dfms], float)
    )


def answers(evaluator: Evaluator, images: ImageSet, masks: Tensor) -> Tensor:
    edits = (partial(filtered, keep=mask) for mask in masks)
    return torch.stack([evaluator.edited(images, edit, rough=True).argmax(1) for edit in edits])


def tune_paper_rule(
    runner: JobRunner,
    search_images: ImageSet,
    dfms: Dfms,
    plan: Budgeted,
    labelled_cases: pd.DataFrame | None,
    tops: tuple[float, ...],
    tuning: TuningSettings,
    seed: int,
) -> dict[str, Any]:
    """From the user's labelled cases, or else so that few random masks pass."""
    if labelled_cases is not None and "tpr" in labelled_cases:
        return rule_from_labels(labelled_cases, tuning.trials, seed).summary("rule")
    count = min(max(plan.budget // _BUDGET_AN_IMAGE, _FEWEST_IMAGES), _MOST_IMAGES)

    def rate(label: int) -> pd.DataFrame:
        sample = ClassSample.draw(search_images, label, seed).first(count)
        return runner.run(kept_rates, sample, dfms[label])

    found = pd.concat(
        runner.each_class(rate, "Rating DFMs on the search images"), ignore_index=True
    )
    few = search_images.subset(sample_each_class(search_images.labels, count, seed))
    random = _random_cases(runner, few, tops, seed)
    return rule_from_controls(found, random, tuning.false_alarms, tuning.trials, seed).summary(
        "rule"
    )


def _random_cases(
    runner: JobRunner, images: ImageSet, shares: tuple[float, ...], seed: int
) -> pd.DataFrame:
    grid, classes = runner.evaluator.grid, len(images.class_names)
    counts, rng = torch.bincount(images.labels), generator("random masks", seed)
    tops = [top for top in shares for _ in range(math.ceil(_RANDOM_CASES / classes))]
    masks = torch.stack(
        [top_mask(torch.rand(grid.count, generator=rng), grid.size_of(top)) for top in tops]
    )
    given = runner.each_class(
        lambda label: runner.run(answers, images.of_class(label), masks), "Rating random masks"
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


def dfm_rates(rates: pd.DataFrame) -> pd.DataFrame:
    """The rows that the paper reports: TPR and FPR with only a DFM kept."""
    return rates.query("search == 'dfm' and control == 'none' and filter == 'kept'")


def paper_columns(rates: pd.DataFrame, paper_rule: Rule, tuned_rule: Rule) -> pd.DataFrame:
    """The DFM on show passes the rule if any does, and of those is the nearest to 5%."""
    dfms = dfm_rates(rates)
    dfms = dfms.assign(paper_rule=paper_rule.passes(dfms), tuned_rule=tuned_rule.passes(dfms))
    shown = dfms.assign(distance=(dfms["top"] - 0.05).abs())
    shown = shown.sort_values(["paper_rule", "distance"], ascending=[False, True])
    flags = dfms.groupby("label")[["paper_rule", "tuned_rule"]].any()
    return flags.join(shown.groupby("label")[["top", "tpr", "fpr"]].first().add_prefix("dfm_"))
