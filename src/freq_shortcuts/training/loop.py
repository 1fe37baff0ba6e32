"""The training loop."""

import math
from contextlib import AbstractContextManager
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
    probe_set = data.validation
    if settings.dynamics.iterations and probe_images is not None:
        chosen = sample_each_class(probe_images.labels, settings.dynamics.per_class, "probe", seed)
        probe_set = probe_images.subset(chosen).prepared(preprocessing)
    probe = dynamics.Probe(probe_set, settings.dynamics, seed)
    torch_device = pick_device(device)
    architecture = settings.architecture
    with _forked_generators(torch_device):
        seed_draws(derived_seed("weights", seed), torch_device)
        module = architecture.build(preprocessing.shape, len(images.class_names))
        records = _Run(module, data, probe, settings, torch_device, remedy).fit(seed, checkpoint)
    output_names = tuple((name,) for name in images.class_names)
    return Classifier(
        module.cpu().eval(), preprocessing, architecture.name, output_names, architecture, records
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
    """Train `module` further, in place, and return its `history` and its learning `dynamics`.

    `start` is a fingerprint of the module as it is, so that no other model's checkpoint is resumed.
    `checkpoint` and `remedy` are as for `train`.
    """
    data = training_data(images, None, preprocessing, settings, seed)
    if data.validation.normalised:
        check_augmentable(settings)
    probe = dynamics.Probe(data.validation, settings.dynamics, seed)
    torch_device = pick_device(device)
    with _forked_generators(torch_device):
        run = _Run(module, data, probe, settings, torch_device, remedy)
        return run.fit(seed, checkpoint, start)


def _forked_generators(device: torch.device) -> AbstractContextManager[None]:
    """Return a context after which the caller's random generators are as they were before it."""
    return torch.random.fork_rng([device] if device.type == "cuda" else [])


def plateau_scheduler(optimiser: torch.optim.Optimizer, patience: int) -> ReduceLROnPlateau:
    """Return a scheduler that divides the rate by 10 after `patience` epochs of no lower loss."""
    return ReduceLROnPlateau(optimiser, patience=patience - 1, threshold=0, eps=0)


class _Run:
    """One run of SGD on a module, which can resume from a checkpoint."""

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
        self.data = data
        self.probe = probe
        self.settings = settings
        self.device = device
        self.layout = training_layout(module, data.validation.inputs(slice(2)))
        self.module = module.to(device, memory_format=self.layout)  # type: ignore[call-overload]
        self.augment = augmenter(settings.augmentation, data.validation.shape[1:])
        self.steps_per_epoch = math.ceil(len(data) / settings.batch_size)
        on_cuda = device.type == "cuda"
        if settings.precision == "auto":
            self.mixed_precision = on_cuda
        else:
            self.mixed_precision = settings.precision == "mixed"
        if self.mixed_precision and device.type == "cpu":
            say("Mixed precision is many times slower on a CPU that lacks bfloat16 instructions.")
        optimiser = torch.optim.SGD(
            module.parameters(),
            settings.learning_rate,
            settings.momentum,
            weight_decay=settings.weight_decay,
            nesterov=settings.momentum > 0,
        )
        scaler = torch.amp.GradScaler(device.type, enabled=self.mixed_precision and on_cuda)
        self.state = TrainingState(module, optimiser, scaler)
        self.plateau = plateau_scheduler(optimiser, settings.patience)

    def fit(self, seed: int, checkpoint: Path | None, start: str = "") -> Records:
        """Train for the epochs that are left, and return the tables `history` and `dynamics`.

        Args:
            checkpoint: a file that is written after each epoch, and that an equal run resumes from.
            start: a fingerprint of the initial weights, if they don't follow from the `seed`.
        """
        if checkpoint:
            sets = (*self.data.sets, self.data.validation, self.probe.images)
            recipe = fingerprint(sets, self.settings, seed, self.remedy, start)
            self._resume(checkpoint, recipe)
        epochs_done = len(self.state.history)
        steps_left = (self.settings.epochs - epochs_done) * self.steps_per_epoch
        with progress("Training", steps_left) as advance:
            for epoch in range(epochs_done, self.settings.epochs):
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

    def _resume(self, checkpoint: Path, recipe: str) -> None:
        """Restore the state from any `checkpoint` of this `recipe`, and replay the scheduler."""
        self.state.restore(checkpoint, recipe)
        if len(self.state.history) == self.settings.epochs:
            say("An earlier run has finished this training, so its checkpoint is used as it is.")
        elif self.state.history:
            say(f"Resuming from the checkpoint of epoch {len(self.state.history)}.")
        for row in self.state.history:
            self.plateau.step(row["validation_loss"])

    def _cosine_rate(self, iteration: int) -> float:
        """Return the learning rate on half a cosine, which reaches 0 at the end of the run."""
        share_done = iteration / (self.steps_per_epoch * self.settings.epochs)
        return self.settings.learning_rate * (1 + math.cos(math.pi * share_done)) / 2

    def _epoch(self, epoch: int, advance: Advance) -> None:
        """Train on every image once, validate, and add a row to the history. `epoch` is from 0."""
        self.module.train()
        if self.remedy:
            self.remedy.forget()  # as a resumed run has
        total_loss = torch.zeros((), device=self.device)
        # Batches of nearly equal size: batch norm can't take a last batch of one image.
        batches = torch.randperm(len(self.data)).tensor_split(self.steps_per_epoch)
        for iteration, indices in enumerate(batches, start=epoch * self.steps_per_epoch):
            inputs, labels = self._training_batch(indices)
            total_loss += self._step(inputs, labels, iteration) * len(indices)
            if self.probe.due(iteration + 1):
                self.state.dynamics += self.probe.measure(self.module, inputs, iteration + 1)
            advance(1)
        if not total_loss.isfinite():
            raise InputError(
                f"Training diverged in epoch {epoch + 1}. Lower training.learning_rate, or for a "
                "mitigation that fine-tunes, mitigation.fine_tuning.learning_rate."
            )
        row = {
            "epoch": epoch + 1,
            "learning_rate": self.state.optimiser.param_groups[0]["lr"],
            "train_loss": float(total_loss) / len(self.data),
        }
        self.state.history.append(row | self._validate(self.data.validation))

    def _training_batch(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Return the model's inputs and labels at `indices`, after the remedy and augmentation."""
        normalise = self.data.validation.normalise  # every set has the same normalisation
        denormalise = self.data.validation.denormalise
        pixels, labels = self.data.batch(indices)
        if self.remedy:
            untreated = normalise(on_device(pixels, self.device))
            pixels = denormalise(self.remedy(untreated, labels))
        return self._placed(normalise(self.augment(pixels))), labels

    def _step(self, inputs: Tensor, labels: Tensor, iteration: int) -> Tensor:
        """Take one step of the optimiser, and return the batch's mean loss before it."""
        optimiser = self.state.optimiser
        scaler = self.state.scaler
        if self.settings.schedule == "cosine":
            optimiser.param_groups[0]["lr"] = self._cosine_rate(iteration)
        with torch.autocast(self.device.type) if self.mixed_precision else without_autocast():
            loss = cross_entropy(self.module(inputs), labels.to(self.device))
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        return loss.detach()

    def _placed(self, inputs: Tensor) -> Tensor:
        """Return the `inputs` as float32, on the module's device and in its memory layout."""
        return inputs.float().to(self.device, memory_format=self.layout)

    @torch.no_grad()
    def _validate(self, images: ImageSet) -> dict[str, float]:
        """Return the module's loss and accuracy on the `images`, as columns of the history."""
        self.module.eval()
        logits = torch.cat([self.module(self._placed(batch)).cpu() for batch in images.batches()])
        return {
            "validation_loss": float(cross_entropy(logits, images.labels)),
            "validation_accuracy": float((logits.argmax(1) == images.labels).double().mean()),
        }
