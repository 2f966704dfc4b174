"""Past drops and verdicts. The summary has only those that the table's matches still show."""

from collections import Counter
from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace

from gh_stream.analysis.summary import Comparison, Drop, Summary
from gh_stream.records.figures import Row
from gh_stream.results.reading import AgentKey
from gh_stream.state import State

MOST_ENTRIES = 200  # of one game, besides those that are current


class TimelineEntry(msgspec.Struct, kw_only=True, frozen=True, omit_defaults=True):
    """A drop, or a verdict as it stood when it was reached."""

    game: str
    agent: str
    time: float  # Unix time at which the evaluator found it
    ended_at: float | None = None  # None while it holds
    drop: Drop | None = None
    comparison: Comparison | None = None  # with only the row that decided it

    @property
    def agents(self) -> tuple[str, ...]:
        return (self.agent, self.comparison.baseline) if self.comparison else (self.agent,)


class Timeline:
    """One thread calls `add`. The one that stores the state calls `save`."""

    def __init__(self, state: State) -> None:
        self._stored = state.table("timeline", int, TimelineEntry)
        self._entries = self._saved = dict(sorted(self._stored.items()))
        self._agents: set[AgentKey] = set()  # as of the last `add`

    @property
    def entries(self) -> list[TimelineEntry]:
        """Oldest first."""
        return list(self._entries.values())

    def add(
        self, summary: Summary, rows: Iterable[Row], agents: Collection[AgentKey], now: float
    ) -> None:
        """Entries go with their agent or their baseline, when it is no longer among `agents`."""
        gone, self._agents = self._agents.difference(agents), set(agents)
        kept = {
            number: each
            for number, each in self._entries.items()
            if (each.game, each.agent) in agents and (each.game, each.agents[-1]) not in gone
        }
        means = {_row_of(row): row.mean for row in rows if row.is_overall}
        new = _follow_drops(kept, summary.drops, means, now)
        new += _follow_verdicts(kept, summary.comparisons, now)
        kept.update(enumerate(new, max(self._entries, default=0) + 1))
        current = {(one.game, one.agent, one.baseline) for one in summary.comparisons}
        past: Counter[str] = Counter()
        for number, entry in reversed(list(kept.items())):
            if entry.ended_at or not (entry.drop or (entry.game, *entry.agents) in current):
                past[entry.game] += 1
                if past[entry.game] > MOST_ENTRIES:
                    del kept[number]
        self._entries = kept

    def with_lasting_drops(self, summary: Summary, playing: Collection[AgentKey]) -> Summary:
        """With playing agents' drops that still hold, though their start has left the table."""
        shown = {_row_of(drop) for drop in summary.drops}
        paged = {(drop.game, drop.agent) for drop in summary.drops if drop.first}
        lasting = [
            replace(drop, first=drop.first and (drop.game, drop.agent) not in paged)
            for entry in self._entries.values()
            if (drop := entry.drop) and drop.active and _row_of(drop) not in shown
            if (drop.game, drop.agent) in playing
        ]
        return replace(summary, drops=summary.drops + lasting)

    def save(self) -> None:
        old, self._saved = self._saved, self._entries
        for number in old.keys() | self._saved.keys() if old is not self._saved else ():
            if number not in self._saved:
                del self._stored[number]
            elif old.get(number) != self._saved[number]:
                self._stored[number] = self._saved[number]


def _row_of(of: Row | Drop) -> tuple[str, ...]:
    return of.game, of.agent, of.horizon, of.metric


def _follow_drops(
    entries: dict[int, TimelineEntry],
    drops: list[Drop],
    means: dict[tuple[str, ...], float],
    now: float,
) -> list[TimelineEntry]:
    """Bring `entries` up to date, and give the new ones: an agent's most pressing drop at most."""
    latest = {_row_of(each.drop): (n, each.drop) for n, each in entries.items() if each.drop}
    new, seen = [], set()
    for drop in drops:
        number, known = latest.pop(_row_of(drop), (0, None))
        if known and (known.active or drop.began_at_match <= known.detected_at_match):
            ended_at = None if drop.active else entries[number].ended_at or now
            entries[number] = replace(entries[number], drop=drop, ended_at=ended_at)
        elif (drop.game, drop.agent) not in seen:
            entry = TimelineEntry(game=drop.game, agent=drop.agent, time=now, drop=drop)
            new.append(entry if drop.active else replace(entry, ended_at=now))
        seen.add((drop.game, drop.agent))
    # A drop leaves the summary with the matches before it. It is over only if the level is back.
    for row, (number, drop) in latest.items():
        level = means.get(row, drop.before)
        if drop.active and abs(level - drop.before) < abs(level - drop.after):
            over = replace(drop, active=False, first=False)
            entries[number] = replace(entries[number], drop=over, ended_at=now)
    return new


def _follow_verdicts(
    entries: dict[int, TimelineEntry], comparisons: list[Comparison], now: float
) -> list[TimelineEntry]:
    """A verdict ends when it changes, and stands when the two are just no longer compared."""
    holding = {
        (each.game, *each.agents): (number, each.comparison.verdict)
        for number, each in entries.items()
        if each.comparison and each.ended_at is None
    }
    new = []
    for found in comparisons:
        pair = found.game, found.agent, found.baseline
        number, verdict = holding.get(pair, (0, "undecided"))
        if found.verdict == verdict:
            continue
        if number:
            entries[number] = replace(entries[number], ended_at=now)
        if found.verdict != "undecided":
            decider = found.decided_on, found.decided_by
            rows = [row for row in found.rows if (row.horizon, row.metric) == decider]
            brief = replace(found, rows=rows, notes=())
            new.append(
                TimelineEntry(game=found.game, agent=found.agent, time=now, comparison=brief)
            )
    return new
