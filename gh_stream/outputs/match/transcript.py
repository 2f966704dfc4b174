"""A game of decisions as it was played, with what the rules and the judges made of each."""

from collections.abc import Sequence
from dataclasses import dataclass

from gh_stream.decisions.pack import DIMENSIONS
from gh_stream.outputs.match.players import MatchPlayer
from gh_stream.records.decisions import Decision, GameEvent
from gh_stream.records.judging import Judgement, ScoredDecision
from gh_stream.records.match_log import MatchLog
from gh_stream.results.episodes import Episodes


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

    def terms(self) -> list[tuple[str, float, float | None]]:
        """Each dimension with its score, and its share of the overall one where that is known."""
        assert self.scored
        score = self.scored.score
        shares: dict[str, float] = getattr(score, "weights", {})
        return [
            (name.replace("_", " "), value, shares.get(name))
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
    return [entries[at] for at in sorted(entries)]
