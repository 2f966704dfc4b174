"""The live page in front of Kafka workers, and beside a judge that fails."""

import time
from urllib.request import urlopen

import msgspec
import pytest

from scripts.kafka import free_port
from tests.judging.test_llama import CACHE, SAMPLING
from tests.support.browsers import chromium, watched_page
from tests.support.fake_judge import FakeJudge, opinions, said, status
from tests.support.fleet import Fleet
from tests.support.pages import HISTORY, PHONE, SCRIPT, cut_off, play, shows, texts, wins
from tests.support.serve import games, serving_here
from tests.support.services import ROOT, eventually, running, unavailable
from tests.support.werewolf import GUARD, SEER, VILLAGER, WITCH, Game


def test_on_kafka_any_worker_shows_the_page_and_history_moves_on(kafka, page, tmp_path):
    with Fleet(kafka, tmp_path) as fleet:
        front, first = fleet.worker("--role", "score"), fleet.worker("--role", "aggregate")
        first.ready()
        play(front.ready(), 0.9, 0.9, 0.1)
        before = [front.resting_on(300, path) for path in (HISTORY, "/v1/timeline")]
        front.request("/v1/steps", b"no json\n")  # with this, the aggregator stores them both
        page.goto(front.url)
        shows(page, "#timeline", "drop")
        shows(page, ".incident", f"--kafka {kafka.servers} --topic-prefix {kafka.prefix}")
        first.stop()
        shows(page, "#unreachable", "does not answer")

        fleet.worker("--role", "aggregate").ready()
        page.locator("#unreachable").wait_for(state="hidden")
        assert [front.resting_on(300, path) for path in (HISTORY, "/v1/timeline")] == before
        eventually(lambda: len(texts(page, ".chart .mark.bad")) == 1)
        shows(page, ".incident", "Rejected, last at")


def test_on_kafka_history_that_is_days_old_has_the_times_of_its_steps(kafka, page, tmp_path):
    times = [round(time.time()) - days * 86_400 for days in (5, 4, 3)]
    with Fleet(kafka, tmp_path) as fleet:
        worker = fleet.worker().ready()
        for day, share in enumerate((0.9, 0.5, 0.1)):
            worker.post(games("a", wins(share, 50), first=50 * day, timestamp=times[day]))
            worker.report(episodes=50 * (day + 1))
        points = worker.get(HISTORY)["points"]
        means = {round(point["time"]): point["mean"] for point in points}
        assert means == pytest.approx(dict(zip(times, (0.9, 0.7, 0.5), strict=True)))

        page.set_viewport_size(PHONE)
        page.goto(f"{worker.url}/?range=7d")
        eventually(lambda: texts(page, "article .chart"))
        assert cut_off(page) == []
        page.goto(f"{worker.url}/?range=1d")
        shows(page, "article", "too little was played in the last 1d")


@pytest.fixture
def page():
    """For one test only, as Kafka's fixture needs this thread's event loop."""
    with chromium() as browser, watched_page(browser) as page:
        yield page


def votes(match):
    game = Game(match)
    game.vote(VILLAGER, SEER).vote(SEER, VILLAGER).vote(GUARD, WITCH)
    return msgspec.to_builtins(game.records)


def judging(url, folder, **settings):
    """Every decision goes to the light judge."""
    shares = {"budget": 1, "audit": 1, "panel_budget": 0}
    return {"judge": {"url": url, "model": "m", "cache": f"{folder}/cache", **shares, **settings}}


def test_a_refusing_judge_is_named_and_its_answers_are_found_from_the_cascade(page, tmp_path):
    with FakeJudge(status(401, "bad key")) as judge:
        config = judging(judge.url, tmp_path)
        with serving_here(tmp_path, config) as evaluator:
            evaluator.post(votes("first"))
            page.goto(evaluator.url)
            shows(page, "#notices", "401")
            assert texts(page, ".status") == ["the judge is failing"]

        judge.default = said(opinions(70).replace("why", SCRIPT))
        with serving_here(tmp_path, config) as evaluator:
            page.goto(evaluator.url)
            page.locator("#cascade").get_by_text("Read the judge's work").click()
            shows(page, "#judged .answer", f"0.70 {SCRIPT}")
            assert "judge" not in texts(page, ".status")[0] and texts(page, "#notices") == [""]


def test_a_real_judge_that_goes_down_shows_on_the_page(page, tmp_path):
    if not (CACHE / "gh-stream/llama/distilgpt2.gguf").exists():
        unavailable("llama.cpp is not installed: run scripts/llama.sh")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    settings = {"concurrency": 1, "timeout_seconds": 240, "extra_body": SAMPLING}
    with running([ROOT / "scripts/llama.sh", "serve", port], tmp_path / "llama.log") as llama:
        eventually(lambda: urlopen(f"{url}/health").read())
        with serving_here(tmp_path, judging(f"{url}/v1", tmp_path, **settings)) as evaluator:
            evaluator.post(votes("first"))
            eventually(lambda: "processing task" in (tmp_path / "llama.log").read_text())
            page.goto(evaluator.url)
            shows(page, "#cascade", "rules and judge")
            assert texts(page, "#notices") == [""]

            llama.kill()
            evaluator.post(votes("second"))
            shows(page, "#notices", f"127.0.0.1:{port}")
            assert "the judge is failing" in texts(page, ".status")[0]
