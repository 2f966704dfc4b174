"""Tell a new match of decisions from a replay of an earlier one that had its id."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count

from msgspec.structs import replace

from gh_stream.records.decisions import Decision, MatchRecord, Roles
from gh_stream.records.identity import MatchKey, stable_hash
from gh_stream.scoring.renaming import MAX_USES, Renaming, with_use
from gh_stream.state import Recent, State

_MARKS_KEPT = 200_000


class Redeals:
    """Other roles begin a new match. Other decisions under the same roles can only be counted."""

    def __init__(self, state: State, renaming: Renaming, counts: Counter[str]) -> None:
        self._renaming, self._counts = renaming, counts
        self._marks: Recent[tuple[object, ...]] = Recent(state, "redeals", _MARKS_KEPT)

    def rename(self, records: Iterable[MatchRecord]) -> Iterator[MatchRecord]:
        for record in records:
            match = record.match
            use = self._renaming.latest_uses.get(stable_hash(match), 1)
            if isinstance(record, Roles):
                use = self._use_of(match, record, use)
            elif isinstance(record, Decision):
                self._note(match, record, use)
            yield replace(record, match_id=with_use(match.match_id, use)) if use > 1 else record

    def _use_of(self, match: MatchKey, roles: Roles, latest: int) -> int:
        seats = sorted((seat.player, seat.agent, seat.role) for seat in roles.players)
        use = next(
            use
            for use in count(1)
            if (match, use, seats) in self._marks or (match, use, "dealt") not in self._marks
        )
        if (match, use, seats) not in self._marks:
            # Before any decision, other roles are a mistake, which the scorer rejects.
            if use > MAX_USES or (use > 1 and (match, latest, "played") not in self._marks):
                return latest
            self._marks.add((match, use, "dealt"))
            self._marks.add((match, use, seats))
            if use > 1:
                self._counts["redealt"] += 1
        if use != latest:
            self._renaming.begin_use(stable_hash(match), use)
        return use

    def _note(self, match: MatchKey, decision: Decision, use: int) -> None:
        choice = decision.kind, decision.player, decision.action, decision.target, decision.text
        is_first = self._marks.add((match, use, decision.sequence))
        if self._marks.add((match, use, decision.sequence, choice)) and not is_first:
            self._counts["clashes"] += 1
        self._marks.add((match, use, "played"))
