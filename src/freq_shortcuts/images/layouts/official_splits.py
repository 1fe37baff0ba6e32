"""Which split each image is in, where files beside the images or its own folder say so."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from freq_shortcuts.images.decoding import EXTENSIONS
from freq_shortcuts.images.labelling import Names
from freq_shortcuts.images.layouts.split_files import CUBS_TABLE, UNCLEAR, Row, SplitList
from freq_shortcuts.images.splits import fold_of, split_kind
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.progress import say_once
from freq_shortcuts.utils.tables import to_nfc

Splits = dict[str, list[int]]  # the numbers of each split's images
Parts = tuple[str, ...]
_UNLISTED = "unlisted"
_MOST = 0.5  # of a file's lines or of the images, which show that the two belong together
_NEARLY_ALL = 0.9


def listed_splits(paths: Sequence[str], lists: Sequence[SplitList], whole: bool = False) -> Splits:
    """Return the splits that the `lists` make of the `paths`, or none if they are of other files.

    With `whole`, the paths must be those of the whole set, and not a user's selection from it.
    """
    if not lists:
        return {}
    index = _Index(paths)
    members: dict[str, set[int]] = defaultdict(set)
    sources: dict[Path, None] = {}
    kinds = set()
    doubtful = []
    for split in lists:
        matches = list(map(index.images_in, split.rows))
        images = set().union(*matches)
        share = sum(map(bool, matches)) / max(len(matches), 1)
        if split.in_table and _should_part_them(split, share, whole):
            doubtful.append(split.path)
        if split.name == UNCLEAR:
            continue
        if images:
            members[split.name] |= images
            sources[split.path] = None
        if images and share >= _MOST:
            kinds.add(split.kind)
    listed = set().union(*members.values())
    belong_together = len(kinds) > 1 if whole else kinds or len(listed) >= _MOST * len(paths)
    if not (members and belong_together):
        if doubtful and not (whole and members):
            raise InputError(
                f"{doubtful[0]} seems to give the splits, but doesn't say which of these images "
                "are for testing. Give each a line there with its file and the word train or test. "
                "If the model was trained on none of them, set split to all."
            )
        return {}
    say_once(f"Taking the splits from {listing(sources, 3)}.")
    _drop_training_images(members)
    if rest := set(range(len(paths))) - listed:
        has_training = any(split_kind(name) == "train" for name in members)
        members[_UNLISTED if has_training else "train"] = rest
    return {name: sorted(images) for name, images in members.items() if images}


def _should_part_them(table: SplitList, share: float, whole: bool) -> bool:
    """Return whether it would be unsafe to pass over a `table`, of which a `share` names images."""
    if share >= _MOST:
        return True
    gives_splits = table.name != UNCLEAR and bool(table.rows)
    return not whole and (gives_splits or table.path.stem.lower() == CUBS_TABLE)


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
    """Finds images by the end of their paths, with or without the extension."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._by_name: dict[str, list[tuple[int, Parts]]] = defaultdict(list)
        for number, path in enumerate(paths):
            parts = _parts(path)
            self._by_name[parts[-1]].append((number, parts))

    def images_in(self, row: Row) -> set[int]:
        """Return the images that the row names. A name with spaces may lie in several cells."""
        runs = (" ".join(row[:end]) for end in range(len(row), 1, -1))
        names = (cell for cell in row[1:] if not cell.isdecimal())  # a number there is a label
        texts = [*runs, *row[:1], *names]
        texts = list(filter(_has_extension, texts)) or texts
        return next(filter(None, map(self._ending_with, texts)), set())

    def _ending_with(self, text: str) -> set[int]:
        written = _parts(text)
        return {
            number
            for number, parts in self._by_name.get(written[-1], ())
            if all(a == b for a, b in zip(parts[::-1], written[::-1], strict=False))
        }


def _has_extension(text: str) -> bool:
    return f".{text.rpartition('.')[2].lower()}" in EXTENSIONS and "." in text


def _parts(text: str) -> Parts:
    bare = text.rpartition(".")[0] if _has_extension(text) else text
    parts = to_nfc(bare).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", "..")) or ("",)


def folder_splits(paths: Iterable[str], classes: Names) -> Splits:
    """Return the splits that folders such as `train/` and `test/` make of the `paths`, if any."""
    folders = [_parts(path)[:-1] for path in paths]
    for depth in range(max(map(len, folders))):
        names = [parts[depth] if depth < len(parts) else _UNLISTED for parts in folders]
        counts = Counter(names)
        kinds = {name: kind for name in counts if (kind := split_kind(name))}
        in_splits = sum(counts[name] for name in kinds) >= _MOST * len(names)
        # Classes may be called `train` and `test_tube` too.
        named_alike = sum(name == label for name, label in zip(names, classes, strict=True))
        if len(set(kinds.values())) > 1 and in_splits and named_alike < _NEARLY_ALL * len(names):
            splits: Splits = defaultdict(list)
            for number, name in enumerate(names):
                splits[name].append(number)
            return dict(splits)
    return {}
