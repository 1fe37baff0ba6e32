"""What to do about the data, for each cause."""

import pandas as pd

from freq_shortcuts.auditing.verdicts.columns import telling
from freq_shortcuts.auditing.verdicts.wording import quoted, quoted_names
from freq_shortcuts.utils.errors import listing

_SAME_STEPS = "Make every class's images by the same steps"
_FOR_THE_DATA = {
    "jpeg": "Save every class's images again from the originals, with one JPEG setting. If the "
    "originals are gone, `freq-shortcuts mend` compresses them all as much as the worst.",
    "format": "Save every class's images in one file format, from originals that were never "
    "compressed. A PNG keeps a JPEG's trace, so failing that, use `freq-shortcuts mend`.",
    "size": "Collect every class's images at the same size. Failing that, `freq-shortcuts mend` "
    "shrinks them all to the smallest class's.",
    "mended": "Mending gives the files one format, but can't undo the rest of a source, such as "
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
    """For the `flagged` rows of a table of verdicts."""
    steps = [
        f"Balance {quoted(column)}. Each class needs images of each of its values, in like shares: "
        f"{quoted_names(rows['class'])} now "
        f"{'comes' if len(rows) == 1 else 'come'} mostly from "
        f"{listing((quoted(v) if v else 'one of them' for v in rows['value'].unique()), 3)}."
        for column, rows in _columns_of(flagged, columns).groupby("column", sort=False)
    ]
    caused = flagged[flagged["cause"] != ""]
    advised = [_FOR_THE_DATA.get(cause, _FIND_THE_SOURCE) for cause in caused["cause"]]
    for advice, rows in caused.groupby(pd.Series(advised, caused.index), sort=False):
        names = quoted_names(rows["class"])
        steps.append(f"For {names}: {advice}")
    return steps


def _columns_of(flagged: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    found = telling(columns)
    return found[found.index.isin(flagged["label"])]
