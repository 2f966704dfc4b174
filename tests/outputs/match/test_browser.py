"""From a figure to the play behind it by clicks alone, in Chromium."""

import json
from uuid import uuid4

import msgspec
import pytest

from gh_stream import evaluate
from gh_stream.config import Config
from gh_stream.records.envelope import ENVELOPE
from gh_stream.sources import read_paths
from tests.support.fake_judge import FakeJudge, opinions, said
from tests.support.fleet import Fleet
from tests.support.kafka import Kafka
from tests.support.pages import PHONE, SCRIPT, click, cut_off
from tests.support.play import episode
from tests.support.serve import json_lines, serving_here
from tests.support.services import eventually
from tests.support.werewolf import SEER, VILLAGER, WOLF, Game

BLUNDER = "Qx<b>7"
SPEECH = "I have watched Wanda all day, and her vote makes no sense for a villager. " * 5 + SCRIPT


def duels(numbers):
    """It wins the first 40 games, and throws the others away at step 12."""
    steps = []
    for number in numbers:
        is_lost = number >= 40
        chances = [0.6] * 12 + [0.1 if is_lost else 0.8] * 13
        moves = [f"move {number}"] * 11 + [BLUNDER] + ["Kg1"] * 13
        outcome = "loss" if is_lost else "win"
        steps += episode(
            f"g&{number}", True, outcome, "tired", 1, win_chance=chances, action=moves,
            event_flag=[None] * 11 + ["capture"] + [None] * 13, reward=[0] * 25,
        )  # fmt: skip
    return [step | {"game": "duel", "run_id": "r/1"} for step in steps]


def village():
    game = Game()
    for number in range(30):
        game.say(SEER, f"Walt, why did you say {number} things about Gus? I checked Hugo.")
    game.say(VILLAGER, SPEECH).say(WOLF, "I trust May, so I will vote for Sana.")
    game.say(VILLAGER, SPEECH).vote(VILLAGER, SEER).die(SEER)
    return [json.loads(line) for line in map(msgspec.json.encode, game.records)]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "play.jsonl"
    path.write_bytes(json_lines([*duels(range(40, 80)), *village()]))
    return path


@pytest.fixture(scope="module")
def evaluators(kafka_servers, logs, tmp_path_factory):
    """`serve`, and a worker that only scores and so passes its reads on."""
    folder, kafka = tmp_path_factory.mktemp("evaluators"), Kafka(kafka_servers, f"p{uuid4().hex}")
    with FakeJudge(said(opinions(70).replace("why", "too hasty"))) as judge:
        config = {"judge": {"url": judge.url, "model": "m", "budget": 1, "audit": 1}}
        with Fleet(kafka, folder, config) as fleet, serving_here(folder, config) as server:
            workers = [fleet.worker("--role", "score")]
            workers.append(fleet.worker("--role", "aggregate", "--role", "judge"))
            workers[1].ready()
            both = {"serve": server, "worker": workers[0].ready()}
            for evaluator in both.values():
                evaluator.post(duels(range(40)))
                evaluator.report(steps=1000, open=0)  # partitions keep no order between them
                for envelope in read_paths([logs], "table", Config()):
                    evaluator.request("/v1/steps", ENVELOPE.encode(envelope)).json()
                evaluator.report(steps=2000, open=0)
                evaluator.wait()
            yield both


@pytest.fixture(params=["serve", "worker"])
def url(request, evaluators):
    return evaluators[request.param].url


def is_in_sight(page, locator):
    return 0 <= locator.bounding_box()["y"] < page.viewport_size["height"]


def test_from_a_drop_to_a_match_to_its_worst_step(url, page):
    page.set_viewport_size(PHONE)
    page.goto(f"{url}/?game=duel")
    click(page.get_by_role("link", name="The match where it began").first)
    assert "tired lost" in page.locator("h1").inner_text()
    assert "play.jsonl line" in page.locator(".origins").inner_text()
    click(page.locator(".worst a"))
    page.wait_for_url("**step=12#chosen")
    chosen = page.locator("tr.here")
    assert chosen.inner_text().split() == ["12", BLUNDER, "capture", "0", "60%", "-50%"]
    assert is_in_sight(page, chosen) and not cut_off(page)

    click(page.locator(".strip", has_text="step 20").first)
    page.wait_for_url("**step=20#chosen")
    assert chosen.inner_text().split()[:2] == ["20", "Kg1"]


def test_from_the_stretch_of_a_drop_to_those_steps_of_a_match(url, page):
    page.goto(f"{url}/?game=duel")
    click(page.locator(".plays a").first)
    page.wait_for_url("**counted=1#chosen")
    assert "tired lost" in page.locator("h1").inner_text()
    assert "the worst of steps" in page.locator(".worst").inner_text()
    assert page.locator("tr.here").inner_text().split()[:2] == ["12", BLUNDER]


def test_from_a_teams_worst_speech_to_its_place_in_the_transcript(url, page):
    page.goto(f"{url}/?game=werewolf")
    click(page.get_by_role("link", name="team-8").first)
    page.wait_for_url("**agent=team-8")
    click(page.locator("a[href*='agent=team-8'][href*='metric=speech_score']").first)
    click(page.locator("#decisions a[href^='match?']").first)
    chosen = page.locator("li.here")
    assert chosen.locator(".speech").inner_text() == SPEECH
    assert is_in_sight(page, chosen) and page.locator("body script").count() == 0
    assert "I trust May" in page.locator("li:has(+ li.here)").inner_text()
    assert "play.jsonl line 1001" in page.locator(".origins").inner_text()

    total, terms = chosen.locator(".sum").inner_text().split("=")
    products = (float(term.split()[0]) * float(term.split()[-1]) for term in terms.split("+"))
    assert sum(products) == pytest.approx(float(total), abs=0.02)
    click(chosen.get_by_role("link", name="repeats_self"))
    assert page.locator("li:has(:target) + li + li.here").count() == 1

    vote = page.locator(".transcript li", has_text="vote → Sana")
    eventually(lambda: page.reload() and "0.70 too hasty" in vote.inner_text())


@pytest.mark.parametrize(
    "query", ["game=duel&run_id=r/1&match_id=g%2641", "game=werewolf&match_id=m"]
)
def test_a_worker_gives_the_scores_that_serve_gives(evaluators, query):
    def scores(evaluator):
        found = evaluator.get(f"/v1/match?{query}")
        assert found.pop("truncated") is False
        counted = found.pop("counted_episodes")
        return counted, {name: sorted(map(json.dumps, items)) for name, items in found.items()}

    eventually(lambda: scores(evaluators["worker"]) == scores(evaluators["serve"]))
    assert evaluators["worker"].request("/v1/match?match_id=never").status == 404


def test_a_static_report_holds_every_match_that_it_links_to(logs, page, tmp_path):
    (tmp_path / "a.html").write_text(evaluate(logs).format("html"))
    page.goto((tmp_path / "a.html").as_uri())
    links, ids = (
        page.eval_on_selector_all(f"[{name}]", f"all => all.map(e => e.getAttribute('{name}'))")
        for name in ("href", "id")
    )
    assert len(set(ids)) == len(ids) and not [link for link in links if link.startswith("match?")]
    assert {link[1:] for link in links if link.startswith("#match-")} <= set(ids)
    shown = page.locator(".match-view:visible")
    assert shown.count() == 0

    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    click(page.get_by_role("link", name="g&79").first)
    assert shown.locator("h1").inner_text() == "Match g&79: tired lost"
    click(shown.locator(".worst a"))
    assert BLUNDER in page.locator("tr:has(:target)").inner_text()
    click(page.locator(".decision", has_text="I have watched").locator("a[href^='#']").first)
    assert shown.locator("li:has(:target) .speech").inner_text() == SPEECH
    page.set_viewport_size(PHONE)
    assert not cut_off(page)
