"""Differences in how the classes' files were made, which alone plant a frequency shortcut."""

import io
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pandas as pd
from PIL import Image, JpegImagePlugin
from scipy import stats

from freq_shortcuts.images.decoding import DECODING_ERRORS, File, outline
from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.utils.errors import listing
from freq_shortcuts.utils.fingerprints import fingerprint

_LEAST_LEAD = 0.25  # over 0.5, of the chance that a class's file outranks another's
_CHANCE = 0.01
_MOST_KINDS = 2  # for each class; a rarer value can't be a class's mark
_DEPTHS = {"1": "1-bit", "L": "8-bit grey", "P": "palette", "RGB": "8-bit colour", "F": "float"}
_DEPTHS |= dict.fromkeys(("I", "I;16", "I;16B"), "16-bit grey")
_LEAST_SIZE_RATIO, _LEAST_QUALITY_GAP = 1.2, 3


def file_traits(files: ImageFiles) -> pd.DataFrame:
    """A row for each file. One that can't be read has only its `class`."""
    columns = ["format", "quality", "side", "tables", "depth"]
    names = [files.class_names[label] for label in files.labels.tolist()]
    return pd.DataFrame(map(_traits, files.paths), columns=columns).assign(**{"class": names})


def file_differences(files: ImageFiles) -> pd.DataFrame:
    """For each `class` and `trait` of its files that tells it apart: a `cause` and a `text`."""
    table = file_traits(files)
    if files.groups is not None:  # one patient's files are one piece of evidence
        table = table[~table[["class"]].assign(group=files.groups.numpy()).duplicated()]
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
    """A sentence for each trait."""
    return [
        f"The classes differ in {trait} ({listing(rows['class'] + ': ' + rows['text'], 4)}). That "
        "alone can plant a frequency shortcut, so make all the classes' files in the same way."
        for trait, rows in file_differences(files).groupby("trait", sort=False)
    ]


@cache
def _mean_steps() -> list[float]:
    """Of libjpeg's luminance table at the qualities 100 down to 1. It caps each step at 255."""
    steps = []
    for quality in range(100, 0, -1):
        Image.new("L", (8, 8)).save(content := io.BytesIO(), "JPEG", quality=quality)
        steps.append(float(np.mean(Image.open(content).quantization[0])))  # type: ignore[attr-defined]
    return steps


def _traits(path: File) -> tuple[str | None, float, float, str | None, str | None]:
    try:
        with outline(path) as picture:
            side, depth = min(picture.size), _DEPTHS.get(picture.mode, picture.mode)
            depth = picture.info.get("depth", depth)
            if not (tables := getattr(picture, "quantization", None)):
                return picture.format, np.nan, side, None, depth
            name = fingerprint(tables, JpegImagePlugin.get_sampling(picture))[:4]
            step = np.mean(tables[min(tables)])
            quality = float(np.interp(step, _mean_steps(), range(100, 0, -1)))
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
