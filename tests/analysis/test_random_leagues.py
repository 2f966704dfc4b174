"""Over random leagues, headlines are rarely wrong, often decided, and never contradicted."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from gh_stream.outputs.headline import headline, leading_comparison
from gh_stream.records.totals_batch import Status
from tests.support.matches import GAME, match, seat, summary_after

LEAGUES = 60
pytestmark = pytest.mark.slow


def random_league(rng, lead):
    """`ann` is `lead` logits above `bob`, who is well above the others, and quicker than her."""
    strength = {"ann": lead, "bob": 0.0, "cy": -1.5, "dee": -2.0, "eve": -1.7, "fay": -1.9}
    kind, seat_edge = rng.choice(["duel", "duel", "teams", "ranks", "solo"]), rng.choice([0, 0.8])
    draws, forfeits, ann_first = (
        rng.choice([0, 0.6]),
        rng.choice([0, 0.3]),
        rng.choice([0.5, 0.85, 0.15]),
    )
    runs, spread, one_sided = rng.choice([1, 1, 6]), rng.choice([0, 0.5]), rng.random() < 0.2
    results = [
        match(seat(rng.choice(["ann", "bob", "cy"]), status=Status.OPEN))
        for _ in range(rng.choice([0, 2]))
    ]

    def player(name, won=None, **facts):
        seconds = rng.gauss(2 if name == "ann" else 1, 0.1)
        return seat(name, won, steps=5, decision_latency=seconds, **facts)

    def luck():
        return rng.gauss(0, 1.2)

    for run in range(runs):
        level = {name: own + rng.gauss(0, spread) * (runs > 1) for name, own in strength.items()}
        for _ in range(240 // runs):
            if kind == "solo":
                both = [player(n, episode_return=level[n] + luck()) for n in ("ann", "bob")]
                results += [match(one, run=f"{one.episode.agent}{run}") for one in both]
                continue
            if kind == "ranks":
                order = sorted(list(level)[:4], key=lambda name: -level[name] - luck())
                seats = [player(name, at == 1, rank=at) for at, name in enumerate(order, 1)]
            else:
                sides = [["ann"], ["bob"]][:: 1 if rng.random() < ann_first else -1]
                for side, mate in zip(sides, rng.sample(list(level)[2:], 2), strict=True):
                    side += [mate] * (kind == "teams")
                if kind == "teams" and rng.random() < 0.3:  # or no one could tell them from mates
                    sides = rng.sample(list(zip(*sides, strict=True)), 2)
                first, second = (sum(level[name] + luck() for name in side) for side in sides)
                gap = first - second + seat_edge
                score = 0.5 if abs(gap) < draws else float(gap > 0)
                seats = [
                    player(name, points, role=role, opponent=other[0] if kind == "duel" else "")
                    for side, other, role, points in zip(
                        sides, sides[::-1], "xo", (score, 1 - score), strict=True
                    )
                    for name in side
                ]
                if kind == "duel" and one_sided and rng.random() < 0.5:
                    seats = [rng.choice(seats)]
                elif kind == "duel" and rng.random() < forfeits:
                    seats = [
                        replace(s, outcome=None, sums={}) if s.outcome == "loss" else s
                        for s in seats
                    ]
            results.append(match(*seats, run=str(run)))
    return results


def assert_consistent(summary):
    for comparison in summary.comparisons:
        for row in comparison.rows:
            sign = {"better": 1, "worse": -1}.get(row.verdict, 0) * (
                -1 if row.better == "lower" else 1
            )
            if sign:
                assert all(sign * figure > 0 for figure in (row.difference, *(row.ci or ())))
            if row.verdict == "equivalent":
                assert max(map(abs, row.ci)) < row.margin
            if row.ci:
                assert row.ci[0] <= row.difference + 1e-9 and row.difference - 1e-9 <= row.ci[1]
        if (row := comparison.deciding_row) and comparison.verdict in ("better", "worse"):
            assert row.verdict == comparison.verdict and row.metric != "decision_latency"
            if comparison.elo:
                assert (comparison.elo.difference > 0) == (comparison.verdict == "better")
    assert leading_comparison(summary, GAME)
    if " is ahead of " in (line := headline(summary, GAME)):
        assert line.startswith(summary.leaderboards[0].places[0].agent)


def headlines(lead):
    found = Counter()
    for seed in range(LEAGUES):
        summary = summary_after(random_league(random.Random(seed), lead))
        assert_consistent(summary)
        found[headline(summary, GAME)] += 1
        found["a drop"] += any(drop.first for drop in summary.drops)
    return found


def test_the_slightly_weaker_agent_is_rarely_named():
    found = headlines(lead=0.01)
    assert found["bob is ahead of ann"] + found["ann is ahead of bob"] <= 0.05 * LEAGUES
    assert found["a drop"] <= 0.05 * LEAGUES


def test_the_clearly_stronger_agent_mostly_is():
    found = headlines(lead=1.0)
    assert found["ann is ahead of bob"] >= 0.85 * LEAGUES
    assert not any(line.startswith("bob") for line in found)
