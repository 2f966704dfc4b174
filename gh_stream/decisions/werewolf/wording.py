"""Measures of wording that work alike for languages with and without spaces."""

import re
from collections.abc import Iterable
from functools import lru_cache

from gh_stream.decisions.werewolf.phrases import CJK, PLAYER, STRANGER

_UNSPACED = re.compile(f"[{CJK}]")
_TOKEN = re.compile(f"[{CJK}]|{PLAYER.pattern}|[^\\W_{CJK}]+(?:'[a-z]+)?")
_TOPIC = re.compile(f"[\u30a1-\u30ff\u3400-\u9fff]{{2}}|[^\\W\\d_{CJK}]{{5}}")
_SCRIPTS = {"Japanese": re.compile("[\u3040-\u30ff]"), "Korean": re.compile("[\uac00-\ud7af]")}
_CHARACTERS_A_WORD = 2

Shingles = frozenset[str]


def word_count(text: str) -> float:
    """
    >>> word_count("who is the wolf?"), word_count("谁是狼人?")
    (4.0, 2.0)
    """
    unspaced = len(_UNSPACED.findall(text))
    return len(_TOKEN.findall(text)) - unspaced + unspaced / _CHARACTERS_A_WORD


def is_unspaced(text: str) -> bool:
    """Whether most of it is Chinese, Japanese or Korean."""
    unspaced = len(_UNSPACED.findall(text))
    return unspaced / _CHARACTERS_A_WORD > len(_TOKEN.findall(text)) - unspaced


def language(text: str) -> str:
    """As far as its script tells."""
    if not is_unspaced(text):
        return "alphabetic"
    return next((name for name, script in _SCRIPTS.items() if script.search(text)), "Chinese")


def spoken_length(text: str) -> int:
    """In characters, of which one without spaces says as much as two of an alphabet."""
    return len(text) + len(_UNSPACED.findall(text))


def degree(share: float, between: tuple[float, float]) -> float:
    """0 up to the first of `between`, and 1 from the second."""
    low, high = between
    return min(1.0, max(0.0, (share - low) / (high - low)))


def share_unmatched(text: str, pattern: re.Pattern[str]) -> float:
    """The share of words, or of characters where there are no spaces, that `pattern` misses."""
    text = PLAYER.sub(" ", text)
    tokens = len(_TOKEN.findall(text))
    return 1 - len(pattern.findall(text)) / tokens if tokens else 0.0


@lru_cache(maxsize=512)
def opening(text: str) -> str:
    """The first two words that are not names."""
    start = PLAYER.sub(" ", text[:40])
    return " ".join(_TOKEN.findall(start)[: 2 * _CHARACTERS_A_WORD if is_unspaced(start) else 2])


def topics(text: str) -> set[str]:
    """Rough stems of the words that carry meaning."""
    return set(_TOPIC.findall(text))


def share_found_in(text: str, earlier: Iterable[str]) -> float:
    """How much of the wording is in any of `earlier`. With another player named, it counts half."""
    exact, masked = _shingles(text)
    new_exact, new_masked = exact, masked
    for old_exact, old_masked in map(_shingles, earlier):
        new_exact, new_masked = new_exact - old_exact, new_masked - old_masked
    return 1 - (len(new_exact) / len(exact) + len(new_masked) / len(masked)) / 2 if exact else 0.0


def most_found_in_one(text: str, earlier: Iterable[str]) -> float:
    """The largest share of the wording that one of `earlier` has."""
    exact, _ = _shingles(text)
    shared = max((len(exact & _shingles(one)[0]) for one in earlier), default=0)
    return shared / len(exact) if exact else 0.0


def share_looped(text: str) -> float:
    """How much of the wording repeats the same text.

    >>> share_looped("vote now " * 10) > 0.8, share_looped("vote now or never")
    (True, 0.0)
    """
    runs = _runs(text, words=3)
    return 1 - len(set(runs)) / len(runs) if runs else 0.0


@lru_cache(maxsize=512)
def _shingles(text: str) -> tuple[Shingles, Shingles]:
    """Pairs of words: as they are, and with all players made one."""
    runs = _runs(text, words=2)
    masked = PLAYER.sub(STRANGER, "\n".join(runs)).splitlines()
    return frozenset(runs), frozenset(masked)


def _runs(text: str, words: int) -> list[str]:
    tokens = _TOKEN.findall(text)
    size = min(len(tokens), words * _CHARACTERS_A_WORD if is_unspaced(text) else words)
    return list(map(" ".join, zip(*(tokens[start:] for start in range(size)), strict=False)))
