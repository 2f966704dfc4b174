"""The hands that a verdict takes in Leduc poker, with and without its luck. It needs OpenSpiel."""

import runpy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import gh_stream
from benchmarks.statistics.luck import Rng, Trials, first_decided
from gh_stream.records.totals_batch import Sum
from tests.support.leagues import is_decided, league_of
from tests.support.services import ROOT

POOL = 10_000  # hands are played once, and each trial draws from them
MOST = 60_000
USED = {"plain": (), "the cards' luck": ("luck",), "cards and actions": ("luck", "action_luck")}


def played_hands() -> dict[str, np.ndarray]:
    """Each column by seating, hand and seat. The values are those of a weaker policy than both.

    The means are set to the game's exact ones, or the pool's own luck would be in every trial.
    """
    import pyspiel

    example = runpy.run_path(str(ROOT / "examples/leduc_luck.py"))
    old, new, third = example["train"](20, 40, 10)
    with TemporaryDirectory() as folder:
        path = Path(folder, "hands.jsonl")
        example["play"](path, {"A": new, "B": old}, example["Values"](third), POOL)
        rows = gh_stream.evaluate(path, keep_windows=False).full.results.episodes("leduc")
    rows = rows.take(np.lexsort((rows.role, rows.match_id.astype(int))))
    (returns,) = (sums for name, sums in rows.scores.items() if "episode_return" in name)
    columns = {name: getattr(rows, name) for name in ("agent", "role", "luck", "action_luck")}
    columns["return"] = returns[:, Sum.WEIGHTED_VALUE]
    pool = {name: column.reshape(-1, 2, 2).swapaxes(0, 1) for name, column in columns.items()}

    for name in ("return", "luck", "action_luck"):
        pool[name] = pool[name] - pool[name].mean(axis=1, keepdims=True)
    start = example["GAME"].new_initial_state()
    for seating, agents in enumerate(pool["agent"][:, 0]):
        policies = [new if agent == "A" else old for agent in agents]
        pool["return"][seating] += pyspiel.expected_returns(start, policies, -1, True)
    return pool


def hands_to_decide(pool: dict[str, np.ndarray], rng: Rng) -> list[float]:
    drawn = np.arange(MOST) % 2, rng.integers(POOL // 2, size=MOST)
    columns = {name: column[drawn].ravel() for name, column in pool.items()}
    columns["match"] = np.arange(2 * MOST) // 2

    def is_decided_after(hands: int, used: tuple[str, ...]) -> bool:
        so_far = {name: column[: 2 * hands] for name, column in columns.items()}
        played = so_far["agent"] == "A", so_far["return"], "episode_return"
        given = {name: so_far[name] for name in ("match", "role", *used)}
        return is_decided(league_of(*played, **given))

    return [
        first_decided(lambda hands, used=used: is_decided_after(hands, used), MOST)
        for used in USED.values()
    ]


def leduc(trials: Trials) -> None:
    needed = np.median(trials(100, hands_to_decide, played_hands()), axis=0)
    for name, hands in zip(USED, needed, strict=True):
        print(f"{name}: a median of {hands:,.0f} hands, {needed[0] / hands:.1f} times fewer")
