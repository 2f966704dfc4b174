"""What each version stored still opens whole. `make.py` says what was played."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from gh_stream import Recorder
from gh_stream.config.loading import parse_config
from gh_stream.errors import NewerFormatError
from gh_stream.judging.cache import AnswerCache
from gh_stream.records.envelope import DEAD_LETTER, ENVELOPE
from gh_stream.records.judging import REVIEW
from gh_stream.records.scores import SCORES
from gh_stream.records.totals import TOTALS
from gh_stream.runtime.kafka.checkpoints import CHECKPOINT, Checkpoints
from gh_stream.scoring import Scorer
from tests.stored.make import CONFIG
from tests.support.play import Pipeline, envelope
from tests.support.serve import serving
from tests.support.services import eventually, run_cli

STORED = Path(__file__).parent
VERSIONS = sorted(folder.name for folder in STORED.glob("v*"))
LAST_STEP = {"game": "g", "match_id": "open", "step_id": 300, "reward": 1, "terminated": True}
PLAYED = {
    ("new", "episode_return"): 6,
    ("new", "win_rate"): 1,
    ("new", "decision_entropy"): 0.693147,
    ("new", "reward_rate"): 2,
    ("new", "idle_ratio"): 1,
    ("new", "sequence_coherence"): 1,
    ("old", "episode_return"): 3,
    ("old", "win_rate"): 0,
}


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


def sample(version, name):
    return next((STORED / version).glob(name)).read_bytes()


def assert_means(report, expected):
    rows = msgspec.to_builtins(report)["rows"]
    means = {(row["agent"], row["metric"]): row["mean"] for row in rows if "role" not in row}
    assert {key: means.get(key) for key in expected} == pytest.approx(expected)


def test_a_recording(version):
    report = json.loads(
        run_cli("report", STORED / version / "recording.jsonl", "--format", "json").stdout
    )
    assert_means(report, PLAYED)
    assert (report["input"]["steps"], report["cascade"]["decisions"]) == (120, 1)


def test_frames(version):
    assert_means(
        Pipeline().deliver(ENVELOPE.decode(sample(version, "steps.msgpack"))).report(), PLAYED
    )


def test_the_other_topics(version):
    pipeline = Pipeline()
    pipeline.aggregator.apply(TOTALS.decode(sample(version, "totals.msgpack")))
    assert_means(pipeline.report(), PLAYED)
    windows = [
        w for s in SCORES.decode(sample(version, "scores.msgpack")).windows for w in s.windows()
    ]
    assert sum(window.horizon == "long" for window in windows) == 40
    assert REVIEW.decode(sample(version, "review.msgpack")).decision.score.correctness == 0.35
    assert DEAD_LETTER.decode(sample(version, "dead-letter.msgpack")).payload == b"no record"


def test_a_checkpoint_carries_on_with_its_open_episode_and_remembers_the_finished(version):
    checkpoints = Checkpoints(0, {b"0/key": sample(version, "checkpoint-*")}, write=None)
    pipeline = Pipeline()
    pipeline.scorer = Scorer(parse_config({}), checkpoints.state)
    pipeline.deliver(ENVELOPE.decode(sample(version, "steps.msgpack"))).deliver(
        envelope([LAST_STEP])
    )
    report = pipeline.report()
    assert (checkpoints.offset, report.input.steps) == (1, 420 + 1)
    assert report.input.duplicates == 420 + 1  # every step of the replay, and its vote
    assert_means(report, {("default", "episode_return"): 301, ("default", "reward_rate"): 1})


def test_a_store_keeps_its_rows_verdicts_open_episode_and_scores(version, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(STORED / version / "store.sqlite", tmp_path / "data")
    with serving(tmp_path, "--retention-days", 1e6, config=CONFIG) as server:
        server.post([LAST_STEP])
        report = server.report(steps=421, rejected=1)
        assert_means(report, PLAYED | {("default", "episode_return"): 301})
        assert_means(report, {("talker", "vote_score"): 0.8})
        comparisons = eventually(lambda: server.get("/v1/comparisons?agent=new")["comparisons"])
        assert comparisons[0]["verdict"] == "better"
        assert len(server.get("/v1/match?game=g&run_id=r&match_id=village")["decisions"]) == 1


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_store_keeps_its_labels_history_and_past_verdicts(version, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(STORED / version / "store.sqlite", tmp_path / "data")
    started = time.time()
    with serving(tmp_path, "--retention-days", 1e6, config=CONFIG | {"slices": ["map"]}) as server:
        rows = server.report(steps=420)["rows"]
        on_ice = {(r["agent"], r["metric"]): r["mean"] for r in rows if r.get("labels")}
        assert (on_ice["new", "win_rate"], on_ice["old", "episode_return"]) == (1, 3)
        history = server.get("/v1/history?game=g&agent=new&horizon=long&metric=win_rate")
        assert [point["mean"] for point in history["points"] if point["time"] < started] == [1]
        first = eventually(lambda: server.get("/v1/timeline"))["timeline"][0]
        assert (first["comparison"]["verdict"], first["time"] < started) == ("better", True)


def test_a_spool_is_delivered(version, tmp_path):
    shutil.copytree(STORED / version / "spool", tmp_path / "spool")
    with serving(tmp_path) as server, Recorder(server.url, spool=tmp_path / "spool"):
        assert_means(server.report(steps=120), PLAYED)


def test_a_verdict_cache(version, tmp_path):
    path = Path(shutil.copy(STORED / version / "verdicts.sqlite", tmp_path))
    with closing(sqlite3.connect(path)) as db:
        keys = [key for (key,) in db.execute("SELECT key FROM answers")]
    with closing(AnswerCache(path, keep_days=1e6)) as store:
        assert {store.get(key).score for key in keys} == {0.8}


@pytest.mark.parametrize("message", [ENVELOPE, TOTALS, SCORES, REVIEW, DEAD_LETTER, CHECKPOINT])
def test_a_newer_message_is_refused(version, message):
    name, found, body = msgspec.msgpack.decode(sample(version, f"{message.name}*"))
    assert found <= int(version[1:])
    with pytest.raises(NewerFormatError, match="upgrade gh-stream"):
        message.decode(msgspec.msgpack.encode([name, message.version + 1, body]))


def test_a_newer_file_is_refused(version, tmp_path):
    for name in ("store.sqlite", "verdicts.sqlite"):
        with closing(sqlite3.connect(shutil.copy(STORED / version / name, tmp_path))) as db:
            db.execute("PRAGMA user_version = 99")
    recording = tmp_path / "recording.jsonl"
    recording.write_bytes(
        sample(version, recording.name).replace(b'"gh_stream":1', b'"gh_stream":99')
    )
    for command in (["serve", "--data-dir", tmp_path, "--port", 0], ["report", recording]):
        done = run_cli(*command, check=False, timeout=60)
        assert done.returncode == 2
        assert "upgrade gh-stream" in done.stderr
    with pytest.raises(NewerFormatError):
        AnswerCache(tmp_path / "verdicts.sqlite", keep_days=1)
