"""Ended episodes go out again, from `GET /v1/episodes` and on the topic `results`."""

import io
import json
from urllib.request import urlopen

import jsonschema
import pyarrow.parquet as pq
import pytest

from gh_stream.config.loading import parse_config
from gh_stream.results import Aggregator
from gh_stream.results.ended_episodes import NewResults
from gh_stream.scoring import Scorer
from gh_stream.scoring.catalog import Catalog
from gh_stream.state import State
from scripts.schemas import FOLDER
from tests.support.fleet import Fleet
from tests.support.play import envelope, episode
from tests.support.serve import games, json_lines, serving_here
from tests.support.services import eventually

SCHEMA = json.loads((FOLDER / "topic-results.json").read_text())
JANUARY_5, DAY = 1_767_571_200, 86_400


def duel(number):
    """A match a day, which a wins every third time."""
    steps = []
    for agent, has_won in (("a", number % 3 == 0), ("b", number % 3 != 0)):
        own = {"match_id": f"m{number}", "agent": agent, "labels": {"map": "xy"[number % 2]}}
        began = JANUARY_5 + number * DAY
        steps.append(own | {"step_id": 0, "timestamp": began, "reward": number})
        steps.append(own | {"step_id": 1, "timestamp": began + 60, "reward": 1, "terminated": True})
        steps[-1]["outcome"] = "win" if has_won else "loss"
    return steps


def duels(numbers):
    return [step for number in numbers for step in duel(number)]


def fetch(evaluator, query=""):
    reply = evaluator.request(f"/v1/episodes?{query}")
    assert reply.status == 200, reply.text
    return [json.loads(line) for line in reply.text.splitlines()]


def seats(results):
    return [(each["match_id"], each["agent"]) for each in results]


class Collector:
    def __init__(self, **settings):
        config = parse_config(settings)
        self.scorer, self.aggregator = Scorer(config, State()), Aggregator(config, State())
        self.new = NewResults(Catalog(config))
        self.aggregator.on_change = self.new.note

    def send(self, steps):
        self.totals = self.scorer.apply([envelope(steps)]).totals
        return self.apply(self.totals)

    def apply(self, totals):
        self.aggregator.apply(totals)
        return [json.loads(text) for _, text in self.new.take()]


def test_the_route_selects_and_both_formats_agree(tmp_path):
    with serving_here(tmp_path) as server:
        assert eventually(lambda: server.request("/v1/episodes").status == 200)
        assert fetch(server) == []
        server.post(
            [*duels(range(6)), {"match_id": "open", "agent": "a", "step_id": 0, "reward": 1}]
        )
        server.report(steps=25)
        results = fetch(server)
        assert len({each["id"] for each in results}) == len(results) == 12
        for each in results:
            jsonschema.validate(each, SCHEMA)
        (third,) = fetch(server, "agent=a&since=2026-01-08&until=2026-01-09")
        assert (third["time"], third["labels"]) == (JANUARY_5 + 3 * DAY, {"map": "y"})
        assert (third["outcome"], third["steps"], third["metrics"]["episode_return"]) == (
            "win",
            2,
            4,
        )
        assert seats(fetch(server, "where=map=x&agent=b")) == [(f"m{n}", "b") for n in (0, 2, 4)]
        assert fetch(server, "game=other") == fetch(server, "since=2027-01-01") == []
        for wrong in ("format=csv", "map=x", "where=mode=x", "since=soon", "agent=a&agent=b"):
            assert server.request(f"/v1/episodes?{wrong}").status == 400

        def table(query):
            with urlopen(f"{server.url}/v1/episodes?format=parquet&{query}") as reply:
                return pq.read_table(io.BytesIO(reply.read()))

        flat = [each | each.pop("labels") | each.pop("metrics") for each in results]
        for row, wanted in zip(table("").to_pylist(), flat, strict=True):
            assert row == {name: wanted.get(name) for name in row}
            assert wanted.keys() - row.keys() <= {"labels", "metrics"}
        assert table("game=other").num_rows == 0


def test_history_goes_by_the_steps_own_time(tmp_path):
    path = "/v1/history?game=default&agent=a&horizon=long&metric=win_rate"
    with serving_here(tmp_path) as server:
        for last in (9, 19):
            server.post(duels(range(last - 9, last + 1)))
            server.report(steps=4 * (last + 1))
        points = server.get(path)["points"]
    assert [point["time"] for point in points] == [JANUARY_5 + n * DAY + 60 for n in (9, 19)]
    assert [point["mean"] for point in points] == pytest.approx([0.4, 0.35])


def test_a_result_goes_out_once_and_again_when_it_changes():
    collector = Collector()
    assert collector.send([{"match_id": "m", "agent": "a", "step_id": 0, "reward": 1}]) == []
    (quitter,) = collector.send(episode("m", agent="b", reward=[1], terminated=[True]))
    assert (quitter["outcome"], collector.apply(collector.totals)) == (None, [])
    last = {"match_id": "m", "agent": "a", "step_id": 1, "reward": 1, "outcome": "win"}
    winner, forfeited = collector.send([last | {"terminated": True}])
    assert (winner["outcome"], winner["metrics"]["episode_return"]) == ("win", 2)
    assert (forfeited["id"], forfeited["outcome"]) == (quitter["id"], "loss")
    assert forfeited["forfeit"] and not winner["forfeit"]


def test_results_go_out_before_their_rows_are_let_go():
    collector = Collector(rolling_matches=10, limits={"kept_matches": 10})
    results = collector.send(games("a", [True] * 200))
    assert len(results) == 200 > len(collector.aggregator.results().episodes("default"))


def test_a_long_episode_is_one_result_over_all_its_blocks():
    horizons = [{"name": "short", "length": 5, "stride": 5, "metrics": ["reward_rate"]}]
    collector = Collector(block_steps=10, horizons=horizons)
    steps = episode("m", reward=list(range(35)), terminated=[False] * 34 + [True])
    assert collector.send(steps[:20]) == []
    (result,) = collector.send(steps[20:])
    assert (result["steps"], result["metrics"]) == (35, {"reward_rate": 17})


def test_the_topic_has_what_the_route_has_after_a_crash(kafka, tmp_path):
    def published():
        return {each.key.decode(): json.loads(each.value) for each in kafka.read("results")}

    with Fleet(kafka, tmp_path) as fleet:
        worker = fleet.worker("--checkpoint-seconds", 60).ready()
        worker.post(duels(range(300)))
        eventually(lambda: len(published()) == 600)
        worker.kill()
        kafka.produce("steps", [json_lines(duel(300))])
        worker = fleet.worker().ready()
        worker.report(steps=1204)
        eventually(lambda: published() == {each["id"]: each for each in fetch(worker)})
        assert len(published()) == 602
