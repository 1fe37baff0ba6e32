"""The nodes of the pipeline `training`."""

from pathlib import Path

import pandas as pd

from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.models.binding import Among, BoundModel, bind_model_to_images
from freq_shortcuts.models.class_map import ClassMap
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.evaluator import ComputeSettings
from freq_shortcuts.training.loop import train
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.progress import say


def train_classifier(
    own_model: Classifier | None,
    images: ImageSets,
    checkpoint: Path,
    settings: TrainingSettings,
    compute: ComputeSettings,
    seed: int,
) -> Classifier:
    """Return the user's model, or else train one. An equal run resumes from the `checkpoint`."""
    if own_model:
        return own_model
    say(f"Training {settings.architecture.name} on {len(images['train'].labels):,} images.")
    return train(
        images["train"],
        settings,
        seed=seed,
        device=compute.device,
        probe_images=images.get("test"),
        stylised_images=images.get("stylised"),
        checkpoint=checkpoint,
    )


def list_curves(classifier: Classifier) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the loss by epoch, and each class's rates by iteration.

    Both are empty for a user's model.
    """
    history = classifier.records.get("history", pd.DataFrame())
    dynamics = classifier.records.get("dynamics", pd.DataFrame())
    return history, dynamics


def match_classes(
    classifier: Classifier,
    images: ImageSets,
    class_map: ClassMap | None,
    predict_among: Among,
    compute: ComputeSettings,
) -> BoundModel:
    """Return the model with an output for each class, once it is tried on a few test images."""
    return bind_model_to_images(classifier, images["test"], class_map, predict_among, compute)
