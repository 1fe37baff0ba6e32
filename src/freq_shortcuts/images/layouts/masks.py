"""Masks and other companions of an image, which are no examples of its class."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from freq_shortcuts.images.splits import words_of

IMAGE_FOLDERS = frozenset("image images img imgs jpegimages photos pictures".split())
_WORDS = "mask seg segmentation segmented gt groundtruth truth annotation label superpixel depth"
_COMPANION_WORD = re.compile(f"(?:{'|'.join(_WORDS.split())})s?")
# Such as `1_mask` or `1_mask_2`. The group is the name of the image that it goes with.
_COMPANION_NAME = re.compile(rf"(.+?)[ _.-]{_COMPANION_WORD.pattern}(?:[ _.-]?\d+)?", re.IGNORECASE)
_NO_SUBFOLDER = ""  # in place of a subfolder's name, for files that lie in the folder itself


def is_mask_folder(name: str) -> bool:
    """Return whether a folder's name holds a word such as `masks` or `gt`."""
    return any(_COMPANION_WORD.fullmatch(word) for word in words_of(name))


def companions(paths: Sequence[Path], root: Path) -> set[Path]:
    """Return those of the `paths`, all below `root`, that only accompany another image.

    Examples are `masks/1.png` beside `images/1.png`, and `1_mask.png` beside `1.png`. A folder's
    name alone doesn't decide, since `with_mask` may hold pictures of faces.
    """
    stems = {path.stem for path in paths}
    masks = set()
    for path in paths:
        match = _COMPANION_NAME.fullmatch(path.stem)
        if match and match[1] in stems:
            masks.add(path)
    for files_by_subfolder in _folder_tree(paths, root).values():
        for name in _companion_folders(files_by_subfolder):
            masks.update(files_by_subfolder[name])
    return masks


def _folder_tree(paths: Sequence[Path], root: Path) -> dict[Path, dict[str, list[Path]]]:
    """Return, for `root` and each folder in it, the `paths` below each of its subfolders."""
    tree: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        folders = path.relative_to(root).parts[:-1]
        for depth, subfolder in enumerate([*folders, _NO_SUBFOLDER]):
            tree[root.joinpath(*folders[:depth])][subfolder].append(path)
    return tree


def _companion_folders(files: Mapping[str, Sequence[Path]]) -> set[str]:
    """Return the names of the sibling folders that hold companions, given the `files` below each.

    Beside a folder such as `images`, those are the folders that are named as masks are, and those
    that repeat the images' names. Without such a folder, both signs are needed.
    """
    image_folders = {name for name in files if name.lower() in IMAGE_FOLDERS}
    mask_folders = {name for name in files if is_mask_folder(name)}
    if image_folders:
        stems = {path.stem for name in image_folders for path in files[name]}
        others = files.keys() - image_folders - {_NO_SUBFOLDER}
        return {name for name in others if name in mask_folders or _repeat(files[name], stems)}
    if mask_folders:
        stems = {path.stem for name in files.keys() - mask_folders for path in files[name]}
        return {name for name in mask_folders if _repeat(files[name], stems)}
    return set()


def _repeat(paths: Sequence[Path], image_stems: set[str]) -> bool:
    """Return whether most of the `paths` are named after one of the images."""
    repeated = [path for path in paths if _image_stem(path) in image_stems]
    return len(repeated) > len(paths) / 2


def _image_stem(path: Path) -> str:
    """Return the file's name, without its extension and without an ending such as `_mask`."""
    match = _COMPANION_NAME.fullmatch(path.stem)
    return match[1] if match else path.stem
