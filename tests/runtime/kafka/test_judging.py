import pytest

from tests.support.fake_judge import HANG, FakeJudge, scored
from tests.support.prometheus import samples
from tests.support.services import eventually

ROLES = {"Ann": "villager", "Bo": "villager", "Cy": "werewolf", "Di": "seer", "Ed": "villager"}


def vote(match, target):
    """A match in which Ann makes the only decision. For a fellow villager, it is ambiguous."""
    where = {"game": "werewolf", "match_id": str(match)}
    players = [{"player": player, "role": role} for player, role in ROLES.items()]
    decision = {"sequence": 0, "kind": "vote", "player": "Ann", "target": target, "day": 1}
    return [
        {"record": "roles", "players": players, **where},
        {"record": "decision", "reasoning": f"My hunch number {match}.", **decision, **where},
        {"record": "match_end", **where},
    ]


def figures(worker, **counts):
    def with_counts():
        report = worker.get("/v1/report")
        assert {name: report["cascade"][name] for name in counts} == counts
        (score,) = (
            row["mean"]
            for row in report["rows"]
            if "role" not in row and row["metric"] == "vote_score"
        )
        return score

    return eventually(with_counts)


@pytest.fixture
def server(fleet):
    with FakeJudge(default=scored(90)) as server:
        judge = {"url": server.url, "model": "m", "budget": 1, "panel_budget": 0, "concurrency": 2}
        fleet.configure({"judge": judge | {"audit": 0}})
        yield server


def test_a_verdict_changes_the_published_score(fleet, server):
    server.default = HANG
    worker = fleet.worker().ready()
    worker.post(vote(0, "Bo"))
    assert figures(worker, decisions=1, ambiguous=1, light=0) < 0.6
    eventually(lambda: server.hanging)
    assert "Bo" in server.requests[0].prompt
    server.default = scored(90)
    server.release()
    assert figures(worker, light=1) == pytest.approx(0.9)
    assert samples(worker.metrics(), "gh_stream_score", metric="vote_score") == [pytest.approx(0.9)]

    worker.post(vote(1, "Cy"))  # a vote for the wolf is not ambiguous
    figures(worker, decisions=2, ambiguous=1, light=1, queued=0)
    assert all("number 0" in request.prompt for request in server.requests)


def test_every_review_is_judged_once_through_an_outage_and_kills(fleet, kafka, server):
    kafka.create("reviews")
    server.down()
    worker = fleet.worker("--role", "score", "--role", "aggregate")
    judge = fleet.worker("--role", "judge")
    worker.ready().post([record for match in range(20) for record in vote(match, "Bo")])
    rule_score = figures(worker, decisions=20, queued=20)
    eventually(lambda: "no connection" in worker.get("/v1/report")["cascade"]["trouble"])

    server.default = HANG
    server.up()
    eventually(lambda: server.hanging == 2)
    server.down()  # the server dies in mid-call
    worker.post([record for match in range(20, 40) for record in vote(match, "Bo")])
    assert figures(worker, decisions=40, queued=40) == pytest.approx(rule_score)

    server.script(HANG)
    server.default = scored(90)
    server.up()
    figures(worker, light=39, trouble="")
    eventually(lambda: samples(judge.metrics(), "gh_stream_lag_messages")[0] >= 39)
    assert fleet.committed("judge", "reviews") <= 1  # the one that hangs is the first or second
    judge.kill()  # and now the worker does

    fleet.worker("--role", "judge")
    eventually(lambda: fleet.committed("judge", "reviews") == 40)
    assert figures(worker, light=40, queued=0, failed=0) == pytest.approx(0.9)
