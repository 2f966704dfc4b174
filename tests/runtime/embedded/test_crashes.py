"""Once `serve` has answered 200, a step is in the results exactly once."""

import os
import random
import resource
import signal
import threading
from collections import Counter, deque
from contextlib import suppress
from http.client import HTTPException

import pytest

from gh_stream.config.loading import parse_config
from gh_stream.records.envelope import ENVELOPE, Envelope, encode_envelope
from gh_stream.runtime.embedded.archive import read_dead_letters, read_match
from gh_stream.runtime.offline import run_stages
from tests.support.chaos_input import make_slices
from tests.support.fake_judge import HANG, FakeJudge, scored
from tests.support.serve import assert_same_rows, games, json_lines, means, serving, serving_here
from tests.support.services import eventually
from tests.support.werewolf import POSSESSED, VILLAGER, Game

KILLS = int(os.environ.get("GH_STREAM_TEST_KILLS", 4))


@pytest.mark.timeout(100 * KILLS)
def test_kill_9_at_any_moment_loses_nothing_and_counts_nothing_twice(tmp_path):
    rng, config = random.Random(7), {"rolling_matches": 10**6}
    slices = make_slices(7, ["kill"] * KILLS, 20_000 * KILLS, tmp_path)
    unanswered = deque()

    def send(server):
        while unanswered:
            server.request("/v1/steps", unanswered[0]).json()
            unanswered.popleft()

    for each in slices:
        unanswered.extend(encode_envelope(each.clean, 30_000))
        with serving(tmp_path, config=config) as server:
            # Checkpoints are a second apart: some of these come before one, and some after.
            threading.Timer(rng.uniform(0.1, 2.0), server.process.kill).start()
            with suppress(OSError, HTTPException):
                send(server)
            assert server.process.wait() == -signal.SIGKILL

    scores = []
    report = run_stages([each.clean for each in slices], parse_config(config), scores.append).report
    with serving(tmp_path, config=config) as server:
        send(server)
        server.post(["a last message, to know when all before it is in"])
        served = server.report(steps=report.input.steps, rejected=1, open=0, late=0, abandoned=0)
        server.process.terminate()
        assert server.process.wait() == 0
    assert_same_rows(served, report)
    assert served["cascade"]["decisions"] == report.cascade.decisions > 0

    expected = Counter(w.episode.match for s in scores for b in s.windows for w in b.windows())
    for match in rng.sample(sorted(expected), 10):
        stored = [
            (w.episode, w.horizon, w.start) for w in read_match(tmp_path / "data", match).windows
        ]
        assert len(set(stored)) == len(stored) == expected[match]


def test_a_full_disk_is_refused_and_then_outlived(tmp_path):
    if not hasattr(resource, "prlimit"):
        pytest.skip("this system can't limit the files of another process")
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    with serving(tmp_path) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (300_000, unlimited[1]))
        accepted = 0
        while True:
            body = json_lines(games("a", [1], accepted, steps=50)) + b"bad\n"
            if (reply := server.request("/v1/steps", body)).status != 200:
                break
            accepted += 1
        assert reply.status in (503, 507)
        assert "can't write to the store" in reply.text
        assert reply.headers["Retry-After"]
        eventually(lambda: "Input is refused" in server.log.read_text())
        assert server.request("/readyz").status == 503
        assert server.request("/healthz").status == 200
        server.report(steps=50 * accepted)

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
        eventually(lambda: server.request("/v1/steps", body).status == 200)
    with serving_here(tmp_path) as server:
        server.report(steps=50 * (accepted + 1), rejected=accepted + 1, duplicates=0)
    assert len(list(read_dead_letters(tmp_path / "data"))) == accepted + 1 > 1
    assert "Traceback" not in (tmp_path / "serve.log").read_text()


def test_reviews_and_verdicts_outlive_a_kill_in_mid_call(tmp_path):
    votes = [record for m in "abc" for record in Game(m).vote(VILLAGER, POSSESSED).records]
    wins = games("v1", [1] * 60) + games("v2", [0] * 60)
    with FakeJudge(default=HANG) as judge:
        config = {
            "judge": {"url": judge.url, "model": "m", "budget": 1, "panel_budget": 0},
            "comparisons": [{"baseline": "v1", "agent": "v2"}],
        }
        with serving(tmp_path, config=config) as server:
            server.request("/v1/steps", ENVELOPE.encode(Envelope(match_records=votes))).json()
            server.post(wins)
            eventually(lambda: judge.hanging)
        judge.default = scored(80)
        judge.release()

        for _ in range(2):
            with serving_here(tmp_path, config) as server:
                eventually(lambda: server.get("/v1/report")["cascade"]["light"] == 3)
                eventually(lambda: verdicts(server) == ["worse"])
                report = server.get("/v1/report")
            assert (report["cascade"]["decisions"], report["cascade"]["queued"]) == (3, 0)
            assert means(report, "vote_score") == {f"team-{VILLAGER}": pytest.approx(0.8)}
            judge.default = HANG  # the second start must need no call


def verdicts(server):
    return [each["verdict"] for each in server.get("/v1/comparisons?agent=v2")["comparisons"]]
