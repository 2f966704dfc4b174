import threading

import pytest

from gh_stream.runtime import background
from gh_stream.runtime.background import Job


@pytest.fixture
def closed():
    yield (event := threading.Event())
    event.set()


def test_a_job_gives_way_until_the_first_is_done(closed, monkeypatch):
    monkeypatch.setattr(background, "_LONGEST_WAIT_SECONDS", 60)
    begun, may_end, done, order = threading.Event(), threading.Event(), threading.Event(), []

    def urgent():
        begun.set()
        may_end.wait()
        done.wait(0.1)  # the other would be done by now, if it did not wait
        order.append("first")
        closed.set()

    def patient():
        begun.wait()
        may_end.set()
        second.give_way()
        order.append("second")
        done.set()

    first = Job("first", urgent, 1.0, closed)
    second = Job("second", patient, 1.0, closed, after=first)
    second.start()
    first.start()
    assert done.wait(60) and order == ["first", "second"]


def test_a_first_job_that_never_ends_does_not_stop_the_second(closed):
    begun, done = threading.Event(), threading.Event()
    first = Job("first", lambda: (begun.set(), closed.wait()), 1.0, closed)
    second = Job(
        "second", lambda: (begun.wait(), second.give_way(), done.set()), 1.0, closed, first
    )
    first.start()
    second.start()
    assert done.wait(60)
