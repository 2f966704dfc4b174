"""A rubric's reviews and a game of Werewolf on the pages, through `serve` and a Kafka worker."""

import json
import subprocess
from uuid import uuid4

import pytest

from gh_stream import evaluate
from tests.support.fake_judge import FakeJudge, said
from tests.support.fleet import Fleet
from tests.support.kafka import Kafka
from tests.support.pages import PHONE, SCRIPT, click, cut_off, shows, texts
from tests.support.serve import json_lines, serving_here
from tests.support.services import eventually, require_program

CAST = {"Ann": "seer", "Bo": "guard", "Cy": "werewolf", "Di": "villager", "Ed": "villager"}
CRITERIA = ["natural", "responsive", "consistent", "coherent_play", "expressive"]


def village(run_id, match_id):
    """The guard saves the seer, and the village finds the wolf on the second day."""
    where = {"game": "werewolf", "run_id": run_id, "match_id": match_id}
    seats = {name: {"agent": f"lab-{at}", "role": CAST[name]} for at, name in enumerate(CAST)}
    speech, vote, night = (
        {"record": "decision", "kind": kind, "day": 1} for kind in ("speech", "vote", "night")
    )
    moves = [
        *(speech | {"player": name, "text": "I doubt Ed, who is quiet."} for name in CAST),
        vote | {"player": "Di", "target": "Ann"},
        vote | {"player": "Bo", "target": "Ed"},
        {"record": "event", "name": "executed", "player": "Ed", "day": 1},
        night | {"player": "Bo", "action": "guard", "target": "Ann"},
        night | {"player": "Cy", "action": "attack", "target": "Ann"},
        vote | {"player": "Di", "target": "Cy", "day": 2, "invalid": True},
        vote | {"player": "Ann", "target": "Cy", "day": 2},
        {"record": "event", "name": "executed", "player": "Cy", "day": 2},
    ]
    records = [
        {"record": "roles", "players": [{"player": name} | own for name, own in seats.items()]},
        *(move | {"sequence": at} for at, move in enumerate(moves)),
        {"record": "match_end"},
    ]
    for name, own in seats.items():
        result = {"outcome": "loss" if name == "Cy" else "win", "terminated": True}
        records.append({"record": "episode_end", "episode_id": name} | own | result)
    return [record | where for record in records]


PLAYED = [*village("r1", "only"), *village("r1", "twice"), *village("r2", "twice")]


def ranks():
    """The order of the cast on each criterion, but for `natural`, which has the reverse."""
    places = {name: at for at, name in enumerate(CAST, 1)}
    reply = {name: {"reason": f"On {name}. {SCRIPT}", "ranks": places} for name in CRITERIA}
    reply["natural"]["ranks"] = {name: 6 - at for name, at in places.items()}
    return said(json.dumps(reply))


@pytest.fixture(scope="module")
def evaluators(kafka_servers, tmp_path_factory):
    folder, kafka = tmp_path_factory.mktemp("reviews"), Kafka(kafka_servers, f"p{uuid4().hex}")
    with FakeJudge(ranks()) as judge:
        config = {"judge": {"url": judge.url, "model": "m", "rubric": "werewolf", "budget": 0}}
        with Fleet(kafka, folder, config) as fleet:
            worker = fleet.worker()
            with serving_here(folder, config) as server:
                yield {"serve": reviewed(server), "worker": reviewed(worker.ready())}


def reviewed(evaluator):
    def has_all():
        rows = evaluator.get("/v1/report")["rows"]
        counts = [row["matches"] for row in rows if row["metric"] in ("review_score", "win_rate")]
        return counts == [3] * 20  # five agents, overall and in their one role

    evaluator.post(PLAYED)
    eventually(has_all)
    evaluator.wait()
    return evaluator


@pytest.fixture(params=["serve", "worker"])
def evaluator(request, evaluators):
    return evaluators[request.param]


def figure(evaluator, agent, metric):
    return f"{evaluator.url}/?game=werewolf&agent={agent}&horizon=decision&metric={metric}"


def test_from_the_cascade_to_the_reviews_and_from_a_criterion_to_its_matches(evaluator, page):
    page.goto(f"{evaluator.url}/?game=werewolf")
    shows(page, ".ranking thead", "review_score")
    assert {"speech_score", "vote_skill"} <= set(texts(page, ".ranking thead a"))
    assert page.locator("#cascade tr", has_text="Matches reviewed").inner_text().split()[-1] == "3"
    page.set_viewport_size(PHONE)
    click(page.get_by_role("link", name="Read the judge's work"))
    shows(page, "#reviews", f"On natural. {SCRIPT}")
    first = [row.split() for row in texts(page, "#reviews tbody tr:first-child")]
    assert first == [["lab-0", "Ann", "seer", "0.80", "0.00", "1.00", "1.00", "1.00", "1.00"]] * 3
    assert not cut_off(page)

    page.goto(figure(evaluator, "lab-1", "review_natural"))
    assert texts(page, "#matches .said") == ["lab-1 as Bo"] * 3
    assert texts(page, "#matches dd") == ["0.250"] * 3
    assert "responsive 0.75" in texts(page, "#matches")[0] and not cut_off(page)


def test_skill_and_invalid_moves_lead_to_their_own_decisions(evaluator, page):
    page.goto(figure(evaluator, "lab-3", "vote_skill"))
    assert texts(page, "#decisions .said") == ["vote Ann"] * 3
    page.goto(figure(evaluator, "lab-1", "night_skill"))
    assert texts(page, "#decisions .said") == ["guard Ann"] * 3
    page.goto(figure(evaluator, "lab-3", "invalid_move_rate"))
    assert texts(page, "#decisions .said") == ["vote Cy"] * 3

    page.set_viewport_size(PHONE)
    click(page.locator("#decisions a[href*='match_id=only']"))
    shows(page, "h1", "Match only: the village won")
    assert texts(page, "li.here > div > p") == ["Di villager lab-3 vote → Cy"]
    assert texts(page, ".transcript .chip.bad") == texts(page, "li.here .chip.bad") == ["invalid"]
    assert texts(page, ".happening")[1] == "Ann seer lab-0 was attacked, and saved by Bo"
    assert texts(page, ".review tbody th") == [f"lab-{at}" for at in range(5)]
    assert not cut_off(page)


def test_an_address_needs_a_run_only_where_two_have_that_match(evaluator, page):
    assert "the village won" in evaluator.request("/match?match_id=only").text
    assert evaluator.get("/v1/match?game=werewolf&match_id=only")["decisions"]
    assert "run_id=r2" in evaluator.request("/v1/match?match_id=twice").text
    missing = evaluator.request("/match?game=werewolf&run_id=r2&match_id=only")
    assert missing.status == 404 and "expired" not in missing.text

    page.goto(f"{evaluator.url}/match?game=werewolf&match_id=twice")
    click(page.get_by_role("link", name="run r2"))
    shows(page, ".hero .eyebrow", "R2")


def test_on_paper_the_ranking_has_speech_and_votes_and_closed_plays_are_left_out(page, tmp_path):
    (tmp_path / "log.jsonl").write_bytes(json_lines(PLAYED))
    (tmp_path / "a.html").write_text(evaluate(tmp_path / "log.jsonl").format("html"))
    page.goto((tmp_path / "a.html").as_uri())
    page.locator("details", has_text="Worst decisions").first.locator("summary").click()
    page.pdf(path=tmp_path / "a.pdf", format="A4")
    command = [require_program("pdftotext"), "-layout", tmp_path / "a.pdf", "-"]
    text = subprocess.check_output(command, text=True)
    titles = next(line for line in text.splitlines() if "Elo" in line and "match_score" in line)
    assert {"speech_score", "vote_skill", "night_skill", "vote_score"} <= set(titles.split())
    assert text.count("Worst decisions") == 1
