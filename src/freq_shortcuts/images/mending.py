"""A copy of a set of images in which every class's files are made in the same way."""

import shutil
from collections.abc import Mapping
from pathlib import Path, PurePath

import pandas as pd
import torch

from freq_shortcuts.images.confounds import MENDED, file_differences
from freq_shortcuts.images.export import folder_name
from freq_shortcuts.images.files import ImageFiles, file_names, other_columns
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.mended_mark import original_traits, write_mark
from freq_shortcuts.images.mending_recipe import Recipe
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.folders import check_folder
from freq_shortcuts.utils.progress import tracked
from freq_shortcuts.utils.tables import write_csv

LIST = "images.csv"
_LONGEST_STEM = 80


def mend(splits: Mapping[str, ImageSource], folder: Path) -> tuple[Recipe, str | None]:
    """Write `<split>/<class>/<file>` and a list into a new `folder`. The originals are kept.

    Returns how the files were made, and the list's column for the groups, if there are any.
    """
    check_folder(folder, "the mended copy")
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"'{folder}' is not empty. Give a new folder for the mended copy.")
    sets = {name: each for name, each in splits.items() if isinstance(each, ImageFiles)}
    if len(sets) < len(splits):
        raise InputError("Only image files can be mended. Give a folder or a list of them.")
    recipe = Recipe.for_files(list(sets.values()))
    group_column = _group_column(list(sets.values()))
    scratch = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    tables = []
    for split, files in sets.items():
        paths = _write_files(files, split, recipe, scratch)
        tables.append(_listed(files, paths, split, group_column))
    write_csv(pd.concat(tables), scratch / LIST)
    write_mark(scratch, vars(recipe), _own_traits(list(sets.values())))
    scratch.replace(folder)
    return recipe, group_column


def _group_column(sets: list[ImageFiles]) -> str | None:
    """Return a name for the groups that is not that of one of the user's columns."""
    if all(files.groups is None for files in sets):
        return None
    taken = {name for files in sets for name in other_columns(files)}
    name = "group"
    while name in taken:
        name = f"image_{name}"
    return name


def _write_files(files: ImageFiles, split: str, recipe: Recipe, root: Path) -> list[str]:
    """Write the mended files, and return their paths from the `root`."""
    originals = file_names(files, torch.arange(len(files.paths)))
    paths = []
    with tracked("Writing the mended copy", range(len(originals))) as rows:
        for row in rows:
            stem = folder_name(PurePath(originals[row]).stem)[:_LONGEST_STEM]
            class_folder = folder_name(files.class_names[files.labels[row]])
            path = Path(folder_name(split), class_folder, f"{row:06d}_{stem}{recipe.suffix}")
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            recipe.write(files.paths[row], root / path)
            paths.append(path.as_posix())
    return paths


def _listed(
    files: ImageFiles, paths: list[str], split: str, group_column: str | None
) -> pd.DataFrame:
    """Return the list's rows. A column of the user's that has one of our names is renamed."""
    names = [files.class_names[label] for label in files.labels.tolist()]
    table = pd.DataFrame({"path": paths, "label": names})
    if split:
        table["split"] = split
    if group_column and files.groups is not None:
        table[group_column] = [files.group_names[number] for number in files.groups.tolist()]
    columns = other_columns(files)
    return table.join(columns.rename(columns={name: f"original_{name}" for name in table}))


def _own_traits(sets: list[ImageFiles]) -> dict[str, list[str]]:
    """Return, by class, the traits in which its files stand out, or did before an earlier mend."""
    traits: dict[str, set[str]] = {}
    for files in sets:
        for name, earlier in original_traits(files).items():
            traits.setdefault(name, set()).update(earlier)
        for row in file_differences(files).to_dict("records"):
            if row["cause"] != MENDED:
                traits.setdefault(row["class"], set()).add(row["trait"])
    return {name: sorted(found) for name, found in traits.items()}
