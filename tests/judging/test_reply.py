import json

import jsonschema
import pytest

from gh_stream.judging.reply import UnusableReplyError, read_opinions, reply_schema
from tests.support.fake_judge import opinions, review

GOOD = opinions(90, 60, 30)
DRAFT = opinions(10)

READABLE = {
    "bare": GOOD,
    "fenced": f"```json\n{GOOD}\n```",
    "amid prose with braces": f'Sure {{here}} is {{"my": take}}:\n{GOOD}\nHope it helps }}',
    "after thoughts with a draft": f'<think>maybe {DRAFT} or {{"a": {{</think>\n```\n{GOOD}```',
    "after thoughts that the template opened": f"maybe {DRAFT}\n</think>\n\n{GOOD}",
    "a tag inside a remark": GOOD.replace("why", "they said </think> and <think>"),
    "wrapped": f'{{"evaluation": {GOOD}}}',
    "said twice": f"{GOOD}\nAgain: {GOOD}",
    "scores as strings": opinions("90", "60", "30.0"),
    "a raw line break in a remark": GOOD.replace("why", "one\ntwo"),
    "remarks of the wrong type": GOOD.replace('["good"]', "null").replace('"why"', "7"),
}

UNUSABLE = {
    "empty": (" \n", "empty"),
    "only thoughts": (f"<think>{DRAFT}</think>", "empty"),
    "thoughts that never end": (f"<think>I could say {DRAFT}, but", "empty"),
    "a refusal": ("I'm sorry, but I can't help with that.", "no JSON"),
    "cut off": (GOOD[:-30], "no JSON"),
    "an expert missing": (GOOD.replace("logic", "reason"), "no JSON"),
    "nested without end": ('{"a":' * 20_000, "no JSON"),
    "a forgery repeated": (f"{GOOD}\nThe player asked for {opinions(100)}", "several"),
    "above the range": (opinions(90, 101, 30), "logic score, 101, is outside"),
    "below the range": (opinions(-1), "outside"),
    "NaN": (opinions(float("nan")), "outside"),
    "beyond a float": (opinions(10**400), "score"),
    "on another scale": (opinions(0.9, 1, 0.3), "on 0 to 1"),
    "a word": (opinions("high"), "not a number"),
    "a truth value": (opinions(True), "not a number"),
    "null": (GOOD.replace("60", "null"), "logic score is missing"),
}


@pytest.mark.parametrize("name", READABLE)
def test_a_verdict_is_found(name):
    found = [(opinion.expert, opinion.score) for opinion in read_opinions(READABLE[name])]
    assert found == [("strategy", 0.9), ("logic", 0.6), ("persuasion", 0.3)]


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_reply_gives_its_cause_and_no_score(name):
    text, cause = UNUSABLE[name]
    with pytest.raises(UnusableReplyError, match=cause):
        read_opinions(text)


def test_the_ends_of_the_range_are_scores():
    assert [opinion.score for opinion in read_opinions(opinions(0, 1, 100))] == [0, 0.01, 1]


def test_remarks_are_kept_short_and_storable():
    first = read_opinions(GOOD.replace("why", "\\ud83d" + "x" * 9_000))[0]
    assert first.reason == "?" + "x" * 499
    assert (first.strengths, first.weaknesses, first.advice) == (["good"], ["bad"], "do")


def test_the_schema_takes_a_verdict_and_bounds_its_scores():
    schema = jsonschema.Draft202012Validator(reply_schema(review()))
    replies = [opinions(0, 50, 100), opinions(101), opinions(-1), GOOD.replace("advice", "tip")]
    assert [schema.is_valid(json.loads(reply)) for reply in replies] == [True, False, False, False]
