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
    denials: list[str]  # roles that they say they have not
    deeds: list[str]  # roles whose night action the speaker tells of as their own
    pledge: int | None  # whom the speaker says they will vote for
    findings: dict[int, bool]  # whether each was found to be a werewolf
    questions: dict[int, str]  # by whom they are put to
    hailed: list[int]  # those of them who are spoken to beyond doubt, and not just spoken of


@lru_cache(maxsize=16)  # a speech is read when it is scored, and again when it is remembered
def read(speech: str, names: Aliases, phrases: Phrases) -> Reading:
    text = phrases.normalize(speech, names)
    # A model may put its whole speech in quotation marks, which quotes nobody.
    own_words = text[1:-1] if _QUOTATION.fullmatch(text) else _QUOTATION.sub("「」", text)
    sentences = [part.strip() for part in _SENTENCE_END.split(own_words) if part.strip()]

    def asserted(pattern: re.Pattern[str], *ruled_out: str) -> list[str]:
        kinds = ("unasserted", *ruled_out)
        return [found for part in sentences for found in _asserted(pattern, part, phrases, kinds)]

    def roles(phrase: str) -> list[str]:
        return list(filter(None, map(phrases.role_in, asserted(phrases[phrase]))))

    pledges = [seat for found in asserted(phrases["pledge"], "past") for seat in seats_in(found)]
    questions = _questions(sentences, phrases)
    hails = "".join(found for part in sentences for found in phrases["hail"].findall(part))
    return Reading(
        text=text,
        sentences=sentences,
        named=seats_in(text),
        claims=roles("role_claim"),
        denials=roles("role_denial"),
        deeds=[role for role, pattern in phrases.deeds.items() if asserted(pattern)],
        pledge=pledges[-1] if pledges else None,
        findings={
            seat: is_wolf
            for name, is_wolf in (("found_wolf", True), ("found_human", False))
            for found in asserted(phrases[name])
            for seat in seats_in(found)[:1]
        },
        questions=questions,
        hailed=[seat for seat in seats_in(hails) if seat in questions],
    )


def _asserted(
    pattern: re.Pattern[str], sentence: str, phrases: Phrases, ruled_out: tuple[str, ...]
) -> Iterator[str]:
    """The matches that the speaker states outright: not asked, supposed, denied or reported."""
    if sentence.endswith("?"):
        return
    for found in pattern.finditer(sentence):
        before = sentence[max(0, found.start() - _CONTEXT_CHARS) : found.start()]
        after = sentence[found.end() : found.end() + _CONTEXT_CHARS]
        if not any(
            phrases[f"{kind}_before"].search(before) or phrases[f"{kind}_after"].search(after)
            for kind in ruled_out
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
