"""One figure for one selection, in no more than a screen, with a word on what is left out."""

import random
import re

import pytest

import gh_stream
from gh_stream.runtime.http import Endpoint
from tests.support.pages import click, ranked, shows, texts, wins
from tests.support.serve import games, json_lines, serving_here
from tests.support.services import eventually


def results(agent, won, first=0, **fields):
    return [
        {"match_id": f"{agent}-{at}", "agent": agent, "outcome": "win" if each else "loss"} | fields
        for at, each in enumerate(won, first)
    ]


@pytest.fixture(scope="module")
def crowd():
    return [row for at in range(120) for row in results(f"bot{at}", wins(at / 130, 12, seed=at))]


def test_a_report_of_many_agents_fits_a_screen_and_says_how_to_get_the_rest(crowd, tmp_path):
    (tmp_path / "crowd.jsonl").write_bytes(json_lines(crowd))
    found = gh_stream.evaluate(tmp_path / "crowd.jsonl")
    text = found.format("table")
    assert len(text.splitlines()) < 70
    assert "And 110 more agents." in text
    assert "The rows of 118 more agents are left out: use --where agent=NAME" in text
    assert len(found.format("csv").splitlines()) == 1 + 2 * 120

    html = found.format("html")
    assert html.count('class="agent-part"') == 20
    assert set(re.findall('href="#([^"]+)"', html)) <= set(re.findall(' id="([^"]+)"', html))
    alone = gh_stream.evaluate(tmp_path / "crowd.jsonl", where={"agent": "bot65"})
    assert alone.format("table").startswith("default: bot65: match_score 0.500")


def test_the_ranking_is_cut_and_keeps_its_search_and_a_keyboard_can_pass_it(page, crowd, tmp_path):
    with serving_here(tmp_path) as evaluator:
        evaluator.post(crowd)
        evaluator.wait()
        page.goto(evaluator.url)
        shows(page, ".ranking", "more agents: find one by its name")
        assert 50 <= len(ranked(page)) <= 52
        shows(page, ".contents", "Verdicts")
        reached = []
        for _ in range(8):
            page.keyboard.press("Tab")
            reached.append(page.evaluate("document.activeElement.innerText"))
        assert "Verdicts" in reached

        page.fill("#search", "bot11")
        eventually(lambda: len(ranked(page)) == 11)
        click(page.locator(".ranking thead a").first)
        eventually(lambda: "sort=" in page.url and len(ranked(page)) == 11)
        assert page.input_value("#search") == "bot11"


def test_the_headline_the_ranking_and_the_card_have_one_figure(page, tmp_path):
    with serving_here(tmp_path, {"rolling_matches": 100}) as evaluator:
        evaluator.post(games("a", wins(0.7, 100)) + games("b", wins(0.3, 100)))
        evaluator.post(games("a", wins(0.76, 100, seed=1), first=100))
        evaluator.report(episodes=300)
        page.goto(evaluator.url)
        shows(page, "#lead", "in like matches: a 0.730")
        in_ranking = texts(page, ".ranking tr[data-key=a] td.number")[0]
        assert in_ranking.startswith("0.760")
        assert texts(page, "article[id$=match_score] tr[data-key=a] .mean") == ["0.760"]


def test_a_login_in_the_address_does_not_stop_the_page(browser, tmp_path):
    with serving_here(tmp_path, endpoint=Endpoint(port=0, token="s3cret")) as evaluator:

        def post(records):
            login = {"Authorization": "Bearer s3cret"}
            assert evaluator.request("/v1/steps", json_lines(records), login).status < 300

        page = browser.new_page()
        post(games("a", wins(0.5, 20)))
        page.goto(evaluator.url.replace("//", "//me:s3cret@"))
        shows(page, "h1", "over 20 matches")
        post(games("a", wins(0.5, 20), first=20))
        shows(page, "h1", "over 40 matches")
        page.close()


def test_names_that_read_from_right_to_left_keep_their_places(page, tmp_path):
    with serving_here(tmp_path) as evaluator:
        evaluator.post(games("אלף", wins(0.9, 100)) + games("בית", wins(0.1, 100)))
        page.goto(evaluator.url)
        shows(page, "#lead", "אלף 0.900, בית 0.100")
        lefts = "[...document.querySelectorAll('.reason bdi')].map(each => each.offsetLeft)"
        first, second = page.evaluate(lefts)[:2]
        assert first < second


def test_an_agents_page_has_its_weak_slice_and_an_empty_range_says_so(page, tmp_path):
    config = {"slices": ["map"], "rolling_matches": 100}
    rows = results("a", wins(0.1, 150), labels={"map": "ice"})
    rows += results("a", wins(0.8, 300), first=150, labels={"map": "dust"})
    random.Random(0).shuffle(rows)
    rows += results("a", wins(0.8, 100), first=450, labels={"map": "dust"})
    with serving_here(tmp_path, config) as evaluator:
        evaluator.post(rows)
        evaluator.report(episodes=550)
        page.goto(f"{evaluator.url}/?agent=a&range=10m")
        shows(page, "#lead", "a is weak on map=ice")

    with serving_here(tmp_path / "old") as evaluator:
        for day, share in enumerate((0.9, 0.5)):
            time = 1.7e9 + day * 86_400
            evaluator.post(games("a", wins(share, 50), first=50 * day, timestamp=time))
            evaluator.report(episodes=50 * (day + 1))
        page.goto(evaluator.url)
        eventually(lambda: texts(page, "article .chart"))
        page.goto(f"{evaluator.url}/?range=1h")
        shows(page, "article", "too little was played in the last 1h")
