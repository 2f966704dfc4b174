"""Answers that have been paid for, in one SQLite file that several processes may share."""

import logging
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.records.judging import Answer
from gh_stream.records.versioned import Format
from gh_stream.sqlite_files import is_new_file, wipe_free_space

log = logging.getLogger(__name__)

VERSION = 1
FILE_NAME = "verdicts.sqlite"
_APPLICATION_ID = int.from_bytes(b"ghsj")
_ANSWER = Format("answer", 1, Answer)
_PRUNE_EVERY_SECONDS = 3600
# Writes run on the event loop, so they don't wait for the disk. A power cut loses the last few.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, stored_at REAL NOT NULL, answer BLOB);
CREATE INDEX IF NOT EXISTS answers_by_age ON answers (stored_at);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""


def default_path() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return folder / "gh-stream" / FILE_NAME


def erase_answers(path: Path) -> None:
    """Leave no byte of any answer in this file, if there is one. Others may have it open."""
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            if not is_new_file(db, f"the verdict store {path}", _APPLICATION_ID, VERSION):
                db.execute("DELETE FROM answers")
                wipe_free_space(db)
    except sqlite3.Error as error:
        raise GhStreamError(f"can't empty {path} ({error})") from None


class AnswerCache:
    """Once it is open, a fault in it costs a repeated call and never a verdict."""

    def __init__(self, path: Path, keep_days: float) -> None:
        self._path = path
        self._keep_seconds = keep_days * 86_400
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise
        except (sqlite3.Error, OSError) as error:
            raise GhStreamError(
                f"can't keep verdicts in {path} ({error}): set judge.cache to another file"
            ) from None

    def _prepare(self) -> None:
        is_new_file(self._db, f"the verdict store {self._path}", _APPLICATION_ID, VERSION)
        self._db.executescript(_SCHEMA)
        self._prune()

    def close(self) -> None:
        self._db.close()

    def get(self, key: bytes) -> Answer | None:
        try:
            row = self._db.execute("SELECT answer FROM answers WHERE key = ?", (key,)).fetchone()
            return _ANSWER.decode(row[0]) if row else None
        except (sqlite3.Error, BadRecordError) as error:
            log.warning("can't read an answer from %s: %s", self._path, error)
            return None

    def put(self, key: bytes, answer: Answer) -> None:
        now = time.time()
        row = (key, now, _ANSWER.encode(answer))
        try:
            with self._db:
                self._db.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", row)
            if now - self._pruned_at > _PRUNE_EVERY_SECONDS:
                self._prune()
        except sqlite3.Error as error:
            log.warning("can't store an answer in %s: %s", self._path, error)

    def _prune(self) -> None:
        self._pruned_at = time.time()
        oldest = self._pruned_at - self._keep_seconds
        with self._db:
            self._db.execute("DELETE FROM answers WHERE stored_at < ?", (oldest,))
