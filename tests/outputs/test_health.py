import pytest

from gh_stream.outputs.health import health_of
from gh_stream.records.figures import CascadeCounts, InputCounts, Report


def test_repeats_and_a_short_wait_are_no_problem():
    judged = CascadeCounts(decisions=50, queued=5, mode="rules and judge")
    report = Report(input=InputCounts(steps=9, duplicates=3, open=2), cascade=judged)
    assert health_of(report, 59, 999, None).problems == []


@pytest.mark.parametrize("name", ["rejected", "dropped", "late", "abandoned"])
def test_any_loss_is_a_problem(name):
    assert health_of(Report(input=InputCounts(**{name: 1})), 0, 0, None).problems == [f"1 {name}"]


def test_a_failing_evaluator_comes_before_staleness_lag_and_the_judge():
    report = Report(cascade=CascadeCounts(decisions=9, failed=2, mode="rules and judge"))
    assert health_of(report, 600, 2000, "the disk is full").problems == [
        *("the disk is full", "last data 10 min ago", "2,000 messages behind", "2 failed verdicts")
    ]
