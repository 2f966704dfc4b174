"""The merits and faults of a speech. Each holds to a degree, from 0 to 1."""

from statistics import median

from gh_stream.decisions.werewolf import wording
from gh_stream.decisions.werewolf.game_state import SPEECH_CHARS_KEPT, GameState, Question, Speech
from gh_stream.decisions.werewolf.phrases import with_names
from gh_stream.decisions.werewolf.rules import Rules
from gh_stream.decisions.werewolf.sense import nonsense
from gh_stream.decisions.werewolf.statements import Reading
from gh_stream.decisions.werewolf.wording import degree

_OWN_SPEECHES_COMPARED = 10
_OTHERS_SPEECHES_COMPARED = 20
_JUST_SAID = 4  # speeches
_FEW_WORDS = 6  # too few to tell copying or language from chance
_FRAGMENT_WORDS = 2
_FRAGMENTS_FOR_A_HABIT = 3
_WALL_WORDS = 80
_WALL_TIMES_USUAL = 3
_SPEECHES_FOR_A_NORM = 3


class SpeechInContext:
    """One speech, set against what was said before it."""

    def __init__(self, said: Reading, speaker: int, day: int, state: GameState, rules: Rules):
        self._said, self._speaker, self._state = said, speaker, state
        self._day = max(day, state.day)
        self._rules = rules
        self._phrases, self._numbers = rules.phrases, rules.numbers.speech
        self._seat = state.seats[speaker]
        self._words = wording.word_count(said.text)
        self._kept = said.text[:SPEECH_CHARS_KEPT]
        self._others = [speech for speech in state.speeches if speech.seat != speaker]
        self._others_named = [seat for seat in said.named if seat != speaker]
        self._questions = self._seat.questions if self._day == state.day else []
        self._answers = any(map(self._answers_to, self._questions))
        self._own = [s for s in state.speeches if s.seat == speaker][-_OWN_SPEECHES_COMPARED:]
        self._reused = wording.share_found_in(self._kept, [speech.text for speech in self._own])
        if self._is_daily_report():
            self._reused /= 2

    def merits(self) -> dict[str, float]:
        about_someone = bool(self._others_named)
        cites_facts = about_someone and self._has("fact")
        stance = self._said.pledge is not None or (about_someone and self._has("stance"))
        harmless = self._numbers.repeats_self_between[0]
        fresh = 1 - degree(self._reused, (0, harmless)) if harmless else 0
        return {
            "answers_question": self._answers,
            "engages": self._engages(),
            "cites_facts": cites_facts,
            "takes_stance": stance,
            "gives_grounds": (stance or cites_facts) and self._has("connective"),
            "fresh_wording": fresh if self._words >= _FEW_WORDS else 0,
        }

    def faults(self) -> dict[str, float]:
        said, numbers = self._said, self._numbers
        turned_to = [*said.hailed, *([] if said.pledge is None else [said.pledge])]
        return {
            "nonsense": nonsense(said.text, self._own, self._others, self._rules),
            "repeats_self": degree(self._reused, numbers.repeats_self_between),
            "copies_other": degree(self._copied(), numbers.copies_other_between),
            "loops": degree(wording.share_looped(said.text), numbers.loops_between),
            "wrong_language": self._in_wrong_language(),
            "contradicts_self": self._contradicts_self(),
            "addresses_dead": any(not self._state.seats[seat].alive for seat in turned_to),
            "addresses_self": self._speaker in turned_to,
            "no_substance": self._has_no_substance(),
            "wall_of_text": self._is_wall(),
            "shorthand": self._shorthand(),
            "ignores_question": bool(self._questions) and not self._answers,
            "unexplained_switch": self._switches_vote() and not self._explains(),
            "cut_off": self._has("cut_off"),
            "stray_markup": self._has("stray_markup"),
            "stock_opening": self._opens_as_usual(),
        }

    def quote(self, fault: str) -> str | None:
        """The earlier line that a fault is about, where there is one."""
        if fault == "ignores_question":
            seat, text = self._questions[-1].asker, self._questions[-1].text
        elif fault in ("repeats_self", "copies_other"):
            earlier = self._own if fault == "repeats_self" else self._recent_others()
            nearest = max(earlier, key=lambda s: wording.share_found_in(self._kept, [s.text]))
            seat, text = nearest.seat, nearest.text
        else:
            return None
        labels = [each.label for each in self._state.seats]
        return f"{labels[seat]}: {with_names(text, labels)}"

    def _recent_others(self) -> list[Speech]:
        return self._others[-_OTHERS_SPEECHES_COMPARED:]

    def _has(self, phrase: str) -> bool:
        return self._phrases[phrase].search(self._said.text) is not None

    def _is_daily_report(self) -> bool:
        """A seer's result is news each morning, even in the words of the day before."""
        reports = {self._seat.claim, *self._said.claims, *self._said.deeds} & {"seer", "medium"}
        last = self._own[-1] if self._own else None
        if not reports or last is None or last.day == self._day:
            return False
        return bool(self._others_named) and all(s.text != self._kept for s in self._own)

    def _shorthand(self) -> float:
        """Fragments or keywords, where sentences would be natural."""
        if self._words < _FEW_WORDS:
            return 0.0
        lengths = [wording.word_count(sentence) for sentence in self._said.sentences]
        fragments = sum(0 < words <= _FRAGMENT_WORDS for words in lengths)
        if fragments >= max(_FRAGMENTS_FOR_A_HABIT, len(lengths) / 3):
            return 1.0
        unglued = wording.share_unmatched(self._kept, self._phrases["glue"])
        return degree(unglued, self._numbers.shorthand_between)

    def _opens_as_usual(self) -> bool:
        openings = [wording.opening(speech.text) for speech in self._own[-_JUST_SAID:]]
        return openings.count(wording.opening(self._kept)) >= 2

    def _explains(self) -> bool:
        return self._has("connective") or self._has("fact")

    def _answers_to(self, question: Question) -> bool:
        return bool(
            question.asker in self._said.named
            or self._has("reply")
            or (self._others_named and self._phrases["asks_who"].search(question.text))
            or wording.topics(question.text) & wording.topics(self._said.text)
        )

    def _engages(self) -> bool:
        """It names someone who has just spoken, and takes up their words or answers them."""
        topics = wording.topics(self._said.text)
        return any(
            speech.seat in self._said.named
            and (self._has("reply") or not topics.isdisjoint(wording.topics(speech.text)))
            for speech in self._others[-max(_JUST_SAID, len(self._state.living)) :]
            if speech.day == self._day
        )

    def _copied(self) -> float:
        if self._words < _FEW_WORDS:
            return 0.0
        return wording.most_found_in_one(self._kept, [s.text for s in self._recent_others()])

    def _in_wrong_language(self) -> bool:
        """Its script is one that none of the others' recent speeches is in."""
        scripts = [s.unspaced for s in self._recent_others() if s.words >= _FEW_WORDS]
        if self._words < _FEW_WORDS or len(scripts) < _SPEECHES_FOR_A_NORM:
            return False
        return scripts.count(wording.is_unspaced(self._said.text)) < len(scripts) / 4

    def _contradicts_self(self) -> bool:
        said, seat = self._said, self._seat
        # A power role who posed as a villager and now comes out is playing, not slipping.
        comes_out = seat.claim == "villager" and seat.group == "power" and seat.role in said.claims
        if (
            seat.claim in said.denials
            and seat.claim not in said.claims
            and seat.claim != "villager"
        ):
            return True
        if said.claims and seat.claim not in ("", *said.claims) and not comes_out:
            return True
        return any(seat.findings.get(who, wolf) != wolf for who, wolf in said.findings.items())

    def _has_no_substance(self) -> bool:
        """Once the game is under way, it says nothing of anyone or of anything that happened."""
        said = self._said
        under_way = self._day > 0 and any(speech.day == self._day for speech in self._others)
        concrete = self._others_named or said.claims or said.deeds or self._has("fact")
        return under_way and not concrete and not self._answers

    def _is_wall(self) -> bool:
        if self._words <= _WALL_WORDS or len(self._others) < _SPEECHES_FOR_A_NORM:
            return False
        return self._words > _WALL_TIMES_USUAL * median(speech.words for speech in self._others)

    def _switches_vote(self) -> bool:
        earlier = self._seat.pledge
        if earlier is None or earlier.kept is not None or self._day != self._state.day:
            return False
        return self._said.pledge not in (None, earlier.target)
