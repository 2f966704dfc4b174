"""How our SQLite files say whose they are, and which version."""

import sqlite3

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
