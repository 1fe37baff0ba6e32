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
from freq_shortcuts.images.mended_mark import original_traits
from freq_shortcuts.utils.errors import listing
from freq_shortcuts.utils.fingerprints import fingerprint

FILE_DIFFERENCES = ["class", "trait", "cause", "text", "value"]
MENDED = "mended"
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
    """Return a row for each `class` and each `trait` of its files that tells it apart.

    `value` is the kind of file that the class has, or `higher` or `lower`. The row also has the
    `cause` that the trait stands for, and a `text` with the figures. Mending erases a trait but not
    the source behind it, so the traits of a mended copy's originals have the cause `mended`.
    """
    table = file_traits(files)
    if files.groups is not None:  # one patient's files are one piece of evidence
        table = table[~table[["class"]].assign(group=files.groups.numpy()).duplicated()]
    table = table.dropna(subset="format")
    qualities = [
        (name, _direction(own, rest), f"about {own:.0f} against {rest:.0f}")
        for name, own, rest in _standing_out(table, table["quality"], np.median)
        if abs(own - rest) >= _LEAST_QUALITY_GAP
    ]
    sizes = [
        (name, _direction(own, rest), f"{own:.0f} px against {rest:.0f}")
        for name, own, rest in _standing_out(table, table["side"], np.median)
        if max(own / rest, rest / own) >= _LEAST_SIZE_RATIO
    ]
    erased = [
        (name, "", f"the originals stood out in {' and '.join(traits)}")
        for name, traits in original_traits(files).items()
    ]
    found = {
        ("file format", "format"): _own_kinds(table, "format"),
        ("JPEG quality", "jpeg"): qualities,
        ("JPEG tables", "jpeg"): [] if qualities else _own_kinds(table, "tables"),
        ("original size", "size"): sizes,
        ("bit depth", "bit_depth"): _own_kinds(table, "depth"),
        ("origin", MENDED): erased,
    }
    rows = [
        (name, trait, cause, text, value)
        for (trait, cause), cases in found.items()
        for name, value, text in cases
    ]
    return pd.DataFrame(rows, columns=FILE_DIFFERENCES, dtype=str)


def _direction(own: float, rest: float) -> str:
    return "higher" if own > rest else "lower"


def _own_kinds(table: pd.DataFrame, column: str) -> list[tuple[str, str, str]]:
    """Return each class that has one value of the `column` far more often than the others do."""
    known = table.dropna(subset=column)
    common = table[column].value_counts().index[: _MOST_KINDS * table["class"].nunique()]
    return [
        (name, kind, f"{own:.0%} {kind} against {rest:.0%}")
        for kind in sorted(common)
        for name, own, rest in _standing_out(known, known[column] == kind, np.mean)
        if own > rest
    ]


def file_warnings(differences: pd.DataFrame) -> list[str]:
    """Return a sentence for each trait in a table of `file_differences`."""
    present = differences[differences["cause"] != MENDED]
    return [
        f"The classes differ in {trait} ({listing(rows['class'] + ': ' + rows['text'], 4)}). That "
        "alone can plant a frequency shortcut, so make all the classes' files in the same way."
        for trait, rows in present.groupby("trait", sort=False)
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
        if _differs_from_most(values, classes, name):
            own = typical(values[classes == name])
            yield name, float(own), float(typical(values[classes != name]))


def _differs_from_most(values: np.ndarray, classes: np.ndarray, name: str) -> bool:
    """Return whether the class differs from over half of the others, taken one at a time.

    Where one of three classes has files of its own, the other two only mirror it.
    """
    own = np.sort(values[classes == name])
    outranked = np.searchsorted(own, values, "left") + np.searchsorted(own, values, "right")
    chances = pd.Series(outranked / (2 * len(own))).groupby(classes).mean().drop(name)
    return bool(((chances - 0.5).abs() >= _LEAST_LEAD).mean() > 0.5)
