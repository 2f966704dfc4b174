import pytest
from msgspec.structs import replace

from gh_stream.outputs.health import health_of
from gh_stream.records.figures import CascadeCounts, InputCounts, Report
from gh_stream.records.totals import Progress, Totals
from gh_stream.results.incidents import Incident, Incidents
from gh_stream.state import State


def test_repeats_and_a_short_wait_are_no_problem():
    judged = CascadeCounts(decisions=50, queued=5, mode="rules and judge")
    report = Report(input=InputCounts(steps=9, duplicates=3, open=2), cascade=judged)
    assert health_of(report, {}, now=60, last_data_at=1, lag=999).problems == []


@pytest.mark.parametrize("name", ["rejected", "dropped", "late", "abandoned"])
def test_a_loss_is_a_problem_for_a_minute_and_its_replay_is_none(name):
    incidents, progress = Incidents(State(), []), Progress("0", 1, counts={name: 1})
    incidents.note(Totals(progress=progress), 100)
    for again in (Progress("0"), progress, replace(progress, envelopes=2)):
        incidents.note(Totals(progress=again), 150)
    report = Report(input=InputCounts(**{name: 1}))
    assert health_of(report, incidents.latest, 159, 159).problems == [f"1 {name}"]
    assert health_of(report, incidents.latest, 160, 160).problems == []


def test_a_failing_evaluator_comes_before_staleness_lag_and_the_judge():
    report = Report(cascade=CascadeCounts(decisions=9, failed=2, mode="rules and judge"))
    found = health_of(report, {"failed": Incident(600)}, 601, 1, 2000, "the disk is full")
    assert found.problems == [
        *("the disk is full", "last data 10 min ago", "2,000 messages behind"),
        "2 failed judgements",
    ]


def test_verdicts_that_lack_much_of_the_play_are_a_problem():
    report = Report(input=InputCounts(episodes=10_000))
    assert health_of(report, {}, 1, 1, unsummarized=499).problems == []
    behind = health_of(report, {}, 1, 1, unsummarized=6_000)
    assert behind.problems == ["verdicts are 6,000 episodes behind"]
