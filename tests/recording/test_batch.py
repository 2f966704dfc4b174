"""A batch gives the rows of the same play recorded episode by episode."""

import random
import subprocess
import sys
import time
from collections import Counter
from unittest.mock import ANY

import numpy as np
import pytest

from gh_stream import Recorder, evaluate
from gh_stream.config import Config
from gh_stream.metrics.unfinished import UNFINISHED_DEFINITION
from gh_stream.recording import buffer
from gh_stream.records.envelope import decode_envelope, encode_envelope, split_by_match
from gh_stream.runtime.offline import run_stages
from tests.support.matches import summary_of
from tests.support.play import Pipeline
from tests.support.recording import Sink
from tests.support.serve import serving_here
from tests.support.services import ROOT

AGENTS = ["red", "green", "blue"]


class Play:
    """Random ticks of a few environments. Each is the arguments of one `step`."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        self.size, self.seats = int(rng.integers(1, 9)), 1 + seed % 3
        self.takes_turns, self.autoreset = seed % 2, ("same_step", "next_step")[seed % 5 == 0]
        self.ending = rng.choice([0.02, 0.1, 0.4])
        self.ticks = [self.tick() for _ in range(300)]

    def tick(self):
        rng, size = self.rng, self.size
        shape = (size,) if self.takes_turns or self.seats == 1 else (size, self.seats)
        return {
            "seat": rng.integers(self.seats, size=size) if self.takes_turns else None,
            "active": rng.random(size) < 0.9,
            "reward": rng.integers(-2, 3, (size, self.seats)) * (rng.random((size, 1)) < 0.3),
            "terminated": rng.random(size) < self.ending,
            "truncated": rng.random(size) < 0.01,
            "action": rng.choice(["up", "down", "stay"], shape),
            "action_prob": rng.dirichlet([1, 1, 1], shape).astype(np.float32),
            "state": rng.integers(2, size=(*shape, 2, 2)).astype(bool),
            "resources": rng.random(shape) if rng.random() < 0.9 else None,
            "event_flag": rng.choice(["", "", "", "hit", "goal_start", "goal_reached"], shape),
            "extras": {"speed": rng.random(shape)},
        }

    def as_a_batch(self, recorder, **options):
        options |= {"highest_return_wins": self.seats > 1, "autoreset": self.autoreset}
        batch = recorder.batch(self.size, agents=AGENTS[: self.seats], **options)
        for number, tick in enumerate(self.ticks):
            batch.label_episodes(training_step=number, labels={"map": np.arange(self.size) % 2})
            batch.step(**tick)
            if self.rng.random() < 0.05:
                recorder.flush()

    def episode_by_episode(self, recorder):
        for env in range(self.size):
            match, is_resetting = None, False
            for number, tick in enumerate(self.ticks):
                if is_resetting or not tick["active"][env]:
                    is_resetting = False
                    continue
                match = match or PlainMatch(self.seats, number, env)
                for seat in range(self.seats):
                    moves = not self.takes_turns or tick["seat"][env] == seat
                    at = env if self.takes_turns or self.seats == 1 else (env, seat)
                    match.add(
                        seat, fields_at(tick, at) if moves else None, tick["reward"][env, seat]
                    )
                if tick["terminated"][env] or tick["truncated"][env]:
                    match.record(recorder, "terminated" if tick["terminated"][env] else "truncated")
                    match, is_resetting = None, self.autoreset == "next_step"
            if match:
                match.record(recorder, "abandoned")


def fields_at(tick, at):
    names = "action", "action_prob", "state", "resources", "event_flag"
    fields = {name: tick[name][at] for name in names if tick[name] is not None}
    return fields | {"extras": {"speed": tick["extras"]["speed"][at]}, "timestamp": None}


class PlainMatch:
    """The slow way: a reward goes to its player's latest step, or else to its first."""

    def __init__(self, seats, training_step, env):
        self.steps, self.returns = [[] for _ in range(seats)], [0] * seats
        self.facts = {"training_step": training_step, "labels": {"map": env % 2}}

    def add(self, seat, fields, reward):
        own = self.steps[seat]
        if fields:
            own.append(fields | {"reward": 0 if own else self.returns[seat]})
        if own:
            own[-1]["reward"] += int(reward)
        self.returns[seat] += int(reward)

    def record(self, recorder, end):
        match, seats = recorder.match(), len(self.steps)
        for seat, steps in enumerate(self.steps):
            if not steps:  # only a file can say that an episode has a return and no step
                continue
            opponent = AGENTS[1 - seat] if seats == 2 else None
            episode = match.episode(agent=AGENTS[seat], opponent=opponent, **self.facts)
            for step in steps:
                episode.step(**step)
            if end == "abandoned":
                episode.abandon()
                continue
            rank = 1 + sum(other > self.returns[seat] for other in self.returns)
            outcome = "draw" if len(set(self.returns)) == 1 else "win" if rank == 1 else "loss"
            outcome, rank = outcome if seats > 1 else None, rank if seats > 2 else None
            episode.end(outcome, truncated=end == "truncated", rank=rank)


def envelopes_of(record, **options):
    with Sink() as sink:
        with Recorder(sink.url, game="g", run_id="r") as recorder:
            record(recorder, **options)
        assert recorder.dropped == 0
        return sink.envelopes


def episodes_in(envelopes):
    """All that the table knows of each episode that has steps, whatever its id."""
    rows = run_stages(envelopes, Config(extras=["speed"])).results.episodes("g")
    # Which silent episodes were cut off depends on the order of play, and the two differ in that.
    scores = {name: sums for name, sums in rows.scores.items() if name != UNFINISHED_DEFINITION}
    names = "agent", "opponent", "training_step", "status", "terminated", "points", "rank", "steps"
    return Counter(
        (
            *(str(getattr(rows, name)[row]) for name in (*names, "labels", "moves")),
            *sorted((d, *s[row, :4].round(9)) for d, s in scores.items() if s[row, 1]),
        )
        for row in np.flatnonzero(rows.steps > 0)
    )


@pytest.mark.parametrize("seed", range(12))
def test_it_gives_the_rows_of_the_same_play_recorded_episode_by_episode(seed):
    play = Play(seed)
    expected = episodes_in(envelopes_of(play.episode_by_episode))
    assert expected.total() > 5
    assert episodes_in(envelopes_of(play.as_a_batch)) == expected


def means(report):
    return {(r.agent, r.horizon, r.metric): (r.mean, r.windows) for r in report.rows}


@pytest.mark.parametrize("seed", [1, 2])
def test_a_file_and_divided_messages_give_the_same_rows(seed, tmp_path):
    play = Play(seed)
    envelopes = envelopes_of(play.as_a_batch)
    expected = {
        k: pytest.approx(v) for k, v in means(run_stages(envelopes, Config()).report).items()
    }
    parts = (p for e in envelopes for p in split_by_match(e, lambda m: hash(m) % 3).values())
    small = [decode_envelope(message) for part in parts for message in encode_envelope(part, 2000)]
    assert len(small) > 100  # however often the Recorder has flushed
    # Dividing changes the order of play, on which it depends which silent episodes were cut off.
    unordered = {key: ANY for key in expected if key[2] == "unfinished_rate"}
    assert means(run_stages(small, Config()).report) == expected | unordered
    with Recorder(tmp_path / "play.jsonl", game="g") as recorder:
        play.as_a_batch(recorder)
    rows = evaluate(tmp_path / "play.jsonl").rows.to_pylist()
    assert {
        (r["agent"], r["horizon"], r["metric"]): (r["mean"], r["windows"]) for r in rows
    } == expected


def test_sending_it_twice_changes_nothing():
    envelopes = envelopes_of(Play(1).as_a_batch)
    once, twice = (run_stages(each, Config()).report for each in (envelopes, envelopes * 2))
    assert (twice.rows, twice.input.duplicates) == (once.rows, once.input.steps)


@pytest.mark.parametrize("sample", [0, 0.3])
def test_matches_outside_the_sample_still_send_their_result(sample):
    play = Play(7)
    whole, sampled = (
        run_stages(envelopes_of(play.as_a_batch, sample=share), Config()).report
        for share in (1, sample)
    )
    assert sampled.input.steps == pytest.approx(sample * whole.input.steps, rel=0.6)
    for metric in ("match_score", "episode_return", "episode_length"):
        key = "red", "long", metric
        assert means(sampled)[key] == pytest.approx(means(whole)[key])


def test_an_environment_that_is_not_reset_is_left_out_until_it_is():
    def record(recorder):
        batch = recorder.batch(2, autoreset="disabled")
        for _ in range(3):
            for tick in range(5):
                batch.step(
                    reward=[1, 1], terminated=[tick >= 1, tick >= 3], outcome=["win", "loss"]
                )
            batch.reset()

    found = means(run_stages(envelopes_of(record), Config()).report)
    assert found["default", "long", "episode_return"] == (3, 6)
    assert found["default", "long", "win_rate"] == (0.5, 6)


def test_a_batch_that_is_discarded_abandons_its_matches_and_is_forgotten(recorder, recorded):
    for _ in range(3):
        recorder.batch(2).step(action=["up", "down"])
    assert [(each.end, len(each.steps)) for each in recorded()] == [("abandoned", 1)] * 6
    assert not recorder._buffer._open_batches


def test_names_go_by_seat_where_there_are_as_many_environments_as_seats(tmp_path):
    with Recorder(tmp_path / "a.jsonl") as recorder:
        agents = [np.array(["new", "new"]), np.array(["old", "old"])]
        batch = recorder.batch(2, agents=agents, highest_return_wins=True)
        batch.step(reward=np.array([[1, 0], [1, 0]]), terminated=np.ones(2, bool))
    rows = evaluate(tmp_path / "a.jsonl").full.report.rows
    wins = {row.agent: row.mean for row in rows if row.is_overall and row.metric == "win_rate"}
    assert wins == {"new": 1, "old": 0}


def test_a_league_names_its_agents_by_environment_and_teams_share_a_result():
    def record(recorder):
        opponents = np.array(["v1", "v2", "v3"])
        agents = ["new", "new", opponents, opponents]
        batch = recorder.batch(3, agents=agents, teams=[0, 0, 1, 1], highest_return_wins=True)
        batch.step(reward=[[3, 0, 1, 1], [0, 0, 0, 1], [2, 0, 1, 1]], terminated=True)

    found = means(run_stages(envelopes_of(record), Config()).report)
    scores = {agent: found[agent, "long", "match_score"][0] for agent in ("v1", "v2", "v3")}
    assert scores == {"v1": 0, "v2": 1, "v3": 0.5}


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"seat": [0, 1, 2]}, "seat must be from 0 to 1"),
        ({"seat": 0, "action": [1, 2]}, r"action has the shape \(2,\)"),
        ({"reward": [1, 2, 3]}, r"needs \(3, 2\)"),
        ({"terminated": True, "outcome": "won"}, "win, loss or draw"),
        ({"seat": 0, "action_prob": np.ones((3, 5))}, "had 2 numbers"),
    ],
)
def test_a_wrong_array_is_refused_and_costs_only_its_step(wrong, message):
    def record(recorder):
        batch = recorder.batch(3, agents=["a", "b"])
        batch.step(seat=0, action_prob=np.ones((3, 2)), reward=[1, 1, 1])
        with pytest.raises(ValueError, match=message):
            batch.step(**wrong)
        batch.step(seat=1, reward=[[1, 5]] * 3, terminated=True)

    found = means(run_stages(envelopes_of(record), Config()).report)
    assert [found[agent, "long", "episode_return"] for agent in "ab"] == [(2, 3), (5, 3)]


def test_steps_that_find_no_room_are_counted_and_leave_no_false_result(monkeypatch):
    def record(recorder):
        batch, rng = recorder.batch(4), random.Random(0)
        for tick in range(200):
            batch.step(reward=np.ones(4), terminated=(tick + 1) % (5 * np.arange(1, 5)) == 0)
            if tick % 3 == 0:
                recorder._buffer._limit_bytes = rng.choice([0, 2**20, 2**20, 2**20])
                recorder.flush()
        recorder._buffer._limit_bytes = 2**20

    monkeypatch.setattr(buffer, "FLUSH_SECONDS", 60)
    with Sink() as sink:
        with Recorder(sink.url, game="g") as recorder:
            record(recorder)
        report, results = run_stages(sink.envelopes, Config())
    assert 0 < recorder.dropped == 800 - report.input.steps == report.input.dropped
    rows = results.episodes("g")
    assert rows.terminated.any()
    assert set(rows.steps[rows.terminated]) <= {5, 10, 15, 20}


@pytest.mark.slow
def test_an_evaluator_scores_it_and_shows_each_match(tmp_path):
    play = Play(1)
    expected = run_stages(envelopes_of(play.as_a_batch), Config()).report
    with serving_here(tmp_path) as server:
        with Recorder(server.url, game="g", run_id="r") as recorder:
            play.as_a_batch(recorder)
        rows = server.report(steps=expected.input.steps, open=0)["rows"]
        found = {(r["agent"], r["horizon"], r["metric"]): (r["mean"], r["windows"]) for r in rows}
        assert found == {key: pytest.approx(value) for key, value in means(expected).items()}


def test_the_matches_that_run_when_a_large_batch_stops_cost_no_rows_and_no_verdict():
    def record(recorder):
        batch = recorder.batch(2000, agents=["a", "b"], highest_return_wins=True)
        rng, moves = np.random.default_rng(0), np.zeros(2000)
        for _ in range(40):
            moves += 1
            ends = (moves > 6) & (rng.random(2000) < 0.3)
            won = np.where(rng.random(2000) < 0.56, 1, -1) * ends
            batch.step(reward=np.c_[won, -won], terminated=ends)
            moves[ends] = 0

    pipeline = Pipeline()
    for envelope in envelopes_of(record):
        pipeline.deliver(envelope)
    score, matches = means(pipeline.report())["a", "long", "match_score"]
    assert (score, matches >= 400) == (pytest.approx(0.56, abs=0.06), True)
    (found,) = summary_of(pipeline.aggregator).comparisons
    assert {"better": found.agent, "worse": found.baseline}.get(found.verdict) == "a"


@pytest.mark.slow
def test_the_pgx_example_records_real_games(tmp_path):
    path = tmp_path / "games.jsonl"
    subprocess.run([sys.executable, ROOT / "examples/pgx_connect_four.py", path], check=True)
    report = evaluate(path)
    assert report.format("text").startswith("connect four: alert is ahead of random")
    rows = {(row["agent"], row["metric"]): row for row in report.rows.to_pylist()}
    score, of_return = (rows["alert", name]["mean"] for name in ("match_score", "episode_return"))
    assert of_return == pytest.approx(2 * score - 1)
    assert rows["random", "episode_return"]["mean"] == pytest.approx(-of_return)
    assert 4 < rows["alert", "episode_length"]["mean"] < 21


def test_a_last_reward_joins_the_last_step_however_long_the_other_player_thinks(monkeypatch):
    def record(recorder):
        episode = recorder.episode(opponent="slow")
        episode.step(action=0, reward=1)
        episode.step(action=1, reward=2)
        time.sleep(0.1)
        episode.end("loss", reward=-10)

    monkeypatch.setattr(buffer, "FLUSH_SECONDS", 0.01)
    found = means(run_stages(envelopes_of(record), Config()).report)
    assert found["default", "long", "episode_return"][0] == -7
    assert found["default", "long", "episode_length"][0] == 2
    assert found["default", "short", "reward_rate"][0] == -3.5
