"""From whatever a model returns to logits, and from logits to margins and losses."""

from collections.abc import Mapping
from typing import Any, Literal

import torch
from torch import Tensor

from freq_shortcuts.utils.errors import InputError

Kind = Literal["logits", "probabilities", "sigmoids"]
_DECISIVE, _ROUNDING = 1e4, 0.02


def output_tensor(output: Any) -> Tensor:
    """From a tensor, an array, a tuple that starts with one, or `.logits`."""
    if isinstance(output, Mapping) and ("logits" in output or len(output) == 1):
        output = output.get("logits", next(iter(output.values())))
    output = getattr(output, "logits", output)
    if isinstance(output, tuple | list):
        output = output[0]
    try:
        return torch.as_tensor(output)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"The model returns a {type(output).__name__}. Return logits.") from None


def output_matrix(output: Any, count: int) -> Tensor:
    """`[count, outputs]`."""
    values = output_tensor(output)
    squeezed = count == 1 and values.ndim < 2
    if not squeezed and (values.shape[:1] != (count,) or any(n > 1 for n in values.shape[2:])):
        raise InputError(
            f"For {count} images the model returns shape {list(values.shape)}. Return logits "
            "[N, outputs]."
        )
    if not values.is_floating_point():
        raise InputError("The model returns integers. Return its logits, not its predictions.")
    return values.reshape(count, -1)


def two_logits(logit: Tensor) -> Tensor:
    """From `[N, 1]`, which is that of the second of two classes."""
    return torch.cat([torch.zeros_like(logit), logit], dim=1)


def as_logits(values: Tensor, kind: Kind) -> Tensor:
    """From `[N, outputs]`. An infinite logit becomes a finite one that decides as it does."""
    limits = torch.finfo(values.dtype)
    if kind == "probabilities":
        return values.clamp(min=limits.tiny).log()
    if kind == "sigmoids":
        return values.clamp(min=limits.tiny).log() - (1 - values).clamp(min=limits.eps / 2).log()
    return values.nan_to_num(torch.nan, _DECISIVE, -_DECISIVE)


def kind_of(usual: Tensor, wild: Tensor) -> Kind:
    """From the outputs on `usual` images, and on wildly scaled ones.

    A logit may lie in [0, 1] for a few images, but not for those too, and sigmoids may sum to 1 in
    the same way. The sum of probabilities may be off by what bfloat16 rounds.
    """
    every = torch.cat([usual, wild])
    if (every < 0).any() or (every > 1 + _ROUNDING).any():
        return "logits"
    whole = usual.shape[1] > 1 and not ((every.sum(1) - 1).abs() >= _ROUNDING).any()
    return "probabilities" if whole else "sigmoids"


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
