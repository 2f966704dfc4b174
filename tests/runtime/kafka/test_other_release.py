"""A worker that meets one of another release refuses to start, and harms nothing."""

import random

from tests.support.fleet import Fleet
from tests.support.play import interleave, random_episode, report_of
from tests.support.release import release_environment
from tests.support.serve import assert_same_rows
from tests.support.services import eventually


def test_it_says_why_and_takes_over_once_the_other_has_stopped(kafka, tmp_path):
    rng = random.Random(0)
    steps = interleave(rng, [random_episode(rng, n, rng.choice([30, 700])) for n in range(20)])
    third = len(steps) // 3
    with Fleet(kafka, tmp_path, env=release_environment(2, tmp_path / "release")) as fleet:
        old = fleet.worker().ready()
        old.post(steps[:third])
        fleet.env = {}
        early = fleet.worker()
        assert early.exit_code() == 2
        assert "workers of another release are running" in early.output
        old.post(steps[third : 2 * third])
        old.report(steps=2 * third)

        old.stop()
        eventually(lambda: not any(map(fleet.members_of, ("score", "aggregate", "judge"))))
        new = fleet.worker().ready()
        new.post(steps[2 * third :])
        assert_same_rows(new.report(steps=len(steps), open=0, rejected=0), report_of(steps))
