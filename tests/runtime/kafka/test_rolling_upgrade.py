"""Version 1's workers are replaced one at a time, as Kubernetes does it, while steps come in."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.fleet import Fleet
from tests.support.play import interleave, random_episode, report_of
from tests.support.release import release_environment
from tests.support.serve import assert_same_rows
from tests.support.services import eventually

BODY_STEPS = 20


def test_nothing_is_lost_and_no_worker_exits(kafka, tmp_path):
    rng = random.Random(0)
    episodes = [random_episode(rng, n, rng.choice([30, 700])) for n in range(30)]
    # Version 1 has no rank, and reads a wayward clock in another way.
    steps = [
        {k: v for k, v in step.items() if k not in ("rank", "timestamp")}
        for step in interleave(rng, episodes)
    ]
    behind_the_service, upgraded = [], []

    def send():
        """As a Recorder does: in order, and again until a worker has taken it."""
        start = 0
        while start < len(steps):
            body = steps[start : start + BODY_STEPS * (50 if upgraded else 1)]
            eventually(lambda body=body: rng.choice(behind_the_service).post(body), seconds=120)
            start += len(body)
            time.sleep(0.2)
        return bool(upgraded)

    old_code = release_environment(1, tmp_path / "release")
    with Fleet(kafka, tmp_path, env=old_code) as fleet, ThreadPoolExecutor(1) as sender:
        old_workers = [fleet.worker(), fleet.worker()]
        behind_the_service += [each.ready() for each in old_workers]
        sending = sender.submit(send)
        fleet.env = {}
        for old in old_workers:
            behind_the_service.append(new := fleet.worker().ready())
            assert "Waiting until the workers of another release have stopped" in new.output
            eventually(lambda new=new: new.get("/v1/report")["input"]["steps"])
            behind_the_service.remove(old)
            old.stop()
        upgraded.append(True)
        assert sending.result(), "the steps ran out before the upgrade was over"
        for new in behind_the_service:
            assert_same_rows(new.report(steps=len(steps), open=0, rejected=0), report_of(steps))
