"""Which split each image is in, where files beside the images or its own folder say so."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from freq_shortcuts.images.decoding import EXTENSIONS
from freq_shortcuts.images.labelling import Names
from freq_shortcuts.images.layouts.split_files import CUBS_TABLE, UNCLEAR, Row, SplitList
from freq_shortcuts.images.splits import fold_of, split_kind
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say_once
from freq_shortcuts.utils.tables import to_nfc

Splits = dict[str, list[int]]  # the numbers of each split's images
Parts = tuple[str, ...]  # a path's folders, and then its file's name without the extension
_UNLISTED = "unlisted"  # the split of the images that are in no other
_MOST = 0.5  # of a file's lines or of the images, which show that the two belong together
_NEARLY_ALL = 0.9  # of the images. If so many are of their folder's class, the folders are classes


@dataclass(frozen=True)
class _Match:
    """A match holds the `images` that a `split`'s list names, and the `share` of rows that do."""

    split: SplitList
    images: set[int]
    share: float


def listed_splits(
    paths: Sequence[str], lists: Sequence[SplitList], require_whole_set: bool = False
) -> Splits:
    """Return the splits that the `lists` make of the `paths`, or none if they are of other files.

    With `require_whole_set`, the lists apply only if the paths are those of the whole set, and not
    a user's selection from it. Images on no list are taken for training, unless there is a list
    of those. A table that seems to give the splits, and can't be applied, is refused.
    """
    if not lists:
        return {}
    index = _Index(paths)
    matches = [index.match(split) for split in lists]
    usable = [match for match in matches if match.split.name != UNCLEAR and match.images]
    members: dict[str, set[int]] = defaultdict(set)
    for match in usable:
        members[match.split.name] |= match.images
    listed = set().union(*members.values())

    matched_kinds = {match.split.kind for match in usable if match.share >= _MOST}
    if require_whole_set:
        belong_together = len(matched_kinds) > 1
    else:
        belong_together = bool(matched_kinds) or len(listed) >= _MOST * len(paths)
    if not (members and belong_together):
        is_users_selection = require_whole_set and bool(members)
        if not is_users_selection:
            _check_no_table_is_ignored(matches, require_whole_set)
        return {}

    sources = dict.fromkeys(match.split.path for match in usable)
    say_once(f"Taking the splits from {listing(sources, 3)}.")
    _drop_training_images(members)
    if unlisted := set(range(len(paths))) - listed:
        has_training = any(split_kind(name) == "train" for name in members)
        members[_UNLISTED if has_training else "train"] = unlisted
    return {name: sorted(images) for name, images in members.items() if images}


def _check_no_table_is_ignored(matches: Sequence[_Match], require_whole_set: bool) -> None:
    """Refuse to go on without splits, if one of the `matches` is a table that should give them."""
    for match in matches:
        if match.split.in_table and _is_unsafe_to_ignore(match, require_whole_set):
            raise InputError(
                f"{match.split.path} seems to give the splits, but doesn't say which of these "
                "images are for testing. Give each a line there with its file and the word train "
                "or test. If the model was trained on none of them, set split to all."
            )


def _is_unsafe_to_ignore(match: _Match, require_whole_set: bool) -> bool:
    """Return whether a table of splits seems to be about these images.

    It does if most of its rows name them. Unless the whole set is required, it is enough that the
    table clearly gives splits, or has the name of CUB's.
    """
    if match.share >= _MOST:
        return True
    if require_whole_set:
        return False
    table = match.split
    gives_splits = table.name != UNCLEAR and bool(table.rows)
    return gives_splits or table.path.stem.lower() == CUBS_TABLE


def _drop_training_images(members: dict[str, set[int]]) -> None:
    """Take out of each split for testing the images that its fold also lists for training."""
    training = {
        fold_of(name): rows for name, rows in members.items() if split_kind(name) == "train"
    }
    for name, images in members.items():
        shared = images & training.get(fold_of(name), set())
        if shared and split_kind(name) != "train":
            say_once(f"Leaving out {len(shared):,} images of '{name}' that are for training too.")
            images -= shared


class _Index:
    """An index finds images by the end of their paths, with or without the extension."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._by_name: dict[str, list[tuple[int, Parts]]] = defaultdict(list)
        for number, path in enumerate(paths):
            parts = _parts(path)
            self._by_name[parts[-1]].append((number, parts))

    def match(self, split: SplitList) -> _Match:
        """Return the images that a split's list names, and the share of its rows that name any."""
        images_by_row = [self._images_in(row) for row in split.rows]
        matched_rows = [images for images in images_by_row if images]
        share = len(matched_rows) / max(len(images_by_row), 1)
        return _Match(split, set().union(*matched_rows), share)

    def _images_in(self, row: Row) -> set[int]:
        """Return the images that the row names. A name with spaces may lie in several cells."""
        joined_cells = [" ".join(row[:end]) for end in range(len(row), 1, -1)]
        later_cells = [cell for cell in row[1:] if not cell.isdecimal()]  # a number is a label
        texts = [*joined_cells, *row[:1], *later_cells]
        file_names = [text for text in texts if _has_extension(text)]
        for text in file_names or texts:
            if images := self._ending_with(text):
                return images
        return set()

    def _ending_with(self, text: str) -> set[int]:
        """Return the images whose paths end as `text` does, as far back as the shorter one goes."""
        written = _parts(text)
        images = set()
        for number, parts in self._by_name.get(written[-1], ()):
            length = min(len(parts), len(written))
            if parts[-length:] == written[-length:]:
                images.add(number)
        return images


def _has_extension(text: str) -> bool:
    """Return whether the text ends in the extension of an image file."""
    _, dot, extension = text.rpartition(".")
    return bool(dot) and f".{extension.lower()}" in EXTENSIONS


def _parts(text: str) -> Parts:
    """Return a path's folders and its file's name, without `.`, `..` or an image's extension."""
    bare = text.rpartition(".")[0] if _has_extension(text) else text
    parts = to_nfc(bare).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", "..")) or ("",)


def folder_splits(paths: Iterable[str], classes: Names) -> Splits:
    """Return the splits that folders such as `train/` and `test/` make of the `paths`, if any.

    `classes` has the class of each path. The highest level of folders that are splits is taken.
    """
    folders = [_parts(path)[:-1] for path in paths]
    for depth in range(max(map(len, folders))):
        names = [parts[depth] if depth < len(parts) else _UNLISTED for parts in folders]
        if _are_split_folders(names, classes):
            splits: Splits = defaultdict(list)
            for number, name in enumerate(names):
                splits[name].append(number)
            return dict(splits)
    return {}


def _are_split_folders(names: Sequence[str], classes: Names) -> bool:
    """Return whether folders are splits, given each image's folder in `names`, and its class."""
    counts = Counter(names)
    split_names = [name for name in counts if split_kind(name)]
    has_several_kinds = len({split_kind(name) for name in split_names}) > 1
    hold_most_images = sum(counts[name] for name in split_names) >= _MOST * len(names)
    # Classes may be called `train` and `test_tube` too.
    named_as_class = [name for name, label in zip(names, classes, strict=True) if name == label]
    are_classes = len(named_as_class) >= _NEARLY_ALL * len(names)
    return has_several_kinds and hold_most_images and not are_classes
