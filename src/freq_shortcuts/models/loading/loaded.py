"""A model as its source gives it, before the user's options are laid on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from freq_shortcuts.images.preprocessing import Preparation


@dataclass(frozen=True)
class Loaded:
    """A loader returns this: a module, and what its source says about it.

    Attributes:
        module: The model.
        carried: Its preprocessing, or as a dict, those keys of it that the source shows.
        output_names: For each output, all the names that it goes by.
        from_library: Whether timm, torchvision or transformers built it.
        code: A digest of the user's code that built it.
        adapted: Returns its library's preprocessing with another size, mean or std, whatever the
            weights.
        takes_pixels: Whether it takes pixels as uint8, and normalises them itself.
        exclusive: Whether it is known to be trained with a softmax.
    """

    module: nn.Module
    carried: Preparation | dict[str, Any] = field(default_factory=dict)
    output_names: tuple[tuple[str, ...], ...] = ()
    from_library: bool = False
    code: str | None = None
    adapted: Callable[[dict[str, Any]], Preparation] | None = None
    takes_pixels: bool = False
    exclusive: bool = False
