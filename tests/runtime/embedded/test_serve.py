import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gh_stream.config import Config
from gh_stream.metrics.reward_rate import RewardRate
from gh_stream.records.envelope import ENVELOPE, Envelope
from gh_stream.runtime.embedded import archive, inbox, pipeline, stages
from gh_stream.runtime.offline import run_stages
from gh_stream.scoring import Scorer
from tests.support.fake_judge import HANG, FakeJudge, said, status
from tests.support.play import chunks, envelope, episode, interleave, random_episode
from tests.support.prometheus import samples
from tests.support.serve import assert_same_rows, games, json_lines, means, serving_here
from tests.support.services import eventually
from tests.support.werewolf import POSSESSED, SEER, VILLAGER, Game


class Picky(RewardRate):
    name = "picky"

    def per_step(self, steps):
        if (steps["reward"] == 13).any():
            raise ZeroDivisionError("unlucky")
        return steps["reward"]


@pytest.fixture
def held_scorer(monkeypatch):
    """Scoring waits until the event is set."""
    released, apply = threading.Event(), Scorer.apply
    monkeypatch.setattr(Scorer, "apply", lambda *given: released.wait(60) and apply(*given))
    return released


@pytest.mark.slow
def test_json_and_frames_in_any_batches_give_the_rows_of_report(tmp_path):
    rng = random.Random(1)
    steps = interleave(rng, [random_episode(rng, match, 120) for match in range(14)])
    with serving_here(tmp_path) as server:
        for part in chunks(rng, steps, 200):
            body = rng.choice([json_lines(part), ENVELOPE.encode(envelope(part))])
            assert server.request("/v1/steps", body).json()["accepted"] == len(part)
        served = server.report(steps=len(steps), open=0)
    assert_same_rows(served, run_stages([envelope(steps)], Config()).report)


@pytest.mark.slow
def test_many_senders_at_once_are_each_counted_once(tmp_path):
    bodies = [games("a", [number % 4 == 0], first=number) for number in range(200)]
    with serving_here(tmp_path) as server, ThreadPoolExecutor(20) as senders:
        list(senders.map(server.post, bodies * 2))
        assert means(server.report(steps=200, duplicates=200), "win_rate") == {"a": 0.25}


@pytest.mark.slow
def test_a_match_can_be_read_back_until_its_retention_ends(tmp_path):
    config = [{"name": "h", "length": 2, "stride": 2, "metrics": ["reward_rate"]}]
    with serving_here(tmp_path, config) as server:
        server.post(episode("m", reward=[1, 3, 5, 7]) + episode("other", reward=[9, 9]))
        server.request("/v1/steps", ENVELOPE.encode(Envelope(match_records=a_vote().records)))
        windows = eventually(lambda: server.get("/v1/match?match_id=m"))["windows"]
        assert [(w["first_step"], w["scores"]["reward_rate"]) for w in windows] == [
            (0, [2, 2]),
            (2, [6, 2]),
        ]
        eventually(lambda: server.get("/v1/match?match_id=m&game=default")["counted_episodes"] == 1)
        found = eventually(lambda: server.get("/v1/match?game=werewolf&match_id=m"))
        assert [each["score"]["correctness"] for each in found["decisions"]] == [0.35]
        assert server.request("/v1/match").status == 400
    with serving_here(tmp_path, config, retention=archive.Retention(days=1e-9)) as server:
        eventually(lambda: server.request("/v1/match?match_id=m").status == 404)
        assert means(server.report(steps=6), "reward_rate") == {"a": pytest.approx(34 / 6)}


@pytest.mark.slow
def test_a_changed_horizon_starts_afresh_and_the_others_keep_their_history(tmp_path):
    def config(length):
        return [
            {"name": "short", "length": length, "stride": length, "metrics": ["reward_rate"]},
            {"name": "long", "length": "full", "metrics": ["episode_return"]},
        ]

    with serving_here(tmp_path, config(2)) as server:
        server.post(episode(1, reward=[1] * 4))
        server.report(steps=4)
    with serving_here(tmp_path, config(4)) as server:
        server.post(episode(2, reward=[3] * 4))
        report = server.report(steps=8)
    assert (means(report, "reward_rate"), means(report, "episode_return")) == ({"a": 3}, {"a": 8})
    assert any(
        "`short.reward_rate`" in warning and "afresh" in warning for warning in report["warnings"]
    )


def test_a_match_that_breaks_a_plug_in_costs_only_itself(tmp_path, held_scorer):
    config = [{"name": "h", "length": 2, "stride": 2, "metrics": [f"{__name__}:Picky"]}]
    with serving_here(tmp_path, config) as server:
        episodes = [
            episode(n, reward=[reward] * 2) for n, reward in enumerate([1, 2, 13, 3, 13, 6])
        ]
        for body in (episodes[:1], episodes[1:4], episodes[4:5], episodes[5:]):
            server.post(step for steps in body for step in steps)
        held_scorer.set()
        assert means(server.report(steps=8, rejected=2, duplicates=0), "picky") == {"a": 3}
    letters = [letter for _, letter in archive.read_dead_letters(tmp_path / "data")]
    assert [ENVELOPE.decode(each.payload).frames[0].episode.match_id for each in letters] == [*"24"]
    assert "unlucky" in letters[0].reason


@pytest.mark.slow
def test_overload_gets_429_and_makes_no_episode_look_abandoned(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "_RETRY_SECONDS", 1.5)
    with serving_here(tmp_path, {"abandon_after_seconds": 2.5}) as server:
        server.post(episode("live", end=False, reward=[1]))
        with monkeypatch.context() as patch:
            patch.setattr(inbox, "MAX_BACKLOG_BYTES", 0)
            until = time.monotonic() + 4.5
            while time.monotonic() < until:
                reply = server.request("/v1/steps", json_lines(games("refused", [1])))
                assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
                time.sleep(0.1)
            server.report(steps=1, open=1, abandoned=0)
        server.report(steps=1, open=0, abandoned=1)


@pytest.mark.slow
def test_the_backlog_is_bounded_and_all_that_was_accepted_is_scored(
    tmp_path, monkeypatch, held_scorer
):
    monkeypatch.setattr(inbox, "MAX_BACKLOG_BYTES", 10_000)
    with serving_here(tmp_path) as server:
        bodies = [json_lines(games("a", [1], first=number)) for number in range(40)]
        statuses = [server.request("/v1/steps", body).status for body in bodies]
        assert set(statuses) == {200, 429}
        assert statuses.count(200) <= 20
        assert samples(server.metrics(), "gh_stream_posts_total", status="429")[0] >= 20
        held_scorer.set()
        server.report(steps=statuses.count(200))
        server.post(games("b", [1]))
        assert server.report(steps=statuses.count(200) + 1)


@pytest.mark.slow
def test_a_hanging_judge_holds_up_nothing_and_its_queue_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "MAX_WAITING_REVIEWS", 2)
    with FakeJudge(default=HANG) as judge:
        config = {"judge": {"url": judge.url, "model": "m", "budget": 1, "panel_budget": 0}}
        with serving_here(tmp_path, config) as server:
            records = [record for match in "abcde" for record in a_vote(match).records]
            server.request("/v1/steps", ENVELOPE.encode(Envelope(match_records=records)))
            eventually(lambda: judge.hanging)
            server.post(games("a", [1]))
            cascade = server.report(steps=1)["cascade"]
    assert (cascade["decisions"], cascade["queued"], cascade["failed"]) == (5, 2, 3)


@pytest.mark.slow
def test_a_refusing_judge_is_named_until_it_reviews_the_match(tmp_path):
    ranks = json.dumps({"wit": {"ranks": {"May": 1, "Sana": 2}}})
    with FakeJudge(default=status(401, "no such key")) as judge:
        settings = {"url": judge.url, "model": "m", "budget": 0, "rubric": {"wit": "Witty?"}}
        with serving_here(tmp_path, {"judge": settings}) as server:
            records = a_vote().vote(SEER, POSSESSED).records
            server.request("/v1/steps", ENVELOPE.encode(Envelope(match_records=records)))
            eventually(lambda: "no such key" in " ".join(server.report()["warnings"]))
            judge.default = said(ranks)
            eventually(lambda: server.report()["cascade"]["matches_reviewed"])
            eventually(lambda: server.report()["cascade"]["trouble"] == "")
            report = server.report()
    assert means(report, "review_wit") == {f"team-{VILLAGER}": 1, f"team-{SEER}": 0}


def a_vote(match="m"):
    return Game(match).vote(VILLAGER, POSSESSED)
