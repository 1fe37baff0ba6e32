"""A model as its source gives it, before the user's options are laid on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from freq_shortcuts.images.preprocessing import Preparation


@dataclass(frozen=True)
class Loaded:
    """`carried` is its preprocessing, or the keys of it that the source shows."""

    module: nn.Module
    carried: Preparation | dict[str, Any] = field(default_factory=dict)
    output_names: tuple[tuple[str, ...], ...] = ()
    from_library: bool = False
    code: str | None = None  # a digest of the user's code that built it
    # Its library's preprocessing with another size, mean or std, whatever the weights.
    adapted: Callable[[dict[str, Any]], Preparation] | None = None
    takes_pixels: bool = False  # as uint8, and normalises them itself
    exclusive: bool = False  # known to be trained with a softmax
