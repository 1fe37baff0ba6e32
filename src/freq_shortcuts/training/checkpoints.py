"""The state of a training run, stored so that a killed run resumes to the same weights."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import source_fingerprint
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.storage import read_tensors, write_tensors


@dataclass
class TrainingState:
    """Everything that a training run has changed by the end of an epoch."""

    module: nn.Module
    optimiser: torch.optim.SGD
    scaler: torch.amp.GradScaler
    history: list[dict[str, Any]] = field(default_factory=list)  # a row for each finished epoch
    dynamics: list[dict[str, Any]] = field(default_factory=list)  # the probe's rows

    def save(self, path: Path, recipe: str) -> None:
        """Write a checkpoint to `path`. `recipe` is a fingerprint of the data and the settings."""
        tensors = {f"weights.{name}": tensor for name, tensor in self.module.state_dict().items()}
        for number, state in self.optimiser.state_dict()["state"].items():
            tensors[f"momentum.{number}"] = state["momentum_buffer"]
        content = {
            "history": self.history,
            "dynamics": self.dynamics,
            "recipe": recipe,
            "scaler": self.scaler.state_dict(),
            "source": source_fingerprint(),
        }
        write_tensors(path, "checkpoint", tensors, content)

    def restore(self, path: Path, recipe: str) -> None:
        """Go on from the checkpoint at `path`, if there is one of the same `recipe`.

        One that other code wrote is taken too: an upgrade mustn't cost days of training.
        """
        try:
            tensors, content = read_tensors(path, "checkpoint")
        except InputError:
            return
        if content["recipe"] != recipe:
            return
        if content.get("source") != source_fingerprint():
            say(f"Other code wrote {path}. To train afresh, delete it and the model beside it.")
        self.module.load_state_dict(
            {name: tensors[f"weights.{name}"] for name in self.module.state_dict()}
        )
        for number, parameter in enumerate(self.module.parameters()):
            momentum = tensors.get(f"momentum.{number}")
            if momentum is not None:
                buffer = torch.empty_like(parameter).copy_(momentum)
                self.optimiser.state[parameter]["momentum_buffer"] = buffer
        if content["scaler"]:
            self.scaler.load_state_dict(content["scaler"])
        self.history = content["history"]
        self.dynamics = content["dynamics"]
