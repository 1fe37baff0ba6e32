"""Differences in how the classes' files were made, which alone plant a frequency shortcut."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import stats

from freq_shortcuts.base.errors import listing
from freq_shortcuts.images.decoding import DECODING_ERRORS
from freq_shortcuts.images.files import ImageFiles

_LEAST_LEAD = 0.25  # over 0.5, of the chance that a class's file outranks another's
_CHANCE = 0.01
_LEAST_SIZE_RATIO, _LEAST_QUALITY_GAP = 1.2, 3
_MEAN_STEP_AT_50 = 57.625  # of the standard luminance table, which libjpeg scales


def file_differences(files: ImageFiles) -> list[str]:
    """A sentence for each of format, JPEG quality and size that tells some classes apart."""
    table = pd.DataFrame(map(_traits, files.paths), columns=["format", "quality", "side"])
    table["class"] = [files.class_names[label] for label in files.labels.tolist()]
    table = table.dropna(subset="format")
    formats = (
        f"{name}: {own:.0%} {kind} against {rest:.0%}"
        for kind in sorted(set(table["format"]))
        for name, own, rest in _standing_out(table, table["format"] == kind, np.mean)
        if own > rest
    )
    qualities = (
        f"{name}: about {own:.0f} against {rest:.0f}"
        for name, own, rest in _standing_out(table, table["quality"], np.median)
        if abs(own - rest) >= _LEAST_QUALITY_GAP
    )
    sizes = (
        f"{name}: {own:.0f} px against {rest:.0f}"
        for name, own, rest in _standing_out(table, table["side"], np.median)
        if max(own / rest, rest / own) >= _LEAST_SIZE_RATIO
    )
    found = {"file format": formats, "JPEG quality": qualities, "original size": sizes}
    return [
        f"The classes differ in {trait} ({text}). That alone can plant a frequency shortcut, so "
        "make all the classes' files in the same way."
        for trait, cases in found.items()
        if (text := listing(cases, 4))
    ]


def _traits(path: Path) -> tuple[str | None, float, float]:
    try:
        with Image.open(path) as picture:
            tables = getattr(picture, "quantization", None)
            scale = (
                100 * float(np.mean(tables[min(tables)])) / _MEAN_STEP_AT_50 if tables else np.nan
            )
            quality = 100 - scale / 2 if scale <= 100 else 5000 / scale
            return "JPEG" if tables else picture.format, quality, min(picture.size)
    except DECODING_ERRORS:
        return None, np.nan, np.nan


def _standing_out(
    table: pd.DataFrame, trait: pd.Series, typical: Callable[[np.ndarray], np.floating]
) -> Iterator[tuple[str, float, float]]:
    """Each class whose `trait` a rank test tells from the rest's, with the two typical values."""
    values, classes = trait.dropna().to_numpy(float), table["class"][trait.notna()].to_numpy()
    if len(set(values)) < 2:
        return
    ranks, count = pd.Series(stats.rankdata(values)), len(values)
    groups = ranks.groupby(classes).agg(["mean", "size"]).query(f"size < {count}")
    shift, others = (groups["mean"] - ranks.mean()).abs(), count - groups["size"]
    z = shift / (ranks.std() * np.sqrt(others / count / groups["size"]))
    clear = (shift / others >= _LEAST_LEAD) & (z >= stats.norm.isf(_CHANCE / max(len(groups), 1)))
    for name in groups.index[clear]:
        yield name, float(typical(values[classes == name])), float(typical(values[classes != name]))
