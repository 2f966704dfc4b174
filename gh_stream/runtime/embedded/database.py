"""The SQLite file in a data folder: its schema, its version and its one owner."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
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
CREATE INDEX scores_by_age ON scores (stored_at);
CREATE INDEX dead_letters_by_age ON dead_letters (stored_at);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""
_FROM_VERSION_1 = "BEGIN; ALTER TABLE scores ADD steps BLOB; PRAGMA user_version = 2; COMMIT;"


@contextmanager
def owning(folder: Path) -> Iterator[sqlite3.Connection]:
    """The one connection that writes. A commit on it has reached the disk."""
    with _explained(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _locked(folder), closing(_connect(folder, "rwc")) as db:
            is_new = _is_new(db, folder)
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")
            db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
            db.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
            if is_new:
                db.executescript(_SCHEMA)
            elif db.execute("PRAGMA user_version").fetchone() == (1,):
                db.executescript(_FROM_VERSION_1)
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
        raise GhStreamError(f"can't use the store in {folder}: {error}") from None
