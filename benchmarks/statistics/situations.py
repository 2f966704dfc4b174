"""Leagues of two agents that are equally good, each with something that could hide that."""

from collections.abc import Callable

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.records.totals_batch import Status
from tests.support.leagues import autoregressive, in_turns, league_of

Rng = np.random.Generator
SIZE = 10_000  # 5,000 matches a side
DAY = 2_000  # matches


def wins(rng: Rng, chances: np.ndarray) -> np.ndarray:
    return (rng.random(len(chances)) < chances) * 1.0


def _live(is_first: np.ndarray, values: np.ndarray, *metric: str, **columns: object) -> League:
    return league_of(is_first, values, *metric, is_live=True, **columns)


def _returns(first: np.ndarray, second: np.ndarray) -> League:
    return _live(in_turns(SIZE), np.where(in_turns(SIZE), first, second), "episode_return")


def _jackpots(rng: Rng) -> np.ndarray:
    return rng.normal(0, 0.01, SIZE) + 100 * (rng.random(SIZE) < 0.01)


def _few_against_many(rng: Rng) -> League:
    is_first = rng.permutation(np.arange(5012) < 12)
    return _live(is_first, rng.lognormal(0, 1.5, 5012), "episode_return")


def _rate_per_step(rng: Rng) -> League:
    steps = np.ceil(rng.lognormal(4, 1, SIZE))
    return _live(in_turns(SIZE), rng.gamma(2, np.log1p(steps)), "reward_rate", weights=steps)


def _easier_opponents(rng: Rng) -> League:
    is_weak = rng.random(SIZE) < np.where(in_turns(SIZE), 0.9, 0.1)
    return _live(in_turns(SIZE), wins(rng, np.where(is_weak, 0.8, 0.3)), opponent=is_weak)


def _shared_patch(rng: Rng) -> League:
    """The canary's share is raised at about the time of the patch."""
    matches, patch = np.arange(SIZE), rng.integers(1000, 9000)
    is_first = rng.random(SIZE) < np.where(matches < patch + rng.integers(-200, 200), 0.1, 0.5)
    return _live(is_first, wins(rng, np.where(matches < patch, 0.45, 0.6)))


def _daily_cycle(rng: Rng) -> League:
    """The canary gets 2% of the matches when they are hardest, and 38% when they are easiest."""
    hour = np.sin(2 * np.pi * (np.arange(SIZE) / DAY + rng.random()))
    return _live(rng.random(SIZE) < 0.2 + 0.18 * hour, wins(rng, 0.5 + 0.15 * hour))


def _repeated_seeds(seeds: np.ndarray, rng: Rng) -> League:
    """Each agent has seeds that it nearly always wins, and as many that it nearly always loses."""
    chances = rng.choice([0.05, 0.95], (2, seeds.max() + 1))
    is_first = in_turns(len(seeds))
    return _live(is_first, wins(rng, chances[is_first.astype(int), seeds]), seed=seeds)


def _crashes_when_losing(rng: Rng) -> League:
    results = wins(rng, np.full(SIZE, 0.5))
    crashed = in_turns(SIZE) & (results == 0) & (rng.random(SIZE) < 0.5)
    status = np.where(crashed, Status.ABANDONED, Status.ENDED)
    return _live(in_turns(SIZE), np.where(crashed, np.nan, results), status=status)


def _streaks(correlation: float, rng: Rng) -> League:
    """Each agent has a form of its own, which lasts from one of its matches to the next."""
    forms = np.column_stack([autoregressive(rng, SIZE // 2, correlation) for _ in "AB"]).ravel()
    return _live(in_turns(SIZE), wins(rng, 1 / (1 + np.exp(-forms))))


def _streaks_in_turn(rng: Rng) -> League:
    """One agent plays all of its matches before the other begins."""
    form = autoregressive(rng, SIZE, 0.9)
    return _live(np.arange(SIZE) >= 1000, wins(rng, 1 / (1 + np.exp(-form))))


SITUATIONS: dict[str, Callable[[Rng], League]] = {
    "wins at 50%": lambda rng: _live(in_turns(SIZE), wins(rng, np.full(SIZE, 0.5))),
    "wins at 99%": lambda rng: _live(in_turns(SIZE), wins(rng, np.full(SIZE, 0.99))),
    "log-normal returns": lambda rng: _returns(*rng.lognormal(0, 1.5, (2, SIZE))),
    "the same, 12 matches against 5,000": _few_against_many,
    "a 1% jackpot": lambda rng: _returns(_jackpots(rng), _jackpots(rng)),
    "a rate per step": _rate_per_step,
    "easier opponents for one": _easier_opponents,
    "a shared patch": _shared_patch,
    "a daily cycle": _daily_cycle,
    "12 seeds, over and over": lambda rng: _repeated_seeds(np.arange(SIZE) // 2 % 12, rng),
    "seed after seed, 20 times each": lambda rng: _repeated_seeds(np.arange(SIZE) // 40, rng),
    "one crashes in half of its losses": _crashes_when_losing,
    "form that lasts about 10 matches": lambda rng: _streaks(0.9, rng),
    "the same, one agent after the other": _streaks_in_turn,
    "form that lasts about 50 matches": lambda rng: _streaks(0.98, rng),
    "equal means only: exponential against normal": lambda rng: _returns(
        rng.exponential(1, SIZE), rng.normal(1, 1, SIZE)
    ),
    "equal means only: a 1% jackpot against a constant": lambda rng: _returns(
        _jackpots(rng), np.ones(SIZE)
    ),
}
