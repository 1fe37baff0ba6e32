"""An accuracy near chance, and which of the usual mistakes would explain it."""

import warnings
from collections.abc import Iterator

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from freq_shortcuts.auditing.verdicts.limits import near_chance
from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.images.sampling import sample_each_class
from freq_shortcuts.models.evaluator import Evaluator
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing

_TRIED, _CLEARLY = 200, 0.5  # images; and the share of the way from chance to perfect
_USUAL = {
    "mean 0 and std 1": ((0,), (1,)),
    "mean 0.5 and std 0.5": ((0.5,), (0.5,)),
    "ImageNet's mean 0.485,0.456,0.406 and std 0.229,0.224,0.225": (
        (0.485, 0.456, 0.406),
        (0.229, 0.224, 0.225),
    ),
    "pixels from 0 to 255 (mean 0 and std 0.003922)": ((0,), (1 / 255,)),
}


def _balanced(answers: Tensor, labels: Tensor) -> float:
    return float(
        (torch.bincount(labels, (answers == labels).double()) / torch.bincount(labels)).mean()
    )


def _remedies(evaluator: Evaluator, images: ImageSet) -> Iterator[tuple[str, float]]:
    """Each with the accuracy that it gives."""
    assert images.logits is not None
    classes, labels = len(images.class_names), images.labels
    answers = images.logits[:, :classes].argmax(1)
    counts = torch.bincount(labels * classes + answers, minlength=classes**2).view(classes, -1)
    order = torch.from_numpy(linear_sum_assignment(counts, maximize=True)[1])
    pairs = zip(images.class_names, order.tolist(), strict=True)
    mapping = listing(f"{name}: {evaluator.outputs[place]}" for name, place in pairs)
    if len(images) >= 5 * classes:  # with fewer, any answers fit some order
        yield (
            f"the class order class_map={{{mapping}}}",
            _balanced(order.argsort()[answers], labels),
        )
    few = images.subset(sample_each_class(labels, max(2, _TRIED // classes)))
    edits = {"the channels in the order BGR": lambda x: x.flip(1)} if few.shape[0] == 3 else {}
    for words, values in () if few.normalised else _USUAL.items():
        mean, std = (torch.tensor(v, device=evaluator.device).view(-1, 1, 1) for v in values)
        if len(mean) in (1, few.shape[0]):
            edits[words] = lambda x, mean=mean, std=std: (few.denormalise(x) - mean) / std  # type: ignore[misc]
    for words, edit in edits.items():
        yield words, _balanced(evaluator.edited(few, edit).argmax(1), few.labels)


def check_accuracy(
    accuracy: float, evaluator: Evaluator, images: ImageSet, stop: bool, mended: bool
) -> bool:
    """Whether the model fails because the `images`, which have their logits, are `mended`."""
    chance = 1 / (classes := len(images.class_names))
    if not near_chance(accuracy, classes):
        return False
    words, best = max(_remedies(evaluator, images), key=lambda found: found[1], default=("", 0.0))
    message = f"The clean accuracy, {accuracy:.2f}, is near chance ({chance:.2f}). "
    if classes == 2 and not near_chance(1 - accuracy, 2):
        message = (
            f"The clean accuracy, {accuracy:.2f}, is far below chance, so the two classes are "
            "probably swapped. Give their outputs in class_map."
        )
    elif best >= chance + _CLEARLY * (1 - chance):
        message += f"With {words}, it is {best:.2f}. Check that against the model's training."
    elif mended:
        return True
    else:
        message += "Check the class order (class_map), the normalisation and the image size."
    if stop:
        raise InputError(f"{message} To go on all the same, set audit.stop_near_chance=false.")
    warnings.warn(message, AuditWarning, stacklevel=2)
    return False
