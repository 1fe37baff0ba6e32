"""The training loop."""

import math
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.lr_scheduler import ReduceLROnPlateau

from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.preprocessing import Preparation
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.classifier import Classifier
from freq_shortcuts.models.devices import (
    exact_arithmetic,
    on_device,
    pick_device,
    seed_draws,
    training_layout,
)
from freq_shortcuts.training import dynamics
from freq_shortcuts.training.augmentations import augmenter
from freq_shortcuts.training.checkpoints import TrainingState
from freq_shortcuts.training.data import (
    TrainingData,
    check_augmentable,
    check_same_classes,
    training_data,
    training_preprocessing,
)
from freq_shortcuts.training.remedies import Remedy
from freq_shortcuts.training.settings import TrainingSettings
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import derived_seed, fingerprint
from freq_shortcuts.utils.precision import without_autocast
from freq_shortcuts.utils.progress import Advance, progress, say

Records = dict[str, pd.DataFrame]


def train(
    images: ImageSource,
    settings: TrainingSettings,
    *,
    seed: int = 0,
    device: str = "auto",
    probe_images: ImageSource | None = None,
    stylised_images: ImageSource | None = None,
    checkpoint: Path | None = None,
    remedy: Remedy | None = None,
) -> Classifier:
    """Train a classifier, whose `records` hold its `history` and its learning `dynamics`.

    Args:
        probe_images: where the dynamics are measured; by default, on the validation images.
        stylised_images: the stylised copy of `images`, for the augmentation `sin`.
        checkpoint: a file that is written after each epoch, and that an equal run resumes from.
        remedy: applied to each batch before the augmentation.
    """
    if probe_images is not None:
        check_same_classes(images, probe_images, "test images")
    preprocessing = training_preprocessing(images, settings)
    data = training_data(images, stylised_images, preprocessing, settings, seed)
    watched = data.validation
    if settings.dynamics.iterations and probe_images is not None:
        chosen = sample_each_class(probe_images.labels, settings.dynamics.per_class, "probe", seed)
        watched = probe_images.subset(chosen).prepared(preprocessing)
    probe = dynamics.Probe(watched, settings.dynamics, seed)
    place = pick_device(device)
    with torch.random.fork_rng([place] if place.type == "cuda" else []):
        seed_draws(derived_seed("weights", seed), place)
        module = settings.architecture.build(preprocessing.shape, len(images.class_names))
        records = _Run(module, data, probe, settings, place, remedy).fit(seed, checkpoint)
    names = tuple((name,) for name in images.class_names)
    architecture = settings.architecture
    return Classifier(
        module.cpu().eval(), preprocessing, architecture.name, names, architecture, records
    )


def fine_tune(
    module: nn.Module,
    images: ImageSource,
    preprocessing: Preparation,
    settings: TrainingSettings,
    *,
    seed: int,
    device: str,
    checkpoint: Path | None,
    remedy: Remedy | None,
    start: str,
) -> Records:
    """Train `module` further, in place. `start` is a fingerprint of it as it is."""
    data = training_data(images, None, preprocessing, settings, seed)
    if data.validation.normalised:
        check_augmentable(settings)
    probe, place = dynamics.Probe(data.validation, settings.dynamics, seed), pick_device(device)
    with torch.random.fork_rng([place] if place.type == "cuda" else []):
        return _Run(module, data, probe, settings, place, remedy).fit(seed, checkpoint, start)


def plateau_scheduler(optimiser: torch.optim.Optimizer, patience: int) -> ReduceLROnPlateau:
    """Divides the learning rate by 10 after each `patience` epochs without a new lowest loss."""
    return ReduceLROnPlateau(optimiser, patience=patience - 1, threshold=0, eps=0)


class _Run:
    def __init__(
        self,
        module: nn.Module,
        data: TrainingData,
        probe: dynamics.Probe,
        settings: TrainingSettings,
        device: torch.device,
        remedy: Remedy | None,
    ) -> None:
        self.remedy = remedy
        self.data, self.probe, self.settings, self.device = data, probe, settings, device
        self.layout = training_layout(module, data.validation.inputs(slice(2)))
        self.module = module.to(device, memory_format=self.layout)  # type: ignore[call-overload]
        self.augment = augmenter(settings.augmentation, data.validation.shape[1:])
        self.steps = math.ceil(len(data) / settings.batch_size)
        cuda = device.type == "cuda"
        self.mixed = cuda if settings.precision == "auto" else settings.precision == "mixed"
        if self.mixed and device.type == "cpu":
            say("Mixed precision is many times slower on a CPU that lacks bfloat16 instructions.")
        optimiser = torch.optim.SGD(
            module.parameters(),
            settings.learning_rate,
            settings.momentum,
            weight_decay=settings.weight_decay,
            nesterov=settings.momentum > 0,
        )
        scaler = torch.amp.GradScaler(device.type, enabled=self.mixed and cuda)
        self.state = TrainingState(module, optimiser, scaler)
        self.plateau = plateau_scheduler(optimiser, settings.patience)

    def fit(self, seed: int, checkpoint: Path | None, start: str = "") -> Records:
        history_before = 0
        if checkpoint:
            sets = (*self.data.sets, self.data.validation, self.probe.images)
            recipe = fingerprint(sets, self.settings, seed, self.remedy, start)
            self.state.restore(checkpoint, recipe)
            if history_before := len(self.state.history):
                say(f"Resuming from the checkpoint of epoch {history_before}.")
            for row in self.state.history:
                self.plateau.step(row["validation_loss"])
        with progress("Training", (self.settings.epochs - history_before) * self.steps) as advance:
            for epoch in range(history_before, self.settings.epochs):
                # An epoch's draws depend on its number alone, so resuming needs no RNG state.
                seed_draws(derived_seed("epoch", seed, epoch), self.device)
                with exact_arithmetic(self.device):
                    self._epoch(epoch, advance)
                self.plateau.step(self.state.history[-1]["validation_loss"])
                if checkpoint:
                    self.state.save(checkpoint, recipe)
        last = self.state.history[-1]
        say(
            f"After epoch {last['epoch']}: training loss {last['train_loss']:.3f}, validation "
            f"accuracy {last['validation_accuracy']:.3f}."
        )
        return {
            "history": pd.DataFrame(self.state.history),
            "dynamics": pd.DataFrame(self.state.dynamics, columns=dynamics.COLUMNS),
        }

    def _cosine_rate(self, iteration: int) -> float:
        done = iteration / (self.steps * self.settings.epochs)
        return self.settings.learning_rate * (1 + math.cos(math.pi * done)) / 2

    def _epoch(self, epoch: int, advance: Advance) -> None:
        optimiser, scaler = self.state.optimiser, self.state.scaler
        self.module.train()
        images = self.data.validation
        if self.remedy:
            self.remedy.forget()  # as a resumed run has
        total = torch.zeros((), device=self.device)
        # Batches of nearly equal size: batch norm can't take a last batch of one image.
        batches = torch.randperm(len(self.data)).tensor_split(self.steps)
        for iteration, indices in enumerate(batches, epoch * self.steps):
            pixels, labels = self.data.batch(indices)
            if self.remedy:
                untreated = images.normalise(on_device(pixels, self.device))
                pixels = images.denormalise(self.remedy(untreated, labels))
            inputs = self._placed(images.normalise(self.augment(pixels)))
            if self.settings.schedule == "cosine":
                optimiser.param_groups[0]["lr"] = self._cosine_rate(iteration)
            with torch.autocast(self.device.type) if self.mixed else without_autocast():
                loss = cross_entropy(self.module(inputs), labels.to(self.device))
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
            total += loss.detach() * len(indices)
            if self.probe.due(iteration + 1):
                self.state.dynamics += self.probe.measure(self.module, inputs, iteration + 1)
            advance(1)
        if not total.isfinite():
            raise InputError(
                f"Training diverged in epoch {epoch + 1}. Lower training.learning_rate, or for a "
                "mitigation that fine-tunes, mitigation.fine_tuning.learning_rate."
            )
        row = {
            "epoch": epoch + 1,
            "learning_rate": optimiser.param_groups[0]["lr"],
            "train_loss": float(total) / len(self.data),
        }
        self.state.history.append(row | self._validate(self.data.validation))

    def _placed(self, inputs: Tensor) -> Tensor:
        return inputs.float().to(self.device, memory_format=self.layout)

    @torch.no_grad()
    def _validate(self, images: ImageSet) -> dict[str, float]:
        self.module.eval()
        logits = torch.cat([self.module(self._placed(b)).cpu() for b in images.batches()])
        return {
            "validation_loss": float(cross_entropy(logits, images.labels)),
            "validation_accuracy": float((logits.argmax(1) == images.labels).double().mean()),
        }
