"""What an MLflow database holds, found out without MLflow, which migrates any that it opens."""

import enum
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path

import sqlalchemy
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.exc import SQLAlchemyError

from freq_shortcuts.tracking.errors import first_line, is_disk_full
from freq_shortcuts.utils.errors import InputError

EXPERIMENT = "freq_shortcuts"
MOVED_SUFFIX = ", before move"  # follows that name in our experiments from before a workspace moved
_DIALECTS = ("sqlite", "postgresql", "mysql", "mssql")  # those that MLflow supports
_APPLICATION_ID = int.from_bytes(b"FrSh")  # SQLite's header has room for the creator's mark
_EXPERIMENT_NAMES = "SELECT name FROM experiments WHERE name <> 'Default'"
# Every release has given its runs the tag `lock`, and has put its other runs below those.
_FOREIGN_RUNS = """
    SELECT COUNT(*) FROM runs WHERE run_uuid NOT IN
        (SELECT run_uuid FROM tags WHERE tags.key IN ('lock', 'mlflow.parentRunId'))
"""


class Schema(enum.Enum):
    """This says how a database's tables stand to those of the installed MLflow."""

    EMPTY = enum.auto()
    CURRENT = enum.auto()
    OLDER = enum.auto()
    UNKNOWN = enum.auto()  # a later MLflow's, or another program's


def is_database(uri: str) -> bool:
    """Return whether a tracking URI names a database, and not a server or a folder."""
    scheme = uri.partition(":")[0]
    dialect = scheme.partition("+")[0]  # a driver may follow, as in postgresql+psycopg2
    return dialect in _DIALECTS


def sqlite_uri(path: Path) -> str:
    """Return the tracking URI of a database file."""
    return sqlalchemy.URL.create("sqlite", database=path.as_posix()).render_as_string()


def sqlite_file(uri: str) -> Path | None:
    """Return the file that a tracking URI names, if it is one of SQLite's."""
    if not uri.startswith("sqlite"):
        return None
    return Path(sqlalchemy.make_url(uri).database or "")


def without_credentials(uri: str) -> str:
    """Return the URI without any user's name and password, so that it may be shown."""
    scheme, separator, rest = uri.partition("://")
    if scheme == "sqlite":  # an @ there is part of a path
        return uri
    return scheme + separator + rest.rpartition("@")[2]


def schema_of(uri: str) -> Schema:
    """Return the state of a database's tables. Nothing is written."""
    file = sqlite_file(uri)
    if file and not file.exists():
        return Schema.EMPTY
    with _connected(uri) as connection:
        if not sqlalchemy.inspect(connection).get_table_names():
            return Schema.EMPTY
        revision = MigrationContext.configure(connection).get_current_revision()
        # MLflow makes its first tables before it records a revision.
        unfinished = revision is None and _is_marked(connection)
    latest, *earlier = _revisions()
    if revision == latest:
        return Schema.CURRENT
    return Schema.OLDER if unfinished or revision in earlier else Schema.UNKNOWN


def is_only_ours(uri: str) -> bool:
    """Return whether we created a database of MLflow's, and nobody else has recorded in it.

    Earlier releases left no mark, so their databases are known by their experiments.
    """
    if not sqlite_file(uri):
        return False
    with _connected(uri) as connection:
        if not sqlalchemy.inspect(connection).has_table("tags"):
            return _is_marked(connection)
        names = connection.scalars(sqlalchemy.text(_EXPERIMENT_NAMES)).all()
        if any(name.partition(MOVED_SUFFIX)[0] != EXPERIMENT for name in names):
            return False
        if connection.scalar(sqlalchemy.text(_FOREIGN_RUNS)):
            return False
        return bool(names) or _is_marked(connection)


def create_marked(path: Path) -> None:
    """Create an empty database that is known as ours, even if MLflow is killed as it fills it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _connected(sqlite_uri(path)) as connection:
        connection.exec_driver_sql(f"PRAGMA application_id = {_APPLICATION_ID}")


def migrate(uri: str) -> None:
    """Bring a database to the installed MLflow's schema, as `mlflow db upgrade` does."""
    from mlflow.db import commands

    commands.main(["upgrade", uri], standalone_mode=False)


def migrated_copy(path: Path, folder: Path) -> str:
    """Return the URI of a copy of the database in `folder`, with the installed MLflow's schema."""
    copy = folder / path.name
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    migrate(sqlite_uri(copy))
    return sqlite_uri(copy)


def _is_marked(connection: sqlalchemy.Connection) -> bool:
    """Return whether the database has the mark that `create_marked` leaves."""
    if connection.dialect.name != "sqlite":
        return False
    return connection.exec_driver_sql("PRAGMA application_id").scalar() == _APPLICATION_ID


@cache
def _revisions() -> list[str]:
    """Return the revisions of the schema that the installed MLflow knows, the latest first."""
    scripts = ScriptDirectory(str(files("mlflow.store.db_migrations")))
    return [script.revision for script in scripts.walk_revisions()]


@contextmanager
def _connected(uri: str) -> Iterator[sqlalchemy.Connection]:
    """Yield a connection to a database. Its errors become advice, except for a full disk."""
    try:
        with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as connection:
            yield connection
    except (SQLAlchemyError, ImportError) as error:
        if is_disk_full(error):
            raise
        if file := sqlite_file(uri):
            remedy = f"Move a damaged {file.name} away, or check its permissions."
        else:
            remedy = "Check that the database is up and its driver installed, and check the URI."
        raise InputError(
            f"MLflow's store {without_credentials(uri)} can't be opened "
            f"({first_line(error)}). {remedy}"
        ) from None
