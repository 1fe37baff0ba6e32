"""An audit from start to end. The pipeline's nodes are the same functions in the same order."""

from dataclasses import dataclass

import pandas as pd

from freq_shortcuts.auditing.assembling import judged_result
from freq_shortcuts.auditing.baseline import check_baseline, with_decisions
from freq_shortcuts.auditing.differences import gaps_of, name_differences
from freq_shortcuts.auditing.evidence import observe
from freq_shortcuts.auditing.paper_measures import (
    adcs_of,
    rate_dfms,
    search_dfms,
    with_the_papers_measures,
)
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.sampling import sample_images
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.shifted.estimating import estimate_shift
from freq_shortcuts.auditing.shifted.explaining import explain_shift
from freq_shortcuts.auditing.shifted.features import extract_features
from freq_shortcuts.auditing.shifted.following import follow_parts
from freq_shortcuts.auditing.shifted.predictions import predict_shifted
from freq_shortcuts.auditing.sources import measure_sources
from freq_shortcuts.auditing.threshold_selection import tune_thresholds
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.renditions import OodImages
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.reference import ReferenceChoice
from freq_shortcuts.utils.progress import display


@dataclass(frozen=True, eq=False)
class Extras:
    """What a user may give beside a model and its images.

    Attributes:
        ood_images: out-of-distribution images, to rate the dominant frequency maps on.
        cases: their own labelled cases, to tune the thresholds on.
        baseline: an earlier audit, whose findings are excused.
        reference: the model that gives a second opinion on shifted images without labels.
    """

    ood_images: OodImages | None = None
    cases: pd.DataFrame | None = None
    baseline: AuditResult | None = None
    reference: ReferenceChoice | None = None


def run_audit(
    model: BoundModel, images: ImageSets, settings: AuditSettings, seed: int, extras: Extras
) -> AuditResult:
    """Return the audit of the `model` on the test `images`."""
    check_baseline(extras.baseline, model.class_names)
    with display():
        sample = sample_images(model, images, extras.ood_images, settings, seed)

        # Does a class stand out, and by what?
        gaps = gaps_of(sample, model.compute.device)
        appearance = name_differences(sample, gaps)

        # Does the model work on the shifted images?
        predictions = predict_shifted(model, images, sample)
        features = extract_features(extras.reference, model, images, sample, gaps, predictions)
        shift = estimate_shift(predictions, features, sample, settings)
        shift = follow_parts(shift, predictions, features, sample, settings)
        shift = explain_shift(shift, model, images, sample, predictions)

        # Does the model follow what stands out, on a second source and under the edits?
        sources = measure_sources(model, images, sample, predictions, shift, settings)
        observations, evidence = observe(model, sample, appearance, sources, settings)

        trials = tune_thresholds(extras.cases, settings)
        result = judged_result(observations, evidence, sample, trials, settings)
        result = with_decisions(result, settings.accept, extras.baseline)

        # The paper's own measures, which change no verdict.
        adcs = adcs_of(sample, settings.paper)
        searched = search_dfms(model, sample, evidence, settings)
        rated = rate_dfms(model, sample, searched, extras.ood_images, settings)
        return with_the_papers_measures(result, adcs, searched, rated, settings.paper_rule)
