"""The simulations behind docs/statistics.md. Each is seeded, and checks the product's own code.

python benchmarks/statistics/simulate.py [PART...]
"""

import argparse
import itertools
import math
import time
from collections.abc import Callable, Iterator

import numpy as np
from gh_stream.analysis.columns import Columns
from gh_stream.analysis.duel import Duel
from gh_stream.analysis.head_to_head import HeadToHead
from gh_stream.records.results import MatchResult, Seat
from scipy import stats

from gh_stream.analysis import Standings
from gh_stream.analysis.self_play import self_play_of
from gh_stream.config import Config
from gh_stream.config.comparisons import ComparisonConfig
from gh_stream.records.identity import MatchKey
from gh_stream.scoring.catalog import Catalog
from gh_stream.state import State
from gh_stream.stats.bootstrap import interval
from gh_stream.stats.difference import Stratum, difference
from gh_stream.stats.sequence import PairedSequence

Rng = np.random.Generator
CATALOG = Catalog(Config())
ALL_METRICS = [(h.name, metric.name) for h in CATALOG.horizons for metric in h.metrics]
WINS, SCORE, RETURN = ("long", "win_rate"), ("long", "match_score"), ("long", "episode_return")
FIVE_METRICS = [WINS, SCORE, RETURN, ("long", "episode_length"), ("long", "recovery_ability")]
UNBOUNDED = -math.inf, math.inf
_match_ids = itertools.count()


def unweighted(values: np.ndarray) -> np.ndarray:
    return np.column_stack([values, np.ones(len(values))])


def per_step(rng: Rng, count: int) -> np.ndarray:
    """Sums and weights of a rate, in matches whose lengths vary widely and bear on the rate."""
    steps = np.ceil(rng.lognormal(4, 1, count))
    return np.column_stack([steps * rng.gamma(2, np.log1p(steps)), steps])


def metric_sums(rng: Rng, metrics: list, win_rates: np.ndarray) -> Iterator[dict]:
    """One agent's matches. Every metric but the wins is steady, skewed and independent."""
    values = rng.lognormal(0, 1, (len(win_rates), len(metrics)))
    values[:, [name in (WINS, SCORE) for name in metrics]] = (
        rng.random(len(win_rates)) < win_rates
    )[:, None]
    for row in values.tolist():
        yield {name: (value, 1.0) for name, value in zip(metrics, row, strict=True)}


def result(*seats: Seat) -> MatchResult:
    return MatchResult(match=MatchKey("game", "", str(next(_match_ids))), seats=list(seats))


def run_duel(rng: Rng, metrics: list, rates: tuple[float, float], count: int) -> Iterator[dict]:
    """The tallies by metric, after each match."""
    columns, duel = Columns(CATALOG), Duel(ComparisonConfig(), configured=True)
    numbers = [columns.number(name) for name in metrics]
    for a, b in zip(*(metric_sums(rng, metrics, np.full(count, p)) for p in rates), strict=True):
        sides = (dict(zip(numbers, side.values(), strict=True)) for side in (a, b))
        duel.add(*sides, 1, False, columns)
        yield dict(zip(metrics, duel.tallies.values(), strict=True))


def product_proofs(pairs: np.ndarray) -> Iterator[bool]:
    sequence = PairedSequence()
    for pair in pairs.tolist():
        sequence.add(*pair)
        yield bool(sequence.proven_side(0.05))


def proofs(pairs: np.ndarray) -> np.ndarray:
    """The same for all looks at once, which is many times quicker. Some runs are checked."""
    sum_a, weight_a, sum_b, weight_b = pairs.T
    all_sums_a, all_a, all_sums_b, all_b = pairs.cumsum(axis=0).T
    centre = (all_sums_a + all_sums_b) / (all_a + all_b)
    leads = (sum_a - centre * weight_a) / all_a - (sum_b - centre * weight_b) / all_b
    leads *= np.arange(1, len(pairs) + 1)
    untied = np.abs(leads) > 1e-9 * np.abs(centre)
    mixture = 20 * np.mean(leads[untied][:10] ** 2)
    total, variance = leads.cumsum(), (leads**2).cumsum() + mixture
    crossed = total**2 >= variance * np.log(variance / mixture / 0.05**2)
    agrees = total * (all_sums_a / all_a - all_sums_b / all_b) > 0
    return crossed & agrees & (untied.cumsum() >= 10)


def false_verdicts(rng: Rng) -> None:
    def lottery(n: int) -> np.ndarray:
        return unweighted(rng.normal(0, 0.01, n) + 100 * (rng.random(n) < 0.01))

    draws: dict[str, Callable[[int], np.ndarray]] = {
        "wins at 50%": lambda n: unweighted(rng.random(n) < 0.5),
        "wins at 99%": lambda n: unweighted(rng.random(n) < 0.99),
        "log-normal returns, sigma 1.5": lambda n: unweighted(rng.lognormal(0, 1.5, n)),
        "a 1% jackpot": lottery,
        "a rate per step": lambda n: per_step(rng, n),
    }
    cases = {name: (draw, draw) for name, draw in draws.items()}
    cases["equal means only: exponential against normal"] = (
        lambda n: unweighted(rng.exponential(1, n)),
        lambda n: unweighted(rng.normal(1, 1, n)),
    )
    cases["equal means only: a 1% jackpot against a constant"] = (
        lottery,
        lambda n: unweighted(np.ones(n)),
    )
    for name, (a, b) in cases.items():
        false = 0
        for run in range(1000):
            pairs = np.hstack([a(5000), b(5000)])
            proven = proofs(pairs)
            false += proven.any()
            if run < 5 or (proven.any() and false <= 5):
                assert proven.tolist() == list(product_proofs(pairs))
        print(f"{name}: a false verdict in {false} of 1000 runs")
    false = 0
    for _ in range(100):
        *_, tallies = run_duel(rng, FIVE_METRICS, (0.5, 0.5), 5000)
        false += any(tally.side for tally in tallies.values())
    print(f"five metrics: a false verdict on any in {false} of 100 runs")


def power(rng: Rng) -> None:
    def report(name: str, needed: np.ndarray) -> None:
        half, most = np.quantile(needed, [0.5, 0.8], method="inverted_cdf")
        print(f"{name}: {np.mean(needed <= 1000):.1%} by 1000; median {half}, 80% by {most}")

    for metrics, runs in (([WINS], 500), (FIVE_METRICS, 500), (ALL_METRICS, 200)):
        needed = np.full(runs, np.inf)
        for run in range(runs):
            for tallies in run_duel(rng, metrics, (0.6, 0.5), 1500):
                if tallies[WINS].side:
                    needed[run] = tallies[WINS].decided_after if tallies[WINS].side > 0 else np.inf
                    break
        report(f"{len(metrics)} metrics, {runs} runs", needed)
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
    def compare(seats: list[Seat]):
        return HeadToHead("a", "b", Config()).compare("game", list(map(result, seats)))[0].rows[0]

    for seeded in (True, False):
        widths = []
        for _ in range(50):
            levels = rng.normal(0, 3, 200)
            seats = [
                Seat(agent=agent, seed=str(n) if seeded else "", sums={RETURN: (value, 1.0)})
                for agent in "ab"
                for n, value in enumerate(rng.normal(levels, 1).tolist())
            ]
            widths.append(np.ptp(compare(seats).ci))
        print(f"seeds explain 90% of the variance, paired {seeded}: width {np.mean(widths):.2f}")
    called = 0
    for _ in range(200):
        seats = [
            Seat(agent=agent, opponent="weak" if weak else "strong", sums={WINS: (won, 1.0)})
            for agent, share in (("a", 0.9), ("b", 0.1))
            for weak in rng.random(500) < share
            for won in [float(rng.random() < (0.8 if weak else 0.3))]
        ]
        called += compare(seats).verdict == "better"
    print(f"equal agents, 90% against 10% weak opponents: better in {called} of 200 runs")


def alarms(rng: Rng, metrics: list, win_rates: np.ndarray) -> Iterator[tuple[int, set[str]]]:
    """The matches at which drops are raised, with their metrics."""
    standings, seen = Standings(Config(), CATALOG, State()), set()
    for count, sums in enumerate(metric_sums(rng, metrics, win_rates), 1):
        standings.add(result(Seat(agent="a", sums=sums)))
        if count % 20 == 0:
            view = standings.view()
            falls = view.members["game", "a"].falls.items()
            found = {(fall.detected, view.columns[number].metric) for number, fall in falls}
            for at in sorted({at for at, _ in found - seen}):
                yield at, {metric for when, metric in found if when == at}
            seen |= found


def drops(rng: Rng) -> None:
    for metrics, before in [(FIVE_METRICS, n) for n in (200, 500, 1000)] + [(ALL_METRICS, 1000)]:
        rates, delays = np.repeat([0.6, 0.4], [before, 600]), []
        for _ in range(100):
            raised = alarms(rng, metrics, rates)
            caught = (at - before for at, names in raised if at > before and "win_rate" in names)
            delays.append(next(caught, math.inf))
        print(
            f"{len(metrics)} metrics, after {before} steady matches: median delay "
            f"{np.median(delays)}, caught within 600 in {np.isfinite(delays).sum()} of 100 runs"
        )
    count_false_alarms(rng, FIVE_METRICS, runs=25)


def false_alarms(rng: Rng) -> None:
    count_false_alarms(rng, ALL_METRICS, runs=15)


def count_false_alarms(rng: Rng, metrics: list, runs: int) -> None:
    started = time.process_time()
    counts = [len(list(alarms(rng, metrics, np.full(20_000, 0.6)))) for _ in range(runs)]
    each = (time.process_time() - started) / runs / 20_000
    print(
        f"{len(metrics)} metrics: {sum(counts)} false alarms in {runs} runs of 20,000 matches; "
        f"runs by their count {np.bincount(counts)}; {each * 1e6:.0f} us a match"
    )


def cycles(rng: Rng) -> None:
    leagues = {
        "rock, paper, scissors at 70%": (["ab", "bc", "ca"], 0.7),
        "a ladder at 55%": (["ab", "bc", "ac"], 0.55),
        "three equals": (["ab", "bc", "ac"], 0.5),
    }
    for name, (pairs, rate) in leagues.items():
        flagged = 0
        for _ in range(100):
            standings, raised = Standings(Config(), CATALOG, State()), False
            for count in range(1, 301):
                for a, b in pairs:
                    outcome = "win" if rng.random() < rate else "loss"
                    standings.add(result(Seat(agent=a, opponent=b, outcome=outcome)))
                if count % 20 == 0 and (raised := self_play_of(standings.view(), None)[0].cycles):
                    break
            flagged += bool(raised)
        print(f"{name}: a cycle in {flagged} of 100 runs")


def coverage(rng: Rng) -> None:
    """30 matches of 5 to 40 windows. Half of a window's variance lies between matches."""

    def windows(draw: Callable[..., np.ndarray]) -> np.ndarray:
        counts = rng.integers(5, 41, 30)
        within = np.add.reduceat(draw(size=counts.sum()), counts.cumsum() - counts)
        return np.column_stack([counts * draw(size=30) + within, counts])

    def wins(rate: float) -> np.ndarray:
        return unweighted(rng.random(30) < rng.beta(4 * rate, 4 * (1 - rate), 30))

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
            low, high, _ = interval(a[:, 0], a[:, 1], bounds, seed)
            of_mean += low <= truth <= high
            low, high = difference([Stratum(a, b, paired=False)], bounds, seed).ci
            of_difference += low <= 0 <= high
        print(f"{name}: mean {of_mean / 2000:.1%}, difference {of_difference / 2000:.1%}")


PARTS = {
    f.__name__: f
    for f in (coverage, false_verdicts, power, like_with_like, drops, false_alarms, cycles)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    for part in parser.parse_args().parts or PARTS:
        print(f"== {part}")
        PARTS[part](np.random.default_rng(0))
