"""Each class's recall on a set of images whose logits are known."""

from typing import Any

import pandas as pd
import torch

from freq_shortcuts.images.image_set import ImageSet
from freq_shortcuts.models.outputs import margins
from freq_shortcuts.utils.schemas import RECALL
from freq_shortcuts.utils.statistics import wilson_interval

# The sets of images, in the column `images`.
CLEAN = "clean"  # the audited ones
SHIFTED = "shifted"


def recall_table(name: str, images: ImageSet) -> pd.DataFrame:
    """Return a row for each class that the set `name` has. A group counts once in an interval."""
    if not len(images):
        return RECALL.of()
    assert images.logits is not None
    is_right = margins(images.logits, images.labels) > 0
    groups = torch.arange(len(images)) if images.groups is None else images.groups
    each_image = pd.DataFrame({"label": images.labels, "group": groups, "right": is_right})
    classes = each_image.groupby("label").agg(
        hits=("right", "sum"), n_images=("right", "size"), n_units=("group", "nunique")
    )
    rows: list[dict[Any, Any]] = []
    for row in classes.reset_index().to_dict("records"):
        low, high = wilson_interval(row["hits"] * row["n_units"] / row["n_images"], row["n_units"])
        rates = {"recall": row["hits"] / row["n_images"], "low": low, "high": high}
        names = {"images": name, "class": images.class_names[row["label"]]}
        rows.append(row | rates | names)
    return RECALL.of(rows)
