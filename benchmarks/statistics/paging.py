"""Pages, on weeks of play against people, with daily and weekly cycles and shared patches.

Each look reads the matches that a live evaluator would still have kept.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from benchmarks.statistics.situations import Rng, wins
from gh_stream.analysis.drops import DropDetector
from gh_stream.analysis.league import League
from gh_stream.analysis.seasons import DAY, WEEK
from gh_stream.analysis.shifts import shifts_of
from gh_stream.config import Config
from tests.support.leagues import NAMES, is_decided, league_of
from tests.support.logs import MONDAY

if TYPE_CHECKING:
    from benchmarks.statistics.simulate import Trials

MATCHES_A_WEEK = 15_000
LOOK_EVERY = 250  # matches, which is under three hours
_KEPT = Config().limits.kept_matches
_SAME_FALL = 200  # drops that begin within so many of an agent's matches are one


class Play(NamedTuple):
    is_canary: np.ndarray
    times: np.ndarray
    results: np.ndarray

    def league_after(self, matches: int) -> League:
        """The busier bot keeps its matches back to the other's last 1,250."""
        sides = [np.flatnonzero(own[:matches]) for own in (self.is_canary, ~self.is_canary)]
        recent = min(own[-_KEPT // 4 :][0] for own in sides if len(own))
        turns, rows = np.zeros(matches, np.int64), []
        for own in sides:
            turns[own] = 1 + np.arange(len(own))
            rows += [own[-max(_KEPT, np.count_nonzero(own >= recent)) :]]
        kept = np.sort(np.concatenate(rows))
        columns = {"began_at": self.times[kept], "turn": turns[kept]}
        return league_of(self.is_canary[kept], self.results[kept], is_live=True, **columns)


def weeks_of_play(
    rng: Rng, weeks: float, share: float, is_steady: bool = False, broken_from: float = math.inf
) -> Play:
    """Both bots lose 15 points from 22:00 to 06:00 and 5 at weekends. About once a week, a patch
    moves both to a new level, within 8 points of the first. A broken canary loses 15 more."""
    size = round(weeks * MATCHES_A_WEEK)
    seconds = np.arange(size) * WEEK / MATCHES_A_WEEK
    chances = np.full(size, 0.55)
    if not is_steady:
        patches = (rng.random(size) < 1 / MATCHES_A_WEEK).cumsum()
        chances += rng.uniform(-0.08, 0.08, patches[-1] + 1)[patches]
        chances -= 0.15 * ((seconds / 3600 + 2) % 24 < 8) + 0.05 * (seconds % WEEK >= 5 * DAY)
    is_canary = rng.random(size) < share
    chances -= 0.15 * (is_canary & (np.arange(size) >= broken_from))
    return Play(is_canary, MONDAY + seconds, wins(rng, chances))


def active_drops(league: League) -> list[tuple[str, int]]:
    """Each one's agent, and the match at which it began."""
    detector = DropDetector(league)
    found = (drop for agent in league.agents for drop in detector.drops_of(agent).latest)
    return [(drop.agent, drop.began_at_match) for drop in found if drop.active]


def false_pages(share: float, is_steady: bool, rng: Rng) -> tuple[int, int, int]:
    """In ten weeks: drops, spells of a configured comparison's `worse`, and warnings of shifts."""
    play = weeks_of_play(rng, 10, share, is_steady)
    starts: dict[str, list[int]] = {name: [] for name in NAMES}
    is_worse, has_shift = [False], [False]
    for look, matches in enumerate(range(LOOK_EVERY, len(play.times) + 1, LOOK_EVERY)):
        league = play.league_after(matches)
        for agent, began in active_drops(league):
            starts[agent].append(began)
        if look % 4 == 0 and len(league.agents) > 1:
            is_worse.append(is_decided(league, verdicts=("worse",)))
            shifts = shifts_of(DropDetector(league).field(league.measures[0]))
            has_shift.append(any(each.shift.active for each in shifts))
    gaps = (np.diff(sorted(own), prepend=-math.inf) for own in starts.values())
    spells = (int((np.diff(np.array(each, int)) > 0).sum()) for each in (is_worse, has_shift))
    return sum(int((own > _SAME_FALL).sum()) for own in gaps), *spells


def canary_delay(is_steady: bool, rng: Rng) -> float:
    """Its matches until a drop, with a look after every 20. It breaks in its second week."""
    broken_from = rng.integers(MATCHES_A_WEEK, 2 * MATCHES_A_WEEK)
    play = weeks_of_play(rng, 2.5, 0.1, is_steady, broken_from)
    since = broken_from + np.flatnonzero(play.is_canary[broken_from:])
    for delay in range(20, 601, 20):
        league = play.league_after(since[delay - 1] + 1)
        if any(drop.active for drop in DropDetector(league).drops_of("A").latest):
            return delay
    return math.inf


def paging(trials: "Trials") -> None:
    for name, *situation in (
        ("a canary on a tenth", 0.1, False),
        ("two bots on half each", 0.5, False),
        ("the same with no cycles or patches", 0.5, True),
        ("one bot alone", 1.0, False),
    ):
        found = trials(3, false_pages, *situation)
        drops, verdicts, shifts = found.mean(axis=0)
        print(
            f"{name}, {len(found)} runs: in ten weeks, {drops:.2f} drops, {verdicts:.2f} `worse`, "
            f"{shifts:.1f} shifts"
        )


def canaries(trials: "Trials") -> None:
    for is_steady in (False, True):
        delays = trials(60, canary_delay, is_steady)
        print(
            f"a canary loses 15 points, steady game {is_steady}, {len(delays)} runs: median delay "
            f"{np.median(delays)}, caught within 600 in {np.isfinite(delays).mean():.0%}"
        )
