"""From whatever a model returns to logits, and from logits to margins and losses."""

from collections.abc import Mapping
from typing import Any, Literal

import torch
from torch import Tensor

from freq_shortcuts.utils.errors import InputError

Kind = Literal["logits", "probabilities", "sigmoids"]
_LARGE_LOGIT = 1e4  # stands in for an infinite one
_PROBABILITY_TOLERANCE = 0.02  # allows for what a model in bfloat16 rounds


def output_tensor(output: Any) -> Tensor:
    """Return a model's output as a tensor.

    It may be a tensor or an array, a tuple or a list that starts with one, a mapping with one entry
    or the key `logits`, or an object with `.logits`.
    """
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
    """Return a model's output for `count` images as floats `[count, outputs]`, or refuse it."""
    values = output_tensor(output)
    squeezed = count == 1 and values.ndim < 2  # the model has dropped a batch dimension of 1
    row_per_image = values.shape[:1] == (count,)
    has_maps = any(length > 1 for length in values.shape[2:])
    if not squeezed and (not row_per_image or has_maps):
        raise InputError(
            f"For {count} images the model returns shape {list(values.shape)}. Return logits "
            "[N, outputs]."
        )
    if not values.is_floating_point():
        raise InputError("The model returns integers. Return its logits, not its predictions.")
    return values.reshape(count, -1)


def two_logits(logit: Tensor) -> Tensor:
    """Return logits `[N, 2]` from the one logit `[N, 1]` of the second of two classes."""
    return torch.cat([torch.zeros_like(logit), logit], dim=1)


def as_logits(values: Tensor, kind: Kind) -> Tensor:
    """Return finite logits from outputs `[N, outputs]` of that `kind`. NaN stays NaN.

    An infinite logit becomes a finite one that decides as it does.
    """
    limits = torch.finfo(values.dtype)
    if kind == "probabilities":
        return values.clamp(min=limits.tiny).log()
    if kind == "sigmoids":
        log_present = values.clamp(min=limits.tiny).log()
        log_absent = (1 - values).clamp(min=limits.eps / 2).log()
        return log_present - log_absent
    return values.nan_to_num(nan=torch.nan, posinf=_LARGE_LOGIT, neginf=-_LARGE_LOGIT)


def kind_of(usual: Tensor, wild: Tensor) -> Kind:
    """Return what a model's outputs are, from those on `usual` images and on wildly scaled ones.

    A logit may lie in [0, 1] for a few images, but not for those too, and sigmoids may sum to 1 in
    the same way. The sum of probabilities may be off by what bfloat16 rounds.
    """
    outputs = torch.cat([usual, wild])
    if (outputs < 0).any() or (outputs > 1 + _PROBABILITY_TOLERANCE).any():
        return "logits"
    sum_is_off = (outputs.sum(1) - 1).abs() >= _PROBABILITY_TOLERANCE
    if usual.shape[1] > 1 and not sum_is_off.any():
        return "probabilities"
    return "sigmoids"


def margins(logits: Tensor, labels: int | Tensor) -> Tensor:
    """Return `[N]`: the class's logit less the best other. Above 0, the class is predicted.

    `labels` is one class for all the images, or one for each.
    """
    column = torch.as_tensor(labels).expand(len(logits)).unsqueeze(1)
    own = logits.gather(1, column).squeeze(1)
    best_other = logits.scatter(1, column, -torch.inf).amax(1)
    return own - best_other


def log_odds(logits: Tensor, label: int) -> Tensor:
    """Return `[N]`: log(p / (1 - p)) for the class's probability p. It doesn't saturate like p."""
    rest = torch.cat([logits[:, :label], logits[:, label + 1 :]], dim=1)
    return logits[:, label] - rest.logsumexp(1)


def loss_of(odds: Tensor) -> Tensor:
    """Return the cross-entropy that goes with `log_odds`, in float64 and accurate near 0."""
    odds = odds.cpu().double()
    return torch.logaddexp(torch.zeros_like(odds), -odds)
