"""Luck and covariates: false verdicts between equal agents, and the matches that a true one takes.

Luck is checked and fitted on the matches so far, so each look has a league of its own.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import numpy as np

from tests.support.leagues import in_turns, is_decided, league_of

Rng = np.random.Generator
Trials = Callable[..., np.ndarray]
SIZE = 10_000  # 5,000 matches a side
IS_FIRST = in_turns(SIZE)
NOISE = 0.25  # beside luck with a deviation of 1, so that luck is 94% of the variance
# A verdict looks back at every 2% of the play before it. Looks are close where luck comes into use.
LOOKS = (100, 398, 400, 420, 460, 540, 700, 1_000, 2_000, 4_000, SIZE)

# What is logged, given the true luck.
LOGGED: dict[str, Callable[[np.ndarray, Rng], np.ndarray]] = {
    "good": lambda luck, rng: luck,
    "useless": lambda luck, rng: rng.normal(size=SIZE),
    "on another scale for each agent": lambda luck, rng: luck * np.where(IS_FIRST, 1000, -0.01),
    "off by half its deviation for one agent": lambda luck, rng: luck + 0.5 * IS_FIRST,
    "off by a quarter, which is past the promise": lambda luck, rng: luck + 0.25 * IS_FIRST,
}


def is_decided_after(
    matches: int, returns: np.ndarray, covariates: tuple[str, ...] = (), **columns: Any
) -> bool:
    so_far = {name: column[:matches] for name, column in columns.items()}
    played = IS_FIRST[:matches], returns[:matches], "episode_return"
    return is_decided(league_of(*played, is_live=True, covariates=covariates, **so_far))


def has_false_verdict(kind: str, rng: Rng) -> bool:
    luck = rng.normal(size=SIZE)
    returns, logged = luck + rng.normal(0, NOISE, SIZE), LOGGED[kind](luck, rng)
    return any(is_decided_after(look, returns, luck=logged) for look in LOOKS)


def has_false_verdict_by_ratings(rng: Rng) -> bool:
    """One agent's opponents are rated two standard deviations higher."""
    ratings = rng.normal(1500 + 200 * IS_FIRST, 100)
    returns = rng.normal((1500 - ratings) / 100, 1)
    labels = [{"rating": f"{rating:.0f}"} for rating in ratings]
    looks = (40, 100, 400, 2_000, SIZE)
    return any(is_decided_after(look, returns, ("rating",), labels=labels) for look in looks)


def first_decided(is_decided_at: Callable[[int], bool], most: int) -> int:
    """Of looks at every 2% more, or else `most`. A verdict stands, so halving finds the first."""
    looks = np.geomspace(100, most, round(math.log(most / 100, 1.02))).round().astype(int).tolist()
    return looks[bisect_left(looks, True, hi=len(looks) - 1, key=is_decided_at)]


def matches_to_decide(rng: Rng) -> list[float]:
    """With no luck, useless luck and good luck, on the same matches."""
    luck = rng.normal(size=SIZE)
    returns = luck + rng.normal(0.15 * IS_FIRST, NOISE)

    def needed(logged: np.ndarray) -> int:
        return first_decided(lambda n: is_decided_after(2 * n, returns, luck=logged), SIZE // 2)

    return [needed(logged) for logged in (np.full(SIZE, np.nan), rng.normal(size=SIZE), luck)]


def luck(trials: Trials) -> None:
    for kind in LOGGED:
        false = trials(400, has_false_verdict, kind)
        print(f"luck that is {kind}: a false verdict in {false.sum()} of {len(false)} runs")
    false = trials(400, has_false_verdict_by_ratings)
    print(f"uneven opponents, with a covariate: a false verdict in {false.sum()} of {len(false)}")
    none, useless, good = trials(200, matches_to_decide).mean(axis=0)
    print(
        f"a lead of 0.15 takes {none:,.0f} matches a side with no luck, {useless / none - 1:+.1%} "
        f"with useless luck, and {good:,.0f} with good luck"
    )
