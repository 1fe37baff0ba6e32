"""What training and auditing a model will cost, before any of it is done."""

import time
from dataclasses import dataclass
from functools import cache

import torch
from torch.utils.flop_counter import FlopCounterMode

from freq_shortcuts.models.architectures import Architecture
from freq_shortcuts.models.devices import fast_layout
from freq_shortcuts.models.evaluator import GRADIENT_COST

_PIXELS_TIMED_ON_A_CPU = 2**17


@dataclass(frozen=True)
class Speed:
    """Of one evaluation of one image. A training step counts as `GRADIENT_COST` of them."""

    flops: int
    seconds: float


@cache
def measured_speed(
    architecture: Architecture, shape: tuple[int, int, int], batch_size: int, device: torch.device
) -> Speed:
    """Timed on a training step with random weights, so nothing is downloaded."""
    if device.type == "cpu":
        batch_size = min(batch_size, max(2, _PIXELS_TIMED_ON_A_CPU // (shape[1] * shape[2])))
    with torch.random.fork_rng([]):
        module = architecture.changed({"pretrained": False}).build(shape, 2)
        layout = fast_layout(module)
        module.to(device, memory_format=layout)  # type: ignore[call-overload]
        batch = torch.ones(batch_size, *shape, device=device).to(memory_format=layout)
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            module.eval()(batch[:1])
        for _ in range(2):  # the first step warms up
            start = time.perf_counter()
            module.train()(batch).sum().backward()
            next(module.parameters()).sum().item()  # waits for a GPU
    seconds = (time.perf_counter() - start) / batch_size / GRADIENT_COST
    return Speed(counter.get_total_flops(), seconds)
