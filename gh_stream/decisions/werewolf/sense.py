"""Whether words make sentences about the game. It reads their shape, and not their meaning."""

from collections.abc import Sequence

from gh_stream.decisions.werewolf import wording
from gh_stream.decisions.werewolf.game_state import Speech
from gh_stream.decisions.werewolf.phrases import PLAYER, Phrases
from gh_stream.decisions.werewolf.rules import Rules

_FEW_WORDS = 6
_READ_CHARS = 2_000
_LEAST_GLUE = 0.2  # in talk whose language the phrases know
_HABIT_SPEECHES = 4
_ONE_SLIP = 0.45  # too little for a flag
_OF_THE_GAME = ("fact", "stance", "topic", "role", "clause")


def nonsense(text: str, own: Sequence[Speech], others: Sequence[Speech], rules: Rules) -> float:
    """From 0 to 1, for normalized text. `own` and `others` are the earlier speeches."""
    phrases, numbers, text = rules.phrases, rules.numbers.speech, text[:_READ_CHARS]
    words = wording.word_count(text)
    if words < _FEW_WORDS or not numbers.faults["nonsense"]:
        return 0.0
    if not _knows_language(text, others, phrases):
        return 0.0
    stretches = phrases["clause"].split(text)
    bare = [run for stretch in stretches for run in phrases["glue"].split(PLAYER.sub("", stretch))]
    foreign = PLAYER.sub(" ", text)
    for phrase in _OF_THE_GAME:
        foreign = phrases[phrase].sub(" ", foreign)
    with_earlier = " 。 ".join([text, *(speech.text for speech in own[-_HABIT_SPEECHES:])])
    scrambled, habit = (_scrambled(each, rules) for each in (text, with_earlier))
    return max(
        wording.degree(max(map(wording.word_count, stretches)), numbers.clauseless_between),
        wording.degree(max(map(wording.word_count, bare)), numbers.glueless_between),
        wording.degree(wording.word_count(foreign) / words, numbers.off_topic_between),
        max(scrambled, habit) if scrambled else _ONE_SLIP * (habit == 1),
    )


def _scrambled(text: str, rules: Rules) -> float:
    misfits = len(rules.phrases["misfit"].findall(text))
    rate = wording.degree(misfits / wording.word_count(text), rules.numbers.speech.misfits_between)
    return min(rate, misfits * _ONE_SLIP)


def _knows_language(text: str, others: Sequence[Speech], phrases: Phrases) -> bool:
    """At a table that speaks a language with no phrases, all talk would look like nonsense."""
    table = " ".join(speech.text for speech in others[-4:])
    if wording.word_count(table) >= 3 * _FEW_WORDS:
        text = table
    elif phrases["connective"].search(text):
        return True
    return 1 - wording.share_unmatched(text, phrases["glue"]) >= _LEAST_GLUE
