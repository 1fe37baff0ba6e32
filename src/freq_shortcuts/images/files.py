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
    UNLABELLED,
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
_FILES_AT_ONCE = 64  # decoded together, which bounds the memory


@dataclass(frozen=True, eq=False)
class ImageFiles:
    """Labelled image files, which are not decoded yet.

    `skipped` has the path and the reason for each file that was left out. In a subset, `whole` has
    all the paths of the set that it came from. `columns` are the other columns of a list, as text.
    `group_names` has each group's name, by its number.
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
        """Return the files that `indices` pick, which may be numbers or a mask."""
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
        """Return the same files in groups. `members` names each file's group."""
        names = tuple(sorted(set(map(group_name, members))))
        return replace(self, groups=group_numbers(members), group_names=names)

    def fingerprint(self) -> str:
        """Return a digest of the files' content and paths, their labels, and how they are read."""
        try:
            content = [file_fingerprint(path) for path in self.paths]
        except OSError:
            raise _unreadable_error(self.whole or self.paths) from None
        listed = (list(map(str, self.paths)), self.columns, self.reading)
        return fingerprint(content, self.labels, self.class_names, self.groups, self.order, listed)

    def native_shape(self) -> tuple[int, int, int] | None:
        """Return `(C, H, W)` if all the files have one size. `C` is the most bands of any."""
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
        """Return the median of the pictures' shorter sides."""
        sides = []
        for path in self.paths:
            try:
                with outline(path) as picture:
                    sides.append(min(picture.size))
            except DECODING_ERRORS:
                raise _unreadable_error(self.whole or self.paths) from None
        return statistics.median(sides)

    def prepared(self, preprocessing: Preparation) -> ImageSet:
        """Return the files decoded and preprocessed. An unreadable file is an `InputError`."""

        def decoded() -> Iterator[Tensor]:
            prepare = partial(_prepared_file, preprocessing=preprocessing, reading=self.reading)
            for pixels in _each_file("Reading", self.paths, prepare):
                if isinstance(pixels, str):  # the reason why the file can't be read
                    raise _unreadable_error(self.whole or self.paths)
                yield pixels

        return ImageSet.like(self, stored(decoded()), preprocessing)


def file_names(images: ImageSource, rows: Tensor) -> list[str]:
    """Return the paths of these `rows`, or if the images have none, their numbers in the source."""
    if isinstance(images, ImageFiles):
        paths = (images.paths[row] for row in rows.tolist())
        return [os.fsencode(str(path)).decode(errors="backslashreplace") for path in paths]
    return list(map(str, images.rows[rows].tolist()))  # type: ignore[attr-defined]


def other_columns(images: ImageSource) -> pd.DataFrame:
    """Return the images' other columns, indexed from 0. The table may have no columns."""
    columns = getattr(images, "columns", None)
    rows = pd.RangeIndex(len(images.labels))
    return pd.DataFrame(index=rows) if columns is None else columns.set_axis(rows)


def sources_of(images: ImageSource, column: str | None) -> pd.Series | None:
    """Return where each image came from, by the `column` of a list or of DICOM's headers."""
    if column is None:
        return None
    columns = other_columns(images)
    name = column_name(column)
    if name not in columns:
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
    """Return the files of the classes that `options` pick, with their labels.

    `classes`, `columns` and `members` have each path's class, other columns and group. `source`
    names the images in messages.
    """
    labelling = label_images(source, classes, options.class_names(), None, options.keeps_unlabelled)
    chosen = tuple(paths[row] for row in labelling.rows)
    files = ImageFiles(chosen, labelling.labels, labelling.class_names, order=labelling.order)
    if members is not None:
        files = files.grouped([members[row] for row in labelling.rows])
    if columns is not None:
        files = replace(files, columns=columns.iloc[labelling.rows])
    files = _with_dicom_headers(files)
    if options.skip_unreadable:
        files = _without_unreadable(source, files)
    return files


def _without_unreadable(source: object, files: ImageFiles) -> ImageFiles:
    """Return the files that can be read, with the others in `skipped`, and warn of those."""
    faults = _unreadable(files.paths)
    if not faults:
        return files
    files = files.subset(torch.tensor([path not in faults for path in files.paths]))
    if not files.paths:
        raise InputError(
            f"None of the {len(faults)} files of '{source}' can be read. Replace them."
        )
    if UNLABELLED not in files.class_names:
        remaining = [files.class_names[label] for label in files.labels.unique()]
        # This raises if a class has lost all its files.
        label_images(source, Classes(remaining, files.class_names), files.class_names)
    message = f"{len(faults)} unreadable files are left out. The report lists them."
    warnings.warn(message, AuditWarning, stacklevel=3)
    skipped = tuple((str(path), reason) for path, reason in faults.items())
    return replace(files, skipped=skipped, whole=())


def _with_dicom_headers(files: ImageFiles) -> ImageFiles:
    """Return the files with the groups and the columns that their DICOM headers give.

    The patient is the group, unless the user names one. The other fields join the columns.
    """
    headers = header_columns(files.paths)
    if headers.empty:
        return files
    if "patient" in headers and files.groups is None:
        patients = [
            name or str(path) for name, path in zip(headers["patient"], files.paths, strict=True)
        ]
        groups = group_numbers(patients)
        if all(len(groups[files.labels == label].unique()) > 1 for label in files.labels.unique()):
            files = files.grouped(patients)
        else:
            message = "A class has only one PatientID, so the files aren't grouped by patient."
            warnings.warn(message, AuditWarning, stacklevel=2)
    columns = other_columns(files)
    new_names = headers.columns.difference([*columns, "patient"])
    return replace(files, columns=columns.join(headers[new_names]))


def _picture(path: File, reading: Reading = AS_SHOWN, channels: int = 3) -> Picture | str:
    """Return the file's picture, or the reason why it can't be read."""
    try:
        return read_whole(path, reading, channels)
    except DECODING_ERRORS as error:
        reason = getattr(error, "strerror", None) or str(error)
        without_path = reason.replace(repr(str(path)), "")
        without_stream = re.sub("<_io.*>", "", without_path)
        return without_stream.strip()


def _fault(path: File) -> str | None:
    """Return the reason why a file can't be read, or None if it can."""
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


def _each_file(title: str, paths: Sequence[File], function: Callable[[File], T]) -> Iterator[T]:
    """Yield `function` of each file in order, using threads and a progress bar named `title`."""
    with ThreadPoolExecutor(os.cpu_count()) as pool, progress(title, len(paths)) as advance:
        for start in range(0, len(paths), _FILES_AT_ONCE):
            with warnings.catch_warnings(), silenced("tifffile"):  # neither is safe in a thread
                # Their warnings are about metadata that we don't use.
                warnings.filterwarnings("ignore", module="PIL|pydicom")
                results = list(pool.map(function, paths[start : start + _FILES_AT_ONCE]))
            advance(len(results))
            yield from results


def _unreadable(paths: Sequence[File]) -> dict[File, str]:
    """Return the files that can't be read, each with the reason."""
    results = _each_file("Checking every file", paths, _fault)
    return {path: reason for path, reason in zip(paths, results, strict=True) if reason is not None}


def _unreadable_error(paths: Sequence[File]) -> InputError:
    """Return an error that lists each of the `paths` that can't be read.

    Callers give the files outside the audited sample too, since a mended set is sampled anew.
    """
    lines = "".join(f"\n  {path}: {reason}" for path, reason in _unreadable(paths).items())
    return InputError(
        "These images can't be read. Replace or remove them, or set skip_unreadable "
        f"(--skip-unreadable):{lines}"
    )
