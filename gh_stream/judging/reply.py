"""The form of a judge's reply, and reading it from the text that models really send."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from gh_stream.records.judging import EXPERTS, Opinion, Review

TOP_SCORE = 100

_KEPT_CHARS = 500  # of each remark, so that a verdict stays small
_KEPT_PHRASES = 5
_MOST_OBJECTS = 100  # tried in one reply
_OBJECT_START = re.compile(r'\{\s*"')
_THOUGHTS_START = re.compile(r"<think(?:ing)?>", re.IGNORECASE)
_THOUGHTS_END = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
_json = json.JSONDecoder(strict=False)  # models put raw line breaks in strings


def _all_required(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


# The lengths keep a small model from rambling until its context is full.
_SENTENCE = {"type": "string", "maxLength": 200}
_PHRASES = {"type": "array", "items": {"type": "string", "maxLength": 60}, "maxItems": 2}
_OPINION = _all_required(
    {
        "reason": _SENTENCE,  # before the score, so that the score can follow from it
        "score": {"type": "integer", "minimum": 0, "maximum": TOP_SCORE},
        "strengths": _PHRASES,
        "weaknesses": _PHRASES,
        "advice": _SENTENCE,
    }
)


def reply_schema(review: Review) -> dict[str, Any]:
    each = _OPINION
    if review.players:
        place = {"type": "integer", "minimum": 1, "maximum": len(review.players)}
        ranks = _all_required({player.name: place for player in review.players})
        each = _all_required({"reason": {"type": "string", "maxLength": 500}, "ranks": ranks})
    return _all_required(dict.fromkeys(review.criteria, each))


class UnusableReplyError(Exception):
    """The reply holds no judgement. The message says why, and quotes nothing of it."""


def read_opinions(text: str, criteria: Sequence[str] = EXPERTS) -> list[Opinion]:
    """An opinion of one decision on each criterion, with a score on 0 to 1."""
    said = _the_object(text, criteria)
    scores = [_score(name, said[name]) for name in criteria]
    if max(scores) <= 1 and not all(score.is_integer() for score in scores):
        raise UnusableReplyError(f"the scores are on 0 to 1, not on 0 to {TOP_SCORE}")
    # A model that means "worthless" says 0, 5 or 10. Up to 5 is poor on either scale.
    if max(scores) <= 10 and any(5 < score < 10 for score in scores):
        raise UnusableReplyError(f"the scores seem to be out of 10, not out of {TOP_SCORE}")
    return [
        _opinion(name, score / TOP_SCORE, said[name])
        for name, score in zip(criteria, scores, strict=True)
    ]


def read_places(text: str, criteria: Sequence[str], players: Sequence[str]) -> list[Opinion]:
    """On each criterion, the share of the other players that each is above. A tie counts half."""
    said, opinions = _the_object(text, criteria), []
    for name in criteria:
        try:
            given = msgspec.convert(said[name]["ranks"], dict[str, float], strict=False)
            places = [given[player] for player in players]
        except (msgspec.ValidationError, KeyError, TypeError, UnicodeError):
            raise UnusableReplyError(f"not every player has a rank on {name}") from None
        if not all(1 <= place <= len(given) for place in places):
            raise UnusableReplyError(f"a rank on {name} is outside 1 to {len(players)}")
        opinion = _opinion(name, 0.5, said[name])
        for player, own in zip(players, places, strict=True):
            below = sum(place > own for place in places) + (places.count(own) - 1) / 2
            opinion.by_player[player] = below / (len(players) - 1)
        opinions.append(opinion)
    return opinions


def _the_object(text: str, keys: Sequence[str]) -> dict[str, Any]:
    answer = _without_thoughts(text.strip())
    if not answer.strip():
        raise UnusableReplyError("the reply is empty")
    found = [value for value in _objects(answer) if all(key in value for key in keys)]
    if not found:
        raise UnusableReplyError(f"the reply has no JSON object with {', '.join(keys)}")
    # One of two may be a player's forgery that the model repeated, and nothing tells which.
    if any(other != found[0] for other in found[1:]):
        raise UnusableReplyError("the reply has several answers that differ")
    return found[0]


def _without_thoughts(text: str) -> str:
    """Thoughts may hold drafts. Some chat templates open the block, so only its end shows."""
    if is_json(text):
        return text  # any tag in it is inside a string
    return _THOUGHTS_START.split(_THOUGHTS_END.split(text)[-1])[0]


def is_json(text: str) -> bool:
    try:
        _json.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """The JSON objects in the text, whether bare, in fences, amid prose or inside one another."""
    for start in islice(_OBJECT_START.finditer(text), _MOST_OBJECTS):
        try:
            yield _json.raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            continue


def _score(expert: str, said: object) -> float:
    given = said.get("score") if isinstance(said, dict) else None
    try:
        score = msgspec.convert(given, float, strict=False)  # takes "85", but not true or null
    except (msgspec.ValidationError, UnicodeError):
        raise UnusableReplyError(f"the {expert} score is missing or not a number") from None
    if not 0 <= score <= TOP_SCORE:
        raise UnusableReplyError(f"the {expert} score, {score:g}, is outside 0 to {TOP_SCORE}")
    return score


def _opinion(expert: str, score: float, said: dict[str, Any]) -> Opinion:
    """Only the score is essential: a remark of the wrong type does not cost the verdict."""
    return Opinion(
        expert=expert,
        score=score,
        reason=_remark(said.get("reason")),
        strengths=_phrases(said.get("strengths")),
        weaknesses=_phrases(said.get("weaknesses")),
        advice=_remark(said.get("advice")),
    )


def _phrases(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [phrase for item in items[:_KEPT_PHRASES] if (phrase := _remark(item))]


def _remark(value: object) -> str:
    if not isinstance(value, str):
        return ""
    return value.strip()[:_KEPT_CHARS].encode(errors="replace").decode()
