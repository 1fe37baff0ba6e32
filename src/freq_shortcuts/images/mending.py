"""A copy of a set of images in which every class's files are made in the same way."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

import pandas as pd
from PIL import Image

from freq_shortcuts.images.confounds import MENDED, file_differences, file_traits
from freq_shortcuts.images.decoding import in_8_bits, read_picture
from freq_shortcuts.images.export import folder_name
from freq_shortcuts.images.files import ImageFiles, file_names, other_columns
from freq_shortcuts.images.image_set import ImageSource
from freq_shortcuts.images.mended_mark import original_traits, write_mark
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.folders import check_folder
from freq_shortcuts.utils.progress import tracked

LIST = "images.csv"


@dataclass(frozen=True)
class Recipe:
    """What the poorest class has: its shorter `side`, its JPEG `quality`, and if it is `grey`."""

    side: int
    quality: int | None
    grey: bool

    def __str__(self) -> str:
        kind = f"JPEG at quality {self.quality}" if self.quality else "PNG"
        return f"{'grey' if self.grey else 'colour'} {kind}, with a shorter side of {self.side} px"


def mend(splits: Mapping[str, ImageSource], folder: Path) -> Recipe:
    """Write `<split>/<class>/<file>` and a list into a new `folder`. The originals are kept."""
    check_folder(folder, "the mended copy")
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"'{folder}' is not empty. Give a new folder for the mended copy.")
    sets = {name: each for name, each in splits.items() if isinstance(each, ImageFiles)}
    if len(sets) < len(splits):
        raise InputError("Only image files can be mended. Give a folder or a list of them.")
    recipe, scratch = _recipe(list(sets.values())), folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    tables = [_written(files, split, recipe, scratch) for split, files in sets.items()]
    pd.concat(tables).to_csv(scratch / LIST, index=False)
    write_mark(scratch, vars(recipe), _own_traits(list(sets.values())))
    scratch.replace(folder)
    return recipe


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


def _recipe(sets: list[ImageFiles]) -> Recipe:
    traits = pd.concat([file_traits(files).assign(split=n) for n, files in enumerate(sets)])
    if traits["format"].isna().any():
        for files in sets:
            files.usual_side()  # which names the files that can't be read
    traits = traits.assign(grey=traits["depth"].str.contains("grey|1-bit|float"))
    classes = traits.groupby(["split", "class"])[["side", "quality", "grey"]].median()
    quality = None if classes["quality"].isna().all() else round(classes["quality"].min())
    return Recipe(int(classes["side"].min()), quality, bool(classes["grey"].max() >= 0.5))


def _written(files: ImageFiles, split: str, recipe: Recipe, root: Path) -> pd.DataFrame:
    names, paths = [files.class_names[label] for label in files.labels.tolist()], []
    originals = file_names(files, files.labels.new_tensor(range(len(names))))
    with tracked("Writing the mended copy", range(len(names))) as rows:
        for row in rows:
            picture = in_8_bits(read_picture(files.paths[row]), 1 if recipe.grey else 3)
            size = [round(side * recipe.side / min(picture.size)) for side in picture.size]
            stem = f"{row:06d}_{folder_name(PurePath(originals[row]).stem)[:80]}"
            path = Path(
                folder_name(split),
                folder_name(names[row]),
                stem + (".jpg" if recipe.quality else ".png"),
            )
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            options = {"quality": recipe.quality} if recipe.quality else {}
            picture.resize((size[0], size[1]), Image.Resampling.LANCZOS).save(
                root / path, None, **options
            )
            paths.append(path.as_posix())
    table = pd.DataFrame({"path": paths, "label": names} | ({"split": split} if split else {}))
    if files.groups is not None:
        table["group"] = [files.group_names[number] for number in files.groups.tolist()]
    columns = other_columns(files)
    return table.join(columns[columns.columns.difference(table.columns)])
