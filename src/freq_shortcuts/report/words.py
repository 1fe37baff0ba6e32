"""The names and the forms of numbers that every report shares."""

import math

from freq_shortcuts.auditing.recall import CLEAN, SHIFTED
from freq_shortcuts.utils.statistics import Estimate

# What a reader is told for each stored value of the column `images`.
IMAGE_SETS = {
    CLEAN: "test images",
    SHIFTED: "deployment images",
    "unplanted": "test images without the planted shortcut",
}
WITHOUT_THE_SHORTCUT = "Estimated accuracy without the shortcut"
# A result doesn't know whether it was made by the command or by Kedro, so advice names both forms.
SHIFTED_SETTING = "`--shifted-images` (with Kedro, the parameter `shifted_images`)"


def no_shortcut_in(classes: int) -> str:
    """Return the sentence that says that none of so many classes shows a shortcut."""
    subject = "Neither class" if classes == 2 else f"None of the {classes:,} classes"
    return f"{subject} shows a shortcut."


def counted(count: float, noun: str, plural: str = "") -> str:
    """Return a count with its noun. The `plural` is needed only if it doesn't just add an s.

    Examples:
        >>> counted(1, "image"), counted(1200, "image"), counted(2, "class", "classes")
        ('1 image', '1,200 images', '2 classes')
    """
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def in_words(found: Estimate) -> str:
    """Return a percentage, with its interval if it has one."""
    return str(found) if found.high > found.low else f"{found.value:.0%}"


def in_points(change: Estimate, signed: bool = False) -> str:
    """Return a difference of two rates in percentage points, with its interval if it has one.

    Examples:
        >>> in_points(Estimate(0.25, -0.001, 0.4), signed=True)
        '+25 points (+0 to +40)'
    """
    if math.isnan(change.value):
        return ""
    form = "+z.0f" if signed else "z.0f"
    value, low, high = (f"{100 * share:{form}}" for share in vars(change).values())
    unit = "point" if value.lstrip("+-") == "1" else "points"
    return f"{value} {unit}" if math.isnan(change.low) else f"{value} {unit} ({low} to {high})"
