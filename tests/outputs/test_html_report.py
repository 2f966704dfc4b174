"""The HTML report, in Chromium."""

import random
import subprocess

import msgspec
import pytest

from tests.support.fading import reflex_steps
from tests.support.pages import PHONE, SCRIPT, click, cut_off, ranked
from tests.support.serve import json_lines
from tests.support.services import public_data, require_program, run_cli
from tests.support.werewolf import SEER, VILLAGER, Game

DEAD_LINKS = """[...document.links].map(link => link.getAttribute("href"))
    .filter(address => !document.getElementById(address.slice(1)))"""


def report_of(folder, *arguments):
    (folder / "report.html").write_text(run_cli("report", *arguments, "--format", "html").stdout)
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def reflexes(tmp_path_factory):
    rng, folder = random.Random(0), tmp_path_factory.mktemp("report")
    agents = [(SCRIPT, 120), ("steady", None)] * 12
    steps = [s for m, (name, tires) in enumerate(agents) for s in reflex_steps(rng, name, m, tires)]
    (folder / "monday.jsonl").write_bytes(json_lines(steps))
    return report_of(folder, folder / "monday.jsonl")


def test_the_report_is_one_styled_file_with_names_as_text(page, reflexes):
    page.goto(reflexes)
    assert page.locator(".finding").first.inner_text().startswith(f"{SCRIPT} fades")
    steady, fader = (
        page.locator(".agent-part", has=page.locator("h2", has_text=name))
        for name in ("steady", SCRIPT)
    )
    assert fader.locator(".chip.bad").count() and not steady.locator(".chip.bad").count()
    card = fader.locator(".card", has_text="action_delay").first
    delay = card.locator(".chart .line").get_attribute("d")
    heights = [float(point.split()[1]) for point in delay[1:].split("L")]
    assert heights[0] > heights[-1] + 30  # the delay grows, and a plot's y runs downwards
    assert card.locator(".y-label").first.inner_text() == "steps"
    assert page.evaluate(DEAD_LINKS) == []
    assert page.locator("script, link[rel=stylesheet], img").count() == 0
    for size in ({"width": 1280, "height": 800}, PHONE):
        page.set_viewport_size(size)
        assert cut_off(page) == []
    for scheme, colour in (("light", "rgb(246, 247, 249)"), ("dark", "rgb(15, 18, 22)")):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == colour


def test_print_has_the_closed_sections_and_no_empty_pages(page, reflexes, tmp_path):
    page.goto(reflexes)
    closed = page.locator(".agent-part details:not([open])", has_text="The curve's figures").count()
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    command = [require_program("pdftotext"), "-layout", tmp_path / "report.pdf", "-"]
    text = subprocess.check_output(command, text=True)
    assert text.count("windows from step") >= closed > 0  # a head repeats on a new sheet
    sheets = text.split("\f")[:-2]
    assert min(sum(map(bool, sheet.splitlines())) for sheet in sheets) > 15


def test_a_contest_is_ranked_at_the_top_and_each_team_has_its_scores(page, tmp_path):
    page.goto(report_of(tmp_path, public_data("aiwolf"), "--source", "aiwolf"))
    assert page.locator("header").inner_text().count("60 matches of 37 agents") == 1
    assert page.locator(".ranking").bounding_box()["y"] < 700
    assert page.locator(".agent-part h2").all_inner_texts() == ranked(page)
    assert page.locator(".cards h3", has_text="win_rate").count() == 0
    assert "`" not in page.locator("#warnings").inner_text()

    assert "pools languages" in page.locator("#warnings").inner_text()
    assert page.evaluate(DEAD_LINKS) == []

    click(page.locator(".ranking").get_by_text("GPTaku"))
    scores = page.locator(":target .score").all_inner_texts()
    assert scores[0].startswith("0.714 (0.359 to 0.918) · 7 episodes in 7 matches")  # 5 wins
    assert "window" not in " ".join(scores) and "decisions" in scores[1]
    page.set_viewport_size(PHONE)
    assert cut_off(page) == []


def test_a_judge_that_gave_no_answers_is_the_first_thing_said(page, tmp_path):
    records = msgspec.to_builtins(Game().vote(VILLAGER, SEER).records)
    (tmp_path / "log.jsonl").write_bytes(json_lines(records))
    (tmp_path / "config.yaml").write_text("judge: {model: m, budget: 1, audit: 1}")
    (tmp_path / "replies.jsonl").touch()
    options = "--config", tmp_path / "config.yaml", "--judge-replies", tmp_path / "replies.jsonl"
    page.goto(report_of(tmp_path, tmp_path / "log.jsonl", *options))
    assert "has no answer to" in page.locator("main > .notice").first.inner_text()
