"""`report` beside scripts in pandas and Polars: whole processes, from start to exit."""

import json
from pathlib import Path

from benchmarks.speed import workload
from benchmarks.speed.harness import LEAST_SECONDS, PEERS, PEERS_PYTHON, Bench, Runs, Usage
from tests.support.services import GH_STREAM

ROUNDS = 16  # 1,048,576 steps


def report(bench: Bench, rounds: int = ROUNDS) -> Runs:
    options = ["--config", workload.CONFIG_PATH, "--format", "json"]
    return _rate(bench, rounds, "report", [*GH_STREAM, "report", *options])


def pandas(bench: Bench) -> Runs:
    return _rate(bench, ROUNDS, "pandas", [PEERS_PYTHON, PEERS / "pandas_report.py"])


def polars(bench: Bench) -> Runs:
    return _rate(bench, ROUNDS, "Polars", [PEERS_PYTHON, PEERS / "polars_report.py"])


def _rate(bench: Bench, rounds: int, name: str, command: list[object]) -> Runs:
    path = _log(bench.folder, rounds)
    while True:
        usages: list[Usage] = []
        while sum(usage.cpu_seconds for usage in usages) < LEAST_SECONDS:
            process = bench.start(*command, path)
            usages.append(process.wait())
            rows = json.loads(process.output.read_text())["rows"]
            workload.check(name, {(row["agent"], row["metric"]): row["mean"] for row in rows})
        seconds, peaks = zip(*usages, strict=True)
        steps = len(usages) * rounds * workload.ROUND_STEPS
        yield {"rate": steps / sum(seconds), "peak_mb": max(peaks)}


def _log(folder: Path, rounds: int) -> Path:
    path = folder / f"{rounds}.jsonl"
    if not path.exists():
        with path.open("wb") as file:
            file.writelines(step + b"\n" for _, step in workload.json_steps(rounds))
    return path
