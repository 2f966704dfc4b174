"""What real servers and gateways send, in their own words."""

import json

import pytest

from gh_stream.config.llm_judge import API_KEY_VARIABLE
from gh_stream.errors import ConfigError
from gh_stream.judging.finished_logs import judge_all
from gh_stream.judging.prompt import build_prompt
from tests.support.fake_judge import Reply, opinions, review, said, scored, status
from tests.support.werewolf import GUARD, JUDGE_ALL, POSSESSED, SEER, Game

LONG = review(public_record=[f"Bo: this is speech number {number}" for number in range(2_000)])


def score(config, asked=None):
    [judgement] = judge_all([asked or review()], config)
    return judgement.light_score


@pytest.mark.parametrize(("filler", "room"), [(100, 5_000), (2_000, 5_000), (2_000, 100_000)])
def test_the_end_of_an_earlier_speech_reaches_the_judge(filler, room):
    speech = f"{'Well now. ' * (filler - 3)}I found Walt to be a wolf."
    config = {"judge": JUDGE_ALL["judge"] | {"max_prompt_bytes": room}}
    vote = Game().say(SEER, speech).vote(GUARD, POSSESSED).output(config).reviews[-1]
    prompt = build_prompt(vote, room).user
    assert "I found Walt to be a wolf." in prompt
    assert (speech in prompt) is (len(speech) < room / 4)


def test_an_abstention_is_shown_as_one():
    [vote] = Game().vote(GUARD, "").output(JUDGE_ALL).reviews
    assert vote.choice == vote.decision.summary == "abstain"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (said(f"Let me try {opinions(90)}. But wait, the", "length"), None),
        (said(f"{opinions(90)}\n\n\n", "length"), 0.9),
        (scored(8, 7, 10), None),
        (scored(5, 0, 10), 0.05),
        (said("", reasoning_content=opinions(90)), 0.9),
        (said(None, reasoning=opinions(90)), 0.9),
        (said(opinions(30), reasoning_content=opinions(90)), 0.3),
        (said("", "length", reasoning_content=opinions(90)), None),
    ],
    ids=[
        *("a draft", "whole before the cut", "out of 10", "worthless"),
        *("only thoughts", "thoughts by another name", "thoughts and a reply", "thoughts cut off"),
    ],
)
def test_replies(server, configure, reply, expected):
    server.default = reply
    assert score(configure()) == expected


def test_a_gateways_error_under_status_200_is_tried_again(server, configure):
    server.script(said("", "error"))
    assert score(configure()) == 0.8


@pytest.mark.parametrize(("setting", "sent"), [("json_object", "json_object"), ("text", None)])
def test_the_schema_can_be_turned_off(server, configure, setting, sent):
    assert score(configure(response_format=setting)) == 0.8
    assert [request.format for request in server.requests] == [sent]


@pytest.mark.parametrize(
    "words",
    [
        "The decoder prompt (length 5951) is longer than the maximum model length of 4096.",
        "max_tokens must be at least 1, got -312.",
        "The input token count (134123) exceeds the maximum number of tokens allowed (131072).",
        "Please reduce the length of the messages or completion.",
    ],
    ids=["vLLM", "vLLM with no cap", "Gemini", "Groq"],
)
def test_a_long_prompt_is_shortened(server, configure, words):
    server.default = lambda request: (
        status(400, words) if len(request.prompt) > 3_000 else scored(80)
    )
    assert score(configure(), LONG) == 0.8
    assert {request.format for request in server.requests} == {"json_schema"}


def test_an_empty_account_is_no_rate_limit(server, configure):
    error = {"message": "You exceeded your current quota. " * 8, "code": "insufficient_quota"}
    server.default = Reply(json.dumps({"error": error}), 429)
    with pytest.raises(ConfigError, match=r"credit.*insufficient_quota"):
        score(configure())
    assert len(server.requests) == 1


def test_a_prompt_that_was_cut_in_silence_is_asked_again(server, configure, caplog):
    def with_context_of_2048(request):
        tokens = sum(len(message["content"]) for message in request.body["messages"]) // 4
        body = json.loads(scored(10 if tokens > 2_048 else 80).body)
        return Reply(json.dumps(body | {"usage": {"prompt_tokens": min(tokens, 2_048)}}))

    server.default = with_context_of_2048
    assert score(configure(max_prompt_bytes=40_000), LONG) == 0.8
    assert "read only 2048 tokens" in caplog.text


@pytest.mark.parametrize(("tokens", "calls"), [(1_022, 1), (1_026, 1), (2_048, 2), (4_095, 2)])
def test_a_whole_prompt_that_happens_to_fill_a_context_keeps_its_answer(
    server, configure, caplog, tokens, calls
):
    sizes = []

    def counting(request):
        sizes.append(sum(len(message["content"]) for message in request.body["messages"]))
        body = json.loads(scored(80 if len(sizes) == 1 else 10).body)
        return Reply(
            json.dumps(body | {"usage": {"prompt_tokens": tokens * sizes[-1] // sizes[0]}})
        )

    server.default = counting
    assert score(configure(max_prompt_bytes=tokens * 22 // 5), LONG) == 0.8
    assert (len(sizes), caplog.text) == (calls, "")


def test_azure_gets_its_version_and_its_header(server, configure, monkeypatch):
    monkeypatch.setenv(API_KEY_VARIABLE, "azure-key-0123")
    assert score(configure(url=f"{server.url}?api-version=2024-10-21")) == 0.8
    [request] = server.requests
    assert (request.query, request.headers["api-key"]) == (
        "api-version=2024-10-21",
        "azure-key-0123",
    )


def test_giving_up_names_the_cause(server, configure):
    server.default, troubles = status(503, "overloaded"), []
    assert judge_all([review()], configure(), 0.01, troubles.append) == []
    assert "HTTP 503" in troubles[0]
