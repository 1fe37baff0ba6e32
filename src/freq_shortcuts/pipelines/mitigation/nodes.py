"""The nodes of the pipeline `mitigation`."""

from dataclasses import replace
from pathlib import Path

from freq_shortcuts.auditing.further_sets import drop_from, recall_table, with_logits
from freq_shortcuts.auditing.outcome import Outcome
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.binding import Binding, running
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.results import Comparison
from freq_shortcuts.training import remedy_selection, retraining
from freq_shortcuts.training.holding_out import kept_aside
from freq_shortcuts.training.mitigation_settings import MitigationSettings
from freq_shortcuts.training.settings import TrainingSettings


def keep_images_aside(
    images: ImageSets,
    classifier: Classifier,
    binding: Binding,
    audit: AuditSettings,
    settings: MitigationSettings,
    compute: ComputeSettings,
    seed: int,
) -> ImageSets:
    """Return the images, with some from a second source kept aside to test the fix on."""

    def drop_between(first: ImageSource, second: ImageSource) -> float:
        with running(classifier, binding, compute, local=True) as runner:
            usual, other = (with_logits(runner, classifier, binding, s) for s in (first, second))
        return drop_from(recall_table("", usual), other)

    retrains = settings.mode == "retrain"
    return kept_aside(images, audit.source_column, drop_between, retrains, seed)


def train_with_remedy(
    result: Outcome,
    _report: Path,
    classifier: Classifier,
    binding: Binding,
    images: ImageSets,
    checkpoint: Path,
    settings: MitigationSettings,
    training: TrainingSettings,
    compute: ComputeSettings,
    seed: int,
) -> tuple[Classifier, ImageSets]:
    """The new model, and the images left to test it on.

    It waits for the first report, which is then there even if nothing needs a remedy.
    """
    images, remedy = remedy_selection.treatment_for(result, images, settings, seed)
    column = result.about["settings"]["source_column"]
    how = (settings, training, compute, seed)
    new = retraining.train_with_remedy(
        classifier, binding, images, remedy, checkpoint, column, *how
    )
    if aside := images.get("aside"):
        images = images.having(shifted=aside)
    return new, replace(images, retest=True)


def pair_audits(before: Outcome, after: Outcome, _report: Path) -> dict[str, Outcome]:
    """It waits for the second report, so that the comparison is printed last."""
    return {"before": before, "after": after}


def deliver_model(classifier: Classifier, compared: Comparison) -> tuple[Classifier, bool]:
    """The new model, and whether it is rejected for being worse."""
    return classifier, compared.outcome == "worse"
