"""An audit from start to end. The pipeline's nodes call the same functions in the same order."""

from dataclasses import dataclass, field

import pandas as pd
import torch

from freq_shortcuts.auditing import gathering, planning
from freq_shortcuts.auditing.baseline import check_baseline, with_decisions
from freq_shortcuts.auditing.differences import name_differences
from freq_shortcuts.auditing.evidence import observe
from freq_shortcuts.auditing.gaps import measure_gaps
from freq_shortcuts.auditing.gathering import Rated, Searched
from freq_shortcuts.auditing.heat_maps import heat_maps
from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.auditing.planning import Plan, split_images
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.threshold_selection import tune_thresholds
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.renditions import OodImages
from freq_shortcuts.models.binding import (
    Among,
    Binding,
    bind_model_to_images,
    leave_cluster,
    running,
)
from freq_shortcuts.models.class_map import ClassMap
from freq_shortcuts.models.classifier import Model
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.paper.masks import rate_masks
from freq_shortcuts.paper.measures import compute_adcs, searched_masks
from freq_shortcuts.paper.scores import dominant_frequency_maps, score_frequencies
from freq_shortcuts.paper.transfer import rate_transfer
from freq_shortcuts.utils.progress import display
from freq_shortcuts.utils.schemas import RATES, TRANSFER


@dataclass(frozen=True, eq=False)
class Extras:
    """What a user may give beside a model and its images. `further` has the `shifted` images."""

    further: dict[str, ImageSource] = field(default_factory=dict)
    ood_images: OodImages | None = None
    cases: pd.DataFrame | None = None
    baseline: Outcome | None = None
    training: tuple[ImageSource, ...] = ()  # what the model was trained on


def run_audit(
    classifier: Model,
    images: ImageSource,
    audit: AuditSettings,
    compute: ComputeSettings,
    seed: int,
    extras: Extras | None = None,
    class_map: ClassMap | None = None,
    predict_among: Among = "mapped",
) -> Outcome:
    extras, how = extras or Extras(), (audit, compute, seed)
    check_baseline(extras.baseline, images.class_names)
    with display():
        binding = bind_model_to_images(classifier, images, class_map, predict_among, compute)
        shifted = extras.further.get("shifted")
        plan, audited = planning.plan_audit(
            classifier, binding, images, extras.ood_images, *how, extras.training, shifted
        )
        gaps = measure_gaps(audited, seed, device=compute.device)
        differences = name_differences(audited, gaps, plan.scale, seed)
        observations, evidence = observe(
            classifier, binding, images, extras.further, audited, plan, gaps, differences, *how
        )
        trials = tune_thresholds(extras.cases, audit)
        judgements = gathering.judge_classes(observations, trials, audit)
        result = gathering.gather_result(
            judgements, observations, evidence, trials, audited, binding, plan, audit, seed
        )
        result = with_decisions(result, audit.accept, extras.baseline)
        adcs = compute_adcs(audited) if audit.paper else None
        searched = search_masks(classifier, binding, audited, plan, *how)
        rated = rate_filtered(classifier, binding, audited, plan, searched, extras.ood_images, *how)
        return gathering.add_the_papers_measures(result, adcs, searched, rated, audit)


def search_masks(
    classifier: Model,
    binding: Binding,
    audited: ImageSet,
    plan: Plan,
    audit: AuditSettings,
    compute: ComputeSettings,
    seed: int,
) -> Searched:
    """The frequency scores and their DFMs, and the masks of any further search."""
    if not audit.paper:
        return Searched(None, {})
    images, checked = split_images(audited, audit.protocol, seed)[0], audit.check_frequencies or 0
    with running(classifier, binding, compute) as runner:
        scores = score_frequencies(
            runner, images, audit.method, plan.budget, audit.tops, seed, checked
        )
        masks = {"dfm": {top: dominant_frequency_maps(scores, top) for top in audit.tops}}
        for name in (name for name in audit.search if name != "dfm"):
            masks[name] = searched_masks(runner, images, name, getattr(audit, name), seed)
    return Searched(scores, masks)


def rate_filtered(
    classifier: Model,
    binding: Binding,
    audited: ImageSet,
    plan: Plan,
    searched: Searched,
    ood_images: OodImages | None,
    audit: AuditSettings,
    compute: ComputeSettings,
    seed: int,
) -> Rated:
    """It is the last step that runs the model."""
    images, masks = split_images(audited, audit.protocol, seed)[1], searched.masks
    rates, transfer, maps = RATES.of(), TRANSFER.of(), None
    with running(classifier, binding, compute) as runner:
        if masks:
            rates = rate_masks(runner, images, masks, seed)
            transfer = rate_transfer(runner, classifier, binding, masks["dfm"], ood_images, seed)
        if audit.heat_maps:
            maps = torch.stack(heat_maps(runner, images, audit.heat_map_norm, plan.budget, seed))
    leave_cluster(binding)
    return Rated(rates, transfer, maps)
