"""Image sets that lie in files, and are decoded once, when a model says how."""

import os
import re
import statistics
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

import pandas as pd
import torch
from torch import Tensor

from freq_shortcuts.images.bands import Picture, UnfitPicture
from freq_shortcuts.images.decoding import (
    AS_SHOWN,
    DECODING_ERRORS,
    File,
    Reading,
    outline,
    outlined_bands,
    read_whole,
)
from freq_shortcuts.images.dicom import header_columns
from freq_shortcuts.images.image_set import ImageSet, ImageSource
from freq_shortcuts.images.labelling import (
    Classes,
    ClassOrder,
    group_name,
    group_numbers,
    label_images,
)
from freq_shortcuts.images.options import ImageOptions
from freq_shortcuts.images.preprocessing import Preparation, Transform
from freq_shortcuts.images.stores import stored
from freq_shortcuts.utils.errors import AuditWarning, InputError, listing
from freq_shortcuts.utils.fingerprints import file_fingerprint, fingerprint
from freq_shortcuts.utils.process_state import silenced
from freq_shortcuts.utils.progress import progress
from freq_shortcuts.utils.tables import column_name

T = TypeVar("T")
_FILES_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class ImageFiles:
    """`skipped` has the reason for each file that was left out, and `whole` all the other paths.

    `columns` are the other columns of a list, as text. `group_names` has each group's name, by
    its number.
    """

    paths: tuple[File, ...]
    labels: Tensor
    class_names: tuple[str, ...]
    groups: Tensor | None = None
    order: ClassOrder | None = None
    skipped: tuple[tuple[str, str], ...] = ()
    whole: tuple[File, ...] = ()
    columns: pd.DataFrame | None = None
    group_names: tuple[str, ...] = ()
    reading: Reading = AS_SHOWN

    def subset(self, indices: Tensor) -> Self:
        chosen = torch.arange(len(self.paths))[indices].tolist()
        return replace(
            self,
            paths=tuple(self.paths[i] for i in chosen),
            labels=self.labels[chosen],
            groups=None if self.groups is None else self.groups[chosen],
            whole=self.whole or self.paths,
            columns=None if self.columns is None else self.columns.iloc[chosen],
        )

    def grouped(self, members: Sequence[object]) -> Self:
        """With each file in the group that `members` names."""
        names = tuple(sorted(set(map(group_name, members))))
        return replace(self, groups=group_numbers(members), group_names=names)

    def fingerprint(self) -> str:
        try:
            content = [file_fingerprint(path) for path in self.paths]
        except OSError:
            raise _unreadable_error(self.whole or self.paths) from None
        listed = list(map(str, self.paths)), self.columns, self.reading
        return fingerprint(content, self.labels, self.class_names, self.groups, self.order, listed)

    def native_shape(self) -> tuple[int, int, int] | None:
        sizes = set()
        bands = 1
        for path in self.paths:
            try:
                with outline(path) as picture:
                    sizes.add((picture.height, picture.width))
                    bands = max(bands, outlined_bands(picture))
            except DECODING_ERRORS:
                continue  # `prepared` lists every such file
        return (bands, *sizes.pop()) if len(sizes) == 1 else None

    def usual_side(self) -> float:
        """The median of the pictures' shorter sides."""
        sides = []
        for path in self.paths:
            try:
                with outline(path) as picture:
                    sides.append(min(picture.size))
            except DECODING_ERRORS:
                raise _unreadable_error(self.whole or self.paths) from None
        return statistics.median(sides)

    def prepared(self, preprocessing: Preparation) -> ImageSet:
        def decoded() -> Iterator[Tensor]:
            prepare = partial(_prepared_file, preprocessing=preprocessing, reading=self.reading)
            for pixels in _each_file("Reading", self.paths, prepare):
                if isinstance(pixels, str):
                    raise _unreadable_error(self.whole or self.paths)
                yield pixels

        return ImageSet.like(self, stored(decoded()), preprocessing)


def file_names(images: ImageSource, rows: Tensor) -> list[str]:
    """The paths of these `rows`, or where the images have none, their numbers in the source."""
    if isinstance(images, ImageFiles):
        paths = (images.paths[row] for row in rows.tolist())
        return [os.fsencode(str(path)).decode(errors="backslashreplace") for path in paths]
    return list(map(str, images.rows[rows].tolist()))  # type: ignore[attr-defined]


def other_columns(images: ImageSource) -> pd.DataFrame:
    columns = getattr(images, "columns", None)
    rows = pd.RangeIndex(len(images.labels))
    return pd.DataFrame(index=rows) if columns is None else columns.set_axis(rows)


def sources_of(images: ImageSource, column: str | None) -> pd.Series | None:
    """Where each image came from, by the `column` of a list or of DICOM's headers."""
    if column is None:
        return None
    columns = other_columns(images)
    if (name := column_name(column)) not in columns:
        known = f"only {listing(columns, 10)}" if columns.shape[1] else "nor any other"
        raise InputError(
            f"The images have no column '{column}', {known}. Check source_column, or give a list "
            "with a column that says where each image came from."
        )
    return columns[name].astype(str)


def labelled_files(
    source: object,
    paths: Sequence[File],
    classes: Classes,
    options: ImageOptions,
    columns: pd.DataFrame | None = None,
    members: Sequence[str] | None = None,
) -> ImageFiles:
    """The files of the classes that `options` pick. `members` has each one's group."""
    labelling = label_images(source, classes, options.class_names())
    chosen = tuple(paths[row] for row in labelling.rows)
    files = ImageFiles(chosen, labelling.labels, labelling.class_names, order=labelling.order)
    files = files if members is None else files.grouped([members[row] for row in labelling.rows])
    columns = None if columns is None else columns.iloc[labelling.rows]
    files = _with_headers(replace(files, columns=columns))
    faults = _unreadable(chosen) if options.skip_unreadable else {}
    if not faults:
        return files
    files = files.subset(torch.tensor([path not in faults for path in chosen]))
    left = Classes([files.class_names[n] for n in files.labels.unique()], files.class_names)
    label_images(source, left, files.class_names)
    message = f"{len(faults)} unreadable files are left out. The report lists them."
    warnings.warn(message, AuditWarning, stacklevel=2)
    return replace(files, skipped=tuple((str(p), why) for p, why in faults.items()), whole=())


def _with_headers(files: ImageFiles) -> ImageFiles:
    """DICOM's patient is the group, unless the user names one. The rest join the columns."""
    if (found := header_columns(files.paths)).empty:
        return files
    if "patient" in found and files.groups is None:
        patients = [
            name or str(path) for name, path in zip(found["patient"], files.paths, strict=True)
        ]
        groups = group_numbers(patients)
        if all(len(groups[files.labels == n].unique()) > 1 for n in files.labels.unique()):
            files = files.grouped(patients)
        else:
            message = "A class has only one PatientID, so the files aren't grouped by patient."
            warnings.warn(message, AuditWarning, stacklevel=2)
    own = other_columns(files)
    return replace(files, columns=own.join(found[found.columns.difference([*own, "patient"])]))


def _picture(path: File, reading: Reading = AS_SHOWN, channels: int = 3) -> Picture | str:
    """Return the file's picture, or the reason why it can't be read."""
    try:
        return read_whole(path, reading, channels)
    except DECODING_ERRORS as error:
        reason = getattr(error, "strerror", None) or str(error)
        return re.sub("<_io.*>", "", reason.replace(repr(str(path)), "")).strip()


def _fault(path: File) -> str | None:
    picture = _picture(path)
    return picture if isinstance(picture, str) else None


def _prepared_file(path: File, preprocessing: Preparation, reading: Reading) -> Tensor | str:
    """Return the file's pixels, or the reason why it can't be read."""
    if (
        isinstance(preprocessing, Transform)
        and preprocessing.function.reads_files
        and isinstance(path, Path)
    ):
        try:
            return preprocessing.pixels_of_file(path)
        except Exception as error:
            if fault := _fault(path):
                return fault
            raise InputError(f"The transform fails on {path} ({error}). Check it.") from error
    picture = _picture(path, reading, preprocessing.channels)
    try:
        return picture if isinstance(picture, str) else preprocessing.pixels(picture)
    except UnfitPicture as error:
        raise InputError(f"{path} doesn't fit the model. {error}") from None


def _each_file(title: str, paths: Sequence[File], use: Callable[[File], T]) -> Iterator[T]:
    """Yield what `use` makes of each file, working on several at once."""
    with ThreadPoolExecutor(os.cpu_count()) as pool, progress(title, len(paths)) as advance:
        for start in range(0, len(paths), _FILES_AT_ONCE):
            with warnings.catch_warnings(), silenced("tifffile"):  # neither is safe in a thread
                warnings.filterwarnings(
                    "ignore", module="PIL|pydicom"
                )  # about metadata that we don't use
                results = list(pool.map(use, paths[start : start + _FILES_AT_ONCE]))
            advance(len(results))
            yield from results


def _unreadable(paths: Sequence[File]) -> dict[File, str]:
    results = _each_file("Checking every file", paths, _fault)
    return {path: reason for path, reason in zip(paths, results, strict=True) if reason is not None}


def _unreadable_error(paths: Sequence[File]) -> InputError:
    """It names the files outside the audited sample too, since a mended set is sampled anew."""
    lines = "".join(f"\n  {path}: {reason}" for path, reason in _unreadable(paths).items())
    return InputError(
        "These images can't be read. Replace or remove them, or set skip_unreadable "
        f"(--skip-unreadable):{lines}"
    )
