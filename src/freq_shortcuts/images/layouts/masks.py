"""Masks and other companions of an image, which are no examples of its class."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from freq_shortcuts.images.splits import words_of

IMAGE_FOLDERS = frozenset("image images img imgs jpegimages photos pictures".split())
_WORDS = "mask seg segmentation segmented gt groundtruth truth annotation label superpixel depth"
_COMPANION = re.compile(f"(?:{'|'.join(_WORDS.split())})s?")
_ENDING = re.compile(rf"(.+?)[ _.-]{_COMPANION.pattern}(?:[ _.-]?\d+)?", re.IGNORECASE)


def is_mask_folder(name: str) -> bool:
    return any(map(_COMPANION.fullmatch, words_of(name)))


def companions(paths: Sequence[Path], root: Path) -> set[Path]:
    """Below `root`, those such as `masks/1.png` beside `images/1.png`, or `1_mask.png`.

    A folder's name alone doesn't decide, since `with_mask` may hold pictures of faces.
    """
    stems = {path.stem for path in paths}
    found = {p for p in paths if (match := _ENDING.fullmatch(p.stem)) and match[1] in stems}
    below: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        parts = path.relative_to(root).parts
        for depth, name in enumerate([*parts[:-1], ""]):
            below[root.joinpath(*parts[:depth])][name].append(path)
    for children in below.values():
        main = [name for name in children if name.lower() in IMAGE_FOLDERS]
        masks = set(filter(is_mask_folder, children))
        others = main or children.keys() - masks
        theirs = {path.stem for name in others for path in children[name]} if masks or main else ()
        for name in children.keys() - main - {""} if main else masks:
            mirrored = (
                sum(_stem(path) in theirs for path in children[name]) > len(children[name]) / 2
            )
            if mirrored or (main and name in masks):
                found.update(children[name])
    return found


def _stem(path: Path) -> str:
    return match[1] if (match := _ENDING.fullmatch(path.stem)) else path.stem
