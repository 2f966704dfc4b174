"""Hold the rows of each match until it is over and late rows have come, then join them."""

from collections import Counter, OrderedDict
from operator import attrgetter

import msgspec

from gh_stream.config import Config
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Frame
from gh_stream.records.identity import MatchKey, stable_hashes
from gh_stream.records.joining import JoinedMatch
from gh_stream.records.match_rows import MatchRow, MatchRows, Omissions
from gh_stream.records.removal import Erasure
from gh_stream.records.spelling import UNIX_SECONDS
from gh_stream.scoring.open_episodes import RESUMABLE_TIMEOUTS
from gh_stream.scoring.running_matches import RunningMatches, Span
from gh_stream.state import Recent, State

# A driver's clock moves by no more at once. After a suspend, the games were not heard because we
# did not listen.
LONGEST_TICK_SECONDS = 2.0

_ROW_BYTES = 400  # what a row is taken to cost beside its values
_EVENTS_REMEMBERED = 50_000  # of closed matches, to tell a late event from a copy
_SOON_SECONDS = 10
_SHARE_SPARED = 0.25
_SHARE_FREED = 0.05  # of `limits.held_rows`, when that is reached


class _OpenMatch(msgspec.Struct, array_like=True, gc=False):
    rows: MatchRows
    number: int = 0  # rises with the arrival of its latest rows
    heard_at: float = 0.0  # by SCORE's clock
    size: int = 0  # in rows, with large values counted as several
    has_result: bool = False
    lacks_results: bool = False  # it was joined since its last row came, and is not over
    times: tuple[float, float] | None = None  # the first and last Unix time of its rows

    def span(self) -> Span | None:
        return self.times and Span(self.rows.match.game, *self.times, self.heard_at)


class OpenMatches:
    """A match closes `late_seconds` after its last row, if all its players have ended.

    For rows from a tap that is by the tap's word, as a part of the topic may be held up. A match
    with some results waits for `abandon_after_seconds`, and one with none as long as an abandoned
    episode can carry on.
    """

    def __init__(self, config: Config, state: State, counts: Counter[str]) -> None:
        self._config, self._counts = config, counts
        self._open = state.table("joining", MatchKey, _OpenMatch)
        self._closed: Recent[MatchKey] = Recent(state, "joined", config.limits.finished_episodes)
        self._settled = state.table("settled", str, float)
        self._running = RunningMatches(state, config.abandon_after_seconds)
        self._size = sum(each.size for each in self._open.values())
        self._next_number = max((each.number for each in self._open.values()), default=-1) + 1
        self._closed_events: OrderedDict[MatchKey, set[str]] = OrderedDict()
        self._closed_event_count = 0
        self._omissions = Omissions()

    def __len__(self) -> int:
        return len(self._open)

    def receive(self, envelope: Envelope, clock: float) -> None:
        if envelope.rows:
            self._add(envelope.rows, clock)
        if envelope.omissions:
            self._omissions.add(envelope.omissions)
        if envelope.settled_before > self._settled.get("before", 0.0):
            self._settled["before"] = envelope.settled_before

    def earliest_starts(self, clock: float) -> dict[str, list[float]]:
        """By game, when the first of the matches that are still being played began."""
        spans = filter(None, map(_OpenMatch.span, self._open.values()))
        return self._running.earliest_starts(spans, clock)

    def take_omissions(self) -> Omissions:
        taken, self._omissions = self._omissions, Omissions()
        return taken

    def _add(self, matches: list[MatchRows], clock: float) -> None:
        unknown = [each.match for each in matches if each.match not in self._open]
        were_closed = self._closed.has_hashes(stable_hashes(unknown).tolist())
        closed = {key for key, was in zip(unknown, were_closed.tolist(), strict=True) if was}
        for each in matches:
            rows = self._after_closing(each) if each.match in closed else each.rows
            if not rows:
                continue
            if (held := self._open.get(each.match)) is None:
                blank = MatchRows(each.match, [], each.origin, each.default_agent)
                held = self._open[each.match] = _OpenMatch(blank)
            held.number, self._next_number = self._next_number, self._next_number + 1
            size = len(rows) + sum(_bytes_of(r.values) for r in rows if r.values) // _ROW_BYTES
            held.rows.rows += rows
            held.rows.read_at = max(held.rows.read_at, each.read_at)
            held.heard_at, held.size, held.lacks_results = clock, held.size + size, False
            held.has_result = held.has_result or any(row.result for row in rows)
            held.times = _widened(held.times, rows)
            self._size += size
            self._open.touch(each.match)

    def close_due(self, clock: float, tick: float = 0.0) -> list[Frame]:
        """`tick` is the clock's last move. A row may have come only at the end of such a move."""
        late, timeout = self._config.late_seconds, self._config.abandon_after_seconds
        sure_silence = late + min(tick, LONGEST_TICK_SECONDS)
        settled_before = self._settled.get("before", 0.0)
        due: list[tuple[_OpenMatch, JoinedMatch]] = []
        for held in self._open.values():
            silence, read_at = clock - held.heard_at, held.rows.read_at
            has_waited = read_at <= settled_before if read_at else silence >= sure_silence
            is_settled = held.has_result and has_waited
            if silence >= max(late, timeout if is_settled else timeout * RESUMABLE_TIMEOUTS):
                due.append((held, JoinedMatch(held.rows)))
            elif is_settled and not held.lacks_results:
                joined = JoinedMatch(held.rows)
                held.lacks_results = not joined.is_over
                if not held.lacks_results:
                    due.append((held, joined))
        return self._close(sorted(due, key=lambda pair: pair[0].number))

    def make_room(self) -> list[Frame]:
        """Past the limit, close the matches that have been quiet longest.

        Those with a result go first, unless they are among the latest to be heard of.
        """
        limit = self._config.limits.held_rows
        if self._size <= limit:
            return []
        excess, chosen = self._size - limit * (1 - _SHARE_FREED), []
        in_line = sorted(self._open.values(), key=attrgetter("number"))
        older = len(in_line) - int(len(in_line) * _SHARE_SPARED)
        for held in [*sorted(in_line[:older], key=lambda m: not m.has_result), *in_line[older:]]:
            if excess <= 0:
                break
            excess -= held.size
            chosen.append((held, JoinedMatch(held.rows)))
        self._counts["cut short"] += sum(not joined.is_over for _, joined in chosen)
        return self._close(chosen)

    def close_soon(self, clock: float) -> list[Frame]:
        """Close all that the next input, or the next seconds, could."""
        return self.make_room() + self.close_due(clock + self._config.late_seconds + _SOON_SECONDS)

    def close_naming(self, erasure: Erasure) -> list[Frame]:
        """Close the matches that name what is to be forgotten, so that it can be."""
        named = [held for held in self._open.values() if erasure.is_named_in(held.rows)]
        return self._close([(held, JoinedMatch(held.rows)) for held in named])

    def _close(self, matches: list[tuple[_OpenMatch, JoinedMatch]]) -> list[Frame]:
        frames: list[Frame] = []
        for held, joined in matches:
            own = joined.frames("abandoned")
            frames += own
            self._omissions.add(joined.omissions)
            if joined.is_played_again:
                self._counts["merged"] += len(own)
            if (span := held.span()) and held.has_result:
                self._running.note_ended(span)
            self._size -= held.size
            self._remember(held.rows.match, joined.event_ids)
        keys = [held.rows.match for held, _ in matches]
        self._open.delete_all(keys)
        self._closed.add_hashes(stable_hashes(keys).tolist())
        return frames

    def _remember(self, match: MatchKey, event_ids: set[str]) -> None:
        earlier = self._closed_events.pop(match, None)
        self._closed_event_count -= 0 if earlier is None else len(earlier) + 1
        self._closed_events[match] = event_ids = event_ids | earlier if earlier else event_ids
        self._closed_event_count += len(event_ids) + 1
        while self._closed_event_count > _EVENTS_REMEMBERED and len(self._closed_events) > 1:
            self._closed_event_count -= len(self._closed_events.popitem(last=False)[1]) + 1

    def _after_closing(self, match: MatchRows) -> list[MatchRow]:
        """Count its rows as copies or as late, but for those that are a player's whole result."""
        known = self._closed_events.get(match.match)
        kept, copies = [], set()
        for row in match.rows:
            if known and row.event_id in known:
                copies.add(row.event_id)
            elif _is_a_whole_result(row):
                kept.append(row)
            elif known is None:  # it closed long ago, so this is a replay
                copies.add(row.event_id)
            else:
                self._counts["late"] += 1
        self._omissions.duplicates += len(copies)
        return kept


def _widened(times: tuple[float, float] | None, rows: list[MatchRow]) -> tuple[float, float] | None:
    earliest, latest = UNIX_SECONDS
    known = [row.time for row in rows if row.time and earliest < row.time < latest]
    known += times or ()
    return (min(known), max(known)) if known else None


def _is_a_whole_result(row: MatchRow) -> bool:
    has_agent = bool(row.facts and "agent" in row.facts)
    return bool(row.result) and not row.is_step and has_agent


def _bytes_of(frame: Frame) -> int:
    return _ROW_BYTES + sum(map(len, frame.buffers))
