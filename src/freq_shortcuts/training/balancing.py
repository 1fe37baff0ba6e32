"""Training on each class from each of its sources equally often, and keeping some images aside.

An image is *crossed* if it comes from another source than the commonest one of its class.
"""

from collections.abc import Sequence

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.files import other_columns
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.parts import ImageSets
from freq_shortcuts.images.sampling import place_in_class, search_half
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.tables import column_name

_FEWEST = 3  # images of a class and source; fewer are strays, which are not repeated
_MOST_ASIDE = 25  # of a class


def balancing_weights(labels: Tensor | Sequence[int], sources: Tensor | Sequence[object]) -> Tensor:
    """A weight for each image, with which every source of a class counts as its commonest does.

    Give them to `torch.utils.data.WeightedRandomSampler`.
    """
    if len(labels) != len(sources):
        raise InputError(
            f"There are {len(labels)} labels and {len(sources)} sources. Give as many."
        )
    classes, places = (
        each.tolist() if torch.is_tensor(each) else list(each) for each in (labels, sources)
    )
    cells = pd.DataFrame({"label": classes, "source": list(map(str, places))})
    sizes = cells.groupby(["label", "source"])["label"].transform("size")
    weights = (sizes.groupby(cells["label"]).transform("max") / sizes).where(sizes >= _FEWEST, 1.0)
    return torch.tensor(weights.to_numpy())


def balanced(images: ImageSet, sources: Sequence[object]) -> ImageSet:
    """With the images of each class's rarer sources repeated."""
    repeats = balancing_weights(images.labels, sources).round().long()
    return images.subset(torch.arange(len(images)).repeat_interleave(repeats))


def named_sources(images: ImageSource, column: str | None, otherwise: str = "") -> list[str]:
    found = other_columns(images).get(column_name(column or ""))
    return [otherwise] * len(images.labels) if found is None else list(found)


def crossed(images: ImageSource | None, column: str | None) -> Tensor:
    """bool `[N]`."""
    if images is None:
        return torch.zeros(0, dtype=torch.bool)
    return balancing_weights(images.labels, named_sources(images, column)) > 1


def _half(images: ImageSource, among: Tensor, seed: int) -> Tensor:
    """bool `[N]`: half of each class's images `among` these, in whole groups."""
    labels = images.labels[among].unique(return_inverse=True)[1]
    half = search_half(labels, None if images.groups is None else images.groups[among], seed)
    return torch.zeros_like(among).masked_scatter(among, half)


def kept_aside(images: ImageSets, column: str | None, seed: int) -> ImageSets:
    """If only the training images have crossed ones, some of those become the shifted images."""
    training, rare = images["train"], crossed(images["train"], column)
    if not rare.any() or images.get("shifted") or crossed(images["test"], column).any():
        return images
    aside = _half(training, rare, seed)
    aside &= place_in_class(2 * training.labels + aside, "aside", seed) < _MOST_ASIDE
    say(f"Keeping {int(aside.sum())} training images from rarer sources aside, to test the fix on.")
    learned = (
        ~aside if training.groups is None else ~torch.isin(training.groups, training.groups[aside])
    )
    return images.having(train=training.subset(learned), shifted=training.subset(aside))


def lent(images: ImageSets, column: str | None, seed: int) -> ImageSets:
    """If the training images have no crossed ones, half of the test's become the part `lent`."""
    if crossed(images["train"], column).any():
        return images
    part = "shifted" if images.get("shifted") else "test"
    tested = images[part]
    among = torch.ones_like(tested.labels).bool() if part == "shifted" else crossed(tested, column)
    if not among.any() or not (given := ~_half(tested, among, seed) & among).any():
        return images
    say(
        f"Training on {int(given.sum())} of the {part} images, which come from other sources, and "
        f"testing on the other {int((among & ~given).sum())}."
    )
    left = (
        ~given
        if tested.groups is None
        else ~torch.isin(tested.groups, tested.groups[given]) | among & ~given
    )
    return images.having(lent=tested.subset(given), **{part: tested.subset(left)})
