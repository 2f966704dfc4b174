"""The simulations behind docs/statistics.md. Each is seeded, and runs the product's own code.

python -m benchmarks.statistics.simulate [--share 0.2] [PART...]
"""

import argparse
import math
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.statistics.leagues import PARTS as LEAGUE_PARTS
from benchmarks.statistics.leduc import leduc
from benchmarks.statistics.luck import luck
from benchmarks.statistics.paging import canaries, paging
from benchmarks.statistics.situations import SITUATIONS, wins
from gh_stream.analysis.drops import DropDetector
from gh_stream.stats.estimate import estimate
from tests.support.leagues import head_to_head, in_turns, is_decided, league_of
from tests.support.matches import match, seat, summary_after

Rng = np.random.Generator
UNBOUNDED = -math.inf, math.inf
# A verdict looks back at every 2% of the play before it, so few looks cover those in between.
LOOKS = np.geomspace(24, 10_000, 16).round()


class Trials:
    """Runs a function of a random generator many times, on all cores."""

    def __init__(self, pool: ProcessPoolExecutor, share: float) -> None:
        self._pool, self._share = pool, share

    def __call__(self, count: int, trial: Callable[..., Any], *arguments: Any) -> np.ndarray:
        rngs = map(np.random.default_rng, range(math.ceil(count * self._share)))
        return np.array(list(self._pool.map(partial(trial, *arguments), rngs, chunksize=10)))


def decided_at_looks(situation: str, rng: Rng) -> list[bool]:
    league = SITUATIONS[situation](rng)
    return [is_decided(league, look) for look in LOOKS]


def false_verdicts(trials: Trials) -> None:
    for situation in SITUATIONS:
        false = trials(200, decided_at_looks, situation)
        ever, late = false.any(axis=1).mean(), false[:, LOOKS >= 1_900].any(axis=1).mean()
        print(f"{situation}: a false verdict in {ever:.1%}; from 1,000 a side on, in {late:.1%}")


def decided_by_unit(runs: int, episodes: int, share: float, lead: float, rng: Rng) -> list[bool]:
    levels = rng.normal(np.tile([lead, 0], runs), math.sqrt(share))
    values = rng.normal(np.tile(levels, episodes), math.sqrt(1 - share))
    run_ids = np.tile(np.arange(2 * runs), episodes)
    league = league_of(in_turns(len(values)), values, "episode_return", run_id=run_ids)
    return [is_decided(league, unit=unit) for unit in (None, "run", "match")]


def training_runs(trials: Trials) -> None:
    for share in (0, 0.05, 0.2, 0.5):
        sizes = [(runs, episodes) for runs in (3, 5, 10) for episodes in (30, 200)]
        rates = [trials(200, decided_by_unit, *size, share, 0).mean(axis=0) for size in sizes]
        default, by_run, by_match = np.max(rates, axis=0)
        print(
            f"{share:.0%} between runs: at most {default:.1%} false verdicts by default, "
            f"{by_run:.1%} by run, {by_match:.1%} by match"
        )
    default, _, by_match = trials(400, decided_by_unit, 64, 8, 0, 0.2).mean(axis=0)
    print(f"64 recorders a side: decided {default:.1%} by default, {by_match:.1%} by match")


def matches_to_decide(rng: Rng) -> float:
    """A look after every 10 matches a side."""
    league = league_of(in_turns(3000), wins(rng, np.tile([0.6, 0.5], 1500)))
    return next((n for n in range(20, 1501, 10) if is_decided(league, 2 * n)), math.inf)


def power(trials: Trials) -> None:
    def report(name: str, needed: np.ndarray) -> None:
        half, most = np.quantile(needed, [0.5, 0.8], method="inverted_cdf")
        print(f"{name}: {np.mean(needed <= 1000):.1%} by 1000; median {half}, 80% by {most}")

    report("ours", trials(500, matches_to_decide))

    # Wald's test on the pairs that differ: A won 60% of them, or 50%. Errors of 2.5% and 20%.
    rng = np.random.default_rng(0)
    lead = (rng.random((4000, 3000)) < 0.6) * 1 - (rng.random((4000, 3000)) < 0.5)
    evidence = np.log1p(0.2 * lead).cumsum(axis=1)
    accepted, rejected = evidence >= math.log(0.8 / 0.025), evidence <= math.log(0.2 / 0.975)
    stop = (accepted | rejected).argmax(axis=1)
    report("SPRT", np.where(accepted[np.arange(4000), stop], stop + 1, np.inf))

    z_level, z_power = stats.norm.ppf([0.975, 0.8])
    fixed = ((z_level * math.sqrt(2 * 0.55 * 0.45) + z_power * math.sqrt(0.49)) / 0.1) ** 2
    print(f"fixed-size test with 80% power: {math.ceil(fixed)}")


def interval_width(is_seeded: bool, rng: Rng) -> float:
    values = rng.normal(np.repeat(rng.normal(0, 3, 200), 2), 1)
    seeds = np.arange(400) // 2 if is_seeded else [""] * 400
    found = head_to_head(league_of(in_turns(400), values, "episode_return", seed=seeds))
    return np.ptp(found.rows[found.result].ci)


def like_with_like(trials: Trials) -> None:
    for is_seeded in (True, False):
        width = trials(50, interval_width, is_seeded).mean()
        print(f"seeds explain 90% of the variance, paired {is_seeded}: width {width:.2f}")


def drop_after(results: np.ndarray) -> Any:
    league = league_of(True, results)
    return next(iter(DropDetector(league).drops_of("A").latest), None)


def delay_of_a_drop(before: int, rng: Rng) -> tuple[float, float, float]:
    results = wins(rng, np.repeat([0.6, 0.4], [before, 600]))
    looks = range(before + 10, before + 601, 10)
    shown = (n for n in looks if (d := drop_after(results[:n])) and d.detected_at_match > before)
    last = drop_after(results)
    return next(shown, math.inf) - before, *((last.before, last.after) if last else [math.nan] * 2)


def false_drops(rng: Rng) -> int:
    """Drops that begin within 200 matches of each other are one."""
    results = wins(rng, np.full(5000, 0.6))
    found = filter(None, (drop_after(results[:n]) for n in range(50, 5001, 50)))
    starts = sorted(drop.began_at_match for drop in found)
    return int((np.diff(starts, prepend=-1000) > 200).sum())


def drops(trials: Trials) -> None:
    for before in (200, 500, 1000):
        delays, *levels = trials(100, delay_of_a_drop, before).T
        print(
            f"after {before} steady matches: median delay {np.median(delays)}, caught within 600 "
            f"in {np.isfinite(delays).mean():.0%}; levels {np.nanmean(levels, axis=1).round(2)}"
        )
    alarms = trials(100, false_drops)
    print(f"steady wins, a look every 50: {alarms.sum()} false drops in {5000 * len(alarms):,}")


def shows_a_cycle(pairs: list[str], rate: float, rng: Rng) -> bool:
    played = [match(seat(a, rng.random() < rate, opponent=b)) for a, b in pairs * 300]
    return any(summary_after(played[:n]).self_play[0].cycles for n in range(150, 901, 150))


def cycles(trials: Trials) -> None:
    leagues = {
        "rock, paper, scissors at 70%": (["ab", "bc", "ca"], 0.7),
        "a ladder at 55%": (["ab", "bc", "ac"], 0.55),
        "three equals": (["ab", "bc", "ac"], 0.5),
    }
    for name, league in leagues.items():
        print(f"{name}: a cycle in {trials(100, shows_a_cycle, *league).mean():.0%} of runs")


def covers(kind: str, rng: Rng) -> tuple[bool, bool]:
    """30 matches of 5 to 40 windows. Half of a window's variance lies between matches."""
    if kind.startswith("wins"):
        truth, bounds, metric = int(kind[-3:-1]) / 100, (0, 1), "match_score"
        weights, values = np.ones(60), wins(rng, rng.beta(4 * truth, 4 * (1 - truth), 60))
    else:
        truth = {"normal": 0.0, "exponential": 2.0, "lognormal": 2 * math.exp(0.5)}[kind]
        draw, bounds, metric = getattr(rng, kind), UNBOUNDED, "reward_rate"
        weights = rng.integers(5, 41, 60)
        within = np.add.reduceat(draw(size=weights.sum()), weights.cumsum() - weights)
        values = draw(size=60) + within / weights

    own = estimate((values * weights)[::2], weights[::2] * 1.0, bounds=bounds, seed=0).ci
    (row,) = head_to_head(league_of(in_turns(60), values, metric, weights)).rows.values()
    return own[0] <= truth <= own[1], row.ci[0] <= 0 <= row.ci[1]


def coverage(trials: Trials) -> None:
    for kind in ("normal", "exponential", "lognormal", "wins at 50%", "wins at 90%"):
        of_mean, of_difference = trials(1000, covers, kind).mean(axis=0)
        print(f"{kind}: mean {of_mean:.1%}, difference {of_difference:.1%}")


PARTS = {
    part.__name__: part
    for part in (
        coverage,
        false_verdicts,
        training_runs,
        power,
        like_with_like,
        drops,
        paging,
        canaries,
        cycles,
        luck,
        leduc,
    )
}
PARTS |= LEAGUE_PARTS

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of runs")
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        for name in options.parts or PARTS:
            print(f"== {name}")
            PARTS[name](Trials(pool, options.share))
