"""Differences in how the classes' files were made, which alone plant a frequency shortcut."""

import io
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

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
# The chance that a class's file outranks another class's must be at least this far from 0.5.
_MIN_EFFECT_SIZE = 0.25
_SIGNIFICANCE_LEVEL = 0.01  # of the rank tests of one trait, divided among the classes
# Only the commonest values of a trait are tested, since a rarer one can't be a class's mark.
_VALUES_TESTED_PER_CLASS = 2
_DEPTHS = {"1": "1-bit", "L": "8-bit grey", "P": "palette", "RGB": "8-bit colour", "F": "float"}
_DEPTHS |= dict.fromkeys(("I", "I;16", "I;16B"), "16-bit grey")
# Smaller differences between a class's median and the rest's aren't reported.
_MIN_SIZE_RATIO = 1.2
_MIN_QUALITY_GAP = 3
_JPEG_QUALITIES = range(100, 0, -1)  # in this order, their quantisation steps rise


class _Traits(NamedTuple):
    """How one file was made. What is unknown, or doesn't apply, is None or NaN."""

    format: str | None = None
    quality: float = np.nan  # of a JPEG file, as estimated from its luminance table
    side: float = np.nan  # the shorter one, in pixels
    tables: str | None = None  # a name for a JPEG file's quantisation tables and subsampling
    depth: str | None = None


class _Difference(NamedTuple):
    """A class that one trait tells apart, with the `value` and `text` of `file_differences`."""

    class_name: str
    value: str
    text: str


def file_traits(files: ImageFiles) -> pd.DataFrame:
    """Return a row of traits for each file. One that can't be read has only its `class`."""
    table = pd.DataFrame(map(_traits, files.paths), columns=list(_Traits._fields))
    table["class"] = [files.class_names[label] for label in files.labels.tolist()]
    return table


def file_differences(files: ImageFiles) -> pd.DataFrame:
    """Return a row for each `class` and each `trait` of its files that tells it apart.

    `value` is the kind of file that the class has, or `higher` or `lower`. The row also has the
    `cause` that the trait stands for, and a `text` with the figures. Mending erases a trait but not
    the source behind it, so the traits of a mended copy's originals have the cause `mended`.
    """
    table = file_traits(files)
    if files.groups is not None:  # one patient's files are one piece of evidence
        is_repeat = table[["class"]].assign(group=files.groups.numpy()).duplicated()
        table = table[~is_repeat]
    table = table.dropna(subset="format")
    qualities = _quality_differences(table)
    by_trait_and_cause = {
        ("file format", "format"): _categorical_differences(table, "format"),
        ("JPEG quality", "jpeg"): qualities,
        ("JPEG tables", "jpeg"): [] if qualities else _categorical_differences(table, "tables"),
        ("original size", "size"): _size_differences(table),
        ("bit depth", "bit_depth"): _categorical_differences(table, "depth"),
        ("origin", MENDED): _erased_differences(files),
    }
    rows = [
        (difference.class_name, trait, cause, difference.text, difference.value)
        for (trait, cause), differences in by_trait_and_cause.items()
        for difference in differences
    ]
    return pd.DataFrame(rows, columns=FILE_DIFFERENCES, dtype=str)


def _quality_differences(table: pd.DataFrame) -> list[_Difference]:
    """Return the classes whose JPEG quality is clearly higher or lower than the rest's."""
    return [
        _Difference(name, _direction(own, rest), f"about {own:.0f}, and {rest:.0f} in the others")
        for name, own, rest in _standing_out(table, table["quality"], np.median)
        if abs(own - rest) >= _MIN_QUALITY_GAP
    ]


def _size_differences(table: pd.DataFrame) -> list[_Difference]:
    """Return the classes whose pictures are clearly larger or smaller than the rest's."""
    return [
        _Difference(name, _direction(own, rest), f"{own:.0f} px, and {rest:.0f} in the others")
        for name, own, rest in _standing_out(table, table["side"], np.median)
        if max(own / rest, rest / own) >= _MIN_SIZE_RATIO
    ]


def _erased_differences(files: ImageFiles) -> list[_Difference]:
    """Return the classes of a mended copy whose original files stood out."""
    return [
        _Difference(name, "", f"the originals stood out in {' and '.join(traits)}")
        for name, traits in original_traits(files).items()
    ]


def _direction(own: float, rest: float) -> str:
    return "higher" if own > rest else "lower"


def _categorical_differences(table: pd.DataFrame, column: str) -> list[_Difference]:
    """Return each class that has one value of the `column` far more often than the others do."""
    known = table.dropna(subset=column)
    n_tested = _VALUES_TESTED_PER_CLASS * table["class"].nunique()
    commonest = table[column].value_counts().index[:n_tested]
    words = "{own:.0%} are {value}, and {rest:.0%} of the others are"
    if column == "tables":  # their name is a checksum, which tells a reader nothing
        words = "{own:.0%} use settings that {rest:.0%} of the others use"
    return [
        _Difference(name, value, words.format(own=own, rest=rest, value=value))
        for value in sorted(commonest)
        for name, own, rest in _standing_out(known, known[column] == value, np.mean)
        if own > rest
    ]


def file_warnings(differences: pd.DataFrame) -> list[str]:
    """Return a sentence for each trait in a table of `file_differences`."""
    present = differences[differences["cause"] != MENDED]
    return [
        f"The classes differ in {trait} ({listing(rows['class'] + ': ' + rows['text'], 4)}). That "
        "alone can cause a frequency shortcut, so make all the classes' files in the same way."
        for trait, rows in present.groupby("trait", sort=False)
    ]


@cache
def _mean_quantisation_steps() -> list[float]:
    """Return the mean of libjpeg's luminance table at each of the `_JPEG_QUALITIES`.

    The tables are read from files that it writes, because it caps each step at 255.
    """
    steps = []
    for quality in _JPEG_QUALITIES:
        content = io.BytesIO()
        Image.new("L", (8, 8)).save(content, "JPEG", quality=quality)
        luminance_table = Image.open(content).quantization[0]  # type: ignore[attr-defined]
        steps.append(float(np.mean(luminance_table)))
    return steps


def _traits(path: File) -> _Traits:
    """Return what a file's header says of how it was made, or no traits if it can't be read."""
    try:
        with outline(path) as picture:
            side = min(picture.size)
            depth = picture.info.get("depth", _DEPTHS.get(picture.mode, picture.mode))
            tables = getattr(picture, "quantization", None)
            if not tables:
                return _Traits(picture.format, side=side, depth=depth)
            short_name = fingerprint(tables, JpegImagePlugin.get_sampling(picture))[:4]
            luminance_table = tables[min(tables)]
            mean_step = np.mean(luminance_table)
            quality = float(np.interp(mean_step, _mean_quantisation_steps(), _JPEG_QUALITIES))
            return _Traits("JPEG", quality, side, f"of the set {short_name}", depth)
    except DECODING_ERRORS:
        return _Traits()


def _standing_out(
    table: pd.DataFrame, trait: pd.Series, average: Callable[[np.ndarray], np.floating]
) -> Iterator[tuple[str, float, float]]:
    """Yield each class whose `trait` differs from the rest's, with its `average` and theirs."""
    values = trait.dropna().to_numpy(float)
    classes = table["class"][trait.notna()].to_numpy()
    if len(set(values)) < 2:
        return
    for name in _classes_failing_rank_test(values, classes):
        if _differs_from_most(values, classes, name):
            own = average(values[classes == name])
            rest = average(values[classes != name])
            yield name, float(own), float(rest)


def _classes_failing_rank_test(values: np.ndarray, classes: np.ndarray) -> list[str]:
    """Return the classes that a rank-sum test tells from all the rest, with a large effect."""
    ranks = pd.Series(stats.rankdata(values))
    n_files = len(values)
    by_class = ranks.groupby(classes).agg(["mean", "size"]).query(f"size < {n_files}")
    n_others = n_files - by_class["size"]
    rank_shift = (by_class["mean"] - ranks.mean()).abs()
    standard_error = ranks.std() * np.sqrt(n_others / n_files / by_class["size"])
    critical_z = stats.norm.isf(_SIGNIFICANCE_LEVEL / max(len(by_class), 1))
    is_significant = rank_shift / standard_error >= critical_z
    is_large = rank_shift / n_others >= _MIN_EFFECT_SIZE
    return list(by_class.index[is_large & is_significant])


def _differs_from_most(values: np.ndarray, classes: np.ndarray, name: str) -> bool:
    """Return whether the class differs from over half of the others, taken one at a time.

    Where one of three classes has files of its own, the other two only mirror it.
    """
    own = np.sort(values[classes == name])
    n_below = np.searchsorted(own, values, "left")
    n_below_or_tied = np.searchsorted(own, values, "right")
    share_outranked = (n_below + n_below_or_tied) / (2 * len(own))  # a tie counts half
    chance_to_outrank = pd.Series(share_outranked).groupby(classes).mean().drop(name)
    differs = (chance_to_outrank - 0.5).abs() >= _MIN_EFFECT_SIZE
    return bool(differs.mean() > 0.5)
