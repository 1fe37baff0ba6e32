"""Image files that lie inside a tar archive."""

import gzip
import io
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

GZIPPED = (".tar.gz", ".tgz")
TAR_ENDINGS = (".tar", *GZIPPED)


@dataclass(frozen=True, order=True, slots=True)
class TarMember:
    """The `size` bytes at `offset` of the archive at `path`, once that is uncompressed."""

    path: Path
    offset: int
    size: int
    name: str

    def __str__(self) -> str:
        return f"{self.path}/{self.name}"

    def open(self, mode: str = "rb") -> io.BytesIO:
        """Return the member's bytes as a stream, as `Path.open` would."""
        with uncompressed(self.path).open("rb") as archive:
            archive.seek(self.offset)
            return io.BytesIO(archive.read(self.size))


def uncompressed(path: Path) -> Path:
    """Return a plain tar file with the archive's content, in which one can seek."""
    if not path.name.lower().endswith(GZIPPED):
        return path
    return Path(_unzipped(path, path.stat().st_mtime_ns).name) / "plain.tar"


@cache
def _unzipped(path: Path, _changed: int) -> tempfile.TemporaryDirectory[str]:
    """Return a temporary folder, removed when the process ends, with the archive as plain.tar.

    `_changed`, the archive's mtime, keeps the cache fresh.
    """
    folder = tempfile.TemporaryDirectory()
    with gzip.open(path) as source, (Path(folder.name) / "plain.tar").open("wb") as target:
        shutil.copyfileobj(source, target)
    return folder
