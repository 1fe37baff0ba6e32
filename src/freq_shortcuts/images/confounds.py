"""Differences in how the classes' files were made, which alone plant a frequency shortcut."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, JpegImagePlugin
from scipy import stats

from freq_shortcuts.base.errors import listing
from freq_shortcuts.base.fingerprints import fingerprint
from freq_shortcuts.images.decoding import DECODING_ERRORS, outline
from freq_shortcuts.images.files import ImageFiles

_LEAST_LEAD = 0.25  # over 0.5, of the chance that a class's file outranks another's
_CHANCE = 0.01
_MOST_KINDS = 2  # for each class; a rarer value can't be a class's mark
_DEPTHS = {"1": "1-bit", "L": "8-bit grey", "P": "palette", "RGB": "8-bit colour", "F": "float"}
_DEPTHS |= dict.fromkeys(("I", "I;16", "I;16B"), "16-bit grey")
_LEAST_SIZE_RATIO, _LEAST_QUALITY_GAP = 1.2, 3
_MEAN_STEP_AT_50 = 57.625  # of the standard luminance table, which libjpeg scales


def file_differences(files: ImageFiles) -> pd.DataFrame:
    """For each `class` and `trait` of its files that tells it apart: a `cause` and a `text`."""
    table = pd.DataFrame(
        map(_traits, files.paths), columns="format quality side tables depth".split()
    )
    table["class"] = [files.class_names[label] for label in files.labels.tolist()]
    table = table.dropna(subset="format")

    def kinds(column: str) -> Iterator[tuple[str, str]]:
        known, common = table.dropna(subset=column), table[column].value_counts()
        for kind in sorted(common.index[: _MOST_KINDS * len(files.class_names)]):
            for name, own, rest in _standing_out(known, known[column] == kind, np.mean):
                if own > rest:
                    yield name, f"{own:.0%} {kind} against {rest:.0%}"

    qualities = [
        (name, f"about {own:.0f} against {rest:.0f}")
        for name, own, rest in _standing_out(table, table["quality"], np.median)
        if abs(own - rest) >= _LEAST_QUALITY_GAP
    ]
    sizes = (
        (name, f"{own:.0f} px against {rest:.0f}")
        for name, own, rest in _standing_out(table, table["side"], np.median)
        if max(own / rest, rest / own) >= _LEAST_SIZE_RATIO
    )
    found = {
        ("file format", "format"): kinds("format"),
        ("JPEG quality", "jpeg"): qualities,
        ("JPEG tables", "jpeg"): () if qualities else kinds("tables"),
        ("original size", "size"): sizes,
        ("bit depth", "bit_depth"): kinds("depth"),
    }
    rows = [(name, *trait, text) for trait, cases in found.items() for name, text in cases]
    return pd.DataFrame(rows, columns=["class", "trait", "cause", "text"], dtype=str)


def file_warnings(files: ImageFiles) -> list[str]:
    """A sentence for each trait, and one if any picture is turned upright."""
    turned = [
        f"{count} of the files are turned upright by their EXIF data. Image.open and torchvision's "
        "ImageFolder don't do that, so your own loader may give the model other pixels."
        for count in [sum(map(_is_turned, files.paths))]
        if count
    ]
    return turned + [
        f"The classes differ in {trait} ({listing(rows['class'] + ': ' + rows['text'], 4)}). That "
        "alone can plant a frequency shortcut, so make all the classes' files in the same way."
        for trait, rows in file_differences(files).groupby("trait", sort=False)
    ]


def _is_turned(path: Path) -> bool:
    with outline(path) as picture, warnings.catch_warnings(action="ignore"):
        return "exif" in picture.info and picture.getexif().get(ExifTags.Base.Orientation, 1) > 1


def _traits(path: Path) -> tuple[str | None, float, float, str | None, str | None]:
    try:
        with outline(path) as picture:
            side, depth = min(picture.size), _DEPTHS.get(picture.mode, picture.mode)
            depth = picture.info.get("depth", depth)
            if not (tables := getattr(picture, "quantization", None)):
                return picture.format, np.nan, side, None, depth
            scale = 100 * float(np.mean(tables[min(tables)])) / _MEAN_STEP_AT_50
            name = fingerprint(tables, JpegImagePlugin.get_sampling(picture))[:4]
            quality = 100 - scale / 2 if scale <= 100 else 5000 / scale
            return "JPEG", quality, side, f"of the set {name}", depth
    except DECODING_ERRORS:
        return None, np.nan, np.nan, None, None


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
