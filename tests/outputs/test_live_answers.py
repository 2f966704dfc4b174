"""What the live page says of ordinary play, in Chromium."""

import random
import re
from itertools import pairwise
from urllib.parse import urlencode

import pytest

from tests.support.pages import PHONE, SCRIPT, click, cut_off, duels, ranked, shows, wins
from tests.support.serve import games, serving_here
from tests.support.services import eventually, public_data, run_cli

RUNGS = [f"ckpt-{n:02}" for n in range(1, 13)]


def ladder():
    """Each wins 70% against the one before, but for the sixth, which wins 10%."""
    for old, new in pairwise(RUNGS):
        for m, won in enumerate(wins(0.1 if new == "ckpt-06" else 0.7, 60)):
            yield from duels("ladder", *((new, old) if won else (old, new)), 1, first=m)


def collapse():
    rng = random.Random(0)
    for stage, (level, matches) in enumerate([(30, 60), (100, 45), (500, 12), (9, 100)]):
        for step in games(f"ckpt-{stage}", [0] * matches, game="collapse"):
            yield step | {"reward": rng.gauss(level, 1), "outcome": None}


def training():
    """It learns until step 20,000 and collapses at 30,000. On the map `ice` it is always weak."""
    rng = random.Random(0)
    for at, step in enumerate(games("ppo", [0] * 400, game="training")):
        level, place = min(at, 200) if at < 300 else 20, ("ice", "sand")[at % 2]
        facts = {"training_step": 100 * at, "labels": {"map": place}, "outcome": None}
        yield step | facts | {"reward": rng.gauss(level - 15 * (place == "ice"), 3)}


@pytest.fixture(scope="module")
def evaluator(tmp_path_factory):
    with serving_here(tmp_path_factory.mktemp("pages"), {"slices": ["map"]}) as evaluator:
        prod = games("prod", wins(0.8, 600) + wins(0.2, 200), game="fallen", opponent="bot")
        rival = games("rival", wins(0.5, 800), game="fallen", opponent="bot")
        hung = {"game": "open", "agent": "other", "match_id": "hung", "step_id": 0, "reward": 0}
        evaluator.post(duels("a&b #1", SCRIPT, "x" * 256, 60))
        in_turns = [step for pair in zip(prod, rival, strict=True) for step in pair]
        evaluator.post([*in_turns, *ladder(), *collapse(), hung, *duels("open", "B", "A", 60)])
        evaluator.post([s for n in range(50) for s in duels("crowd", f"w{n}", f"l{n}", 1)])
        evaluator.post(training())
        evaluator.wait()
        yield evaluator


def visit(page, evaluator, **query):
    page.goto(f"{evaluator.url}/?{urlencode(query)}")


def test_names_are_text_and_a_number_leads_to_its_plays(page, evaluator):
    page.set_viewport_size(PHONE)
    visit(page, evaluator, game="a&b #1")
    shows(page, "h1", f"{SCRIPT} is ahead of {'x' * 256}")
    assert "Decided" in page.locator(".lead").first.inner_text()
    assert cut_off(page) == []

    click(page.locator(".lead a.mean").nth(1))
    assert page.locator("#row .crumbs").inner_text() == f"a&b #1 / {'x' * 256}"
    assert "60 episodes in 60 matches" in page.locator("#row").inner_text()
    assert "7 to 8" in page.locator("#windows tbody tr").first.inner_text()
    assert page.locator("body script").count() == 0
    assert cut_off(page) == []


def test_a_leader_that_fell_is_second_and_its_drop_leads_to_the_match(page, evaluator):
    visit(page, evaluator, game="fallen")
    shows(page, "h1", "rival is ahead of prod")
    assert ranked(page) == ["rival", "prod"]
    alert = page.locator(".notice.bad")
    assert " UTC" in alert.inner_text()
    click(alert.get_by_text("The figure"))
    by_match = page.locator(".card", has_text="Match by match")
    assert by_match.locator(".mark.bad").count() == 1
    click(page.locator(".notice.bad").get_by_text("The match where it began"))
    assert abs(int(re.search(r"prod-(\d+)", page.locator("h1").inner_text())[1]) - 600) < 10


def test_an_open_match_holds_up_no_verdict(page, evaluator):
    visit(page, evaluator, game="open")
    shows(page, "h1", "B is ahead of A")


def test_a_collapse_is_the_headline(page, evaluator):
    visit(page, evaluator, game="collapse")
    shows(page, "h1", "ckpt-3 got worse")
    before, after = page.locator("h1").inner_text().split(" from ")[1].split(" with ckpt-2 to ")
    assert (float(before), float(after)) == pytest.approx((500, 9), abs=1)


def test_a_learning_curve_marks_its_collapse_and_an_agent_has_its_slices(page, evaluator):
    page.set_viewport_size(PHONE)
    visit(page, evaluator, game="training")
    shows(page, "h1", "collapsed")
    curve = page.locator(".training .card").first
    collapse, best = (curve.locator(f".mark.{tone} line") for tone in ("bad", "good"))
    assert float(collapse.get_attribute("x1")[:-1]) == pytest.approx(76, abs=4)
    assert 45 < float(best.get_attribute("x1")[:-1]) < 76
    visit(page, evaluator, game="training", agent="ppo")
    assert page.locator("#slices td.name").all_inner_texts() == ["ice", "sand"]
    assert cut_off(page) == []


def test_a_ladder_is_in_order_with_its_newest_verdict_and_its_regression_first(page, evaluator):
    page.set_viewport_size(PHONE)
    visit(page, evaluator, game="ladder")
    # Elo is 147 a rung, and -382 for the sixth: 0, 147, ..., 588, 206, 353, ..., 1088.
    order = [RUNGS[n - 1] for n in (12, 11, 10, 9, 5, 8, 4, 7, 3, 6, 2, 1)]
    eventually(lambda: ranked(page)[:3] == order[:3] and ranked(page)[-3:] == order[-3:])
    assert all(page.locator(".ranking tbody td:nth-of-type(3) .mean").all_inner_texts())
    verdicts = page.locator(".verdicts .who").all_inner_texts()
    assert verdicts[:2] == ["ckpt-12 against ckpt-11", "ckpt-06 against ckpt-05"]
    assert cut_off(page) == []

    click(page.locator(".ranking").get_by_text("ckpt-03"))
    assert sorted(page.locator(".matchups tbody th").all_inner_texts()) == ["ckpt-02", "ckpt-04"]
    assert cut_off(page) == []


def test_a_card_gives_the_true_place_of_the_chosen_agent(page, evaluator):
    visit(page, evaluator, game="crowd", agent="l42")
    card = page.locator(".cards .card", has_text="match_score")
    shows(page, ".cards .card", "5 of 100 agents")
    assert int(card.locator(".chosen .place").inner_text()) > 50


def test_a_run_that_was_sent_is_named_by_its_file(page, evaluator, tmp_path):
    (tmp_path / "monday.csv").write_text("episode_id,step_id,reward\n1,0,5\n2,0,7\n")
    run_cli("send", tmp_path / "monday.csv", "--game", "sent", "--to", evaluator.url)
    visit(page, evaluator, game="sent", agent="default", horizon="long", metric="episode_return")
    shows(page, "#windows [data-title=run]", "monday.csv")


def test_37_teams_are_ranked_on_any_metric_and_can_be_searched(page, tmp_path):
    with serving_here(tmp_path) as evaluator:
        run_cli("send", public_data("aiwolf"), "--source", "aiwolf", "--to", evaluator.url)
        eventually(lambda: evaluator.report(episodes=452), 200)  # speeches are slow to score
        evaluator.wait()
        rows = [row for row in evaluator.report(episodes=452)["rows"] if "role" not in row]
        page.goto(evaluator.url)
        for metric in ("vote_score", "match_score", "speech_score"):
            click(page.locator(".ranking thead").get_by_text(metric, exact=True))
            shows(page, ".ranking .heading", f"37 agents by {metric}")
            means = {row["agent"]: row["mean"] for row in rows if row["metric"] == metric}
            order = ranked(page)
            assert [means[agent] for agent in order] == sorted(means.values(), reverse=True)
        card = page.locator(".cards .card", has_text="speech_score")
        assert card.locator("tbody th").all_inner_texts() == order[:5]
        assert "too few" not in page.locator(".cards .card", has_text="match_score").inner_text()

        page.get_by_label("Find an agent").press_sequentially("gptA")
        eventually(lambda: ranked(page) == ["GPTaku"])
        assert page.locator(".ranking tbody .place").inner_text() == str(order.index("GPTaku") + 1)
        page.set_viewport_size(PHONE)
        assert cut_off(page) == []
