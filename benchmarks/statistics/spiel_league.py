"""A real league: a learner of OpenSpiel's Breakthrough, with opponents chosen by the evaluator."""

import random
from itertools import combinations
from math import exp
from tempfile import TemporaryDirectory

import pyspiel
from scipy.stats import spearmanr

import gh_stream
from tests.support.serve import serving_here

GAME = "breakthrough(rows=4,columns=3)"
_TEMPERATURE = 0.2
_LEARNING_RATE = 0.03


def play(game, players, rng):
    """The first seat's return, and each position that was reached with the seat that moved."""
    state, reached = game.new_initial_state(), []
    while not state.is_terminal():
        seat = state.current_player()
        options = [state.child(action) for action in state.legal_actions()]
        worths = (players[seat].get((seat, str(option)), 0.0) for option in options)
        (state,) = rng.choices(options, [exp(worth / _TEMPERATURE) for worth in worths])
        reached.append((seat, str(state)))
    return state.returns(), reached


def _play_snapshots(game, pool, live, recorder, rng):
    live.wait_for(recorder)
    for names in live.next_matches("breakthrough", 100, among=pool) if len(pool) > 1 else ():
        returns, _ = play(game, [pool[name] for name in names], rng)
        episode = recorder.episode(agent=names[0], opponent=names[1], role=0)
        episode.end(outcome="win" if returns[0] > 0 else "loss")


def rank_correlation_with_a_round_robin(generator, snapshots=12, every=500, games_a_pair=400):
    """Of the checkpoints' ratings from the league's own games, with their scores in new games."""
    rng, game = random.Random(int(generator.integers(2**31))), pyspiel.load_game(GAME)
    values, pool = {}, {}
    with TemporaryDirectory() as folder, serving_here(folder) as server:
        live = gh_stream.connect(server.url)
        with gh_stream.Recorder(server.url, game="breakthrough") as recorder:
            for step in range(snapshots * every):
                if step % every == 0:
                    pool[f"ckpt-{len(pool)}"] = values.copy()
                    _play_snapshots(game, pool, live, recorder, rng)
                    weights = live.opponents("breakthrough", "learner", among=pool)
                (opponent,) = rng.choices(list(weights), list(weights.values()))
                names = rng.sample(["learner", opponent], 2)
                returns, reached = play(game, [pool.get(name, values) for name in names], rng)
                for key in reached:
                    old = values.get(key, 0.0)
                    values[key] = old + _LEARNING_RATE * (returns[key[0]] - old)
                seat = names.index("learner")
                episode = recorder.episode(
                    agent="learner", opponent=opponent, role=seat, training_step=step
                )
                episode.end(outcome="win" if returns[seat] > 0 else "loss")
            live.wait_for(recorder)
        elo = {row["agent"]: row["elo"] for row in live.report().ratings.to_pylist()}

    totals = dict.fromkeys(pool, 0.0)
    for pair in combinations(pool, 2):
        for number in range(games_a_pair):
            names = pair if number % 2 else pair[::-1]
            returns, _ = play(game, [pool[name] for name in names], rng)
            for name, own in zip(names, returns, strict=True):
                totals[name] += own
    return spearmanr([elo[name] for name in pool], list(totals.values())).statistic
