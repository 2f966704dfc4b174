"""A batched game: its loop alone, the loop recording, and `serve` scoring what it records."""

import json
import sys
import time
from itertools import count, islice

from benchmarks.speed.connect_four import ENVIRONMENTS, play
from benchmarks.speed.harness import LEAST_SECONDS, Bench, Runs
from gh_stream import Recorder

_STEPS_A_TURN = 2**19  # then the game waits for `serve`, so that nothing is dropped


def bare(bench: Bench) -> Runs:
    while True:
        yield {"rate": _played(bench, "")["rate"]}


def recorded(bench: Bench) -> Runs:
    """`rate` is the game's, and `serve_rate` the evaluator's, with all its processes."""
    for turn in count():
        with bench.topics():
            server = bench.service("serve", "--data-dir", bench.folder / f"batch-{turn}").ready()
            starting, played = server.cpu_seconds(), _played(bench, server.http.url)
            server.await_steps(played["steps"])
            seconds = server.cpu_seconds() - starting
            rows = server.http.get("/v1/report")["rows"]
            megabytes = server.megabytes()
        wins = [row["mean"] for row in rows if row["metric"] == "win_rate"]
        if len(wins) != 2 or not 0.97 < sum(wins) <= 1.03:
            raise SystemExit(f"serve gave win rates of {wins} to two seats")
        yield {"rate": played["rate"], "serve_rate": played["steps"] / seconds, "rss_mb": megabytes}


def _played(bench: Bench, url: str) -> dict[str, float]:
    game = bench.start(sys.executable, "-m", __name__, url)
    game.wait()
    return json.loads(game.output.read_text())


def _play(url: str) -> None:
    """Print the steps, and the steps a CPU second of all this process's threads."""
    recorder = Recorder(url, game="connect four") if url else None
    batch = recorder and recorder.batch(ENVIRONMENTS, agents=["v8", "v7"], highest_return_wins=True)
    game, steps, start = play(), 0, time.process_time()
    while time.process_time() - start < LEAST_SECONDS:
        for arrays in islice(game, _STEPS_A_TURN // ENVIRONMENTS):
            if batch:
                batch.step(**arrays)
        steps += _STEPS_A_TURN
        if recorder:
            recorder.flush(60)
    if recorder:
        recorder.close(60)
        assert recorder.dropped == 0
    print(json.dumps({"steps": steps, "rate": steps / (time.process_time() - start)}))


if __name__ == "__main__":
    _play(sys.argv[1])
