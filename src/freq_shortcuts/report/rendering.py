"""From a Jinja template to an HTML file, in which the user's text stays text."""

import re
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from freq_shortcuts.auditing.verdicts.wording import percent
from freq_shortcuts.report.exhibit import cell_text
from freq_shortcuts.report.words import WITHOUT_THE_SHORTCUT, counted, in_words


def write_page(path: Path, template: str, **values: Any) -> None:
    """Write the `template`, filled in with `values`, as the file `path`."""
    path.write_text(rendered(template, **values), encoding="utf-8", errors="replace")


def rendered(template: str, **values: Any) -> str:
    """Return the `template`, filled in with `values`."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("freq_shortcuts.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        cell=cell_text, percent=percent, names=_names_as_code, in_words=in_words, counted=counted
    )
    templates.globals.update(without_the_shortcut=WITHOUT_THE_SHORTCUT)
    return templates.get_template(template).render(values)


def _names_as_code(text: str) -> Markup:
    """Return a sentence as escaped HTML, with the names that it puts in backticks set as code.

    A flag is kept on one line, since a browser would break it after its dashes.
    """
    html = re.sub("`([^`]*)`", r"<code>\1</code>", str(escape(text)))
    return Markup(re.sub(r"(?<= )--[a-z-]+", r'<span class="unbroken">\g<0></span>', html))
