"""CSV and Parquet lists of image files and their labels."""

import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from freq_shortcuts.base.errors import InputError, listing
from freq_shortcuts.base.progress import say
from freq_shortcuts.base.tables import TextTable, column_name, composed
from freq_shortcuts.images.decoding import EXTENSIONS
from freq_shortcuts.images.files import ImageFiles, labelled_files
from freq_shortcuts.images.labelling import label_images
from freq_shortcuts.images.limits import check_count
from freq_shortcuts.images.listed_labels import labelled_table
from freq_shortcuts.images.options import SPLIT_KINDS, ImageOptions, Purpose

_PATHS = "path filepath file_path image_path img_path file filename file_name image".split()
_PATHS += "image_name image_id id".split()
LABELS = "label class class_name label_name category target labels".split()


def listed_files(path: Path, options: ImageOptions, purpose: Purpose) -> ImageFiles:
    paths = [column_name(options.path_column)] if options.path_column else _PATHS
    labels = [column_name(options.label_column)] if options.label_column else LABELS
    listed = labelled_table(path, paths, labels, options)
    table, what, known = listed.table, listed.column, listed.known
    cells = table.cells
    check_count(len(cells), path)
    where = next(name for name in paths if name in cells)
    group = options.group_column and column_name(options.group_column)
    if group and group not in cells:
        raise InputError(
            f"{path} has no column '{options.group_column}', only {listing(cells, 10)}. Check "
            "group_column."
        )
    splits = _splits(table, (where, what))
    if split := options.chosen_split(path, set(splits), purpose):
        table = replace(table, cells=(cells := cells[[name == split for name in splits]]))
        if others := Counter(name for name in splits if name != split):  # a typo shows here
            counts = (f"{count:,} of '{name}'" for name, count in others.most_common()[::-1])
            say(f"Leaving out the lines of other splits: {listing(counts)}.")
    table.check_filled(where, what, *([group] if group else []))

    root = Path(options.image_root).expanduser() if options.image_root else path.parent
    found: dict[Path, tuple[str, str]] = {}
    groups, lines = cells[group or what], dict[Path, int]()
    for line, text, name, member in zip(
        cells.index, cells[where], cells[what], groups, strict=True
    ):
        entry = (composed(name), member)
        lines.setdefault(file := _located(text, root, bool(options.image_root)), line)
        if found.setdefault(file, entry) != entry:
            raise table.fault(line, where, "An earlier line gives it another label or group.")
    if len(found) < len(cells):
        say(f"Leaving out {len(cells) - len(found)} repeated lines of {path}.")
    if not any(map(Path.is_file, found)):
        raise InputError(
            f"None of the files that {path} lists exists, such as {next(iter(found))}. Set "
            "image_root (--image-root) to the folder that holds them."
        )
    files = sorted(found)
    names, members = zip(*map(found.__getitem__, files), strict=True)
    labelling = label_images(path, names, options.class_names(), members if group else None, known)
    rest = cells.loc[
        [lines[file] for file in files], cells.columns.difference([where, what, group or what])
    ]
    images = labelled_files(path, files, labelling, options.skip_unreadable, set(splits), rest)
    return replace(images, all_labels=listed.all_labels)


def _splits(table: TextTable, taken: tuple[str, str]) -> list[str]:
    """Each line's split, if any: under `split`, fastai's `is_valid`, or any other heading."""
    cells = table.cells.drop(columns=list(taken))

    def kinds(column: str) -> set[str]:
        return {SPLIT_KINDS.get(text.lower(), "") for text in set(cells[column])} - {""}

    found = ["split"] if "split" in cells else [c for c in cells.columns if len(kinds(c)) > 1]
    if len(found) > 1:
        raise InputError(f"{table.path} has splits in {listing(found)}. Call one column split.")
    if found:
        table.check_filled(*found)
        return list(cells[found[0]].str.normalize("NFKC").str.lower().str.rstrip("."))
    flags = table.flags("is_valid") if "is_valid" in cells else []
    return ["val" if valid else "train" for valid in flags]


def _located(text: str, root: Path, moved: bool) -> Path:
    """With `moved`, another machine's absolute path is looked for by its longest end in `root`."""
    options = [root / Path(text).expanduser(), root / text.replace("\\", "/")]
    written = PureWindowsPath(text)
    if moved and written.anchor:
        options += [root.joinpath(*written.parts[n:]) for n in range(1, len(written.parts))]
    for option in options:
        for form in (str(option), *(unicodedata.normalize(f, str(option)) for f in ("NFC", "NFD"))):
            if Path(form).is_file():
                return Path(form)
    if options[1].suffix.lower() not in EXTENSIONS:  # an id
        endings = (
            end for extension in sorted(EXTENSIONS) for end in (extension, extension.upper())
        )
        found = [file for end in endings if (file := Path(f"{options[1]}{end}")).is_file()]
        if found and not all(map(found[0].samefile, found)):
            raise InputError(
                f"'{text}' fits both {listing(found)}. Give its extension in the list."
            )
        if found:
            return found[0]
    return Path(text) if written.drive else options[1]
