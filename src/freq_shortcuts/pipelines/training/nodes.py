"""The node that trains."""

from pathlib import Path

from freq_shortcuts.base.progress import say
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings


def train_classifier(
    train_images: ImageSource,
    images: ImageSource | None,
    stylised_images: ImageSource | None,
    checkpoint: Path,
    settings: TrainingSettings,
    seed: int,
    device: str,
) -> Classifier:
    say(f"Training {settings.architecture.name} on {len(train_images.labels):,} images.")
    return train(
        train_images,
        settings,
        seed=seed,
        device=device,
        probe_images=images,
        stylised_images=stylised_images,
        checkpoint=checkpoint,
    )
