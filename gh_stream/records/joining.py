"""Join all the rows of a match into its players' episodes, in whatever order the rows came."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from gh_stream.limits import MAX_FLAG_NAMES, MAX_FRAME_VALUES, MAX_LABELS, MAX_VECTOR_WIDTH
from gh_stream.records.frame import Column, End, Frame
from gh_stream.records.identity import DEFAULT_NAME, EpisodeKey
from gh_stream.records.match_rows import MatchRow, MatchRows, Omissions
from gh_stream.records.ordering import concatenated
from gh_stream.records.results_of_sides import settle

_TIME_COLUMN = (Column("timestamp", "<f8", 1),)
_FRAME_STEPS = MAX_FRAME_VALUES // MAX_VECTOR_WIDTH
_time_of, _step_id_of = attrgetter("time"), attrgetter("step_id")
_event_id_of, _key_of = attrgetter("event_id"), attrgetter("event_id", "place", "player")


@dataclass(slots=True)
class _Seat:
    """What rows say of one player, or of all the players of a match or a team."""

    player: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    result: dict[str, Any] = field(default_factory=dict)
    steps: list[MatchRow] = field(default_factory=list)
    rows: int = 0
    joined_at: float | None = None
    ended_at: float | None = None
    has_rejoined: bool = False  # a roster listed it after its result

    def add(self, row: MatchRow) -> None:
        self.rows += 1
        if self.ended_at and row.time and row.time > self.ended_at and not row.result:
            self.has_rejoined |= not row.is_step and "agent" in (row.facts or ())
        if row.facts:
            self._learn(row.facts)  # type: ignore[arg-type]
        if row.result:
            self.result |= row.result
            if "end" in row.result:
                self.ended_at = row.time
        elif not (row.is_step or self.steps) and self.joined_at is None:
            self.joined_at = row.time
        if row.is_step:
            self.steps.append(row)

    def inherit(self, shared: "_Seat") -> None:
        self._learn(shared.facts)
        if shared.result:
            self.result = shared.result | self.result
            self.ended_at = shared.ended_at if self.ended_at is None else self.ended_at
        if shared.steps:
            self.steps = _by_time(self.steps + shared.steps)

    def _learn(self, facts: dict[str, Any]) -> None:
        known, self.facts = self.facts, facts | self.facts
        if "labels" in known and "labels" in facts:
            labels = facts["labels"] | known["labels"]
            self.facts["labels"] = dict(sorted(labels.items())[:MAX_LABELS])


class JoinedMatch:
    """A player's agent and team hold for all its rows. A row with no player holds for them all."""

    def __init__(self, match: MatchRows) -> None:
        self._match = match
        self.omissions = Omissions()
        self.event_ids: set[str] = set()
        rows = _by_time(self._without_copies(match.rows))
        times = set(map(_time_of, rows)) - {None}
        self._span = (min(times), max(times)) if times else (None, None)
        self._seats = self._seats_of(rows)
        self._placed = [seat for seat in self._seats if "agent" in seat.facts]
        self.omissions.without_agent = (
            sum(seat.rows for seat in self._seats if "agent" not in seat.facts)
            if self._placed
            else len(rows)
        )
        self._has_roster = any(not row.result and "agent" in (row.facts or ()) for row in rows)

    @property
    def is_over(self) -> bool:
        """Whether all its players have ended. With no roster, any of them may yet get an agent."""
        awaited = self._placed if self._has_roster else self._seats
        return bool(self._placed) and all("end" in seat.result for seat in awaited)

    @property
    def is_played_again(self) -> bool:
        """Whether its id seems to serve another match too."""
        return any(seat.has_rejoined for seat in self._placed)

    def frames(self, unended: End | None) -> list[Frame]:
        """Each episode whole. One that no row ends gets the end `unended`."""
        if unknown := settle([(seat.player, seat.facts, seat.result) for seat in self._seats]):
            self.omissions.untranslated = {unknown: 1}
        has_steps = any(seat.steps for seat in self._placed)
        return [frame for seat in self._placed for frame in self._frames(seat, unended, has_steps)]

    def _without_copies(self, rows: list[MatchRow]) -> list[MatchRow]:
        """The rows of an event are told apart by their place, and by whom they are about."""
        self.event_ids = set(map(_event_id_of, rows)) - {""}
        if len(set(map(_key_of, rows))) == len(rows):
            return rows
        keys = [_key_of(row) if row.player else (*_key_of(row), *_side_of(row)) for row in rows]
        kept, seen = [], set()
        first_keys: dict[str, tuple[Any, ...]] = {}
        for row, key in zip(rows, keys, strict=True):
            if row.event_id and key in seen:
                self.omissions.duplicates += first_keys[row.event_id] == key
            else:
                seen.add(key)
                first_keys.setdefault(row.event_id, key)
                kept.append(row)
        return kept

    def _seats_of(self, rows: list[MatchRow]) -> list[_Seat]:
        seats: dict[object, _Seat] = {}
        shared: dict[tuple[Any, Any], _Seat] = {}  # by the team and the episode id that they name
        on_both_sides = _agents_on_several_teams(rows)
        for row in rows:
            key: Any = row.player
            among: dict[Any, _Seat] = seats
            if not key:
                facts = row.facts or {}
                if facts.get("agent") in on_both_sides and "team" in facts:
                    facts = {"episode_id": facts["team"], **facts}
                    row = replace(row, facts=facts)
                among = seats if "agent" in facts else shared
                key = facts.get("agent", facts.get("team")), facts.get("episode_id")
            if (seat := among.get(key)) is None:
                seat = among[key] = _Seat(row.player, {}, {}, [])
            seat.add(row)

        default = self._match.default_agent
        if default and not seats:  # no row names anyone, so each team or episode is a side
            sides = [key for key in shared if any(key)] or list(shared)
            seats = {key: shared.pop(key) for key in sides}
        for (team, episode_id), common in sorted(shared.items(), key=lambda pair: not any(pair[0])):
            for seat in seats.values():
                is_in_team = team in (None, seat.facts.get("team"))
                if is_in_team and episode_id in (None, seat.facts.get("episode_id")):
                    seat.inherit(common)
        if default == DEFAULT_NAME and any("agent" in seat.facts for seat in seats.values()):
            default = ""
        for seat in seats.values() if default else ():
            seat.facts = {"agent": default} | seat.facts
        return list(seats.values())

    def _frames(self, seat: _Seat, unended: End | None, has_steps: bool) -> Iterator[Frame]:
        match, facts = self._match.match, dict(seat.facts)
        episode_id = facts.pop("episode_id", seat.player or match.match_id)
        key = EpisodeKey(match.game, match.run_id, match.match_id, facts.pop("agent"), episode_id)
        result = {"end": unended} | seat.result
        if has_steps and not seat.steps:
            result.setdefault("episode_length", 0)
        whole = Frame(key, player=seat.player, origin=self._match.origin, **facts, **result)  # type: ignore[arg-type]
        whole.began_at = self._span[0] if seat.joined_at is None else seat.joined_at
        whole.ended_at = self._span[1] if seat.ended_at is None else seat.ended_at

        if not (steps := seat.steps):
            yield whole
            return
        if None not in map(_step_id_of, steps):
            steps = sorted(steps, key=_step_id_of)
            ids = array("q", map(_step_id_of, steps))
        else:
            ids = array("q", range(len(steps)))
        last = (len(steps) - 1) // _FRAME_STEPS * _FRAME_STEPS
        for start in range(0, last, _FRAME_STEPS):
            span, head = slice(start, start + _FRAME_STEPS), replace(whole, end=None, outcome=None)
            yield _with_steps(head, steps[span], ids[span])
        yield _with_steps(whole, steps[last:], ids[last:])


def _side_of(row: MatchRow) -> tuple[str | None, str | None]:
    return (row.facts.get("agent"), row.facts.get("team")) if row.facts else (None, None)


def _agents_on_several_teams(rows: list[MatchRow]) -> set[str]:
    """Those that a roster, or a list of results, has on two teams at once with no player named."""
    teams: dict[object, str] = {}  # by an agent and the list that it is in
    found, record, last_place = set(), 0, -1
    for row in rows:
        if row.player or row.is_step:
            continue
        record += row.place <= last_place  # the places of one record's rows rise
        last_place = row.place
        roster = f"record {record}" if row.time is None else row.time
        listed_in = "results" if row.result else roster
        agent, team = _side_of(row)
        if agent and team and teams.setdefault((agent, listed_in), team) != team:
            found.add(agent)
    return found


def _by_time(rows: list[MatchRow]) -> list[MatchRow]:
    """Rows without a time come first. If one of those is a step, all stay as they came."""
    if None not in map(_time_of, rows):
        return sorted(rows, key=_time_of)
    if any(row.is_step and row.time is None for row in rows):
        return rows
    return sorted(rows, key=lambda row: -inf if row.time is None else row.time)


def _with_steps(frame: Frame, steps: list[MatchRow], ids: "array[int]") -> Frame:
    """Steps that are only events lose their times: the gap between two kills is no latency."""
    frame.step_ids, frame.flags = ids.tobytes(), {}
    for at, row in enumerate(steps):
        for flag in row.flags:
            if flag in frame.flags or len(frame.flags) < MAX_FLAG_NAMES:
                frame.flags.setdefault(flag, []).append(at)
    if any(row.values for row in steps):
        values = concatenated([row.values or _timed(frame.episode, row) for row in steps])
        frame.columns, frame.buffers = values.columns, values.buffers
        frame.action_names = values.action_names
    return frame


def _timed(episode: EpisodeKey, row: MatchRow) -> Frame:
    if row.time is None:
        return Frame(episode, bytes(8))
    return Frame(episode, bytes(8), _TIME_COLUMN, (array("d", [row.time]).tobytes(),))
