"""Past drops and verdicts. The summary has only those that the table's matches still show."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace

from gh_stream.analysis.drops import most_pressing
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
        self,
        summary: Summary,
        rows: Iterable[Row],
        agents: Collection[AgentKey],
        playing: Collection[AgentKey],
        now: float,
    ) -> None:
        """Entries go with their agent or their baseline, when it is no longer among `agents`."""
        gone, self._agents = self._agents.difference(agents), set(agents)
        kept = {
            number: each
            for number, each in self._entries.items()
            if (each.game, each.agent) in agents and (each.game, each.agents[-1]) not in gone
        }
        means = {_row_of(row): row.mean for row in rows if row.is_overall}
        new = _follow_drops(kept, summary, means, playing, now)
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

    def with_lasting_drops(self, summary: Summary) -> Summary:
        """With the drops that still hold, though their start has left the table."""
        drops = {_row_of(drop): drop for drop in summary.drops}
        paged = {(drop.game, drop.agent) for drop in summary.drops if drop.first}
        lasting = (each.drop for each in self._entries.values() if each.drop and each.drop.active)
        for drop in sorted(lasting, key=most_pressing):
            row, agent = _row_of(drop), (drop.game, drop.agent)
            if row not in drops or not drops[row].active:
                drops[row] = replace(drop, first=not drop.diagnostic and agent not in paged)
                paged.add(agent)
        return replace(summary, drops=list(drops.values()))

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
    summary: Summary,
    means: dict[tuple[str, ...], float],
    playing: Collection[AgentKey],
    now: float,
) -> list[TimelineEntry]:
    """Bring `entries` up to date, and give the new ones.

    Of an agent's metrics that fell together, only the most pressing gets an entry.
    """
    unseen: defaultdict[tuple[str, ...], dict[int, Drop]] = defaultdict(dict)
    for number, entry in entries.items():
        if entry.drop:
            unseen[_row_of(entry.drop)][number] = entry.drop
    new, listed = [], list[Drop]()
    for drop in sorted([*summary.earlier_drops, *summary.drops], key=most_pressing):
        known = unseen[_row_of(drop)]
        if number := next((n for n, old in known.items() if _overlap(old, drop)), 0):
            del known[number]
            entries[number] = _updated(entries[number], drop, now)
        elif not any(_fell_together(drop, other) for other in listed):
            new.append(
                _updated(TimelineEntry(game=drop.game, agent=drop.agent, time=now), drop, now)
            )
        listed.append(drop)

    # A drop leaves the summary with the matches before it. It is over only if the level is back.
    levels = means | {_row_of(drop): drop.before for drop in summary.drops if drop.active}
    for row, known in unseen.items():
        for number, drop in known.items():
            level = levels.get(row, drop.before)
            if drop.active or drop.stopped:
                is_low = abs(level - drop.before) >= abs(level - drop.after)
                is_playing = (drop.game, drop.agent) in playing
                lasting = replace(
                    drop,
                    active=is_low and is_playing,
                    stopped=is_low and not is_playing,
                    first=drop.first and is_low and is_playing,
                )
                entries[number] = _updated(entries[number], lasting, now)
    return sorted(new, key=lambda entry: entry.drop.began_at_match if entry.drop else 0)


def _updated(entry: TimelineEntry, drop: Drop, now: float) -> TimelineEntry:
    return replace(entry, drop=drop, ended_at=None if drop.active else entry.ended_at or now)


def _overlap(one: Drop, other: Drop) -> bool:
    """Whether they share a match. The estimate of where a fall began moves as more are played."""
    lasts = (
        max(each.detected_at_match, each.began_at_match + each.matches - 1) for each in (one, other)
    )
    return max(one.began_at_match, other.began_at_match) <= min(lasts)


def _fell_together(one: Drop, other: Drop) -> bool:
    """Whether each of an agent's two falls had begun by the time that the other was caught."""
    is_one_agent = (one.game, one.agent) == (other.game, other.agent)
    began = max(one.began_at_match, other.began_at_match)
    return is_one_agent and began <= min(one.detected_at_match, other.detected_at_match)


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
