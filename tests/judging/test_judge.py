import asyncio
import logging
import time
from email.utils import formatdate
from itertools import pairwise
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry

from gh_stream.config.llm_judge import API_KEY_VARIABLE
from gh_stream.errors import ConfigError
from gh_stream.judging.judge import Judge
from tests.support.fake_judge import HANG, Reply, opinions, review, said, scored, status
from tests.support.services import eventually

KEY = "sk-judge-0123456789"
LONG_RECORD = [f"speech number {number}" for number in range(1_000)]


def verdicts(config, *reviews, registry=None, meanwhile=lambda: None):
    """`meanwhile` runs in a thread, while the verdicts are awaited."""

    async def run():
        async with Judge(config, None, registry) as judge, asyncio.timeout(60):
            waiting = map(judge.verdict, reviews)
            return (await asyncio.gather(asyncio.to_thread(meanwhile), *waiting))[1:]

    return asyncio.run(run())


def calls(registry, result, tier="light"):
    labels = {"tier": tier, "result": result}
    return registry.get_sample_value("gh_stream_judge_calls_total", labels)


def test_tier_two_is_one_strict_call_and_the_mean_of_three_experts(server, configure):
    server.default = scored(90, 60, 30)
    registry = CollectorRegistry()
    [verdict] = verdicts(configure(extra_body={"temperature": 0.2}), review(), registry=registry)

    [request] = server.requests
    asked = request.body["response_format"]["json_schema"]
    assert asked["strict"]
    assert list(asked["schema"]["properties"]) == ["strategy", "logic", "persuasion"]
    assert (request.model, request.body["temperature"]) == ("small", 0.2)
    assert (verdict.light_score, verdict.panel_score) == (0.6, None)
    sample = registry.get_sample_value
    assert (calls(registry, "answered"), calls(registry, "answered", "panel")) == (1, 0)
    assert sample("gh_stream_judge_tokens_total", {"tier": "light", "kind": "prompt"}) == 300
    assert sample("gh_stream_judge_tokens_total", {"tier": "light", "kind": "completion"}) == 40
    assert sample("gh_stream_judge_call_seconds_count", {"tier": "light"}) == 1


def test_a_panel_names_its_failed_member(server, configure, caplog):
    replies = {"small": scored(50), "a": scored(90), "b": said("No."), "c": scored(70)}
    server.default = lambda request: replies[request.model]
    [verdict] = verdicts(configure(panel_models=["a", "b", "c"]), review(panel=True))

    assert (verdict.light_score, verdict.panel_score) == (0.5, 0.8)
    assert [answer.model for answer in verdict.answers if answer.failure] == ["b"]
    assert "no panel score from 'b'" in caplog.text


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (said("", "length", reasoning_content=opinions(10)), "ran out of tokens"),
        (said(None, refusal="I can't help with that."), "declined"),
        (said(opinions(80), "content_filter"), "declined"),
        (scored(250), "outside 0 to 100"),
        (Reply('{"choices": []}'), "empty"),
    ],
)
def test_an_unusable_reply_is_a_failure_with_no_score(server, configure, reply, cause):
    server.default = reply
    registry = CollectorRegistry()
    [verdict] = verdicts(configure(), review(), registry=registry)

    assert verdict.light_score is None
    assert cause in verdict.answers[0].failure
    assert calls(registry, "unusable") == len(server.requests) == 1


def test_content_may_come_in_parts(server, configure):
    thinking = {"type": "thinking", "thinking": [{"text": opinions(10)}]}
    server.default = said([thinking, {"type": "text", "text": opinions(70)}])
    assert verdicts(configure(), review())[0].light_score == 0.7


@pytest.mark.parametrize(
    ("fault", "result"),
    [
        (status(429), "rate_limited"),
        (status(500), "unavailable"),
        (status(503, retry_after="soon"), "unavailable"),
        (Reply('{"error": {"message": "upstream failed"}}'), "unavailable"),
        (Reply("<html>Welcome</html>"), "unavailable"),
        (status(401), "misconfigured"),
        (status(404), "misconfigured"),
        (Reply("", 307, {"Location": "/elsewhere"}), "misconfigured"),
    ],
)
def test_a_decision_waits_out_a_fault(server, configure, caplog, fault, result):
    server.script(*[fault] * 3)
    registry = CollectorRegistry()
    [verdict] = verdicts(configure(), review(), registry=registry)

    assert verdict.light_score == 0.8
    assert calls(registry, result) == 3
    assert {request.format for request in server.requests} == {"json_schema"}
    level = logging.ERROR if result == "misconfigured" else logging.WARNING
    assert [record.levelno for record in caplog.records] == [level]


def test_a_decision_that_always_breaks_the_server_fails_and_frees_its_place(server, configure):
    server.default = lambda asked: status(500, "bad") if "player 1." in asked.prompt else scored(80)
    broken, sound = verdicts(configure(concurrency=1), review(1), review(2))

    assert (broken.light_score, sound.light_score) == (None, 0.8)
    assert "500" in broken.answers[0].failure


def test_a_long_run_of_internal_errors_is_blamed_on_no_decision(server, configure):
    server.script(*[status(500)] * 30)
    assert verdicts(configure(response_format="text"), review())[0].light_score == 0.8


def test_a_hang_times_out_and_is_tried_again(server, configure, caplog):
    server.script(HANG)
    assert verdicts(configure(timeout_seconds=0.5), review())[0].light_score == 0.8
    assert "judge.timeout_seconds" in caplog.text


def test_a_server_killed_in_mid_call_is_waited_for(server, configure):
    server.script(HANG)
    registry = CollectorRegistry()

    def kill_and_restart():
        eventually(lambda: server.hanging, every=0.01)
        server.down()
        eventually(lambda: calls(registry, "unavailable") >= 3, every=0.01)
        server.up()

    [verdict] = verdicts(configure(), review(), registry=registry, meanwhile=kill_and_restart)
    assert verdict.light_score == 0.8


@pytest.mark.parametrize(
    "header", [lambda: 0.5, lambda: formatdate(time.time() + 2, usegmt=True)], ids=["s", "date"]
)
@pytest.mark.slow
def test_retry_after_is_honoured(server, configure, header):
    server.script(lambda _: status(429, retry_after=header()))
    verdicts(configure(concurrency=1), review(1), review(2))

    refused, *later = server.requests
    assert len(later) == 2
    assert min(request.at for request in later) - refused.at >= 0.5


def test_calls_keep_to_the_rate_limit(server, configure):
    began = time.monotonic()
    verdicts(configure(calls_per_minute=600), *map(review, range(5)))
    assert server.requests[-1].at - began >= 0.4


def test_no_more_calls_than_allowed_are_in_flight(server, configure):
    server.default = HANG
    registry = CollectorRegistry()

    def watch():
        eventually(lambda: server.hanging >= 2, every=0.01)
        assert registry.get_sample_value("gh_stream_judge_calls_in_flight") == 2
        server.default = scored(80)
        server.release()

    reviews = [review(number, panel=True) for number in range(3)]
    verdicts(configure(concurrency=2), *reviews, registry=registry, meanwhile=watch)
    assert registry.get_sample_value("gh_stream_judge_calls_in_flight") == 0


@pytest.mark.slow  # the client starts a process, and the skip for that is lost in a task
def test_cancelling_frees_the_slot_and_keeps_what_was_paid_for(server, configure):
    server.script(scored(10), scored(20), HANG)

    async def cancel_then_finish():
        async with Judge(configure(concurrency=1)) as judge, asyncio.timeout(60):
            first = asyncio.create_task(judge.verdict(review(panel=True)))
            await asyncio.to_thread(eventually, lambda: server.hanging, every=0.01)
            first.cancel()
            with pytest.raises(asyncio.CancelledError):
                await first
            return await judge.verdict(review(panel=True))

    verdict = asyncio.run(cancel_then_finish())
    assert [answer.score for answer in verdict.answers] == [0.1, 0.2, 0.8, 0.8]
    assert len(server.requests) == 5


@pytest.mark.parametrize("code", [400, 422, 500])
def test_a_refused_format_steps_down_once_for_all(server, configure, code):
    refusal = status(code, "This response_format type is unavailable")
    server.default = lambda request: refusal if request.format else scored(80)

    async def one_after_another():
        async with Judge(configure()) as judge:
            return [(await judge.verdict(review(number))).light_score for number in range(2)]

    assert asyncio.run(one_after_another()) == [0.8, 0.8]
    assert [each.format for each in server.requests] == ["json_schema", "json_object", None, None]


@pytest.mark.parametrize(
    "too_long",
    [status(400, "This model's maximum context length is 512"), said(opinions(80)[:50], "length")],
    ids=["refused", "no room for the reply"],
)
def test_a_prompt_too_long_for_the_model_is_shortened(server, configure, too_long):
    server.default = lambda request: too_long if len(request.prompt) > 2_000 else scored(80)
    [verdict] = verdicts(configure(), review(public_record=LONG_RECORD))

    assert verdict.light_score == 0.8
    assert all(len(a.prompt) > len(b.prompt) for a, b in pairwise(server.requests))
    assert LONG_RECORD[-1] in server.requests[-1].prompt


def test_a_refusal_of_one_decisions_text_fails_only_that_one(server, configure):
    server.default = lambda request: (
        status(400, "filtered") if "rude" in request.prompt else scored(80)
    )
    rude, polite = verdicts(configure(), review(1, choice="rude"), review(2))

    assert (rude.light_score, polite.light_score) == (None, 0.8)
    assert "filtered" in rude.answers[0].failure


def test_a_400_for_every_request_is_loud_and_fails_no_decision(server, configure, caplog):
    server.script(*[status(400, "API key not valid")] * 6)
    [verdict] = verdicts(configure(), review())

    assert verdict.light_score == 0.8
    assert server.requests[-1].format == "json_schema"
    assert [record.levelno for record in caplog.records] == [logging.ERROR]


@pytest.mark.parametrize("key", [None, KEY])
def test_only_our_own_variable_is_sent(server, configure, monkeypatch, key):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: ambient\nX-Gateway: ambient")
    if key:
        monkeypatch.setenv(API_KEY_VARIABLE, f"{key}\n")
    verdicts(configure(), review())

    [request] = server.requests
    assert request.headers.get("authorization") == (key and f"Bearer {key}")
    assert "ambient" not in str(request.headers)


def test_a_key_that_the_server_repeats_goes_no_further(server, configure, monkeypatch, caplog):
    monkeypatch.setenv(API_KEY_VARIABLE, KEY)
    caplog.set_level(logging.INFO)
    server.script(status(401, f"wrong key {KEY}\x1b[2J"), said(opinions(80).replace("why", KEY)))
    config = configure()
    [verdict] = verdicts(config, review())

    assert "wrong key [key]" in caplog.text
    assert KEY not in caplog.text + repr(verdict) + repr(config)
    assert KEY.encode() not in Path(config.cache).read_bytes()


def test_a_key_that_no_header_can_carry_is_refused_unseen(configure, monkeypatch):
    monkeypatch.setenv(API_KEY_VARIABLE, f"{KEY}\nmore")
    with pytest.raises(ConfigError, match="line break") as error:
        verdicts(configure(), review())
    assert KEY not in str(error.value)
