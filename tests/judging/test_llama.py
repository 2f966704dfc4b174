"""Every tier on a real llama.cpp server. This proves the protocol, not the model's judgement."""

import asyncio
import os
from pathlib import Path
from statistics import median
from urllib.request import urlopen

import openai
import pytest

from gh_stream.config.llm_judge import API_KEY_VARIABLE, JudgeConfig
from gh_stream.errors import ConfigError
from gh_stream.judging.client import CallError, Client
from gh_stream.judging.completion import request_body
from gh_stream.judging.failures import Trouble, classify
from gh_stream.judging.finished_logs import judge_all
from gh_stream.judging.prompt import build_prompt
from scripts.kafka import free_port
from tests.support.fake_judge import review
from tests.support.services import ROOT, eventually, running, unavailable
from tests.support.werewolf import JUDGE_ALL, SEER, WOLF_2, Game

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
KEY = "the-test-servers-key"
# conda-forge's build writes slowly, so the model is nudged to be brief: it
# favours the tokens of compact JSON with empty remarks.
BREVITY = {'","': 30, '":"': 25, '{"': 25, '":': 20, '"}': 20, ',"': 20, "],": 20}
SAMPLING = {"temperature": 0, "logit_bias": list(BREVITY.items())}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if not (CACHE / "gh-stream/llama/distilgpt2.gguf").exists():
        unavailable("llama.cpp is not installed: run scripts/llama.sh")
    port = free_port()
    log = tmp_path_factory.mktemp("llama") / "server.log"
    environment = os.environ | {"LLAMA_API_KEY": KEY}
    with running([ROOT / "scripts/llama.sh", "serve", port], log, env=environment):
        eventually(lambda: urlopen(f"http://127.0.0.1:{port}/health").read())
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture
def configure(url, tmp_path, monkeypatch):
    monkeypatch.setenv(API_KEY_VARIABLE, KEY)
    return lambda **settings: JudgeConfig(
        url=url,
        model="distilgpt2",
        cache=str(tmp_path / "verdicts.sqlite"),
        concurrency=1,
        timeout_seconds=240,
        extra_body=SAMPLING,
        **settings,
    )


def test_the_converted_model_still_knows_things(url):
    asked = {"prompt": "January, February, March,", "temperature": 0, "max_tokens": 3}
    with openai.OpenAI(base_url=url, api_key=KEY) as client:
        reply = client.post("/completions", body=asked, cast_to=object)
    assert reply["choices"][0]["text"] == " April, May"


def test_both_tiers_give_scores(configure):
    [verdict] = judge_all([review(panel=True)], configure())

    assert [(answer.tier, answer.failure) for answer in verdict.answers] == [
        ("light", ""),
        *[("panel", "")] * 3,
    ]
    for answer in verdict.answers:
        assert [each.expert for each in answer.opinions] == ["strategy", "logic", "persuasion"]
    assert 0 <= verdict.light_score <= 1
    assert verdict.panel_score == median(answer.score for answer in verdict.answers[1:])


def test_a_whole_match_is_ranked(configure):
    settings = {"budget": 0, "rubric": {"clear": "Does the player speak clearly?"}}
    game = Game().say(SEER, "I found Walt to be a wolf.").say(WOLF_2, "Banana.")
    [asked] = game.output({"judge": JUDGE_ALL["judge"] | settings}).reviews
    [judgement] = judge_all([asked], configure())

    assert [(answer.tier, answer.failure) for answer in judgement.answers] == [("match", "")]
    assert sum(player.scores["clear"] for player in judgement.ranks) == 1


def test_the_refusal_of_a_long_prompt_is_recognised(configure):
    prompt = build_prompt(review(public_record=["Bo: 私は占い師です。"] * 1000), 20_000)

    async def ask():
        client = Client(configure())
        try:
            await client.complete(request_body("distilgpt2", prompt, "text", {}))
        finally:
            await client.close()

    with pytest.raises(CallError) as refusal:
        asyncio.run(ask())
    assert classify(refusal.value) is Trouble.LENGTH


def test_a_wrong_key_is_an_error(configure, monkeypatch):
    monkeypatch.setenv(API_KEY_VARIABLE, "some-other-key")
    with pytest.raises(ConfigError, match="HTTP 401"):
        judge_all([review()], configure())
