"""The user's images on a page."""

import base64
import io
from pathlib import PurePath
from typing import Any

import pandas as pd
from PIL import Image
from torch import Tensor

from freq_shortcuts.auditing.affected_images import Gallery
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.report.class_exhibits import VIEWS
from freq_shortcuts.report.summary import telling_first


def data_uri(pixels: Tensor) -> str:
    """Of uint8 `[C, H, W]`. PNG adds no trace of its own."""
    Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).numpy()).save(file := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def leading_picture(result: AuditResult) -> dict[str, str]:
    """By caption, an image of the most urgent class: as it is, edited, and the change."""
    for row in telling_first(result.open_findings, result).to_dict("records"):
        if (views := result.examples.get(row["label"])) is not None and views.shape[1]:
            captions = (f"`{row['class']}`, {VIEWS[0]}", *VIEWS[1:])
            return dict(zip(captions, map(data_uri, views[:, 0]), strict=True))
    return {}


def galleries(images: pd.DataFrame, stored: dict[int, Gallery]) -> list[list[dict[Any, Any]]]:
    """For each cue, its shown rows of `images`, each with its picture as `uri`."""
    found = []
    for label, (numbers, pictures) in stored.items():
        rows = images[images["cue_label"] == label].set_index("image").loc[numbers.tolist()]
        names = ["image " * file.isdigit() + PurePath(file).name for file in rows["file"]]
        found.append(rows.assign(uri=list(map(data_uri, pictures)), name=names).to_dict("records"))
    return found
