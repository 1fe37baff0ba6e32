"""A device that computes on the CPU, and is as strict as Apple's MPS.

Importing this module registers the device with torch for good, so only a process of its own does.
An operation raises an error if it mixes devices, makes float64, or has no kernel for MPS.
"""

import sys
from collections import Counter
from contextlib import contextmanager
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import torch
import yaml
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "simulated"
PACKAGE = Path(__file__).parents[1] / "src" / "freq_shortcuts"
aten = torch.ops.aten
FACTORIES = (
    aten.empty.memory_format,
    aten.empty_strided.default,
    aten.arange.default,
    aten.arange.start,
    aten.arange.start_step,
    aten.fft_fftfreq.default,
)
TAKE_INDICES_FROM_THE_CPU = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_counters = []


class SimulatedTensor(torch.Tensor):
    """A tensor that says it is on the device. Its values are those of `on_cpu`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype in (torch.float64, torch.complex128):
            raise TypeError(f"MPS has no {values.dtype}.")
        tensor = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            strides=values.stride(),
            storage_offset=values.storage_offset(),
            dtype=values.dtype,
            device=f"{NAME}:0",
        )
        tensor.on_cpu = values.resolve_conj().resolve_neg()
        return tensor

    def __repr__(self):
        return f"SimulatedTensor({self.on_cpu})"

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        if isinstance(self, torch.nn.Parameter):
            return torch.nn.Parameter(copy, self.requires_grad)
        return copy

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        _check_devices(operation, args, kwargs)
        _check_kernel(operation, args)
        _count()
        leaves = "device" in kwargs and kwargs["device"].type == "cpu"
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        cpu_args, cpu_kwargs = tree_map_only(cls, lambda t: t.on_cpu, (args, kwargs))
        result = operation(*cpu_args, **cpu_kwargs)
        if torch.Tag.inplace_view in operation.tags:
            with torch._C._DisableTorchDispatch():  # to change the shape of the wrapper itself
                operation(*args, **kwargs)
        if operation._schema.arguments[0].is_write:
            return args[0]
        return result if leaves else tree_map_only(torch.Tensor, cls, result)


def _check_devices(operation, args, kwargs):
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"{operation} draws on the device from a generator of the CPU.")
    if operation is aten.copy_.default:
        return
    if operation.overloadpacket in TAKE_INDICES_FROM_THE_CPU:
        args = (args[0], *args[2:])
    for value in tree_leaves((args, kwargs)):
        if isinstance(value, torch.Tensor) and value.is_cpu and value.ndim > 0:
            raise RuntimeError(f"{operation} has tensors on two devices.")


def _check_kernel(operation, args):
    if not _runs_on_mps(operation.__name__.removesuffix(".default")):
        raise NotImplementedError(f"MPS has no kernel for {operation}.")
    if operation is aten._adaptive_avg_pool2d.default:
        images, zones = args
        if any(side % count for side, count in zip(images.shape[-2:], zones, strict=True)):
            raise NotImplementedError("MPS pools only to a size that divides the input's.")


@cache
def _declarations():
    """Return torch's own declaration of each operation, by its name."""
    table = files("torchgen").joinpath("packaged/ATen/native/native_functions.yaml")
    entries = yaml.load(table.read_bytes(), yaml.CSafeLoader)
    return {entry["func"].split("(")[0]: entry for entry in entries}


@cache
def _runs_on_mps(name):
    declared = _declarations().get(name, {})
    backends = {key.strip() for keys in declared.get("dispatch", ()) for key in keys.split(",")}
    if "MPS" in backends or any(key.startswith("Composite") for key in backends):
        return True
    if "structured_delegate" in declared:
        return _runs_on_mps(declared["structured_delegate"])
    return not backends  # then it is made of other operations


def _count():
    """Count an operation for the innermost file of the package that has asked for it."""
    frame = sys._getframe()
    while frame and not frame.f_code.co_filename.startswith(str(PACKAGE)):
        frame = frame.f_back
    if frame:
        for counter in _counters:
            counter[Path(frame.f_code.co_filename).relative_to(PACKAGE).as_posix()] += 1


@contextmanager
def counting():
    """Count the block's operations on the device, by the file of the package that runs them."""
    _counters.append(Counter())
    try:
        yield _counters[-1]
    finally:
        _counters.pop()


def _create(factory, *args, **kwargs):
    return SimulatedTensor(factory(*args, **kwargs | {"device": torch.device("cpu")}))


def _copy_from(source, target, non_blocking=False):
    """`torch.tensor` copies to the device in this way, which passes a subclass by."""
    target.on_cpu.copy_(getattr(source, "on_cpu", source))
    return target


_setup_privateuseone_for_python_backend(NAME)
torch.__future__.set_overwrite_module_params_on_conversion(True)
_kernels = torch.library.Library("aten", "IMPL")
_kernels.impl("_copy_from", _copy_from, "PrivateUse1")
for _factory in FACTORIES:
    _kernels.impl(_factory, partial(_create, _factory), "PrivateUse1")
