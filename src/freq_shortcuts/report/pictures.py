"""The user's images on a page."""

import io
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import Any

import pandas as pd
from PIL import Image
from torch import Tensor

from freq_shortcuts.auditing.affected_images import Gallery
from freq_shortcuts.auditing.inspection.inspection import Inspected
from freq_shortcuts.auditing.result import AuditResult
from freq_shortcuts.auditing.shifted.result import Shift
from freq_shortcuts.auditing.verdicts.wording import quoted
from freq_shortcuts.report.exhibit import image_uri
from freq_shortcuts.report.summary import telling_first


def data_uri(pixels: Tensor) -> str:
    """Return uint8 `pixels [C, H, W]` as the data URI of a PNG, which adds no trace of its own."""
    png = io.BytesIO()
    Image.fromarray(pixels.permute(1, 2, 0).squeeze(2).numpy()).save(png, "PNG")
    return image_uri(png.getvalue(), "png")


def leading_picture(result: AuditResult) -> dict[str, str]:
    """Return data URIs, by caption, of one image: as it is, edited, and the change.

    It is from the most urgent class with an open finding and an example. With none, this is empty.
    """
    for row in telling_first(result.open_findings, result).to_dict("records"):
        examples = result.examples.get(row["label"])  # [view, image, C, H, W]
        if examples is not None and examples.shape[1] > 0:
            captions = (
                f"A test image of {quoted(row['class'])}",
                "Edited to match the other classes",
                "The difference, amplified",
            )
            uris = [data_uri(view) for view in examples[:, 0]]
            return dict(zip(captions, uris, strict=True))
    return {}


def audit_examples(result: AuditResult) -> list[tuple[str, list[str]]]:
    """Return `class_galleries` of an audit. Earlier releases stored one image of a class."""
    stored = result.class_examples or {n: image[None] for n, image in result.samples.items()}
    return class_galleries(result.verdicts["display_name"], stored)


def class_galleries(
    names: Iterable[object], stored: dict[int, Tensor]
) -> list[tuple[str, list[str]]]:
    """Return the name and the data URIs of each class whose images are `stored` by its label."""
    return [
        (str(name), [data_uri(pixels) for pixels in stored[label]])
        for label, name in enumerate(names)
        if label in stored
    ]


def copy_pairs(found: Inspected) -> list[dict[Any, Any]]:
    """Return the rows of `copies` that have pictures, each with two `uris` and two `names`."""
    rows = found.copies.head(len(found.copy_pictures)).to_dict("records")
    for row, pair in zip(rows, found.copy_pictures, strict=True):
        row["uris"] = [data_uri(pixels) for pixels in pair]
        row["names"] = [_image_name(str(row[column])) for column in ("file", "same_as")]
    return rows


def galleries(images: pd.DataFrame, stored: dict[int, Gallery]) -> list[list[dict[Any, Any]]]:
    """Return, for each cue, the rows of `images` in its gallery, each with a `uri` and a `name`.

    `stored` holds the galleries by the label of the class whose cue they show.
    """
    rows_by_cue = []
    for label, (image_numbers, pictures) in stored.items():
        rows = images[images["cue_label"] == label].set_index("image").loc[image_numbers.tolist()]
        uris = [data_uri(pixels) for pixels in pictures]
        names = [_image_name(file) for file in rows["file"]]
        rows_by_cue.append(rows.assign(uri=uris, name=names).to_dict("records"))
    return rows_by_cue


def shifted_gallery(
    shift: Shift | None, choose: Callable[[Shift], pd.DataFrame]
) -> list[dict[Any, Any]]:
    """Return the rows of the deployment images that `choose` gives, with a `uri` and a `name`."""
    if shift is None or not shift.pictures:
        return []
    rows = choose(shift)
    uris = [data_uri(shift.pictures[number]) for number in rows["image"]]
    return rows.assign(uri=uris, name=rows["path"].map(_image_name)).to_dict("records")


def _image_name(file: str) -> str:
    """Return a file's name without its folders, or `image 12` for an image known by its number."""
    return f"image {file}" if file.isdigit() else PurePath(file).name
