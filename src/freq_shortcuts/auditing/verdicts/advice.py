"""What to do about the data, for each cause."""

import pandas as pd

from freq_shortcuts.auditing.verdicts.columns import telling
from freq_shortcuts.auditing.verdicts.wording import quoted, quoted_names
from freq_shortcuts.utils.errors import listing

_MOST_VALUES_NAMED = 3  # of a column, in one sentence
_SAME_STEPS = "Process every class's images in the same way"
_ADVICE_BY_CAUSE = {
    "jpeg": "Save every class's images again from the originals, with one JPEG setting. If the "
    "originals are gone, `freq-shortcuts mend` compresses them all as much as the worst.",
    "format": "Save every class's images in one file format, from originals that were never "
    "compressed. A PNG keeps a JPEG's trace, so failing that, use `freq-shortcuts mend`.",
    "size": "Collect every class's images at the same size. Failing that, `freq-shortcuts mend` "
    "shrinks them all to the smallest class's.",
    "mended": "`mend` gives the files one format, but can't undo the rest of a source, such as "
    "its camera or its patients. Collect some images of each class from the others' sources.",
    "bit_depth": "Store every class's images with the same bit depth and the same channels.",
    "resampling": f"{_SAME_STEPS}, from the same size and with the same method of resizing.",
    "blur": f"{_SAME_STEPS}: the same optics, focus and smoothing.",
    "sharpening": f"{_SAME_STEPS}, with the same sharpening or none.",
    "noise": f"{_SAME_STEPS}: the same sensor, exposure and denoising.",
    "tone": f"{_SAME_STEPS}: the same exposure, contrast, window and white balance.",
    "overlay": "Crop or cover the label, border or shading in every class's images alike.",
}
_FIND_THE_SOURCE = (
    "Find the device or processing step that made these images, and collect every class with it "
    "and without it."
)


def data_advice(flagged: pd.DataFrame, columns: pd.DataFrame) -> list[str]:
    """Return the steps that would mend the data: first columns to balance, then one for each cause.

    Args:
        flagged: the rows of a table of verdicts for the classes that need advice.
        columns: how well each column of the user's list predicts each class.
    """
    return _advice_on_columns(flagged, columns) + _advice_on_causes(flagged)


def _advice_on_columns(flagged: pd.DataFrame, columns: pd.DataFrame) -> list[str]:
    """Return a step for each column that is the one to go most with a `flagged` class."""
    by_label = telling(columns)
    of_flagged = by_label[by_label.index.isin(flagged["label"])]
    steps = []
    for column, rows in of_flagged.groupby("column", sort=False):
        verb = "comes" if len(rows) == 1 else "come"
        # A value is empty in a result that was saved without the user's data.
        values = [quoted(value) if value else "one of them" for value in rows["value"].unique()]
        steps.append(
            f"Balance {quoted(column)}. Each class needs similar shares of all its "
            f"values: {quoted_names(rows['class'])} now {verb} mostly from "
            f"{listing(values, _MOST_VALUES_NAMED)}."
        )
    return steps


def _advice_on_causes(flagged: pd.DataFrame) -> list[str]:
    """Return a step for each cause. The `flagged` classes that need the same advice share one."""
    with_cause = flagged[flagged["cause"] != ""]
    advice = [_ADVICE_BY_CAUSE.get(cause, _FIND_THE_SOURCE) for cause in with_cause["cause"]]
    by_advice = with_cause.groupby(pd.Series(advice, with_cause.index), sort=False)
    return [
        f"To remove the difference in {quoted_names(rows['class'])}: {text}"
        for text, rows in by_advice
    ]
