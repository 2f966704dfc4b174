import threading
import time

import pytest
from msgspec.structs import replace
from prometheus_client import CollectorRegistry

from gh_stream.config import Config
from gh_stream.config.loading import parse_config
from gh_stream.errors import ConfigError
from gh_stream.results import Reporter
from gh_stream.runtime import background, live_results
from gh_stream.runtime.analyst import Analyst
from gh_stream.runtime.live_results import LiveResults
from gh_stream.scoring import Scorer
from gh_stream.state import State
from tests.support.play import envelope
from tests.support.serve import games
from tests.support.services import eventually


class Live:
    def __init__(self):
        self.registry, self.state = CollectorRegistry(), State()
        self.results, self.scorer = LiveResults(Config(), self.registry), Scorer(Config(), State())
        self.results.open(self.state)

    def send(self, steps, recorded_at=0.0):
        batch = replace(envelope(steps), recorded_at=recorded_at)
        self.results.apply(self.scorer.apply([batch]).totals)

    def showing(self, steps):
        eventually(
            lambda: self.results.snapshot and self.results.snapshot.report.input.steps == steps
        )
        return self.results.snapshot


@pytest.fixture
def live(monkeypatch):
    monkeypatch.setattr(background, "_REFRESH_SECONDS", 0.01)
    live = Live()
    yield live
    live.results.close()


def test_a_slow_summary_holds_up_no_rows_and_the_report_says_that_it_lags(live, monkeypatch):
    began, released, summarize = threading.Event(), threading.Event(), Analyst.summarize
    monkeypatch.setattr(
        Analyst,
        "summarize",
        lambda *given: began.set() or (released.wait(60) and summarize(*given)),
    )
    live.send(games("v1", [1] * 50))
    assert began.wait(60)
    live.send(games("v2", [0] * 50))
    live.results.pass_time(5)
    assert not live.showing(100).summary.comparisons
    with monkeypatch.context() as patch:
        patch.setattr(live_results, "_STALE_SECONDS", 0)
        eventually(lambda: "older than the rows" in "".join(live.results.snapshot.report.warnings))
    released.set()
    assert eventually(lambda: live.results.snapshot.summary.comparisons)[0].verdict == "worse"
    eventually(lambda: not live.results.snapshot.report.warnings)


def test_the_snapshot_stays_the_same_object_while_nothing_changes(live, monkeypatch):
    snapshot, calls, report = live.showing(0), [], Reporter.report
    monkeypatch.setattr(Reporter, "report", lambda *given: calls.append(1) or report(*given))
    live.results.apply(live.scorer.pass_time(1).totals)
    eventually(lambda: len(calls) > 2)
    assert live.results.snapshot is snapshot
    assert snapshot.last_data_at is None


def test_costly_rows_keep_to_their_share_of_a_core(monkeypatch):
    waits, report = [], Reporter.report
    cpu = threading.local()

    def costly(*given):
        cpu.seconds = getattr(cpu, "seconds", 0) + 13
        return report(*given)

    monkeypatch.setattr(time, "thread_time", lambda: getattr(cpu, "seconds", 0))
    monkeypatch.setattr(Reporter, "report", costly)
    wait = threading.Event.wait
    monkeypatch.setattr(threading.Event, "wait", lambda e, t=None: waits.append(t) or wait(e, t))
    live = Live()
    # 13 s of work, less the 3 s saved up, at half a core.
    assert eventually(lambda: [t for t in waits if t and t > 1]) == [pytest.approx(17, abs=4)]
    live.results.close()


def test_a_fault_shows_until_it_is_over(live, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Reporter, "report", lambda *_: 1 / 0)
        assert "ZeroDivisionError" in eventually(live.results.trouble)
    eventually(lambda: live.results.trouble() is None)


def test_an_analyst_that_dies_is_replaced_and_ends_with_its_session(live):
    def verdicts():
        return [each.verdict for each in live.results.snapshot.summary.comparisons]

    live.send(games("v1", [1] * 50))
    eventually(lambda: live.registry.get_sample_value("gh_stream_verdict_steps") == 50)
    analyst = live.results._session.analyst
    analyst._child.kill()
    live.send(games("v2", [0] * 50))
    assert eventually(verdicts) == ["worse"]
    eventually(lambda: live.results.trouble() is None)
    child = analyst._child
    live.results.close()
    assert child.poll() is not None


def test_delay_and_time_of_last_data(live):
    before = time.time()
    live.send(games("a", [1]), recorded_at=before - 100)
    last_data_at = live.showing(1).last_data_at
    assert before <= last_data_at <= time.time()
    delay = eventually(lambda: live.registry.get_sample_value("gh_stream_step_delay_seconds_sum"))
    assert 100 <= delay <= 100 + time.time() - before

    live.results.close()
    assert live.results.snapshot is None
    live.results.open(State(live.state.everything()))
    assert live.showing(1).last_data_at == last_data_at


def test_a_wrong_comparison_is_refused_before_taking_over():
    with pytest.raises(ConfigError, match="no_such"):
        LiveResults(parse_config({"comparisons": [{"primary": "no_such"}]}), CollectorRegistry())
