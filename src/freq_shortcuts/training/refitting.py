"""Fitting only a model's last layer anew, on images where the cue no longer goes with the class."""

import copy
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.binding import BoundModel
from freq_shortcuts.models.classifier import Classifier, Model
from freq_shortcuts.models.devices import exact_arithmetic
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.models.outputs import two_logits
from freq_shortcuts.training.remedies import Remedy
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.fingerprints import derived_seed
from freq_shortcuts.utils.progress import progress

_DRAWS, _IN_ALL, _FEWEST_A_CLASS, _BATCH = 3, 10_000, 50, 32
_PULL = 1e-3  # towards the old weights, on features of unit variance
_NO_LAST_LAYER = (
    "The model's outputs don't come from one last linear layer, so it can't be refitted. "
    "Fine-tune it instead, with mitigation.mode=fine_tune."
)


def check_refittable(module: object) -> nn.Module:
    if not isinstance(module, nn.Module) or not _linear_layers(module):
        raise InputError(_NO_LAST_LAYER)
    return module


def _linear_layers(module: nn.Module) -> dict[str, nn.Linear]:
    return {name: layer for name, layer in module.named_modules() if isinstance(layer, nn.Linear)}


def refitted(bound: BoundModel, images: ImageSource, remedy: Remedy | None, seed: int) -> Model:
    """A copy. The rest of the network is run a few times over a sample, and never trained."""
    model = bound.classifier
    module = copy.deepcopy(
        check_refittable(model.module if isinstance(model, Classifier) else model)
    )
    evaluator = bound.evaluator_of(module, bound.compute.changed({"accelerate": False}))
    most = max(_IN_ALL // len(bound.class_names), _FEWEST_A_CLASS)
    few = images.subset(sample_each_class(images.labels, most, "refit", seed))
    sample = bound.prepare(few)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(derived_seed("refit", seed))
        name, features, labels, answers = _features(evaluator, sample, remedy)
    layer = _linear_layers(module)[name]

    def logits(outputs: Tensor) -> Tensor:
        both = two_logits(outputs) if outputs.shape[1] == 1 else outputs
        return both[:, evaluator.columns]

    weight = layer.weight.detach().cpu().float()
    bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach().cpu().float()
    fits = features.ndim == 2 and max(len(weight), 2) == evaluator.output_count
    before = linear(features, weight, bias) if fits else None
    if before is None or (logits(before).argmax(1) == answers).float().mean() < 0.98:
        raise InputError(_NO_LAST_LAYER)
    centre = features.mean(0) * (layer.bias is not None)
    spread = (features - centre).square().mean(0).sqrt().clamp(min=0.1 * float(features.std()))
    change, offset = torch.zeros_like(weight), torch.zeros_like(bias)
    free = [change.requires_grad_(), offset.requires_grad_()][: 1 + (layer.bias is not None)]
    solver = torch.optim.LBFGS(free, max_iter=200, line_search_fn="strong_wolfe")
    standard, balance = (features - centre) / spread, 1 / torch.bincount(labels)[labels]

    def loss() -> Tensor:
        solver.zero_grad()
        each = cross_entropy(
            logits(before + linear(standard, change, offset)), labels, reduction="none"
        )
        (total := each @ balance / balance.sum() + _PULL * change.square().sum()).backward()
        return total

    with torch.enable_grad():
        solver.step(loss)
    with torch.no_grad():
        layer.weight.add_((change / spread).to(layer.weight))
        if layer.bias is not None:
            layer.bias.add_((offset - (change / spread) @ centre).to(layer.bias))
    if not isinstance(model, Classifier):
        return module
    return replace(model, module=module, name=f"{model.name}, refitted", records={})


def _features(
    evaluator: Evaluator, images: ImageSet, remedy: Remedy | None
) -> tuple[str, Tensor, Tensor, Tensor]:
    """The last linear layer's name and inputs, with their labels and the model's answers."""
    last: dict[str, tuple[str, Tensor]] = {}
    for name, layer in _linear_layers(check_refittable(evaluator.runnable.model)).items():
        layer.register_forward_pre_hook(
            lambda _, given, name=name: last.update(seen=(name, given[0]))
        )
    evaluator.batch_size, parts = _BATCH, []
    with progress(
        "Running the model on treated images", (draws := _DRAWS if remedy else 1) * len(images)
    ) as advance:
        for _ in range(draws):
            for rows in torch.randperm(len(images)).split(_BATCH):
                batch = evaluator.placed(images[rows])
                if remedy:
                    with exact_arithmetic(evaluator.device):
                        batch = remedy(batch, images.labels[rows])
                answers = evaluator.clean(batch).argmax(1)
                parts.append((last["seen"][1].cpu().float(), images.labels[rows], answers))
                advance(len(rows))
    features, labels, answers = map(torch.cat, zip(*parts, strict=True))
    return last["seen"][0], features, labels, answers
