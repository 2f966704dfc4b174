"""A studio's events: bots against people, in matches whose length depends on who wins."""

import numpy as np
import pytest

import gh_stream
from gh_stream.analysis import Summarizer
from gh_stream.config.loading import parse_config
from gh_stream.records.json_text import json_line
from gh_stream.records.plain import PlainReader
from gh_stream.runtime.analyst import Analyst
from gh_stream.scoring import Scorer
from gh_stream.scoring.catalog import Catalog
from gh_stream.sources.mapping import Mapper
from gh_stream.state import State
from tests.support.logs import MONDAY
from tests.support.play import Pipeline

CONFIG = {
    "fields": {"match_id": "match", "timestamp": "time"},
    "mappings": [
        {"when": {"type": "start"}, "each": "roster", "fields": {"player": "id", "agent": "bot"}},
        {"when": {"type": "kill"}, "fields": {"player": "by", "event_flag": {"value": "kill"}}},
        {"when": {"type": "kill"}, "fields": {"player": "of", "event_flag": {"value": "death"}}},
        {"when": {"type": "end"}, "each": "results", "fields": {"player": "id", "outcome": "is"}},
    ],
    "event_rates": {"kill": "higher", "death": "lower"},
    "comparisons": [{"agent": "v8", "baseline": "v7"}],
}


def duel(rng, number, began, bot, chance, kills=0, ends=True):
    """A win takes 10 to 15 minutes, and a loss 2 to 5."""
    has_won, person = rng.random() < chance, f"u{number}"
    seconds = rng.uniform(600, 900) if has_won else rng.uniform(120, 300)
    roster = [{"id": "b", "bot": bot}, {"id": person, "bot": "human"}]
    events = [{"type": "start", "time": began, "roster": roster}]
    for _ in range(kills):
        by, of = ("b", person) if rng.random() < chance else (person, "b")
        events.append({"type": "kill", "time": began + 60, "by": by, "of": of})
    winner, loser = ("b", person) if has_won else (person, "b")
    results = [{"id": winner, "is": "win"}, {"id": loser, "is": "loss"}]
    events += [{"type": "end", "time": began + seconds, "results": results}] * ends
    return [event | {"match": number, "time": MONDAY + event["time"]} for event in events]


class Live:
    def __init__(self, events):
        self._events, self._sent = sorted(events, key=lambda event: event["time"]), 0
        self.pipeline = Pipeline(**CONFIG)

    def until(self, seconds):
        due = [e for e in self._events[self._sent :] if e["time"] < MONDAY + seconds]
        self._sent += len(due)
        return self.send(due)

    def read(self, events):
        return PlainReader(Mapper.of(self.pipeline.config)).read_lines(map(json_line, events))

    def send(self, events):
        self.pipeline.deliver(self.read(events)).wait(12).restart()
        return self.pipeline.aggregator.results()

    def win_rates(self):
        return {r.agent: r.ci for r in self.pipeline.report().rows if r.metric == "win_rate"}


def summary_of(events, tmp_path):
    (tmp_path / "events.jsonl").write_bytes(b"".join(map(json_line, events)))
    return gh_stream.evaluate(tmp_path / "events.jsonl", config=parse_config(CONFIG)).full.summary


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_quick_losses_are_no_drop_and_do_not_condemn_a_new_canary(rng):
    bots = ["v8" if second > 2000 and second % 2 else "v7" for second in range(4000)]
    live = Live([e for n, bot in enumerate(bots) for e in duel(rng, n, n, bot, 0.5)])
    analyst = Analyst(live.pipeline.config)
    try:
        for seconds in (400, 1500, 2400, 3900):
            summary = analyst.summarize(live.until(seconds))
            assert not summary.drops
            assert not {each.verdict for each in summary.comparisons} & {"better", "worse"}
            assert all(low - 0.02 < 0.5 < high + 0.02 for low, high in live.win_rates().values())
            assert ("v8" in live.win_rates()) == (seconds == 3900)
    finally:
        analyst.close()


def test_matches_that_crashed_long_ago_hold_up_no_other(rng):
    events = [e for n in range(600) for e in duel(rng, n, 5 * n, "v7", 0.5, ends=n > 200 or n % 2)]
    live = Live(events)
    live.until(3000)
    results = live.until(4000)
    league = Summarizer(Catalog(live.pipeline.config)).analysis(results, "default").league
    assert (len(league.played("v7")), league.waiting) == (499, {})


def test_a_backfill_does_not_take_the_place_of_todays_play(rng):
    today = [e for n in range(500) for e in duel(rng, n, 600_000 + n, "v7", 1)]
    last_week = [e for n in range(500, 900) for e in duel(rng, n, n, "v7", 0)]
    live = Live(today)
    live.until(700_000)
    live.send(last_week)
    assert live.win_rates()["v7"][0] > 0.99


def test_no_count_falls_when_a_scorer_starts_again_and_holds_the_same_rows(rng):
    first, second = (duel(rng, n, n, "v7", 0.5, kills=3) for n in range(2))
    live = Live([])
    live.send(first)
    live.pipeline.scorer = Scorer(live.pipeline.config, State())  # it had made no checkpoint
    for events in (first, second):
        live.pipeline.deliver(live.read(events))
        assert live.pipeline.report().input.steps == 6
    assert live.pipeline.wait(12).report().input.steps == 12


def test_a_patch_that_moves_all_bots_is_no_drop_in_their_event_rates(rng, tmp_path):
    events = [
        event
        for n in range(1200)
        for event in duel(rng, n, 60 * n, f"v{7 + n % 2}", 0.65 if n < 600 else 0.35, kills=4)
    ]
    summary = summary_of(events, tmp_path)
    assert summary.shifts and not summary.drops


def test_a_bot_that_improves_is_no_drop_of_the_people(rng, tmp_path):
    chances = np.repeat([0.3, 0.7], 300)
    events = [e for n, chance in enumerate(chances) for e in duel(rng, n, 60 * n, "v7", chance)]
    assert not summary_of(events, tmp_path).drops


def test_the_only_bot_stops_finishing_and_that_is_its_own_drop(rng, tmp_path):
    events = [e for n in range(600) for e in duel(rng, n, 60 * n, "v7", 0.5, 1, ends=n < 400)]
    (drop,) = (each for each in summary_of(events, tmp_path).drops if each.first)
    assert (drop.agent, drop.metric) == ("v7", "unfinished_rate")
