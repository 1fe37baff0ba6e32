"""A private, faster copy of a model that gives the same answers."""

import copy
import warnings
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from freq_shortcuts.base.errors import InputError
from freq_shortcuts.base.progress import say
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.devices import fast_layout, full_precision, pick_device
from freq_shortcuts.models.outputs import Single, output_matrix, two_logits
from freq_shortcuts.models.winograd import suits_winograd, use_winograd

# FLOPs for each pixel. Below the floor, moving memory costs more than the arithmetic does.
_FLOOR_FLOPS, _RESNET18_FLOPS = 15_000, 72_000


@dataclass(frozen=True)
class RunnableModel:
    model: Model
    device: torch.device
    dtype: torch.dtype
    layout: torch.memory_format = torch.contiguous_format
    single: Single | None = None

    def __call__(self, inputs: Tensor) -> Tensor:
        placed = inputs.to(self.device, self.dtype).contiguous(memory_format=self.layout)
        with full_precision():
            matrix = output_matrix(self.model(placed), len(inputs))
        return two_logits(matrix, self.single) if self.single else matrix


@torch.no_grad()
def runnable(model: Model, sample: Tensor, device: str) -> RunnableModel:
    """`model` in evaluation mode on `device`, checked on the images `sample`.

    A module is copied, so the caller's keeps its mode, device and gradients.
    """
    if not callable(model):
        raise InputError(f"model is a {type(model).__name__}. Pass a callable, or a name.")
    model = model.module if isinstance(model, Classifier) else model
    place = pick_device(device)
    if isinstance(model, nn.Module):
        module = _private_copy(model)
        dtype = next((p.dtype for p in module.parameters() if p.is_floating_point()), sample.dtype)
        dtype = torch.promote_types(dtype, torch.float32)
        if device == "auto" and dtype == torch.float64 and place.type == "mps":
            place = torch.device("cpu")
        options = [RunnableModel(module.to(place, dtype), place, dtype)]
    else:
        # A function's weights can't be moved, so with `auto` we go to wherever they are.
        places = dict.fromkeys([place, torch.device("cpu")] if device == "auto" else [place])
        options = [RunnableModel(model, where, sample.dtype) for where in places]
    for option in options:
        try:
            _check(option, sample)
            return replace(option, single=_single(option, sample))
        except InputError:
            raise
        except Exception as error:
            fault = error
    raise InputError(
        f"The model fails on images of shape {list(sample.shape[1:])} "
        f"({(str(fault).strip().splitlines() or [''])[-1]}). "
        "Check their size, channels and type, and call .eval() on any module that it wraps."
    ) from fault


def _single(model: RunnableModel, sample: Tensor) -> Single | None:
    """A logit may lie in [0, 1] for a few images, but not also for wildly scaled ones."""
    if model(sample[:1].clone()).shape[1] > 1:
        return None
    values = torch.cat([model(gain * sample) for gain in (1, -1, 30, -30, 1000, -1000)])
    return "logit" if ((values < 0) | (values > 1)).any() else "probability"


def _private_copy(model: nn.Module) -> nn.Module:
    # Tensors that a module keeps from its last call, such as a normalised weight, refuse deepcopy.
    kept = (value for layer in model.modules() for value in vars(layer).values())
    memo = {id(t): t.detach() for t in kept if isinstance(t, Tensor) and not t.is_leaf}
    try:
        module = copy.deepcopy(model, memo)
    except Exception as error:
        raise InputError(
            f"The model can't be copied ({error}). Call model.eval() and pass `lambda x: model(x)`."
        ) from None
    for parameter in module.parameters():
        parameter.requires_grad_(False)
    return module.eval()


def _agree(first: Tensor, second: Tensor, tolerance: float) -> bool:
    return bool((first - second).abs().max() <= tolerance * first.abs().max().clamp(min=1))


def _check(model: RunnableModel, sample: Tensor) -> None:
    together = model(sample.clone())
    if not together.isfinite().all():
        raise InputError("The model returns NaN or infinity. Check its weights and its inputs.")
    if not _agree(together[:1], model(sample[:1].clone()), 0.02):
        raise InputError(
            "The model's answer for an image changes from call to call, or with the rest of the "
            "batch. Call .eval() on the module that it wraps."
        )


@torch.no_grad()
def accelerated(plain: RunnableModel, sample: Tensor) -> RunnableModel:
    """With every speed-up that leaves the answers on `sample` the same."""
    module = plain.model
    if not isinstance(module, nn.Module):
        return plain
    kinds = {type(layer) for layer in module.modules()}
    if nn.Conv2d not in kinds:
        return plain
    from torch.fx.experimental.optimization import fuse

    def folded(best: RunnableModel) -> RunnableModel:
        with warnings.catch_warnings(action="ignore"):
            fused = fuse(module, inplace=False).requires_grad_(False)
        return replace(best, model=fused)

    def reordered(best: RunnableModel) -> RunnableModel:
        layout = fast_layout(module)
        moved = copy.deepcopy(best.model).to(memory_format=layout)  # type: ignore[attr-defined]
        return replace(best, model=moved, layout=layout)

    def tiled(best: RunnableModel) -> RunnableModel:
        return replace(best, model=use_winograd(copy.deepcopy(best.model)))  # type: ignore[arg-type]

    steps = {"folding batch norm": folded} if nn.BatchNorm2d in kinds else {}
    steps["the channels-last layout"] = reordered
    if any(map(suits_winograd, module.modules())):
        steps["Winograd convolutions"] = tiled
    best, expected = plain, plain(sample.clone())
    for name, step in steps.items():
        try:
            candidate = step(best)
            works = _agree(expected, candidate(sample.clone()), 1e-4)
        except Exception:
            works = False
        if works:
            best = candidate
        else:
            say(f"This model doesn't allow {name}, so it runs without, a little slower.")
    return best


@torch.no_grad()
def flops_per_image(model: RunnableModel, sample: Tensor) -> int:
    """Counted on one image. A model that torch can't see into is taken to cost a ResNet18."""
    pixels = sample.shape[-2] * sample.shape[-1]
    try:
        with FlopCounterMode(display=False) as counter:
            model(sample[:1].clone())
        counted = counter.get_total_flops()
    except Exception:
        counted = 0
    return max(counted, _FLOOR_FLOPS * pixels) if counted else _RESNET18_FLOPS * pixels
