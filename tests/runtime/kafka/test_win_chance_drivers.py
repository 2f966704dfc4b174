"""`report`, `serve` and a worker agree on a logged win chance, with bodies out of order."""

import json
import random

import msgspec
import pytest

from gh_stream.analysis import Summarizer
from gh_stream.config import Config
from gh_stream.runtime.offline import run_stages
from gh_stream.scoring.catalog import Catalog
from tests.support.play import envelope, episode
from tests.support.races import races
from tests.support.serve import assert_same_rows, json_lines, serving_here
from tests.support.services import eventually


def bodies():
    """Each match as three bodies of steps, in any order."""
    rng, found = random.Random(0), {}
    for frame in races(0, 40, range(5, 9), ["win_chance"], steps=18, slip=1.5).frames:
        key, chances = frame.episode, frame.arrays()["win_chance"].tolist()
        flags = [None] * 4 + ["storm"] + [None] * 13
        steps = episode(
            key.match_id, True, frame.outcome, key.agent, win_chance=chances, event_flag=flags
        )
        found.setdefault(key.match_id, []).extend(rng.sample([steps[:6], steps[6:9], steps[9:]], 3))
    return found


def assert_as_in_a_report(evaluator):
    steps = [step for own in bodies().values() for body in own for step in body]
    steps.sort(key=lambda step: (int(step["match_id"]), step["agent"], step["step_id"]))
    report, results = run_stages([envelope(steps)], Config())
    assert {"win_chance_added", "blunder_rate", "conversion_rate"} <= {
        r.metric for r in report.rows
    }
    assert_same_rows(evaluator.report(steps=len(steps), open=0, late=0), report)
    analysis = Summarizer(Catalog(Config()), is_live=False).analysis(results, "default")

    def splits_agree():
        comparisons = evaluator.get("/v1/comparisons")["comparisons"]
        assert comparisons
        (served,) = comparisons
        own = analysis.compare(served["agent"], served["baseline"], None)[0]
        assert served["where"] == own.where != ""
        for name in "stretches", "events":
            wanted = json.loads(msgspec.json.encode(getattr(own, name)))
            assert served[name] == [
                each | {key: pytest.approx(each[key]) for key in ("difference", "ci")}
                for each in wanted
            ]
        return True

    eventually(splits_agree)


@pytest.mark.slow
def test_serve(tmp_path):
    with serving_here(tmp_path) as server:
        for own in bodies().values():
            for body in own:
                server.post(body)
        assert_as_in_a_report(server)


def test_a_worker(fleet, kafka):
    kafka.create("steps", 2)
    for partition in 0, 1:
        own = [body for match in list(bodies().values())[partition::2] for body in match]
        kafka.produce("steps", list(map(json_lines, own)), partition=partition)
    assert_as_in_a_report(fleet.worker().ready())
