"""Which images carry a class's look, and whose answers rest on it."""

from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from freq_shortcuts.edits.causes import Difference
from freq_shortcuts.images.image_set import ImageSet

Gallery = tuple[Tensor, Tensor]  # the images' row numbers, and their uint8 thumbnails
MOST_GALLERIES = 8
_SHOWN, _THUMBNAIL = 4, 96


def lacks(found: Difference | None) -> bool:
    """Return whether a class differs by lacking what the others have."""
    return found is not None and found.lacks


def one_for_a_pair(
    labels: list[int], differences: dict[int, Difference], classes: int
) -> list[int]:
    """Two classes have one difference. It is laid at the one that has the trace, if one does."""
    ordered = sorted(labels, key=lambda label: lacks(differences.get(label)))
    return labels if classes > 2 else ordered[:1]


def carriers(
    table: pd.DataFrame,
    images: ImageSet,
    strengths: dict[int, tuple[Tensor, Tensor]],
    causes: dict[int, str],
    galleries: int,
) -> tuple[pd.DataFrame, dict[int, Gallery]]:
    """For each class in `causes`, the rows of `table` of the images that it was set against."""
    names, tables, shown = pd.Series(images.class_names), [], dict[int, Gallery]()
    table = table.assign(label=images.labels.numpy(), image=range(len(images)))
    table["class"] = names[table["label"]].array
    for label, cause in causes.items():
        rows, values = strengths.get(label, (torch.zeros(0).long(), torch.zeros(0)))
        about: dict[str, Any] = {"cue_label": label, "cue_class": names[label], "cause": cause}
        tables.append(table.iloc[rows.numpy()].assign(strength=values.double().numpy(), **about))
        if len(rows) and len(shown) < min(galleries, MOST_GALLERIES):
            shown[label] = _gallery(images, rows, values, label)
    empty = table[:0].reindex(columns=[*table, "cue_label", "cue_class", "cause", "strength"])
    listed = pd.concat(tables or [empty], ignore_index=True)
    return listed.sort_values(["cue_label", "file"], ignore_index=True), shown


def strengths_by_class(listed: pd.DataFrame, classes: int) -> dict[int, pd.Series]:
    """By label, and by the images' numbers. Two classes share theirs."""
    found = {
        int(str(n)): rows.set_index("image")["strength"] for n, rows in listed.groupby("cue_label")
    }
    return dict.fromkeys(range(2), *found.values()) if classes == 2 and found else found


def _gallery(images: ImageSet, rows: Tensor, strengths: Tensor, label: int) -> Gallery:
    """Of the `rows`: the class's strongest and weakest images, and the others' strongest."""
    ordered = rows[strengths.argsort(descending=True, stable=True)]
    own, others = (ordered[(images.labels[ordered] == label) == side] for side in (True, False))
    shown = torch.cat([own[:_SHOWN], own[_SHOWN:][-_SHOWN:], others[:_SHOWN]])
    pixels = images.shown(images.inputs(shown).float())
    if (factor := _THUMBNAIL / max(pixels.shape[2:])) < 1:
        pixels = interpolate(pixels, scale_factor=factor, mode="bilinear", antialias=True)
    return shown, pixels
