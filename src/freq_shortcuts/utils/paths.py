"""Where a user's file lies."""

import os
import re
from typing import Annotated
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pydantic import AfterValidator

from freq_shortcuts.utils.errors import InputError

DATA_FOLDER = ".freq_shortcuts"  # the hidden folder that we make in a workspace
_URL_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)


def is_remote(location: str) -> bool:
    """Return whether it is the URL of another file system than this machine's."""
    scheme = _URL_SCHEME.match(location)
    return scheme is not None and scheme[1].lower() != "file"


def local(location: str | os.PathLike[str]) -> str:
    """Return the path of a `file://` URL, or text that is no URL as it is. Refuse other URLs."""
    text = os.fspath(location)
    scheme = _URL_SCHEME.match(text)
    if scheme is None:
        return text
    parts = urlsplit(text)
    if scheme[1].lower() == "file" and parts.netloc in ("", "localhost"):
        return url2pathname(parts.path)
    host = parts.netloc.rpartition("@")[2]  # so that no password is shown
    raise InputError(
        f"'{scheme[0]}{host}{parts.path}' is a URL, and only local files are read. Download or "
        "mount it, and give its path."
    )


Local = Annotated[str, AfterValidator(local)]  # for a setting that names a file or folder
