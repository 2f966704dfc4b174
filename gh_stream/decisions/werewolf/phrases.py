"""Compile phrases.yaml, and put text into the form that its patterns expect."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from gh_stream.limits import MAX_TEXT_CHARS
from gh_stream.records.decisions import MAX_PLAYERS

# Each player's name becomes one private-use character, so that patterns need not know names.
_FIRST_SEAT = 0xE000
STRANGER = chr(_FIRST_SEAT + MAX_PLAYERS)  # a seat number that nobody has
PLAYER = re.compile(f"[{chr(_FIRST_SEAT)}-{STRANGER}]")
CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"

Aliases = tuple[tuple[str, ...], ...]  # for each seat, its id and its aliases
_ByLanguage = dict[str, list[str]]

_NUMERALS = "一二三四五六七八九"
_NUMBERED_ID = re.compile(r"\D*(\d{1,2})\D?", re.ASCII)
_SPACE_IN_CJK = re.compile(f" (?=[{CJK}、。])|(?<=[{CJK}、。]) ")
_TYPOGRAPHY = str.maketrans("’‘", "''")


class Phrases:
    """`phrases["pledge"]` is one pattern for all of that phrase's languages."""

    def __init__(self, data: Mapping[str, Any], role_named: Mapping[str, str]) -> None:
        self._role_named = role_named
        self._role = re.compile(_longest_first(role_named))
        lists = msgspec.convert({**data, "deed": {}}, dict[str, _ByLanguage])
        deeds = msgspec.convert(data["deed"], dict[str, _ByLanguage])
        self._patterns = {name: self._compile(patterns) for name, patterns in lists.items()}
        self._patterns["role"] = self._role
        self.deeds = {role: self._compile(patterns) for role, patterns in deeds.items()}
        before, after = self["honorific_before"].pattern, self["honorific_after"].pattern
        self._titled = re.compile(f"(?:{before})?({PLAYER.pattern})(?:{after})?", re.ASCII)
        self._seat = re.compile(self["seat"].pattern, re.ASCII | re.IGNORECASE)
        passes = self["pass"].pattern
        self._pass = re.compile(f"(?:{passes})\\.?", re.IGNORECASE)
        self._closing_pass = re.compile(f"(?<=[^a-z,] )(?:{passes})\\.?$")

    def __getitem__(self, name: str) -> re.Pattern[str]:
        return self._patterns[name]

    def is_pass(self, text: str) -> bool:
        return self._pass.fullmatch(text.strip()) is not None

    def role_in(self, text: str) -> str | None:
        found = self._role.search(text)
        return self._role_named[found[0]] if found else None

    def normalize(self, text: str, names: Aliases) -> str:
        """Lower case, single spaces, and one character for each mention of a player."""
        text = " ".join(PLAYER.sub("", _plain(text)[:MAX_TEXT_CHARS]).split())  # NFKC can expand
        as_written, any_case, marks, numbered = _spellings(names, self["ordinary"])
        text = as_written.sub(lambda name: marks[name[0]], text).lower()
        text = any_case.sub(lambda name: marks[name[0]], text)
        text = self._seat.sub(lambda seat: numbered.get(_number(seat), STRANGER), text)
        text = self._titled.sub(r"\1", text.replace(">>", "@").replace("@ ", "@"))
        return _SPACE_IN_CJK.sub("", self._closing_pass.sub("", text)).strip()

    def _compile(self, by_language: _ByLanguage) -> re.Pattern[str]:
        either = "|".join(f"(?:{p})" for patterns in by_language.values() for p in patterns)
        either = either.replace("<player>", PLAYER.pattern)
        # ASCII, so that \b holds between a Latin word and the Japanese around it.
        return re.compile(either.replace("<role>", f"(?:{self._role.pattern})") or "(?!)", re.ASCII)


def seats_in(text: str) -> list[int]:
    """The seats that normalized text names, in order, each once."""
    marks = dict.fromkeys(PLAYER.findall(text))
    return [ord(mark) - _FIRST_SEAT for mark in marks if mark != STRANGER]


def with_names(text: str, labels: Sequence[str]) -> str:
    """Normalized text, with its players' names put back."""
    marks = {_FIRST_SEAT + seat: label for seat, label in enumerate(labels)}
    return text.translate(marks | {ord(STRANGER): "someone"})


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)


def _longest_first(words: Iterable[str]) -> str:
    return "|".join(re.escape(word) for word in sorted(words, key=len, reverse=True)) or "(?!)"


@lru_cache(maxsize=256)
def _spellings(
    names: Aliases, ordinary: re.Pattern[str]
) -> tuple[re.Pattern[str], re.Pattern[str], dict[str, str], dict[int, str]]:
    """A name matches in any letter case, unless it is an `ordinary` word: May, but not "may"."""
    as_written: dict[str, str] = {}
    any_case, numbered = {}, {}
    for seat, spellings in enumerate(names):
        mark = chr(_FIRST_SEAT + seat)
        if number := _NUMBERED_ID.fullmatch(spellings[0]):
            numbered[int(number[1])] = mark
        for name in map(_plain, spellings):
            if not name.strip() or name.isdigit():
                continue
            if ordinary.fullmatch(name.lower()):
                as_written |= dict.fromkeys((name, name.capitalize(), name.upper()), mark)
            else:
                any_case[name.lower()] = mark
    return _whole_words(as_written), _whole_words(any_case), as_written | any_case, numbered


def _whole_words(names: Collection[str]) -> re.Pattern[str]:
    """Katakana, like an alphabet, runs on into longer words: リン is not in リンク."""
    unspaced = [name for name in names if re.search(f"[{CJK}]", name)]
    spaced = _longest_first(name for name in names if name not in unspaced)
    letter = f"[^\\W_{CJK}]"
    return re.compile(
        f"(?<!{letter})(?:{spaced})(?!{letter}|'t\\b)"
        f"|(?<![ァ-ヺ])(?:{_longest_first(unspaced)})(?![ァ-ヺ])"
    )


def _number(seat: re.Match[str]) -> int:
    digits = next((group for group in seat.groups() if group), "")
    if digits.isdecimal():
        return int(digits)
    return 10 * digits.startswith("十") + _NUMERALS.find(digits[-1:] or "十") + 1
