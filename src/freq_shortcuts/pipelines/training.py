"""Training a classifier."""

from pathlib import Path
from typing import Any

from kedro.pipeline import Pipeline

from freq_shortcuts.base.progress import say
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.pipelines.wiring import node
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
    more: dict[str, Any] = {"probe_images": images, "stylised_images": stylised_images}
    return train(train_images, settings, seed=seed, device=device, checkpoint=checkpoint, **more)


def create_pipeline() -> Pipeline:
    inputs = "train_images images stylised_images checkpoint"
    inputs += " params:training params:seed params:compute.device"
    return Pipeline([node(train_classifier, inputs, "classifier")])
