import asyncio
import os
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gh_stream.errors import GhStreamError
from gh_stream.records.envelope import ENVELOPE, Rejection
from gh_stream.runtime.embedded import archive
from gh_stream.runtime.embedded.database import FILE_NAME, VERSION, owning
from gh_stream.runtime.embedded.store import Checkpoint, Store
from gh_stream.runtime.http import Endpoint, NotStoredError
from tests.support.play import envelope
from tests.support.serve import games, serving_here
from tests.support.services import eventually, run_cli


def test_a_folder_has_one_owner_at_a_time(tmp_path):
    with serving_here(tmp_path):
        done = run_cli(
            "serve", "--port", 0, "--data-dir", tmp_path / "data", check=False, timeout=60
        )
    assert done.returncode == 2
    assert "another gh-stream is using" in done.stderr


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with (
            pytest.raises(GhStreamError, match=f"port {port} is in use"),
            serving_here(tmp_path, endpoint=Endpoint(port=port)),
        ):
            pass


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"PRAGMA user_version = {VERSION + 1}", "upgrade gh-stream"),
        ("PRAGMA application_id = 5", "some other program's database"),
    ],
)
def test_a_store_that_is_not_ours_to_read_is_refused_untouched(tmp_path, statement, message):
    with owning(tmp_path) as db:
        db.execute(statement)
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(GhStreamError, match=message), owning(tmp_path):
        pass
    assert (tmp_path / FILE_NAME).read_bytes() == before


def test_a_file_that_is_no_database_is_explained(tmp_path):
    (tmp_path / FILE_NAME).write_text("notes " * 100)
    with pytest.raises(GhStreamError, match="can't use the store in"), owning(tmp_path):
        pass


def test_the_first_answer_after_a_start_holds_all_that_was_in_the_inbox(tmp_path):
    messages = [(5, b"damaged"), (6, ENVELOPE.encode(envelope(games("a", [1, 0]))))]
    with owning(tmp_path / "data") as db, db:
        db.executemany("INSERT INTO inbox VALUES (?, ?)", messages)
    with serving_here(tmp_path) as server:
        counts = server.get("/v1/report")["input"]
        assert server.get("/v1/feedback")["feedback"] == []
    assert (counts["steps"], counts["rejected"]) == (2, 1)


def test_a_checkpoint_that_does_not_fit_is_507_and_changes_nothing(tmp_path):
    async def check(db, store):
        await store.append([(1, b"one"), (2, b"two")])
        changes = {bytes([n % 256, n // 256]): b"v" * 500 for n in range(1000)}
        checkpoint = Checkpoint(1, {"score": changes}, dead_letters=[Rejection("why")])
        db.execute("PRAGMA max_page_count = 40")
        with pytest.raises(NotStoredError) as refused:
            await store.save(checkpoint)
        assert refused.value.status == 507
        assert [n for n, _ in await store.inbox()] == [1, 2]
        assert db.execute("SELECT count(*) FROM score_state").fetchone() == (0,)

        db.execute("PRAGMA max_page_count = 4000")
        await store.save(checkpoint)
        assert await store.inbox() == [(2, b"two")]
        kept = changes.popitem()
        await store.save(Checkpoint(changes={"score": dict.fromkeys(changes)}))
        assert db.execute("SELECT * FROM score_state").fetchall() == [kept]

    with owning(tmp_path) as db, ThreadPoolExecutor(1) as thread:
        asyncio.run(check(db, Store(db, thread, archive.Retention())))


@pytest.mark.parametrize(
    ("retention", "kept"),
    [(archive.Retention(days=2.5), [7, 8, 9]), (archive.Retention(megabytes=1.2), [7, 8, 9])],
    ids=["age", "size"],
)
def test_the_oldest_go_first(tmp_path, retention, kept):
    with owning(tmp_path) as db, db:
        for day in range(10):
            archive.keep_dead_letters(db, [Rejection(str(day), b"x" * 2**19)], day * 86_400)
            archive.forget_old(db, retention, day * 86_400)
    assert [int(letter.reason) for _, letter in archive.read_dead_letters(tmp_path)] == kept
    assert (tmp_path / FILE_NAME).stat().st_size < 5 * 2**19  # freed pages are used again


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (shutil.rmtree, "was deleted or replaced"),
        (lambda folder: (folder / f"{FILE_NAME}-wal").unlink(), "was deleted or replaced"),
        (lambda folder: os.truncate(folder / FILE_NAME, 0), "was cut short"),
    ],
    ids=["folder", "log", "cut"],
)
def test_a_store_that_is_lost_while_in_use_takes_no_more(tmp_path, harm, words):
    with serving_here(tmp_path) as server:
        server.post(games("a", [1]))
        harm(tmp_path / "data")
        replies = [server.request("/v1/steps", b"{}"), server.request("/healthz")]
    for reply in replies:
        assert reply.status == 503
        assert f"{tmp_path / 'data'} {words}" in reply.text


def spoil(statement):
    def harm(path):
        with owning(path.parent) as db, db:
            db.execute(statement)

    return harm


def test_a_damaged_store_is_refused_with_its_folder_and_a_remedy(tmp_path):
    with serving_here(tmp_path) as server:
        server.post(games("a", [1, 0]))
        server.report(episodes=2)
    path = tmp_path / "data" / FILE_NAME
    whole = path.read_bytes()
    for harm in (
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(whole[:1]),
        lambda path: path.write_bytes(whole[: len(whole) // 2]),
        lambda path: path.write_bytes(whole[:4096] + bytes(len(whole) - 4096)),
        spoil("UPDATE aggregate_state SET value = substr(value, 1, length(value) - 1)"),
        spoil("UPDATE score_state SET key = substr(key, 2)"),
    ):
        path.write_bytes(whole)
        harm(path)
        with (
            pytest.raises(GhStreamError, match=r"damaged.*backup") as raised,
            serving_here(tmp_path),
        ):
            pass
        assert str(path.parent) in str(raised.value)


@pytest.mark.slow
def test_a_clock_that_jumps_a_year_purges_nothing(tmp_path, monkeypatch):
    def play(server, agent):
        server.post([*games(agent, [1]), {"agent": agent}])
        eventually(lambda: server.request(f"/v1/match?match_id={agent}-0").status == 200)

    real = time.time
    with serving_here(tmp_path) as server:
        play(server, "before")
        monkeypatch.setattr(time, "time", lambda: real() + 365 * 86_400)
        play(server, "after")
    with serving_here(tmp_path) as server:
        play(server, "restarted")
        assert server.request("/v1/match?match_id=before-0").status == 200
    assert len(list(archive.read_dead_letters(tmp_path / "data"))) == 3
