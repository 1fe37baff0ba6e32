"""An out-of-distribution image set: counterparts of the audited classes, in several renditions."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from freq_shortcuts.images.files import ImageFiles
from freq_shortcuts.images.folders import existing_folder, image_paths, path_text
from freq_shortcuts.images.presets import MAPPING_PRESETS, Counterpart
from freq_shortcuts.utils.errors import InputError, listing
from freq_shortcuts.utils.fingerprints import fingerprint
from freq_shortcuts.utils.progress import say
from freq_shortcuts.utils.tables import normalise_name, read_table

_PREFIX = re.compile(r"(\D+?)[ _-]?\d")  # what comes before the number, as in sketch_12.jpg
UNNAMED = "unnamed"  # the rendition of an image whose path names none


@dataclass(frozen=True, eq=False)
class Renditions:
    """Out-of-distribution `files`, with the labels of the audited classes that they stand for."""

    files: ImageFiles
    renditions: tuple[str, ...]  # of each file
    counterparts: dict[int, Counterpart]  # by label


@dataclass(frozen=True, eq=False)
class OodImages:
    """A folder and a class mapping, before they are matched to the audited classes."""

    root: Path
    paths: tuple[Path, ...]
    mapping: dict[str, Counterpart] | None  # None: classes of the same name

    def fingerprint(self) -> str:
        """Return a digest of the files' names and content, and of the mapping."""
        names = [str(path.relative_to(self.root)) for path in self.paths]
        content = ImageFiles(self.paths, torch.zeros(0), ()).fingerprint()
        return fingerprint(names, content, self.mapping)

    def matched(self, class_names: Sequence[str]) -> Renditions:
        """Return the images that stand for the audited classes, each with its label and rendition.

        The layout may be class/rendition/, rendition/class/, or class/ with the rendition at the
        start of each file's name.
        """
        folders = [self._folders_of(path) for path in self.paths]
        counterparts = self._counterparts(class_names)
        label_of = {
            normalise_name(counterpart.name): label for label, counterpart in counterparts.items()
        }
        labels_by_depth = [_labels_at_depth(folders, depth, label_of) for depth in (0, 1)]
        class_depth = 1 if len(labels_by_depth[1]) > len(labels_by_depth[0]) else 0
        label_by_row = labels_by_depth[class_depth]
        labels = list(label_by_row.values())
        self._check_classes(counterparts, set(labels))
        if len(labels) < len(folders):
            say(f"Leaving out {len(folders) - len(labels)} images of other classes in {self.root}.")
        paths = tuple(self.paths[row] for row in label_by_row)
        rendition_depth = 1 - class_depth
        renditions = [
            folders[row][rendition_depth] if len(folders[row]) > 1 else UNNAMED
            for row in label_by_row
        ]
        if set(renditions) == {UNNAMED}:
            renditions = _renditions_by_prefix(paths, labels)
        files = ImageFiles(paths, torch.tensor(labels), tuple(class_names))
        present = {label: counterparts[label] for label in sorted(set(labels))}
        return Renditions(files, tuple(renditions), present)

    def _folders_of(self, path: Path) -> list[str]:
        """Return the names of the folders between the root and a file."""
        return [path_text(Path(name)) for name in path.relative_to(self.root).parts[:-1]]

    def _check_classes(self, counterparts: dict[int, Counterpart], present: set[int]) -> None:
        """Refuse a folder that has fewer than two classes, or lacks one that the mapping names."""
        missing = [other.name for label, other in counterparts.items() if label not in present]
        if (missing and self.mapping is not None) or len(present) < 2:
            raise InputError(
                f"'{self.root}' has no folder of images for {listing(missing) or 'two classes'}. "
                "Name its class folders so, or set ood_class_map."
            )

    def _counterparts(self, class_names: Sequence[str]) -> dict[int, Counterpart]:
        """Return the counterpart of each audited class that has one, by the class's label."""
        if self.mapping is None:
            return {label: Counterpart(name) for label, name in enumerate(class_names)}
        labels = {normalise_name(name): label for label, name in enumerate(class_names)}
        unknown = [name for name in self.mapping if normalise_name(name) not in labels]
        if unknown:
            raise InputError(
                f"ood_class_map names {listing(unknown)}, but the audited classes are "
                f"{listing(class_names)}. Map only those."
            )
        return {
            labels[normalise_name(name)]: counterpart for name, counterpart in self.mapping.items()
        }


def _labels_at_depth(
    folders: list[list[str]], depth: int, label_of: dict[str, int]
) -> dict[int, int]:
    """Return the label, by row, of each file whose folder at `depth` is named for a class."""
    labels = {}
    for row, names in enumerate(folders):
        if len(names) > depth:
            label = label_of.get(normalise_name(names[depth]))
            if label is not None:
                labels[row] = label
    return labels


def _renditions_by_prefix(paths: Sequence[Path], labels: Sequence[int]) -> list[str]:
    """Return each file's rendition, as the prefix of its name gives it, or `UNNAMED`.

    Prefixes are renditions only if there are several, and each is in several classes.
    """
    matches = [_PREFIX.match(path_text(path)) for path in paths]
    prefixes = [match[1].lower() if match else UNNAMED for match in matches]
    classes_of = defaultdict(set)
    for prefix, label in zip(prefixes, labels, strict=True):
        classes_of[prefix].add(label)
    shared = {prefix for prefix, classes in classes_of.items() if len(classes) > 1} - {UNNAMED}
    if len(shared) < 2:
        return [UNNAMED] * len(prefixes)
    return [prefix if prefix in shared else UNNAMED for prefix in prefixes]


def open_ood_images(
    location: str | os.PathLike[str],
    class_map: Mapping[str, str] | str | os.PathLike[str] | None = None,
) -> OodImages:
    """Return the images in a folder, with the mapping from the audited classes to its own.

    `class_map` is a preset, a CSV file (`class`, `ood_class`, maybe `group`) or a dict.
    """
    root = existing_folder(location)
    mapping = None if class_map is None else _mapping(class_map)
    if mapping is not None:
        names = {normalise_name(counterpart.name) for counterpart in mapping.values()}
        if len(names) < len(mapping):
            raise InputError(
                "ood_class_map gives two classes the same counterpart. Give each its own."
            )
    return OodImages(root, tuple(image_paths(root)), mapping)


def _mapping(class_map: Mapping[str, str] | str | os.PathLike[str]) -> dict[str, Counterpart]:
    """Return each audited class's counterpart, from a dict, a preset's name or a CSV file."""
    if isinstance(class_map, Mapping):
        return {str(name): Counterpart(str(other)) for name, other in class_map.items()}
    if class_map in MAPPING_PRESETS:
        return MAPPING_PRESETS[str(class_map)]
    table = read_table(Path(class_map).expanduser(), ("class", "ood_class"))
    mapping: dict[str, Counterpart] = {}
    table.check_filled("class", "ood_class")
    for line, row in table.cells.iterrows():
        counterpart = Counterpart(row["ood_class"], normalise_name(row.get("group", "")))
        if mapping.setdefault(row["class"], counterpart) != counterpart:
            raise table.fault(line, "class", "An earlier line maps it already. Keep one.")
    return mapping
