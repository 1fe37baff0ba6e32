"""Keeping a caller's mixed precision out of our arithmetic."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def without_autocast() -> Iterator[None]:
    """Turn the caller's autocast off within a block, or a function that this decorates.

    A model that turns autocast on for itself still has it.
    """
    with ExitStack() as stack:
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield
