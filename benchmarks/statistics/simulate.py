"""The simulations behind docs/statistics.md. Each is seeded, and checks the product's own code.

python -m benchmarks.statistics.simulate [PART...]
"""

import argparse
import math
from collections.abc import Callable

import numpy as np
from scipy import stats

from gh_stream.analysis.drops import latest_fall
from gh_stream.stats.change import proven_changes
from gh_stream.stats.difference import Difference
from gh_stream.stats.estimate import estimate
from gh_stream.stats.runs import ByRun, runs_differ
from gh_stream.stats.sequence import ConfidenceSequence
from tests.support.matches import compared, configured, match, seat, summary_after
from tests.support.samples import rows, unpaired

Rng = np.random.Generator
UNBOUNDED = -math.inf, math.inf
HEADLINE_ERROR_RATE = 0.9 * 0.05  # the share of the metric that decides


def per_step(rng: Rng, count: int) -> np.ndarray:
    """Sums and weights of a rate, in matches whose lengths vary widely and bear on the rate."""
    steps = np.ceil(rng.lognormal(4, 1, count))
    return rows(rng.gamma(2, np.log1p(steps)), steps)


def watched(a: np.ndarray, b: np.ndarray) -> ConfidenceSequence:
    return ConfidenceSequence(Difference.of(unpaired(a, b)), every_match=True)


def false_verdicts(rng: Rng) -> None:
    def lottery(n: int) -> np.ndarray:
        return rows(rng.normal(0, 0.01, n) + 100 * (rng.random(n) < 0.01))

    draws: dict[str, Callable[[int], np.ndarray]] = {
        "wins at 50%": lambda n: rows(rng.random(n) < 0.5),
        "wins at 99%": lambda n: rows(rng.random(n) < 0.99),
        "log-normal returns, sigma 1.5": lambda n: rows(rng.lognormal(0, 1.5, n)),
        "a 1% jackpot": lottery,
        "a rate per step": lambda n: per_step(rng, n),
    }
    cases = {name: (draw, draw) for name, draw in draws.items()}
    cases["equal means only: exponential against normal"] = (
        lambda n: rows(rng.exponential(1, n)),
        lambda n: rows(rng.normal(1, 1, n)),
    )
    cases["equal means only: a 1% jackpot against a constant"] = (
        lottery,
        lambda n: rows(np.ones(n)),
    )
    for name, (a, b) in cases.items():
        false = sum(
            watched(a(5000), b(5000)).proven(HEADLINE_ERROR_RATE).any() for _ in range(1000)
        )
        print(f"{name}: a false verdict in {false} of 1000 runs")
    false = sum(
        watched(rows(rng.lognormal(0, 1.5, 12)), rows(rng.lognormal(0, 1.5, 5000)))
        .proven(HEADLINE_ERROR_RATE)
        .any()
        for _ in range(1000)
    )
    print(f"log-normal returns, 12 matches against 5000: a false verdict in {false} of 1000 runs")
    pool, changed = np.zeros(5000, np.int64), 0
    for _ in range(500):
        wins = (rng.random(5000) < 0.5) * 1.0
        changed += any(proven_changes(wins[:n], pool[:n]) for n in range(50, 5001, 50))
    print(f"steady wins, a look every 50 matches: a false change in {changed} of 500 runs")


def training_runs(rng: Rng) -> None:
    """Runs of 30 episodes. The first of each size and share also goes through the whole product."""

    def verdicts(
        counts: list[int], episodes: int, share: float, lead: float, check: bool
    ) -> list[bool]:
        sides = [
            rng.normal(
                rng.normal(level, math.sqrt(share), (count, 1)),
                math.sqrt(1 - share),
                (count, episodes),
            )
            for level, count in zip((lead, 0), counts, strict=True)
        ]
        runs = np.repeat(np.arange(sum(counts)), episodes)
        found = Difference.of(unpaired(*(rows(side.ravel()) for side in sides), runs=runs))
        side, _ = ConfidenceSequence(found).proof(HEADLINE_ERROR_RATE)
        by_run = side and all(end * side > 0 for end in ByRun(found).interval(HEADLINE_ERROR_RATE))
        side = side and all(end * side > 0 for end in found.interval(UNBOUNDED, 0))
        answers = [bool(by_run if runs_differ(found) else side), bool(by_run), bool(side)]
        if check:
            played = [
                match(
                    seat(agent, episode_return=side[run, at], episode_length=1), run=f"{agent}{run}"
                )
                for run, at in np.ndindex(sides[0].shape)
                for agent, side in zip(("new", "old"), sides, strict=True)
            ]
            for unit, expected in zip((None, "run"), answers, strict=False):
                config = configured(comparisons=[{"unit": unit}])
                assert (compared(played, config=config).verdict in ("better", "worse")) == expected
        return answers

    for share in (0, 0.05, 0.2, 0.5):
        for count in (3, 5, 10):
            for episodes in (30, 200):
                trials = [verdicts([count] * 2, episodes, share, 0, not n) for n in range(1000)]
                default, by_run, by_match = np.mean(trials, axis=0)
                print(
                    f"{share:.0%} between {count} runs of {episodes}: false verdicts {default:.1%} "
                    f"by default, {by_run:.1%} by run, {by_match:.1%} by match"
                )
    trials = [verdicts([64, 64], 8, 0, 0.2, not n) for n in range(1000)]
    default, _, by_match = np.mean(trials, axis=0)
    print(f"64 recorders a side: decided {default:.1%} by default, {by_match:.1%} by match")


def power(rng: Rng) -> None:
    def report(name: str, needed: np.ndarray) -> None:
        half, most = np.quantile(needed, [0.5, 0.8], method="inverted_cdf")
        print(f"{name}: {np.mean(needed <= 1000):.1%} by 1000; median {half}, 80% by {most}")

    needed = np.full(2000, np.inf)
    for run in range(len(needed)):
        sequence = watched(*(rows(rng.random(3000) < rate) for rate in (0.6, 0.5)))
        if (proven := sequence.proven(HEADLINE_ERROR_RATE)).any():
            needed[run] = sequence.matches[proven.argmax()]
    report("ours, 2000 runs", needed)
    # Wald's test on the pairs that differ: A won 60% of them, or 50%. Errors of 2.5% and 20%.
    lead = (rng.random((4000, 3000)) < 0.6) * 1 - (rng.random((4000, 3000)) < 0.5)
    evidence = np.log1p(0.2 * lead).cumsum(axis=1)
    accepted, rejected = evidence >= math.log(0.8 / 0.025), evidence <= math.log(0.2 / 0.975)
    stop = (accepted | rejected).argmax(axis=1)
    report("SPRT", np.where(accepted[np.arange(4000), stop], stop + 1, np.inf))
    z_level, z_power = stats.norm.ppf([0.975, 0.8])
    fixed = ((z_level * math.sqrt(2 * 0.55 * 0.45) + z_power * math.sqrt(0.49)) / 0.1) ** 2
    print(f"fixed-size test with 80% power: {math.ceil(fixed)}")


def like_with_like(rng: Rng) -> None:
    for seeded in (True, False):
        widths = []
        for _ in range(50):
            levels = rng.normal(0, 3, 200)
            played = [
                match(seat(agent, seed=n if seeded else "", episode_return=value))
                for agent in ("new", "old")
                for n, value in enumerate(rng.normal(levels, 1).tolist())
            ]
            widths.append(np.ptp(compared(played).rows[0].ci))
        print(f"seeds explain 90% of the variance, paired {seeded}: width {np.mean(widths):.2f}")
    called = 0
    for _ in range(200):
        played = [
            match(seat(agent, rng.random() < (0.8 if weak else 0.3), opponent=str(weak)))
            for agent, share in (("new", 0.9), ("old", 0.1))
            for weak in rng.random(500) < share
        ]
        called += compared(played).verdict == "better"
    print(f"equal agents, 90% against 10% weak opponents: better in {called} of 200 runs")


def drops(rng: Rng) -> None:
    """Of the metric that decides, which has three quarters of the false alarms."""
    threshold = math.log(20_000 / 0.75)

    def falls(wins: np.ndarray, looks: range) -> list:
        pool = np.zeros(len(wins), np.int64)
        return [latest_fall(wins[:n], pool[:n], threshold) for n in looks]

    for before in (200, 500, 1000):
        delays, levels, looks = [], [], range(before + 10, before + 601, 10)
        for _ in range(100):
            found = falls(
                (rng.random(before + 600) < np.repeat([0.6, 0.4], [before, 600])) * 1.0, looks
            )
            shown = (
                n for n, fall in zip(looks, found, strict=True) if fall and fall.detected >= before
            )
            delays.append(next(shown, math.inf) - before)
            levels += [(found[-1].before, found[-1].after)] if found[-1] else []
        print(
            f"after {before} steady matches: median delay {np.median(delays)}, caught within 600 "
            f"in {np.isfinite(delays).sum()} of 100 runs; levels {np.mean(levels, axis=0).round(3)}"
        )
    alarms = 0
    for _ in range(100):
        found = falls((rng.random(5000) < 0.6) * 1.0, range(50, 5001, 50))
        alarms += len({fall.detected for fall in found if fall})
    print(f"steady wins, a look every 50 matches: {alarms} false drops in 500,000 matches")


def cycles(rng: Rng) -> None:
    leagues = {
        "rock, paper, scissors at 70%": (["ab", "bc", "ca"], 0.7),
        "a ladder at 55%": (["ab", "bc", "ac"], 0.55),
        "three equals": (["ab", "bc", "ac"], 0.5),
    }
    for name, (pairs, rate) in leagues.items():
        flagged = 0
        for _ in range(100):
            played = [match(seat(a, rng.random() < rate, opponent=b)) for a, b in pairs * 300]
            looks = (summary_after(played[:n]).self_play[0] for n in range(150, 901, 150))
            flagged += any(league.cycles for league in looks)
        print(f"{name}: a cycle in {flagged} of 100 runs")


def coverage(rng: Rng) -> None:
    """30 matches of 5 to 40 windows. Half of a window's variance lies between matches."""

    def windows(draw: Callable[..., np.ndarray]) -> np.ndarray:
        counts = rng.integers(5, 41, 30)
        within = np.add.reduceat(draw(size=counts.sum()), counts.cumsum() - counts)
        return np.column_stack([counts * draw(size=30) + within, counts, counts])

    def wins(rate: float) -> np.ndarray:
        return rows(rng.random(30) < rng.beta(4 * rate, 4 * (1 - rate), 30))

    cases = {
        "normal": (lambda: windows(rng.normal), 0.0, UNBOUNDED),
        "exponential": (lambda: windows(rng.exponential), 2.0, UNBOUNDED),
        "log-normal": (lambda: windows(rng.lognormal), 2 * math.exp(0.5), UNBOUNDED),
        "wins at 50%": (lambda: wins(0.5), 0.5, (0, 1)),
        "wins at 90%": (lambda: wins(0.9), 0.9, (0, 1)),
    }
    for name, (draw, truth, bounds) in cases.items():
        of_mean = of_difference = 0
        for seed in range(2000):
            a, b = draw(), draw()
            low, high = estimate(a[:, 0], a[:, 1], bounds=bounds, seed=seed).ci
            of_mean += low <= truth <= high
            low, high = Difference.of(unpaired(a, b)).interval(bounds, seed)
            of_difference += low <= 0 <= high
        print(f"{name}: mean {of_mean / 2000:.1%}, difference {of_difference / 2000:.1%}")


PARTS = {
    f.__name__: f
    for f in (coverage, false_verdicts, training_runs, power, like_with_like, drops, cycles)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    for part in parser.parse_args().parts or PARTS:
        print(f"== {part}")
        PARTS[part](np.random.default_rng(0))
