"""Choosing where a model runs, and in what arithmetic."""

import copy
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from freq_shortcuts.utils.errors import InputError

_WITH_FLOAT64 = ("cpu", "cuda", "xpu")  # MPS has none, and nor have most other accelerators
_MIN_SAFE_POINTWISE_CHANNELS = 16  # see `fast_layout`
_REPEATABLE_CUBLAS_WORKSPACE = ":4096:8"  # torch's deterministic mode asks for this setting


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Return the device `name`, if this machine has it. `auto` is CUDA, else MPS, else the CPU."""
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(
            f"Setting 'device' is '{name}', which this machine lacks. Use auto or cpu, or a GPU "
            "that it has, such as cuda, cuda:1 or mps."
        ) from None


def has_float64(device: torch.device) -> bool:
    """Return whether the device can hold tensors of float64."""
    return device.type in _WITH_FLOAT64


def on_device(images: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Return the images on `device`. Float64 becomes float32 first if the device lacks it."""
    if images.dtype == torch.float64 and not has_float64(device):
        images = images.float()
    return images.to(device)


def seed_draws(seed: int, device: torch.device) -> None:
    """Seed the CPU and `device`. `torch.manual_seed` would reseed the caller's other GPUs too."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


def fast_layout(module: nn.Module) -> torch.memory_format:
    """Return channels-last, unless the module has a narrow, strided 1 x 1 convolution.

    In that layout, torch 2.14's CPU backward pass of such a layer corrupts memory if it has under
    16 input channels.
    """
    for layer in module.modules():
        if not isinstance(layer, nn.Conv2d):
            continue
        strided_pointwise = layer.kernel_size == (1, 1) and layer.stride != (1, 1)
        if strided_pointwise and layer.weight.shape[1] < _MIN_SAFE_POINTWISE_CHANNELS:
            return torch.contiguous_format
    return torch.channels_last


@torch.no_grad()
def training_layout(module: nn.Module, inputs: torch.Tensor) -> torch.memory_format:
    """Return the fast layout, unless a copy of the module fails on `inputs` in it.

    A module that flattens by `.view` does.
    """
    layout = fast_layout(module)
    try:
        trial = copy.deepcopy(module).cpu().eval().to(memory_format=layout)
        with torch.random.fork_rng([]):
            trial(inputs.float().contiguous(memory_format=layout))
    except RuntimeError:
        return torch.contiguous_format
    return layout


@contextmanager
def exact_arithmetic(device: torch.device) -> Iterator[None]:
    """Compute in whole float32 precision, and on CUDA with the same digits on every run.

    One frequency's effect can be smaller than the rounding of TF32 or bfloat16. The backward pass
    of the fused attention kernels varies from run to run, so gradients take the plain one.
    """
    backends: Any = torch.backends
    with ExitStack() as restore:
        if device.type == "cuda":
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", _REPEATABLE_CUBLAS_WORKSPACE)
            _make_cudnn_exact(restore)
            _use_float32(backends.cuda.matmul, restore)
            _use_deterministic_algorithms(restore)
            if torch.is_grad_enabled():
                restore.enter_context(sdpa_kernel(SDPBackend.MATH))
        elif device.type == "cpu":
            _use_float32(backends.mkldnn.matmul, restore)
            _use_float32(backends.mkldnn.conv, restore)
        yield


def _use_deterministic_algorithms(restore: ExitStack) -> None:
    """Turn torch's deterministic mode on until `restore` closes.

    An operation with no deterministic kernel only warns, unless the caller had asked for errors.
    """
    was_enabled = torch.are_deterministic_algorithms_enabled()
    was_warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    restore.callback(torch.use_deterministic_algorithms, was_enabled, warn_only=was_warn_only)
    torch.use_deterministic_algorithms(True, warn_only=was_warn_only or not was_enabled)


def _use_float32(operation: Any, restore: ExitStack) -> None:
    """Give an operation of `torch.backends` whole float32 precision until `restore` closes.

    An operation whose own precision is `none` inherits one, and must do so again afterwards.
    """
    before = operation.fp32_precision
    if before in ("none", "ieee"):
        return
    # Reading gives the precision in effect. If that survives `none`, it was inherited.
    operation.fp32_precision = "none"
    was_inherited = operation.fp32_precision == before
    restore.callback(setattr, operation, "fp32_precision", "none" if was_inherited else before)
    operation.fp32_precision = "ieee"


def _make_cudnn_exact(restore: ExitStack) -> None:
    """Make cuDNN deterministic, and turn its TF32 off, until `restore` closes.

    The older flag `allow_tf32` is kept in step, or a model's `cudnn.flags` would fail.
    """
    cudnn: Any = torch.backends.cudnn
    for name, value in (("benchmark", False), ("deterministic", True)):
        restore.callback(setattr, cudnn, name, getattr(cudnn, name))
        setattr(cudnn, name, value)
    if cudnn.conv.fp32_precision == cudnn.rnn.fp32_precision == "tf32":
        restore.callback(setattr, cudnn, "allow_tf32", True)
        cudnn.allow_tf32 = False
    _use_float32(cudnn.conv, restore)
    _use_float32(cudnn.rnn, restore)
