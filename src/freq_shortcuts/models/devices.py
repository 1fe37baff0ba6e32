"""Choosing where a model runs, and in what arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from freq_shortcuts.base.errors import InputError


def pick_device(name: str = "auto") -> torch.device:
    """`auto` takes CUDA, else MPS, else the CPU."""
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(
            f"Setting 'device' is '{name}', which this machine lacks. Use auto or cpu."
        ) from None


def has_bfloat16(device: torch.device) -> bool:
    """Whether it has instructions for the type. Without them it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    able = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(able.get("avx512_bf16") or able.get("amx_bf16"))


def fast_layout(module: nn.Module) -> torch.memory_format:
    """Channels-last, unless the module has a strided 1 x 1 convolution of under 16 channels.

    In that layout, torch 2.14's CPU backward pass of such a layer corrupts memory.
    """
    for layer in module.modules():
        pointwise = isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1)
        if pointwise and layer.stride != (1, 1) and layer.weight.shape[1] < 16:  # type: ignore[index]
            return torch.contiguous_format
    return torch.channels_last


@contextmanager
def full_precision() -> Iterator[None]:
    """Turn TF32 off: one frequency's effect can be smaller than its rounding."""
    backends = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision
