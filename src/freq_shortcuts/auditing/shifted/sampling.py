"""Which of the shifted images the models are run on, and how many images each stands for."""

import torch
from torch import Tensor

from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.ordering import image_keys, lottery, ordered_sample
from freq_shortcuts.images.unlabelled import has_unlabelled, is_labelled

MOST_SHIFTED = 1000  # labelled images of a class that the model is run on


def shifted_sample(shifted: ImageSource, most: int, seed: int) -> Tensor:
    """Return the numbers of the images that are rated.

    If some have no label, there are at most `most`, in an order that no label has an effect on. So
    a run with more labels finds the stored features of the one before.
    """
    if not has_unlabelled(shifted):
        return ordered_sample(shifted, MOST_SHIFTED, seed)
    order = lottery(image_keys(shifted).tolist(), "shifted", seed).argsort(stable=True)
    labelled = is_labelled(shifted)[order]
    n_labelled = min(int(labelled.sum()), max(most // 2, most - int((~labelled).sum())))
    is_taken = torch.where(
        labelled, labelled.cumsum(0) <= n_labelled, (~labelled).cumsum(0) <= most - n_labelled
    )
    return order[is_taken]


def sample_weights(shifted: ImageSource, rows: Tensor) -> Tensor:
    """Return, for each of the sampled `rows`, how many of the given images it stands for."""
    strata = is_labelled(shifted).long() if has_unlabelled(shifted) else shifted.labels
    sampled = strata[rows]
    return torch.bincount(strata)[sampled].double() / torch.bincount(sampled)[sampled]
