"""Logs of results alone: a million one-row matches, and a suite of trainers' monitor files."""

import json
from pathlib import Path

import numpy as np

from benchmarks.speed.harness import PEERS, PEERS_PYTHON, Bench, Figures, Runs
from tests.support.services import GH_STREAM

MATCHES = 1_000_000
_GAMES, _RUNS, _EPISODES = 28, (4, 3), 700  # 196 files


def short_games(bench: Bench) -> Runs:
    return _rate(bench, "report", [*GH_STREAM, "report", "--format", "json"])


def short_games_in_pandas(bench: Bench) -> Runs:
    return _rate(bench, "pandas", [PEERS_PYTHON, PEERS / "pandas_results.py"])


def short_games_in_polars(bench: Bench) -> Runs:
    return _rate(bench, "Polars", [PEERS_PYTHON, PEERS / "polars_results.py"])


def _rate(bench: Bench, name: str, command: list[object]) -> Runs:
    """In matches a CPU second."""
    right = write_results(path := bench.folder / "results.csv", MATCHES)
    while True:
        process = bench.start(*command, path)
        usage = process.wait()
        rows = json.loads(process.output.read_text())["rows"]
        means = {(row["agent"], row["metric"]): row["mean"] for row in rows}
        if any(abs(means[key] - right[key]) > 1e-6 for key in right):
            raise SystemExit(f"{name} gave other answers:\n{means}\nand not\n{right}")
        yield {"rate": MATCHES / usage.cpu_seconds, "peak_mb": usage.peak_mb}


def write_results(path: Path, matches: int) -> dict[tuple[str, str], float]:
    """Returns the right means, by agent and metric."""
    rng = np.random.default_rng(0)
    wins, returns = rng.random(matches) < 0.5, rng.normal(size=matches).round(4)
    played = enumerate(zip(wins.tolist(), returns.tolist(), strict=True))
    lines = (f"{n},v{n % 2},{'win' if won else 'loss'},{value}\n" for n, (won, value) in played)
    path.write_text("match_id,agent,outcome,episode_return\n" + "".join(lines))
    columns = {"win_rate": wins, "episode_return": returns}
    return {
        (f"v{n}", name): values[n::2].mean() for n in (0, 1) for name, values in columns.items()
    }


def compare_suite(bench: Bench) -> Figures:
    """`compare` of two algorithms on 28 games, from Stable-Baselines3 monitors."""
    write_monitors(folder := bench.folder / "monitors")
    options = ["--source", "sb3", "--format", "json"]
    process = bench.start(*GH_STREAM, "compare", "ppo", "a2c", folder, *options)
    usage = process.wait()
    if len(json.loads(process.output.read_text())["games"]) != _GAMES:
        raise SystemExit("compare left games out")
    return {"cpu_seconds": usage.cpu_seconds, "peak_mb": usage.peak_mb}


def write_monitors(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for game in range(_GAMES):
        for agent, runs in zip(("ppo", "a2c"), _RUNS, strict=True):
            for run in range(1, runs + 1):
                header = json.dumps({"t_start": 1.7e9 + run, "env_id": f"Game{game}-v0"})
                returns = rng.normal(rng.normal(200, 20), 50, _EPISODES)
                lines = "".join(f"{value:.2f},100,{at}\n" for at, value in enumerate(returns))
                path = folder / str(run) / f"{agent}-Game{game}-v0" / "0.monitor.csv"
                path.parent.mkdir(parents=True)
                path.write_text(f"#{header}\nr,l,t\n{lines}")
