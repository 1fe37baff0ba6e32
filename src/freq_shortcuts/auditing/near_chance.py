"""An accuracy near chance, and which of the usual mistakes would explain it."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from freq_shortcuts.auditing.verdicts.limits import near_chance
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing

_IMAGES_TRIED = 200  # about so many are run again with each other form of input
_CLEARLY_BETTER = 0.5  # of the way from chance to perfect, which a correction must reach
_FEWEST_PER_CLASS = 5  # images, on average; with fewer, any answers fit some class order
_USUAL_NORMALISATIONS = {  # by their words: the mean and the standard deviation
    "mean 0 and std 1": ((0,), (1,)),
    "mean 0.5 and std 0.5": ((0.5,), (0.5,)),
    "ImageNet's mean 0.485,0.456,0.406 and std 0.229,0.224,0.225": (
        (0.485, 0.456, 0.406),
        (0.229, 0.224, 0.225),
    ),
    "pixels from 0 to 255 (mean 0 and std 0.003922)": ((0,), (1 / 255,)),
}


def check_accuracy(
    accuracy: float, evaluator: Evaluator, images: ImageSet, stop: bool, mended: bool
) -> bool:
    """Report an accuracy near chance, and return whether mending the images is what explains it.

    That is so if they are mended and none of the usual mistakes fits. Nothing is reported then,
    nor if the accuracy is well above chance.

    Args:
        accuracy: the model's balanced accuracy on the `images`.
        evaluator: runs the model.
        images: with the model's logits.
        stop: whether the report is an `InputError`, and not a warning.
        mended: whether the images are a mended copy.
    """
    n_classes = len(images.class_names)
    chance = 1 / n_classes
    if not near_chance(accuracy, n_classes):
        return False
    accuracies = dict(_corrections(evaluator, images))
    correction = max(accuracies, key=lambda words: accuracies[words], default="")
    best = accuracies.get(correction, 0.0)
    message = f"The test accuracy, {accuracy:.2f}, is near chance ({chance:.2f}). "
    if n_classes == 2 and not near_chance(1 - accuracy, 2):
        message = (
            f"The test accuracy, {accuracy:.2f}, is far below chance, so the two classes are "
            "probably swapped. Give their outputs in class_map."
        )
    elif best >= chance + _CLEARLY_BETTER * (1 - chance):
        message += f"With {correction}, it is {best:.2f}. Check that against the model's training."
    elif mended:
        return True
    else:
        message += "Check the class order (class_map), the normalisation and the image size."
    if stop:
        raise InputError(f"{message} To go on all the same, set audit.stop_near_chance=false.")
    warnings.warn(message, AuditWarning, stacklevel=2)
    return False


def _corrections(evaluator: Evaluator, images: ImageSet) -> Iterator[tuple[str, float]]:
    """Yield each correction of a usual mistake in words, with the balanced accuracy it gives."""
    n_classes = len(images.class_names)
    if len(images) >= _FEWEST_PER_CLASS * n_classes:
        yield _best_class_order(evaluator, images)
    per_class = max(2, _IMAGES_TRIED // n_classes)
    sample = images.subset(sample_each_class(images.labels, per_class))
    for words, edit in _other_input_forms(sample, evaluator.device).items():
        predictions = evaluator.edited(sample, edit).argmax(1)
        yield words, _balanced_accuracy(predictions, sample.labels)


def _best_class_order(evaluator: Evaluator, images: ImageSet) -> tuple[str, float]:
    """Return in words the class map that fits the `images`' logits best, and its accuracy."""
    assert images.logits is not None
    n_classes = len(images.class_names)
    predictions = images.logits[:, :n_classes].argmax(1)
    cells = images.labels * n_classes + predictions
    confusion = torch.bincount(cells, minlength=n_classes**2).view(n_classes, -1)
    _, best_columns = linear_sum_assignment(confusion, maximize=True)
    column_of_class = torch.from_numpy(best_columns)
    class_of_column = column_of_class.argsort()
    pairs = zip(images.class_names, column_of_class.tolist(), strict=True)
    class_map = listing(f"{name}: {evaluator.outputs[column]}" for name, column in pairs)
    accuracy = _balanced_accuracy(class_of_column[predictions], images.labels)
    return f"the class order class_map={{{class_map}}}", accuracy


def _other_input_forms(
    images: ImageSet, device: torch.device
) -> dict[str, Callable[[Tensor], Tensor]]:
    """Return, by their words, edits that put the inputs in forms that a model may expect instead.

    No other normalisation is tried on images that the user gave as the model's inputs.
    """
    channels = images.shape[0]
    edits: dict[str, Callable[[Tensor], Tensor]] = {}
    if channels == 3:
        edits["the channels in the order BGR"] = lambda inputs: inputs.flip(1)
    if images.normalised:
        return edits
    for words, (means, stds) in _USUAL_NORMALISATIONS.items():
        if len(means) in (1, channels):
            mean = torch.tensor(means, device=device).view(-1, 1, 1)
            std = torch.tensor(stds, device=device).view(-1, 1, 1)
            edits[words] = partial(_renormalised, images, mean, std)
    return edits


def _renormalised(images: ImageSet, mean: Tensor, std: Tensor, inputs: Tensor) -> Tensor:
    """Return `inputs` of these `images`, normalised by `mean` and `std` in place of their own."""
    return (images.denormalise(inputs) - mean) / std


def _balanced_accuracy(predictions: Tensor, labels: Tensor) -> float:
    """Return the mean of the classes' recalls."""
    is_correct = predictions == labels
    recalls = torch.bincount(labels, weights=is_correct.double()) / torch.bincount(labels)
    return float(recalls.mean())
