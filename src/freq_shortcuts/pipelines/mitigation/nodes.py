"""Nodes that choose a remedy and train with it."""

from pathlib import Path

from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.subject import Subject
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.mitigating.planning import remedy_for
from freq_shortcuts.mitigating.treating import MitigationSettings, fine_tuned, retrained
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.training.remedies import Remedy
from freq_shortcuts.training.settings import TrainingSettings


def choose_remedy(result: AuditResult, _report: Path, settings: MitigationSettings) -> Remedy:
    """It waits for the first report, which is then there even if nothing needs a remedy."""
    return remedy_for(result, settings.remedy_name, settings.share, settings.classes)


def train_with_remedy(
    subject: Subject,
    train_images: ImageSource,
    stylised_images: ImageSource | None,
    remedy: Remedy,
    checkpoint: Path,
    settings: MitigationSettings,
    training: TrainingSettings,
    seed: int,
) -> tuple[Classifier, Classifier]:
    """The model for the second audit, and the same for the user's own copy."""
    if settings.mode == "fine_tune":
        model = fine_tuned(subject, train_images, remedy, settings.fine_tuning, seed, checkpoint)
    else:
        device = subject.evaluator.settings.device
        model = retrained(train_images, remedy, training, seed, device, checkpoint, stylised_images)
    return model, model


def pair_audits(before: AuditResult, after: AuditResult, _report: Path) -> dict[str, AuditResult]:
    return {"before": before, "after": after}
