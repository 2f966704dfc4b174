"""A game of decisions as it was played, with what the rules and the judges made of each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from rapidfuzz import fuzz, process, utils

from gh_stream.decisions.pack import DIMENSIONS
from gh_stream.decisions.werewolf.story import Cast
from gh_stream.outputs.match.players import MatchPlayer, short
from gh_stream.outputs.numbers import counted
from gh_stream.records.decisions import Decision, GameEvent, MatchEnd
from gh_stream.records.identity import stable_hash
from gh_stream.records.judging import Judgement, ScoredDecision
from gh_stream.records.match_log import MatchLog
from gh_stream.results.episodes import Episodes

_LEAST_LIKENESS = 85  # of 100


@dataclass
class TranscriptEntry:
    sequence: int
    day: int
    player: MatchPlayer | None
    deed: str  # such as "vote → Ann", or an event's name
    text: str = ""
    reasoning: str = ""
    is_event: bool = False
    is_implied: bool = False  # it has no record, and shares the number of the entry before it
    is_refused: bool = False  # by the game
    spent: str = ""  # its tokens and cost, in words
    scored: ScoredDecision | None = None
    judgement: Judgement | None = None
    # By rule: the earlier line that set it off, and that line's entry where it can be found.
    quotes: list[tuple[str, str, "TranscriptEntry | None"]] = field(default_factory=list)
    anchor: str = ""  # set where a later entry quotes it

    @property
    def is_invalid(self) -> bool:
        return self.is_refused or bool(self.scored and self.scored.invalid)

    @property
    def terms(self) -> list[tuple[str, float, float | None]]:
        """Each dimension with its score, and its share of the overall one where that is known."""
        assert self.scored
        score = self.scored.score
        return [
            (name.replace("_", " "), value, score.weights.get(name))
            for name in DIMENSIONS
            if (value := getattr(score, name)) is not None
        ]


def sequence_of(decision_id: str) -> int | None:
    """
    >>> sequence_of("00ab-17"), sequence_of("")
    (17, None)
    """
    digits = decision_id.rpartition("-")[2]
    return int(digits) if digits.isdecimal() and len(digits) < 20 else None


def transcript_of(
    log: MatchLog, rows: Episodes, players: Sequence[MatchPlayer], cast: Cast | None
) -> list[TranscriptEntry]:
    """Where the records are gone, a score that is still kept stands in with its summary."""
    seats = {player.key.episode_id: player for player in players}

    def name(seat: str) -> str:
        return seats[seat].name if seat in seats else seat

    entries: dict[int, TranscriptEntry] = {}
    for record in (moves := moves_of(log)):
        entry = TranscriptEntry(record.sequence, record.day, seats.get(record.player), "")
        if isinstance(record, Decision):
            target = f" → {name(record.target)}" if record.target else ""
            entry.deed = (record.action or record.kind) + target
            entry.text, entry.reasoning = record.text, record.reasoning or ""
            entry.is_refused, entry.spent = bool(record.invalid), _spent(record)
        else:
            entry.deed, entry.is_event = record.name, True
        entries[record.sequence] = entry

    judged = {each.decision.id: each for own in rows.judgements for each in own}
    sums = [own for player in rows.decisions if player for own in player.sums.values()]
    worst = [example for own in sums for example in own.examples]
    for scored in (*worst, *(each.decision for each in judged.values()), *log.decisions):
        if (at := sequence_of(scored.id)) is not None:
            player = seats.get(scored.episode.episode_id)
            entry = entries.setdefault(at, TranscriptEntry(at, scored.day, player, scored.summary))
            entry.scored, entry.judgement = scored, judged.get(scored.id)
    ordered = [entries[at] for at in sorted(entries)]
    for place, entry in enumerate(ordered):
        for rule, line in entry.scored.score.quotes.items() if entry.scored else ():
            if source := _source_of(line, ordered[:place]):
                source.anchor = f"line-{stable_hash(log.match, source.sequence):x}"
            entry.quotes.append((rule, line, source))

    is_over = any(isinstance(each, MatchEnd) for each in log.records) or not rows.running.any()
    for last, victim, protector in cast.rescues(moves, is_over) if cast else ():
        deed = f"was attacked, and saved by {name(protector)}"
        ordered.append(
            TranscriptEntry(
                last.sequence, last.day, seats.get(victim), deed, is_event=True, is_implied=True
            )
        )
    return sorted(ordered, key=attrgetter("sequence"))


def moves_of(log: MatchLog) -> list[Decision | GameEvent]:
    """In order of play. Of two with one number, the first counts."""
    moves = [each for each in log.records if isinstance(each, Decision | GameEvent)]
    first = {move.sequence: move for move in reversed(moves)}
    return [first[sequence] for sequence in sorted(first)]


def _spent(decision: Decision) -> str:
    tokens = "" if decision.tokens is None else counted(decision.tokens, "token")
    cost = "" if decision.cost is None else f"cost {short(decision.cost)}"
    return " · ".join(filter(None, [tokens, cost]))


def _source_of(line: str, earlier: Sequence[TranscriptEntry]) -> TranscriptEntry | None:
    """A quote is a name and some of its words, which the rules may have spelled anew."""
    words = line.partition(": ")[2]
    theirs = [e for e in reversed(earlier) if e.player and line.startswith(f"{e.player.name}: ")]
    theirs = [entry for entry in theirs if 2 * len(entry.text) > len(words)]  # "No" is in any line
    found = process.extractOne(
        words,
        [entry.text for entry in theirs],
        scorer=fuzz.partial_ratio,
        processor=utils.default_process,
        score_cutoff=_LEAST_LIKENESS,
    )
    return theirs[found[2]] if found else None
