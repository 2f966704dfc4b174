"""The SQLite file in a data folder: its schema, its version and its one owner."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from gh_stream.errors import GhStreamError
from gh_stream.sqlite_files import is_new_file

FILE_NAME = "store.sqlite"
VERSION = 2

_APPLICATION_ID = int.from_bytes(b"ghst")
# In the two logs, `end_byte` is a running total of sizes, which makes retention by size cheap.
_SCHEMA = f"""
BEGIN;
CREATE TABLE inbox (id INTEGER PRIMARY KEY, envelope BLOB NOT NULL);
CREATE TABLE score_state (key BLOB PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE aggregate_state (key BLOB PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE reviews (id INTEGER PRIMARY KEY AUTOINCREMENT, review BLOB NOT NULL);
CREATE TABLE scores (
    end_byte INTEGER PRIMARY KEY, stored_at REAL, matches BLOB, data BLOB, steps BLOB
);
CREATE TABLE dead_letters (end_byte INTEGER PRIMARY KEY, stored_at REAL, data BLOB);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""
# `ages` has the uptime at which each log reached a size. A store that lacks them starts its count.
_AGES = """
CREATE TABLE IF NOT EXISTS uptime (id INTEGER PRIMARY KEY, seconds REAL);
CREATE TABLE IF NOT EXISTS ages (
    log TEXT, end_byte INTEGER, uptime REAL, PRIMARY KEY (log, end_byte)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS ages_by_uptime ON ages (log, uptime);
"""
_FROM_VERSION_1 = "BEGIN; ALTER TABLE scores ADD steps BLOB; PRAGMA user_version = 2; COMMIT;"


@contextmanager
def owning(folder: Path) -> Iterator[sqlite3.Connection]:
    """The one connection that writes. A commit on it has reached the disk."""
    with _explained(folder), ExitStack() as stack:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        stack.enter_context(_locked(folder))
        if not (folder / FILE_NAME).exists():
            _create(folder)
        # Opening an empty file would delete the log beside it, which may hold the latest results.
        if not (folder / FILE_NAME).stat().st_size:
            raise damaged(folder, f"{FILE_NAME} is empty")
        with closing(_connect(folder, "rw")) as db:
            if _is_new(db, folder):
                raise damaged(folder, f"{FILE_NAME} has no tables")
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")
            db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
            db.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
            if db.execute("PRAGMA user_version").fetchone() == (1,):
                db.executescript(_FROM_VERSION_1)
            db.executescript(_AGES)
            yield db


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """A connection that neither waits for the owner nor needs one."""
    nothing = GhStreamError(f"{folder} holds no store: name the --data-dir of `gh-stream serve`")
    if not (folder / FILE_NAME).exists():
        raise nothing
    with _explained(folder), closing(_connect(folder, "ro")) as db:
        if _is_new(db, folder):
            raise nothing
        yield db


class FileWatch:
    """SQLite goes on committing to a file that has been deleted or cut, and says nothing."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._path = Path(db.execute("PRAGMA database_list").fetchone()[2])
        self.folder = self._path.parent
        self._seen = self._look()

    def fault(self) -> str | None:
        """What has befallen the store since the last call, if anything has."""
        inodes, size = self._look()
        if inodes != self._seen[0]:
            return "was deleted or replaced"
        if size < self._seen[1]:
            return "was cut short"
        self._seen = inodes, size
        return None

    def allow_shrinking(self) -> None:
        self._seen = self._seen[0], 0

    def _look(self) -> tuple[tuple[int, ...], int]:
        try:
            file, log = self._path.stat(), Path(f"{self._path}-wal").stat()
        except OSError:
            return (), 0
        return (file.st_ino, log.st_ino), file.st_size


def damaged(folder: Path, cause: object) -> GhStreamError:
    return GhStreamError(
        f"can't use the store in {folder}, which is damaged: {cause}. Put a backup of the folder "
        "in its place, or move it away to start with no results"
    )


def _create(folder: Path) -> None:
    """It gets its name once it is whole, so that a store with no tables is always a damaged one."""
    draft = folder / "draft.sqlite"
    for leftover in (*folder.glob("draft.sqlite*"), *folder.glob(f"{FILE_NAME}-*")):
        leftover.unlink()
    with closing(sqlite3.connect(draft)) as db:
        db.executescript(_SCHEMA)
    draft.rename(folder / FILE_NAME)


def _connect(folder: Path, mode: str) -> sqlite3.Connection:
    uri = f"{(folder / FILE_NAME).resolve().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, check_same_thread=False)


def _is_new(db: sqlite3.Connection, folder: Path) -> bool:
    return is_new_file(db, f"the store in {folder}", _APPLICATION_ID, VERSION)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """SQLite's file lock works on every system, and ends with the process however that ends."""
    with closing(sqlite3.connect(folder / "lock", timeout=1)) as lock:
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise GhStreamError(
                f"another gh-stream is using {folder}: stop it, or pass another --data-dir"
            ) from None
        yield


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise damaged(folder, error) from None
        raise GhStreamError(f"can't use the store in {folder}: {error}") from None
