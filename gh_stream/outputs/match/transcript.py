"""A game of decisions as it was played, with what the rules and the judges made of each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rapidfuzz import fuzz, process, utils

from gh_stream.decisions.pack import DIMENSIONS
from gh_stream.outputs.match.players import MatchPlayer
from gh_stream.records.decisions import Decision, GameEvent
from gh_stream.records.identity import stable_hash
from gh_stream.records.judging import Answer, Judgement, RankedPlayer, ScoredDecision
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
    scored: ScoredDecision | None = None
    judgement: Judgement | None = None
    # By rule: the earlier line that set it off, and that line's entry where it can be found.
    quotes: list[tuple[str, str, "TranscriptEntry | None"]] = field(default_factory=list)
    anchor: str = ""  # set where a later entry quotes it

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


class MatchReview(NamedTuple):
    """What the judge made of the whole match."""

    answers: list[Answer]
    criteria: list[str]
    players: list[RankedPlayer]


def review_of(rows: Episodes) -> MatchReview | None:
    parts = [each for own in rows.judgements for each in own if each.ranks]
    players = [player for part in parts for player in part.ranks if player.scores]
    criteria = list(dict.fromkeys(name for player in players for name in player.scores))
    players.sort(key=lambda player: -sum(player.scores.values()))
    return MatchReview(parts[0].answers, criteria, players) if parts else None


def sequence_of(decision_id: str) -> int | None:
    """
    >>> sequence_of("00ab-17"), sequence_of("")
    (17, None)
    """
    digits = decision_id.rpartition("-")[2]
    return int(digits) if digits.isdecimal() and len(digits) < 20 else None


def transcript_of(
    log: MatchLog, rows: Episodes, players: Sequence[MatchPlayer]
) -> list[TranscriptEntry]:
    """Where the records are gone, a score that is still kept stands in with its summary."""
    seats = {player.key.episode_id: player for player in players}

    def name(seat: str) -> str:
        return seats[seat].name if seat in seats else seat

    entries: dict[int, TranscriptEntry] = {}
    for record in reversed(log.records):  # of two with one number, the first counts
        if isinstance(record, Decision | GameEvent):
            entry = TranscriptEntry(record.sequence, record.day, seats.get(record.player), "")
            if isinstance(record, Decision):
                target = f" → {name(record.target)}" if record.target else ""
                entry.deed = (record.action or record.kind) + target
                entry.text, entry.reasoning = record.text, record.reasoning or ""
            else:
                entry.deed, entry.is_event = record.name, True
            entries[record.sequence] = entry

    judged = {each.decision.id: each for own in rows.judgements for each in own}
    worst = [s.worst for each in rows.decisions if each for s in each.sums.values() if s.worst]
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
    return ordered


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
