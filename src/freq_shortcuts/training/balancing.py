"""Training on each class from each of its sources equally often.

An image is *crossed* if it comes from another source than the commonest one of its class.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.files import other_columns
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.source_names import UNKNOWN, source_names
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.tables import column_name

_FEWEST_IMAGES = 3  # of a class and source; fewer are strays, which are not repeated
_MOST_GROWTH = 2  # of a class, which is the most that balancing two sources can need


def balancing_weights(labels: Tensor | Sequence[int], sources: Tensor | Sequence[object]) -> Tensor:
    """Return a weight for each image, with which a class's sources count alike.

    The classes keep their shares. Where a class has many small sources, they are raised only until
    its weight has doubled, so that a few images never stand for nearly all of it. Give the weights
    to `torch.utils.data.WeightedRandomSampler`.

    Args:
        labels: each image's class.
        sources: each image's source, such as its site.

    Examples:
        >>> balancing_weights([0] * 9, ["north"] * 6 + ["south"] * 3).tolist()
        [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0]
    """
    cells = _cells(labels, sources)
    raised_sizes = cells.groupby("label")[["source", "size"]].apply(_raised_size)
    weights = cells["label"].map(raised_sizes) / cells["size"]
    weights = weights.clip(lower=1).fillna(1.0)
    # Every class is scaled to grow as much as the one that grows most, so the shares stay.
    growth = weights.groupby(cells["label"]).transform("mean")
    return torch.tensor((weights * growth.max() / growth).to_numpy())


def _cells(labels: Tensor | Sequence[int], sources: Tensor | Sequence[object]) -> pd.DataFrame:
    """Return each image's `label`, its `source`, and the `size` of that pair.

    The size is missing for a stray, and where the source is not known.
    """
    if len(labels) != len(sources):
        raise InputError(
            f"There are {len(labels)} labels and {len(sources)} sources. Give as many."
        )
    cells = pd.DataFrame({"label": _as_list(labels), "source": source_names(_as_list(sources))})
    sizes = cells.groupby(["label", "source"])["label"].transform("size")
    counts_as_source = (sizes >= _FEWEST_IMAGES) & (cells["source"] != UNKNOWN)
    return cells.assign(size=sizes.where(counts_as_source))


def _as_list(values: Tensor | Sequence[object]) -> list[Any]:
    """Return the `values` as a list, with plain numbers in place of a tensor's entries."""
    return values.tolist() if torch.is_tensor(values) else list(values)


def _raised_size(cells: pd.DataFrame) -> float:
    """Return the size to which the smaller sources of one class are raised.

    That is the size of its largest source, or less if the class would then grow too much. `cells`
    has the `source` of each of the class's images, and that source's `size`.
    """
    sources = cells.dropna().drop_duplicates("source")
    sizes = np.sort(sources["size"].to_numpy())
    if not len(sizes):
        return 0.0
    # Entry i is the number of images that are added by raising the smaller sources to `sizes[i]`.
    added = np.arange(1, len(sizes) + 1) * sizes - sizes.cumsum()
    most_added = (_MOST_GROWTH - 1) * len(cells)
    return float(np.interp(most_added, added, sizes))


def balanced(images: ImageSet, sources: Sequence[object]) -> ImageSet:
    """Return the images, with each repeated about as often as its balancing weight says."""
    # Rounding the running total, and not each weight, keeps the errors from adding up.
    totals = balancing_weights(images.labels, sources).cumsum(0).round().long()
    repeats = totals.diff(prepend=totals.new_zeros(1))
    return images.subset(torch.arange(len(images)).repeat_interleave(repeats))


def named_sources(images: ImageSource, column: str | None, otherwise: str = "") -> list[str]:
    """Return each image's source from its `column`, or `otherwise` for all if there is none."""
    sources = other_columns(images).get(column_name(column or ""))
    if sources is None:
        return [otherwise] * len(images.labels)
    return list(sources)


def crossed(images: ImageSource | None, column: str | None) -> Tensor:
    """Return bool `[N]`: the images from a known source that is not their class's commonest."""
    if images is None:
        return torch.zeros(0, dtype=torch.bool)
    cells = _cells(images.labels, named_sources(images, column))
    largest = cells.groupby("label")["size"].transform("max")
    return torch.tensor((cells["size"] < largest).to_numpy())
