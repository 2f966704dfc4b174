import random

import pytest
from msgspec.structs import replace

from gh_stream.analysis import Summarizer
from gh_stream.scoring.catalog import Catalog
from gh_stream.state import State
from tests.support.matches import (
    aggregator_after,
    configured,
    match,
    meeting,
    seat,
    summary_after,
    summary_of,
    totals_of,
)
from tests.support.play import reopened


def pairs(agents, **config):
    """Each agent is better than the one before."""
    results = [match(seat(agent, episode_return=at)) for at, agent in enumerate(agents)]
    return {(c.agent, c.baseline) for c in summary_after(results, configured(**config)).comparisons}


def league(rng, count):
    """Checkpoints that come and go, with every kind of label."""
    for number in range(count):
        agent = f"v{number // 150 + rng.randrange(2)}" if rng.random() < 0.6 else "base"
        won = rng.random() < (0.9 if number < count / 2 else 0.1)
        if rng.random() < 0.3:
            yield meeting(agent, "base", won, rng.sample(["x", "o"], 2))
        else:
            values = {"reward_rate": rng.random()} if number > 100 and rng.random() < 0.8 else {}
            labels = {"opponent": rng.choice(["", "bot"]), "seed": rng.choice(["", number // 3])}
            yield match(seat(agent, won, steps=rng.randint(1, 9), **labels, **values))


def timeless(summary):
    drops = [replace(drop, began_at=None, detected_at=None) for drop in summary.drops]
    return replace(
        summary,
        drops=drops,
        earlier_drops=[replace(d, began_at=None, detected_at=None) for d in summary.earlier_drops],
        shifts=[replace(s, began_at=None) for s in summary.shifts],
        comparisons=[replace(c, notes=()) for c in summary.comparisons],
    )


@pytest.mark.parametrize("rules", [[], [{"baseline": "base"}, {"agent": "v*"}]])
@pytest.mark.slow
def test_restarts_and_a_summarizer_that_keeps_its_work_change_nothing(rules):
    rng, config = random.Random(0), configured(comparisons=rules, watch={"agents_per_game": 4})
    results, summarizer = list(league(rng, 900)), Summarizer(Catalog(config))
    state, stored, start = State(), {}, 0
    undisturbed = aggregator_after([], config)
    for stop in [*sorted(rng.sample(range(900), 6)), 900]:
        state = reopened(state, stored)
        restarted = aggregator_after(results[start:stop], config, state)
        undisturbed.apply(totals_of(results[start:stop]))
        summary, start = summarizer.summarize(undisturbed.results()), stop
    assert timeless(summary) == timeless(summary_of(restarted))
    assert summary.comparisons and summary.drops


def test_state_stops_growing_with_checkpoints_seeds_and_opponents():
    limits = {"agents": 8, "kept_matches": 50, "finished_episodes": 100}
    config = configured(comparisons=[{"baseline": "base"}, {}], rolling_matches=20, limits=limits)
    state, sizes = State(), []
    aggregator = aggregator_after([], config, state)
    for number in range(1000, 1600):
        human = match(seat("base", True, seed=number, opponent=f"human {number}"))
        aggregator.apply(totals_of([meeting(f"v{number}", f"v{number - 1}", True), human]))
        sizes.append(
            sum(len(v) for k, v in state.everything().items() if b"results" in k)
            if number % 20 == 0
            else 0
        )
    assert max(sizes[400:]) <= 1.2 * max(sizes[100:300])
    assert ("v1599", "v1598") in {(c.agent, c.baseline) for c in summary_of(aggregator).comparisons}


def test_a_named_baseline_outlives_newer_agents():
    agents = ["base", *(f"v{number}" for number in range(10))]
    found = pairs(agents, comparisons=[{"baseline": "base"}], watch={"agents_per_game": 3})
    assert found == {("v8", "base"), ("v9", "base"), ("v9", "v8")}


def test_each_checkpoint_is_compared_with_the_one_before():
    rule = [{"agent": "ckpt-*"}]
    found = pairs(["ckpt-8", "bot", "ckpt-10", "ckpt-9"], comparisons=rule)
    assert found == {("ckpt-9", "ckpt-8"), ("ckpt-10", "ckpt-9")}
    found = pairs(["ckpt-f", "ckpt-c", "ckpt-a"], comparisons=rule)
    assert found == {("ckpt-c", "ckpt-f"), ("ckpt-a", "ckpt-c")}


def test_by_default_checkpoints_face_the_one_before_and_a_few_others_the_first_agent():
    assert pairs(["random", "v2", "v1", "greedy"]) == {
        *(("v2", "v1"), ("v1", "random"), ("greedy", "random")),
        ("greedy", "v1"),  # the best two
    }
    assert pairs("abcdefghijkl") == {("l", "k")}
    assert not summary_after(match(seat(agent, True)) for agent in "ab").comparisons[0].configured


def test_a_verdict_outlasts_the_rolling_window_and_reads_a_new_config_at_once():
    state = State()
    results = [match(seat(agent, agent == "a")) for agent in "ab" * 40]
    aggregator_after(results, configured(rolling_matches=5), state)
    config = configured(comparisons=[{"baseline": "b"}], rolling_matches=5)
    (found,) = summary_of(aggregator_after([], config, State(state.everything()))).comparisons
    assert (found.agent, found.verdict, found.units) == ("a", "better", (40, 40))


def test_a_crowd_that_takes_turns_leaves_the_same_agents_followed():
    crowd = [match(seat(f"v{number % 10}", won=True)) for number in range(305)]

    def followed(results):
        (board,) = summary_after(results, configured(watch={"agents_per_game": 3})).leaderboards
        return {place.agent for place in board.places}

    assert followed(crowd[:300]) == followed(crowd) == {"v7", "v8", "v9"}
    assert "v0" in followed(crowd + [match(seat(name, won=True)) for name in ["v9", "v0"] * 100])
