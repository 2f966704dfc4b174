"""`make bench`: print the table, and write build/bench.json. Name cases to run only those.

Cases whose names end in `_x10` or `_x30` take long, and run only when named, or with `all`.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed import batched, capacity, files, mixed, recording, results, streams
from benchmarks.speed.harness import Bench, Figures, Runs
from tests.support.kafka import start_broker
from tests.support.services import ROOT

RUNS = int(os.environ.get("GH_STREAM_BENCH_RUNS", 3))
# A shared machine's speed drifts, so these take turns, each next to what it is compared with.
CONTESTANTS: dict[str, Callable[[Bench], Runs]] = {
    "limit": streams.fetch_only,
    "frames": partial(streams.rate, contestant=streams.worker_on_frames, rounds=160),
    "quix": partial(streams.rate, contestant=streams.quix_on_steps, rounds=6),
    "json": partial(streams.rate, contestant=streams.tap_and_worker, rounds=15),
    "quix_frames": partial(streams.rate, contestant=streams.quix_on_frames, rounds=36),
    "faust": partial(streams.rate, contestant=streams.faust_on_steps, rounds=1),
    "mixed": partial(mixed.rate, contestant=mixed.tap_and_worker, matches=60_000),
    "mixed_quix": partial(mixed.rate, contestant=mixed.quix, matches=15_000),
    "report": files.report,
    "pandas": files.pandas,
    "polars": files.polars,
    "short_games": results.short_games,
    "short_games_pandas": results.short_games_in_pandas,
    "short_games_polars": results.short_games_in_polars,
    "bare": batched.bare,
    "batch": batched.recorded,
    "recorder": recording.recorder,
    "queue": recording.queue_and_thread,
}
CAPACITIES: dict[str, Callable[[Bench], Figures]] = {
    "live": partial(capacity.live, matches=1000),
    "agents": partial(capacity.live, matches=1000, agents=200),
    "agents_apart": partial(capacity.live, matches=1000, agents=200, apart=True),
    "open_episodes": partial(capacity.open_episodes, episodes=10_000),
    "split": capacity.split,
    "compare_suite": results.compare_suite,
    "flat_memory": capacity.flat_memory,
    "many_players": mixed.many_players,
    "report_x10": lambda bench: next(files.report(bench, 10 * files.ROUNDS)),
    "live_x10": partial(capacity.live, matches=10_000, seconds=16),
    "live_x30": partial(capacity.live, matches=30_000, seconds=16, batched=True),
    "agents_x10": partial(capacity.live, matches=1000, agents=2000),
    "open_episodes_x10": partial(capacity.open_episodes, episodes=100_000),
}
RATIOS = {  # ours, theirs, and the target
    "frames_vs_quix": ("frames", "quix", 15),
    "json_vs_quix": ("json", "quix", 5),
    "mixed_vs_quix": ("mixed", "mixed_quix", 5),
    "frames_vs_limit": ("frames", "limit", 0.5),
    "report_vs_pandas": ("report", "pandas", 5),
    "report_vs_polars": ("report", "polars", None),
    "short_games_vs_polars": ("short_games", "short_games_polars", 0.2),
    "short_games_vs_pandas": ("short_games", "short_games_pandas", 1),
    "recorder_vs_queue": ("recorder", "queue", 2),
    "batch_vs_bare": ("batch", "bare", 0.7),
    "serve_vs_bare": ("serve", "bare", 1),
}
DELAYS = {"live_x10": 2, "live_x30": 5, "agents": 1.5, "agents_x10": 5}  # as multiples of `live`


def main(names: list[str]) -> None:
    known = [*CONTESTANTS, *CAPACITIES]
    if unknown := set(names) - {*known, "all"}:
        sys.exit(f"no case {min(unknown)!r}; choose from: all, {', '.join(known)}")
    usual = [name for name in known if not name.endswith(("_x10", "_x30"))]
    chosen = known if "all" in names else names or usual
    figures: dict[str, list[Figures]] = {name: [] for name in chosen}

    def note(name: str, run: Figures) -> None:
        figures[name].append(run)
        shown = (f"{key} {value:,.{0 if value >= 100 else 2}f}" for key, value in run.items())
        print(f"{name:18} {', '.join(shown)}", flush=True)

    with _bench() as bench:
        contestants = {name: runs(bench) for name, runs in CONTESTANTS.items() if name in chosen}
        for name in [*contestants] * RUNS:
            note(name, next(contestants[name]))
        for name in filter(CAPACITIES.__contains__, chosen):
            note(name, CAPACITIES[name](bench))

    if "batch" in figures:
        figures["serve"] = [{"rate": run["serve_rate"]} for run in figures["batch"]]
    ratios = _print_ratios(figures) | _print_delays(figures)
    results = json.dumps({"ratios": ratios, "figures": figures}, indent=2)
    (ROOT / "build").mkdir(exist_ok=True)
    (ROOT / "build" / "bench.json").write_text(results + "\n")


@contextmanager
def _bench() -> Iterator[Bench]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gh-stream-bench-")))
        if not (servers := os.environ.get("GH_STREAM_TEST_KAFKA")):
            broker = start_broker(folder / "kafka", settings={"log.segment.delete.delay.ms": 1000})
            stack.callback(broker.kill)
            servers = broker.servers
        yield Bench(servers, folder)


def _print_ratios(figures: dict[str, list[Figures]]) -> dict[str, float]:
    """Each is the median of the turns' ratios."""
    ratios = {}
    print(f"\n{'a CPU second':22} {'ours':>10} {'theirs':>10}  ratio  {'range':13} target")
    for name, (*pair, target) in RATIOS.items():
        if all(case in figures for case in pair):
            ours, theirs = ([run["rate"] for run in figures[case]] for case in pair)
            turns = [our / their for our, their in zip(ours, theirs, strict=True)]
            ratios[name] = ratio = median(turns)
            print(
                f"{name:22} {median(ours):10,.0f} {median(theirs):10,.0f} {ratio:6.2f}  "
                f"{f'{min(turns):.2f}-{max(turns):.2f}':13} "
                + (f"{target} {'met' if ratio >= target else 'missed'}" if target else "")
            )
    return ratios


def _print_delays(figures: dict[str, list[Figures]]) -> dict[str, float]:
    ratios = {}
    for name in filter(figures.__contains__, DELAYS if "live" in figures else ()):
        ratios[name] = ratio = figures[name][0]["p99_seconds"] / figures["live"][0]["p99_seconds"]
        verdict = "met" if ratio <= DELAYS[name] else "missed"
        print(f"{name:22} p99 is {ratio:.1f} times that of live; target {DELAYS[name]} {verdict}")
    return ratios


if __name__ == "__main__":
    main(sys.argv[1:])
