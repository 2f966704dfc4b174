import sqlite3
import time
from contextlib import closing

import pytest

from gh_stream.errors import GhStreamError, NewerFormatError
from gh_stream.judging.cache import AnswerCache
from gh_stream.records.judging import Answer

ANSWER = Answer(tier="light", model="m", score=0.7)
DAY = 86_400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "verdicts.sqlite"


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


def test_two_open_stores_share_a_file(path):
    with closing(AnswerCache(path, 1)) as one, closing(AnswerCache(path, 1)) as other:
        one.put(b"key", ANSWER)
        assert (other.get(b"key"), other.get(b"other")) == (ANSWER, None)


def test_answers_expire_while_it_runs_and_when_it_opens(path, monkeypatch):
    start = time.time()
    with closing(AnswerCache(path, keep_days=10)) as store:
        for day in (0, 6, 12):
            monkeypatch.setattr(time, "time", lambda day=day: start + day * DAY)
            store.put(bytes([day]), ANSWER)
        assert [store.get(bytes([day])) for day in (0, 6, 12)] == [None, ANSWER, ANSWER]
    with closing(AnswerCache(path, keep_days=5)) as store:
        assert [store.get(bytes([day])) for day in (6, 12)] == [None, ANSWER]


def test_a_store_from_a_later_release_is_refused(path):
    AnswerCache(path, 1).close()
    execute(path, "PRAGMA user_version = 2")
    with pytest.raises(NewerFormatError, match="upgrade"):
        AnswerCache(path, 1)


@pytest.mark.parametrize(
    "make",
    [lambda path: path.write_text("notes"), lambda path: execute(path, "CREATE TABLE t (a)")],
)
def test_someone_elses_file_is_refused_and_left_alone(path, make):
    make(path)
    before = path.read_bytes()
    with pytest.raises(GhStreamError, match=r"judge\.cache"):
        AnswerCache(path, 1)
    assert path.read_bytes() == before


def test_a_fault_after_opening_is_only_a_warning(path, caplog):
    with closing(AnswerCache(path, 1)) as store:
        execute(path, "DROP TABLE answers")
        store.put(b"key", ANSWER)
        assert store.get(b"key") is None
    assert "can't store" in caplog.text
