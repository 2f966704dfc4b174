"""An earlier release is stopped in mid-episode, and this code carries on from what it stored."""

import random

import msgspec
import pytest

from tests.support.fleet import Fleet
from tests.support.play import interleave, random_episode, report_of
from tests.support.release import RELEASES, release_environment
from tests.support.serve import assert_same_rows, games, serving
from tests.support.services import eventually

CONFIG = {"zscore": {"default": {"mean": [0, 0], "sd": [1, 2]}}}


@pytest.fixture(scope="module", params=RELEASES)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def release(tmp_path_factory, version):
    return release_environment(version, tmp_path_factory.mktemp("release") / "code")


@pytest.fixture(scope="module")
def steps():
    """At half of them, some episodes are over and others are past their first `mid` window."""
    rng = random.Random(0)
    short = [random_episode(rng, f"short {n}", 30) for n in range(20)]
    long = [random_episode(rng, f"long {n}", 700) for n in range(12)]
    for episode in short + long:  # version 1 took some wrong readings of a clock for latency
        timed = [step for step in episode if "timestamp" in step]
        for step, time in zip(timed, sorted(step["timestamp"] for step in timed), strict=True):
            step["timestamp"] = time
    played = interleave(rng, short) + interleave(rng, long)
    return [{name: step[name] for name in step if name != "rank"} for step in played]  # v1 has none


def stored(folder):
    return b"".join(path.read_bytes() for path in folder.glob("data/store.sqlite*"))


def test_a_store(tmp_path, version, release, steps):
    half = len(steps) // 2
    with serving(tmp_path, config=CONFIG, env=release, cwd=tmp_path) as old:
        old.post(steps[:half])
        assert old.report(steps=half)["input"]["open"] == 12
        mark = msgspec.msgpack.encode(["state", version, None])[:-1]
        eventually(lambda: mark in stored(tmp_path))  # it is the old code
        old.process.terminate()
        old.process.wait()
    with serving(tmp_path, config=CONFIG) as new:
        new.post(steps[half:])
        report = new.report(steps=len(steps), open=0)
    assert_same_rows(report, report_of(steps, **CONFIG))
    assert {row["horizon"] for row in report["rows"]} == {"short", "mid", "long"}
    assert not any("afresh" in warning for warning in report["warnings"])


def test_results_older_than_the_rolling_window(tmp_path, release):
    """Version 1 has 50 of these in full, about 2,000 as sums, and the first only as a count."""
    config = {"rolling_matches": 50, "comparisons": [{"agent": "a", "baseline": "b"}]}
    wins = [number % 5 < 3 for number in range(3000)]
    with serving(tmp_path, config=config, env=release, cwd=tmp_path) as old:
        old.post(games("a", wins, opponent="bot") + games("b", [0, 1] * 500, opponent="bot"))
        eventually(lambda: sum(m["matches"] for m in matchups(old)) == 8000)
        before = matchups(old)
        old.process.terminate()
        old.process.wait()
    with serving(tmp_path, config=config) as new:
        assert matchups(new) == before
        (comparison,) = new.get("/v1/comparisons")["comparisons"]
        assert (comparison["verdict"], comparison["units"][1]) == (
            "better",
            pytest.approx(1000, 0.05),
        )
        assert {row["matches"] for row in new.get("/v1/report")["rows"]} == {50}


def matchups(evaluator):
    leagues = eventually(lambda: evaluator.get("/v1/self-play")["self_play"])
    keys = "agent", "opponent", "wins", "losses", "matches"
    return [{key: matchup[key] for key in keys} for matchup in leagues[0]["matchups"]]


def test_kafka_topics(tmp_path, kafka, release, steps):
    third = len(steps) // 3
    with Fleet(kafka, tmp_path, CONFIG, env=release) as fleet:
        scorer, aggregator = (fleet.worker("--role", role) for role in ("score", "aggregate"))
        scorer.ready().post(steps[:third])
        aggregator.ready().report(steps=third)
        aggregator.stop()
        # These totals are of the old version, and are still to be read after the upgrade.
        scorer.post(steps[third : 2 * third])
        written = len(kafka.read("steps"))
        eventually(lambda: sum(fleet.committed("score", "steps", n) for n in range(4)) == written)
        scorer.kill()
        eventually(lambda: not fleet.members_of("score"))
        fleet.env = {}
        new = fleet.worker().ready()
        new.report(steps=2 * third)
        new.post(steps[2 * third :])
        assert_same_rows(new.report(steps=len(steps), open=0), report_of(steps, **CONFIG))
