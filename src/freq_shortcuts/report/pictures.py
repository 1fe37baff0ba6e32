"""The user's images on a page."""

import base64
import io
from pathlib import PurePath
from typing import Any

import pandas as pd
from PIL import Image
from torch import Tensor

from freq_shortcuts.auditing.outcome import Outcome, by_urgency
from freq_shortcuts.cues.carriers import Gallery
from freq_shortcuts.verdicts.observations import SEARCHED


def data_uri(pixels: Tensor) -> str:
    """Of uint8 `[C, H, W]`. PNG adds no trace of its own."""
    Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).numpy()).save(file := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def leading_picture(result: Outcome) -> dict[str, str]:
    """By caption, one image with the most urgent class's cue, without it, and the cue itself."""
    for row in by_urgency(result.verdicts).query("verdict == 'shortcut'").to_dict("records"):
        traced = row["kind"] != SEARCHED
        views = (result.trace_examples if traced else result.examples).get(row["label"])
        if views is not None and views.shape[1] and row["reason"] != "other_class":
            captions = (
                f"made like `{row['class']}`",
                "made like the others",
                "the difference, enlarged",
            )
            shown = views[:, 0] if traced else views[[0, 2, 3], 0]
            return dict(zip(captions, map(data_uri, shown), strict=True))
    return {}


def galleries(images: pd.DataFrame, stored: dict[int, Gallery]) -> list[list[dict[Any, Any]]]:
    """For each cue, its shown rows of `images`, each with its picture as `uri`."""
    found = []
    for label, (numbers, pictures) in stored.items():
        rows = images[images["cue_label"] == label].set_index("image").loc[numbers.tolist()]
        names = [PurePath(file).name for file in rows["file"]]
        found.append(rows.assign(uri=list(map(data_uri, pictures)), name=names).to_dict("records"))
    return found
