"""Where a user's file lies."""

import os
import re
from typing import Annotated
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pydantic import AfterValidator

from freq_shortcuts.utils.errors import InputError

DATA_FOLDER = ".freq_shortcuts"  # the hidden folder that we make in a workspace
_URL = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)


def is_remote(location: str) -> bool:
    """Return whether it is the URL of another file system than this machine's."""
    found = _URL.match(location)
    return found is not None and found[1].lower() != "file"


def local(location: str | os.PathLike[str]) -> str:
    """The path of a `file://` URL, and any text that is no URL as it is."""
    if not (found := _URL.match(text := os.fspath(location))):
        return text
    parts = urlsplit(text)
    if found[1].lower() == "file" and parts.netloc in ("", "localhost"):
        return url2pathname(parts.path)
    raise InputError(
        f"'{found[0]}{parts.netloc.rpartition('@')[2]}{parts.path}' is a URL, and only local files "
        "are read. Download or mount it, and give its path."
    )


Local = Annotated[str, AfterValidator(local)]  # for a setting that names a file or folder
