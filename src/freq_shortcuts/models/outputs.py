"""From whatever a model returns to logits, and from logits to margins and losses."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from freq_shortcuts.base.errors import InputError


def output_matrix(output: Any, count: int) -> Tensor:
    """`[count, outputs]` from a tensor, an array, a tuple that starts with one, or `.logits`."""
    if isinstance(output, Mapping) and "logits" in output:
        output = output["logits"]
    output = getattr(output, "logits", output)
    if isinstance(output, tuple | list):
        output = output[0]
    try:
        matrix = torch.as_tensor(output)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"The model returns a {type(output).__name__}. Return logits.") from None
    if matrix.ndim != 2 or len(matrix) != count or matrix.shape[1] < 2:
        raise InputError(
            f"For {count} images the model returns shape {list(matrix.shape)}. Return logits "
            "[N, outputs] for at least two outputs; for a single logit z, return [0, z]."
        )
    return matrix


def are_probabilities(matrix: Tensor) -> bool:
    return bool((matrix >= 0).all() and ((matrix.sum(1) - 1).abs() < 1e-4).all())


def margins(logits: Tensor, labels: int | Tensor) -> Tensor:
    """`[N]`: the class's logit less the best other. Above 0, the class is predicted."""
    column = torch.as_tensor(labels).expand(len(logits)).unsqueeze(1)
    return logits.gather(1, column).squeeze(1) - logits.scatter(1, column, -torch.inf).amax(1)


def log_odds(logits: Tensor, label: int) -> Tensor:
    """`[N]`: log(p / (1 - p)) for the class's probability p. It doesn't saturate as p does."""
    rest = torch.cat([logits[:, :label], logits[:, label + 1 :]], dim=1)
    return logits[:, label] - rest.logsumexp(1)


def loss_of(odds: Tensor) -> Tensor:
    """The cross-entropy that goes with `log_odds`, in float64 and accurate near 0."""
    odds = odds.cpu().double()
    return torch.logaddexp(torch.zeros_like(odds), -odds)
