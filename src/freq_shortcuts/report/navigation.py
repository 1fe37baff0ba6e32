"""The links between the pages of a mitigation, which are filled in once all are written.

Every page has an empty slot for them. The links are relative, so the folders can move together.
"""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from freq_shortcuts.models.loading.specs import OWN_FILE
from freq_shortcuts.report.labelling_page import LABELLING_PAGE
from freq_shortcuts.report.page import PAGE
from freq_shortcuts.report.rendering import rendered
from freq_shortcuts.utils.errors import InputError
from freq_shortcuts.utils.folders import result_files, result_folder

_REJECTED = "rejected.safetensors"
_MODEL_FILES = (OWN_FILE, "weights.safetensors", _REJECTED)  # a mitigation leaves one of these
_LINKS_SLOT = "links"
_MODEL_SLOT = "new model"


def link_mitigation(
    before: Path, after: Path, comparison: Path, model_folder: Path, pictures: bool
) -> None:
    """Link a mitigation's pages to each other, and name the new model on the comparison's.

    Args:
        before: the page of the first audit.
        after: the page of the new model's audit.
        comparison: the page that sets the two side by side.
        model_folder: where the new model is stored.
        pictures: if False, no page names a folder of the user's.
    """
    pages = {"Before and after": comparison, "Audit before": before, "Audit after": after}
    inspection = _inspection_of_the_study(before, after)
    if inspection:
        pages["Inspection of the data"] = inspection
    labelling = after.with_name(LABELLING_PAGE)
    if labelling in result_files(after.parent):
        pages["Label more images"] = labelling

    model = _model_paragraph(model_folder, comparison, pictures)
    _fill_slots(comparison, {_LINKS_SLOT: _links(pages, comparison), _MODEL_SLOT: model})
    for page in (before, after):
        _fill_slots(page, {_LINKS_SLOT: _links(pages, page)})
    if inspection:
        with suppress(InputError):  # an earlier run wrote it, and the user has changed it since
            _fill_slots(inspection, {_LINKS_SLOT: _links(pages, inspection)})


def _inspection_of_the_study(before: Path, after: Path) -> Path | None:
    """Return any page in `<study>.inspection`, if the second audit is in `<study>.after`."""
    study = before.parent
    page = study.with_name(f"{study.name}.inspection") / PAGE
    is_a_study = after.parent == study.with_name(f"{study.name}.after")
    return page if is_a_study and page.is_file() else None


def _links(pages: dict[str, Path], current: Path) -> str:
    """Return the HTML of the links from the `current` page to the `pages`, which are by title."""
    addresses = {
        title: None if page == current else quote(_relative(page, current))
        for title, page in pages.items()
    }
    return rendered("links.html", addresses=addresses)


def _model_paragraph(folder: Path, page: Path, pictures: bool) -> str:
    """Return the HTML that says on the `page` where the new model is.

    Without `pictures`, the path starts at the page, and so names no folder of the user's.
    """
    file = next(folder / name for name in _MODEL_FILES if (folder / name).is_file())
    path = _from_the_working_folder(file) if pictures else _relative(file, page)
    return rendered(
        "new_model.html",
        path=path,
        address=quote(_relative(file, page)),
        is_rejected=file.name == _REJECTED,
        is_whole=file.name == OWN_FILE,
    )


def _from_the_working_folder(file: Path) -> str:
    """Return a file's path as the user would type it."""
    file = file.absolute()
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def _relative(target: Path, page: Path) -> str:
    return Path(os.path.relpath(target, page.parent)).as_posix()


def _fill_slots(page: Path, contents: dict[str, str]) -> None:
    """Put HTML into a page's slots, by their names, and keep its folder a whole result."""
    html = page.read_text(encoding="utf-8")
    for name, content in contents.items():
        start = f"<!-- {name} -->"
        end = f"<!-- end of {name} -->"
        if slot := re.search(f"{start}(.*?){end}", html, re.DOTALL):
            html = html[: slot.start(1)] + content + html[slot.end(1) :]
    folder = page.parent
    files = result_files(folder)
    with result_folder(folder) as scratch:
        for file in filter(Path.is_file, files):
            copy = scratch / file.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        (scratch / page.name).write_text(html, encoding="utf-8", errors="replace")
