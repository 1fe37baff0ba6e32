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

_PREFIX = re.compile(r"(\D+?)[ _-]?\d")
UNNAMED = "unnamed"


@dataclass(frozen=True, eq=False)
class Renditions:
    """`files` carry the labels of the audited classes that they stand for."""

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
        names = [str(path.relative_to(self.root)) for path in self.paths]
        content = ImageFiles(self.paths, torch.zeros(0), ()).fingerprint()
        return fingerprint(names, content, self.mapping)

    def matched(self, class_names: Sequence[str]) -> Renditions:
        """Find each image's class and rendition, whichever of the layouts the folder has."""
        folders = [
            [path_text(Path(p)) for p in path.relative_to(self.root).parts[:-1]]
            for path in self.paths
        ]
        counterparts = self._counterparts(class_names)
        label_of = {
            normalise_name(counterpart.name): label for label, counterpart in counterparts.items()
        }

        def label(parts: list[str], depth: int) -> int | None:
            return label_of.get(normalise_name(parts[depth])) if len(parts) > depth else None

        depth = max((0, 1), key=lambda d: sum(label(parts, d) is not None for parts in folders))
        labels = {n: found for n, f in enumerate(folders) if (found := label(f, depth)) is not None}
        present = set(labels.values())
        missing = [c.name for number, c in counterparts.items() if number not in present]
        if (missing and self.mapping is not None) or len(present) < 2:
            raise InputError(
                f"'{self.root}' has no folder of images for {listing(missing) or 'two classes'}. "
                "Name its class folders so, or set ood_class_map."
            )
        if len(labels) < len(folders):
            say(f"Leaving out {len(folders) - len(labels)} images of other classes in {self.root}.")
        paths = tuple(self.paths[n] for n in labels)
        names = [folders[n][1 - depth] if len(folders[n]) > 1 else UNNAMED for n in labels]
        if set(names) == {UNNAMED}:
            names = _prefixes(paths, list(labels.values()))
        files = ImageFiles(paths, torch.tensor(list(labels.values())), tuple(class_names))
        return Renditions(files, tuple(names), {n: counterparts[n] for n in sorted(present)})

    def _counterparts(self, class_names: Sequence[str]) -> dict[int, Counterpart]:
        if self.mapping is None:
            return {label: Counterpart(name) for label, name in enumerate(class_names)}
        labels = {normalise_name(name): label for label, name in enumerate(class_names)}
        if unknown := [name for name in self.mapping if normalise_name(name) not in labels]:
            raise InputError(
                f"ood_class_map names {listing(unknown)}, but the audited classes are "
                f"{listing(class_names)}. Map only those."
            )
        return {
            labels[normalise_name(name)]: counterpart for name, counterpart in self.mapping.items()
        }


def _prefixes(paths: Sequence[Path], labels: Sequence[int]) -> list[str]:
    """File names' prefixes are renditions if there are several and each is in several classes."""
    prefixes = [m[1].lower() if (m := _PREFIX.match(path_text(p))) else UNNAMED for p in paths]
    classes = defaultdict(set)
    for prefix, label in zip(prefixes, labels, strict=True):
        classes[prefix].add(label)
    shared = {prefix for prefix, found in classes.items() if len(found) > 1} - {UNNAMED}
    return [prefix if prefix in shared and len(shared) > 1 else UNNAMED for prefix in prefixes]


def open_ood_images(
    location: str | os.PathLike[str],
    class_map: Mapping[str, str] | str | os.PathLike[str] | None = None,
) -> OodImages:
    """`class_map` is a preset, a CSV file (`class`, `ood_class`, maybe `group`) or a dict."""
    root = existing_folder(location)
    mapping = None if class_map is None else _mapping(class_map)
    if mapping is not None and len({normalise_name(c.name) for c in mapping.values()}) < len(
        mapping
    ):
        raise InputError("ood_class_map gives two classes the same counterpart. Give each its own.")
    return OodImages(root, tuple(image_paths(root)), mapping)


def _mapping(class_map: Mapping[str, str] | str | os.PathLike[str]) -> dict[str, Counterpart]:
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
