"""What one speech says, as far as phrases can tell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from gh_stream.decisions.werewolf.phrases import Aliases, Phrases, seats_in

_QUOTATION = re.compile(
    r'"[^"]{0,300}"|“[^”]{0,300}”|「[^」]{0,300}」|『[^』]{0,300}』'
    r"|(?<![a-z\ue000-\ue040])'(?:[^']|'(?=[a-z])){1,300}'(?![a-z])"
)
_SENTENCE_END = re.compile(r"(?<=[。!?])(?![!?])|(?<=[.;]) ")
_CONTEXT_CHARS = 60


@dataclass(frozen=True)
class Reading:
    text: str  # normalized
    sentences: list[str]  # without quotations
    named: list[int]  # seats, here and below
    claims: list[str]  # roles that the speaker says they have
    deeds: list[str]  # roles whose night action the speaker tells of as their own
    pledge: int | None  # whom the speaker says they will vote for
    findings: dict[int, bool]  # whether each was found to be a werewolf
    questions: dict[int, str]  # by whom they are put to


@lru_cache(maxsize=16)  # a speech is read when it is scored, and again when it is remembered
def read(speech: str, names: Aliases, phrases: Phrases) -> Reading:
    text = phrases.normalize(speech, names)
    # A model may put its whole speech in quotation marks, which quotes nobody.
    own_words = text[1:-1] if _QUOTATION.fullmatch(text) else _QUOTATION.sub("「」", text)
    sentences = [part.strip() for part in _SENTENCE_END.split(own_words) if part.strip()]

    def asserted(pattern: re.Pattern[str]) -> list[str]:
        return [found for part in sentences for found in _asserted(pattern, part, phrases)]

    pledges = [seat for found in asserted(phrases["pledge"]) for seat in seats_in(found)]
    return Reading(
        text=text,
        sentences=sentences,
        named=seats_in(text),
        claims=[r for found in asserted(phrases["role_claim"]) if (r := phrases.role_in(found))],
        deeds=[role for role, pattern in phrases.deeds.items() if asserted(pattern)],
        pledge=pledges[-1] if pledges else None,
        findings={
            seat: is_wolf
            for name, is_wolf in (("found_wolf", True), ("found_human", False))
            for found in asserted(phrases[name])
            for seat in seats_in(found)[:1]
        },
        questions=_questions(sentences, phrases),
    )


def _asserted(pattern: re.Pattern[str], sentence: str, phrases: Phrases) -> Iterator[str]:
    """The matches that the speaker states outright: not asked, supposed, denied or reported."""
    if sentence.endswith("?"):
        return
    for found in pattern.finditer(sentence):
        before = sentence[max(0, found.start() - _CONTEXT_CHARS) : found.start()]
        after = sentence[found.end() : found.end() + _CONTEXT_CHARS]
        if not (
            phrases["unasserted_before"].search(before) or phrases["unasserted_after"].search(after)
        ):
            yield found[0]


def _questions(sentences: list[str], phrases: Phrases) -> dict[int, str]:
    """A question is put to whoever was addressed in its sentence, or by @ in the one before."""
    questions: dict[int, str] = {}
    before: list[int] = []
    for sentence in sentences:
        addressed = seats_in("".join(found[0] for found in phrases["address"].finditer(sentence)))
        if phrases["question"].search(sentence):
            questions |= dict.fromkeys(addressed or before, sentence)
        before = addressed if sentence.startswith("@") else []
    return questions
