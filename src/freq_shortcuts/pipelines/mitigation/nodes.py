"""The nodes of the pipeline `mitigation`."""

from pathlib import Path

from freq_shortcuts.auditing.further_sets import drop_from, with_logits
from freq_shortcuts.auditing.recall import recall_table
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.sample import AuditSample
from freq_shortcuts.auditing.settings import AuditSettings
from freq_shortcuts.auditing.shifted.features import ReferenceFeatures
from freq_shortcuts.auditing.shifted.predictions import ShiftedPredictions
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.report.navigation import link_mitigation
from freq_shortcuts.results import Comparison
from freq_shortcuts.training.adaptation import ShiftedWork
from freq_shortcuts.training.holding_out import kept_aside
from freq_shortcuts.training.mitigation_settings import MitigationSettings
from freq_shortcuts.training.retraining import Treatment
from freq_shortcuts.training.treatments import retest_images, treatment_for


def keep_images_aside(
    images: ImageSets,
    model: BoundModel,
    audit: AuditSettings,
    settings: MitigationSettings,
    seed: int,
) -> ImageSets:
    """Return the images, with some from a second source kept aside to test the fix on."""

    def drop_between(usual: ImageSource, crossed: ImageSource) -> float:
        usual_recall = recall_table("", with_logits(model, usual, local=True))
        return drop_from(usual_recall, with_logits(model, crossed, local=True))

    retrains = settings.mode == "retrain"
    return kept_aside(images, audit.source_column, drop_between, retrains, seed)


def choose_treatment(
    report: Path,
    images: ImageSets,
    sample: AuditSample,
    predictions: ShiftedPredictions,
    features: ReferenceFeatures,
    settings: MitigationSettings,
    seed: int,
) -> tuple[Treatment, ImageSets]:
    """Return what the audit in the `report`'s folder calls for, and the images to retest on."""
    work = ShiftedWork(predictions, features, sample)
    treatment = treatment_for(AuditResult.load(report.parent), images, work, settings, seed)
    return treatment, retest_images(treatment, predictions)


def pair_audits(first_report: Path, second_report: Path) -> dict[str, AuditResult]:
    """Return the audits in the two reports' folders, as `freq-shortcuts compare` reads them."""
    return {
        "before": AuditResult.load(first_report.parent),
        "after": AuditResult.load(second_report.parent),
    }


def deliver_model(classifier: Classifier, compared: Comparison) -> tuple[Classifier, bool]:
    """Return the new model, and whether it is rejected for being worse."""
    return classifier, compared.outcome == "worse"


def link_pages(
    before: Path, after: Path, comparison: Path, model_folder: Path, pictures: bool
) -> Path:
    """Link the finished pages to each other, and return the comparison's, where a reader starts.

    This comes last, so a mitigation that ends early leaves no link to a page that it never wrote.
    """
    link_mitigation(before, after, comparison, model_folder, pictures)
    return comparison


def announce_entry_page(page: Path) -> None:
    """Print the page at which a reader starts."""
    print(f"Start here, for before and after side by side: {page}")
