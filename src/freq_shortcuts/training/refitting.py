"""Fitting only a model's last layer anew, on images where the cue no longer predicts the class."""

import copy
from dataclasses import dataclass, replace
from functools import partial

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

_SAMPLE_SIZE = 10_000  # images, which the classes share
_FEWEST_PER_CLASS = 50  # images, however many classes there are
_DRAWS = 3  # passes over the sample with a remedy, whose changes are random
_BATCH_SIZE = 32
_PULL = 1e-3  # the L2 penalty towards the old weights, on features of unit variance
_SMALLEST_SCALE = 0.1  # of the spread of all features, so that a constant one isn't blown up
_MOST_ITERATIONS = 200  # of L-BFGS
_LEAST_AGREEMENT = 0.98  # of a layer's predictions with the model's, for it to be the last
_NO_LAST_LAYER = (
    "The model's outputs don't come from one last linear layer, so it can't be refitted. "
    "Fine-tune it instead, with mitigation.mode=fine_tune."
)


@dataclass(frozen=True, eq=False)
class _Features:
    """These are the inputs of the last linear layer that a model runs, for some images.

    Attributes:
        layer_name: that layer's name in the model.
        values: its inputs, with a row for each image.
        labels: the images' classes.
        predictions: the classes that the whole model gave them.
    """

    layer_name: str
    values: Tensor
    labels: Tensor
    predictions: Tensor


def check_refittable(module: object) -> nn.Module:
    """Return the `module`, and refuse it unless it is a torch module with a linear layer."""
    if not isinstance(module, nn.Module) or not _linear_layers(module):
        raise InputError(_NO_LAST_LAYER)
    return module


def _linear_layers(module: nn.Module) -> dict[str, nn.Linear]:
    """Return all the linear layers of a module, by name."""
    return {name: layer for name, layer in module.named_modules() if isinstance(layer, nn.Linear)}


def refitted(bound: BoundModel, images: ImageSource, remedy: Remedy | None, seed: int) -> Model:
    """Return a copy of the model, whose last layer is fitted anew on a sample of the `images`.

    The rest of the network is run a few times over that sample, and never trained.

    Args:
        bound: the model, with the outputs that stand for the images' classes.
        images: training images.
        remedy: edits each batch of them, if given.
        seed: of the sample, its order and the remedy's random changes.
    """
    model = bound.classifier
    original = model.module if isinstance(model, Classifier) else model
    module = copy.deepcopy(check_refittable(original))
    evaluator = bound.evaluator_of(module, bound.compute.changed({"accelerate": False}))
    per_class = max(_SAMPLE_SIZE // len(bound.class_names), _FEWEST_PER_CLASS)
    rows = sample_each_class(images.labels, per_class, "refit", seed)
    sample = bound.prepare(images.subset(rows))
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(derived_seed("refit", seed))
        features = _last_layer_inputs(evaluator, sample, remedy)
    layer = _linear_layers(module)[features.layer_name]
    _fit_layer(layer, features, evaluator)
    if not isinstance(model, Classifier):
        return module
    return replace(model, module=module, name=f"{model.name}, refitted", records={})


def _last_layer_inputs(evaluator: Evaluator, images: ImageSet, remedy: Remedy | None) -> _Features:
    """Run the model on shuffled `images` after any `remedy`, and return its last layer's inputs.

    The layer that is defined last need not run last, so every linear layer is watched.
    """
    latest_name: str | None = None
    latest_inputs = torch.empty(0)

    def remember(name: str, _: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        nonlocal latest_name, latest_inputs
        latest_name = name
        latest_inputs = arguments[0]

    for name, layer in _linear_layers(check_refittable(evaluator.runnable.model)).items():
        layer.register_forward_pre_hook(partial(remember, name))
    evaluator.batch_size = _BATCH_SIZE
    draws = _DRAWS if remedy else 1
    values = []
    labels = []
    predictions = []
    with progress("Running the model on treated images", draws * len(images)) as advance:
        for _ in range(draws):
            for rows in torch.randperm(len(images)).split(_BATCH_SIZE):
                batch = evaluator.placed(images[rows])
                if remedy:
                    with exact_arithmetic(evaluator.device):
                        batch = remedy(batch, images.labels[rows])
                predictions.append(evaluator.clean(batch).argmax(1))
                if latest_name is None:  # the model has linear layers, but calls none
                    raise InputError(_NO_LAST_LAYER)
                values.append(latest_inputs.cpu().float())
                labels.append(images.labels[rows])
                advance(len(rows))
    assert latest_name is not None
    return _Features(latest_name, torch.cat(values), torch.cat(labels), torch.cat(predictions))


def _class_logits(outputs: Tensor, evaluator: Evaluator) -> Tensor:
    """Return a logit for each class, in the labels' order, from the last layer's `outputs`."""
    logits = two_logits(outputs) if outputs.shape[1] == 1 else outputs
    return logits[:, evaluator.columns]


def _layer_outputs(layer: nn.Linear, features: _Features, evaluator: Evaluator) -> Tensor:
    """Return the `layer`'s outputs for the `features`, or refuse it if they aren't the model's."""
    weight = layer.weight.detach().cpu().float()
    bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach().cpu().float()
    n_logits = max(len(weight), 2)  # a single output stands for two classes
    if features.values.ndim != 2 or n_logits != evaluator.output_count:
        raise InputError(_NO_LAST_LAYER)
    outputs = linear(features.values, weight, bias)
    agrees = _class_logits(outputs, evaluator).argmax(1) == features.predictions
    if agrees.float().mean() < _LEAST_AGREEMENT:
        raise InputError(_NO_LAST_LAYER)
    return outputs


def _fit_layer(layer: nn.Linear, features: _Features, evaluator: Evaluator) -> None:
    """Change the `layer` in place, by a logistic regression in which the classes count alike.

    What is fitted is the change from the old weights, with a penalty on its size. It is fitted on
    standardised features, and then turned into a change for the features as they are.
    """
    old_outputs = _layer_outputs(layer, features, evaluator)
    values = features.values
    labels = features.labels
    has_bias = layer.bias is not None
    # Only a bias can make up for a shift of the features.
    centre = values.mean(0) if has_bias else values.new_zeros(values.shape[1])
    smallest_scale = _SMALLEST_SCALE * float(values.std())
    scale = (values - centre).square().mean(0).sqrt().clamp(min=smallest_scale)
    standardised = (values - centre) / scale
    image_weights = 1 / torch.bincount(labels)[labels]

    weight_change = values.new_zeros(layer.weight.shape).requires_grad_()
    bias_change = values.new_zeros(len(weight_change)).requires_grad_()
    parameters = [weight_change, bias_change] if has_bias else [weight_change]
    solver = torch.optim.LBFGS(parameters, max_iter=_MOST_ITERATIONS, line_search_fn="strong_wolfe")

    def loss_with_gradient() -> Tensor:
        solver.zero_grad()
        outputs = old_outputs + linear(standardised, weight_change, bias_change)
        losses = cross_entropy(_class_logits(outputs, evaluator), labels, reduction="none")
        mean_loss = losses @ image_weights / image_weights.sum()
        loss = mean_loss + _PULL * weight_change.square().sum()
        loss.backward()
        return loss

    with torch.enable_grad():
        solver.step(loss_with_gradient)
    with torch.no_grad():
        unscaled_change = weight_change / scale
        layer.weight.add_(unscaled_change.to(layer.weight))
        if layer.bias is not None:
            layer.bias.add_((bias_change - unscaled_change @ centre).to(layer.bias))
