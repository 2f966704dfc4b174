"""What our SQLite files share: how they say whose they are, and how they are wiped."""

import sqlite3

from gh_stream.errors import GhStreamError
from gh_stream.records.versioned import check_version


def is_new_file(db: sqlite3.Connection, what: str, application_id: int, version: int) -> bool:
    """Whether the file is still empty. One that is not ours to read is refused untouched."""
    owner, found, tables = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and owner != application_id:
        raise sqlite3.DatabaseError("it is some other program's database")
    check_version(what, found, version)
    return not tables


def wipe_free_space(db: sqlite3.Connection) -> None:
    """Write the file anew, since its free pages and its log still hold what was deleted."""
    db.execute("VACUUM")
    # Each try waits a few seconds for those who are reading.
    tries = (db.execute("PRAGMA wal_checkpoint(TRUNCATE)") for _ in range(6))
    if all(each.fetchone()[0] for each in tries):
        raise GhStreamError("the store's log can't be emptied while another program reads it")
