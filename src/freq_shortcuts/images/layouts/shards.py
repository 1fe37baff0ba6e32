"""Which files are shards of one set, and which split each belongs to, by their names."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from freq_shortcuts.images.folders import files_in, subfolders
from freq_shortcuts.images.splits import SPLIT_KINDS, split_kind, words_of
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing
from freq_shortcuts.utils.progress import say_once

# Such as test-00000-of-00004-9f2c, test_3, 0007, or part-00000-UUID-c000 as Spark writes it.
_COUNTED = re.compile(r"(?P<series>.+?)-(?P<number>\d+)-of-(?P<count>\d+)(-\w+)?")
_NUMBERED = re.compile(r"(?P<series>.*?)[-_. ]?(?P<number>\d+)(-[0-9a-f-]{16,})?")
_ENDING = re.compile(r"(\.[a-z]\w*)+$", re.IGNORECASE)  # such as .parquet or .tar.gz
_RANGE = re.compile(r"\{(\d+)\.\.(\d+)\}")  # as WebDataset names its shards
_SHARD_WORDS = frozenset("shard part data chunk batch piece".split())
_PADDED_DIGITS = 3  # a number that is padded to so many counts shards, and not folds or sites
_DEEPEST = 3  # levels of folders in which a repository may keep its shards
_MANY_FOLDERS = 10  # so many subfolders or more are classes, and are not searched


@dataclass(frozen=True)
class _Name:
    """A shard's name is made of its series, number, count of shards and ending.

    In `test-00001-of-00004.parquet`, they are `test`, `00001`, `00004` and `.parquet`. A part that
    the name lacks is empty.
    """

    series: str
    ending: str
    number: str = ""
    count: str = ""

    @classmethod
    def of(cls, path: Path) -> "_Name":
        """Return the parts of the name of the file at `path`."""
        stem = _ENDING.sub("", path.name)
        ending = path.name.removeprefix(stem)
        if match := _COUNTED.fullmatch(stem):
            return cls(match["series"], ending, match["number"], match["count"])
        if match := _NUMBERED.fullmatch(stem):
            return cls(match["series"], ending, match["number"])
        return cls(stem, ending)

    @property
    def family(self) -> tuple[str, str, str]:
        """Return what the names of all the shards of one series have in common."""
        return self.series, self.ending, self.count


def named_range(path: Path) -> list[Path]:
    """Return the files that a name such as `test-{000..009}.tar` stands for, or else `path`."""
    match = _RANGE.search(path.name)
    if match is None or path.exists():
        return [path]
    first, last = match.groups()
    numbers = [str(number).zfill(len(first)) for number in range(int(first), int(last) + 1)]
    return [path.with_name(_RANGE.sub(number, path.name, count=1)) for number in numbers]


def shards_with(path: Path) -> list[Path]:
    """Return all the shards that `path` stands for, since shards are often sorted by class."""
    if not path.exists():
        return named_range(path)
    series = same_series(path)
    if len(series) > 1:
        say_once(f"{path} is one of {len(series)} shards, and all of them are read.")
    return series


def same_series(path: Path) -> list[Path]:
    """Return `path`, and the shards beside it whose names differ only in their number."""
    family = _Name.of(path).family
    names = {other: _Name.of(other) for other in files_in(path.parent)}
    series = {other: name for other, name in names.items() if name.number and name.family == family}
    if path in series and _are_shards(list(series.values())):
        return list(series)
    return [path]


def _are_shards(names: Sequence[_Name]) -> bool:
    """Return whether numbered files are parts of one set, unlike `site_1` or `test_2019`."""
    first = min(names, key=lambda name: int(name.number))
    is_padded = len(first.number) >= _PADDED_DIGITS and first.number.startswith("0")
    if first.count or is_padded or not first.series:
        return True
    words = words_of(first.series)
    last_word = words[-1] if words else ""
    counts_from_start = int(first.number) <= 1
    return counts_from_start and (last_word in _SHARD_WORDS or bool(split_kind(last_word)))


def shards_in(folder: Path, is_shard: Callable[[Path], bool]) -> list[Path]:
    """Return the shards of a downloaded repository, from the highest level that has any.

    `is_shard` says whether a file is a shard of the wanted format. Shards that belong to several
    data sets are refused.
    """
    level = [folder]
    for _ in range(_DEEPEST):
        shards = [path for parent in level for path in _shards_among(parent, is_shard)]
        if shards:
            break
        level = _next_level(level)
    set_folders = {_folder_of_set(path) for path in shards}
    if len(set_folders) > 1:
        shown = listing(sorted(set_folders))
        raise InputError(f"'{folder}' holds several sets: {shown}. Give one.")
    return shards


def _next_level(folders: Sequence[Path]) -> list[Path]:
    """Return the subfolders of the `folders`, except where there are so many as to be classes."""
    level: list[Path] = []
    for folder in folders:
        inner = subfolders(folder)
        if len(inner) < _MANY_FOLDERS:
            level += inner.values()
    return level


def _folder_of_set(shard: Path) -> Path:
    """Return the shard's folder, or the one above if that is named after a split."""
    return shard.parent.parent if split_kind(shard.parent.name) else shard.parent


def _shards_among(folder: Path, is_shard: Callable[[Path], bool]) -> list[Path]:
    """Return the shards that lie directly in `folder`.

    One sound shard vouches for its series, so that a damaged one is reported and not skipped.
    """
    shards: set[Path] = set()
    for path in files_in(folder):
        if path not in shards and is_shard(path):
            shards.update(same_series(path))
    return sorted(shards)


def splits_of(shards: Sequence[Path], root: Path) -> list[str]:
    """Return each shard's split, or nothing if there are none. `root` is the folder given."""
    names = list(map(_Name.of, shards))
    splits = [_split(path, name, root) for path, name in zip(shards, names, strict=True)]
    if not any(splits):
        return []
    return [split or name.series or "other" for split, name in zip(splits, names, strict=True)]


def _split(shard: Path, name: _Name, root: Path) -> str | None:
    """Return the split that a shard's `name` says, or else that its folder's name says, or None.

    A name with a count, as in `extra-00000-of-00004`, gives its split's name exactly. The name of
    `root`, the folder that the user gave, counts only if it is nothing but a split's.
    """
    if kind := split_kind(name.series):
        return name.series if name.count else kind
    if shard.parent != root and split_kind(shard.parent.name):
        return shard.parent.name
    if kind := SPLIT_KINDS.get(shard.parent.name.lower()):
        return kind
    return name.series if name.count and name.series not in _SHARD_WORDS else None


def check_complete(shards: Sequence[Path]) -> None:
    """Warn of a series that lacks some of its shards, by the count in their names or by a gap."""
    series = defaultdict(list)
    for path in shards:
        if (name := _Name.of(path)).number:
            series[path.parent, name.family].append(name)
    for (folder, family), names in series.items():
        title, _, count = family
        numbers = [int(name.number) for name in names]
        expected = int(count) if count else max(numbers) - min(numbers) + 1
        if len(names) < expected and _are_shards(names):
            message = (
                f"Only {len(names)} of the {expected} shards of '{title or folder.name}' are in "
                f"{folder}. Shards are often sorted by class, so check the classes that were found."
            )
            warnings.warn(message, AuditWarning, stacklevel=2)
