"""The episodes that a user asks about: `--since`, `--until` and `--where`."""

import re
import shlex
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from math import inf, isfinite
from typing import Self

import numpy as np

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.records.frame import Bools, Floats
from gh_stream.records.identity import as_name
from gh_stream.records.spelling import READERS, unix_unit
from gh_stream.results.episodes import Episodes
from gh_stream.results.slices import label_column, label_hint
from gh_stream.stats.grouping import add_up, compact

Time = str | float | date | datetime | None
Where = str | Iterable[str] | Mapping[str, object]

_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 7 * 86_400}
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", re.IGNORECASE)
_VALUES_SHOWN = 10


@dataclass(frozen=True)
class Selection:
    """Matches that began at `since` or later and before `until`, and seats with these labels.

    A seat must have one of the values of each label. One that lacks a label has its match's.
    """

    since: float = -inf
    until: float = inf
    where: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, since: Time = None, until: Time = None, where: Where = ()) -> Self | None:
        """From what a user typed. It is None where that selects everything.

        >>> Selection.of("2026-01-05", where=["map=dust", "map=nuke"])
        Selection(since=1767571200.0, until=inf, where={'map': ('dust', 'nuke')})
        """
        labels: dict[str, tuple[str, ...]] = {}
        for name, value in _pairs(where):
            labels[name] = (*labels.get(name, ()), as_name(value, name))
        found = cls(_seconds("since", since, -inf), _seconds("until", until, inf), labels)
        if found.since >= found.until:
            raise GhStreamError(f"since ({since}) must be before until ({until})")
        return None if found == cls() else found

    def rows(self, episodes: Episodes) -> Bools:
        """Of episodes that are whole matches."""
        matches, is_chosen = compact(episodes.match), np.ones(len(episodes), np.bool_)
        if self._has_times:
            began = np.full(len(episodes), np.nan)
            np.fmin.at(began, matches, _times(episodes))
            is_chosen = (began[matches] >= self.since) & (began[matches] < self.until)
        for name, values in self.where.items():
            own = label_column(episodes, name)
            has_it = np.logical_or.reduce([own == value for value in values])
            is_chosen &= has_it | ((own == "") & (add_up(matches, has_it) > 0)[matches])
        return is_chosen

    def check(self, games: Iterable[Episodes]) -> None:
        """Refuse a selection by something that the data don't have."""
        games = list(games)
        if self._has_times and games and all(np.isnan(_times(each)).all() for each in games):
            raise GhStreamError("since and until need times, and no episode has a `timestamp`")
        for name in self.where if games else ():
            if not any(label_column(each, name).any() for each in games):
                raise GhStreamError(
                    f"no episode has the label `{name}`{label_hint(games[0], name)}"
                )

    def why_nothing(self, games: Iterable[Episodes]) -> str:
        """A message for a selection that is empty, with what there is to select."""
        games, facts = list(games), []
        for name in self.where:
            values = sorted({value for each in games for value in label_column(each, name)} - {""})
            more = ", ..." * (len(values) > _VALUES_SHOWN)
            facts.append(f"`{name}` is {', '.join(map(repr, values[:_VALUES_SHOWN]))}{more}")
        if self._has_times:
            times = np.concatenate([_times(each) for each in games])
            first, last = (np.datetime64(int(t), "s") for t in (np.nanmin(times), np.nanmax(times)))
            facts.append(f"the matches are from {first}Z to {last}Z")
        return f"no episode is selected: {'; '.join(facts)}"

    def options(self) -> dict[str, str]:
        """The command-line options that select the same, by their names."""
        times = {"since": self.since, "until": self.until}
        pairs = [
            shlex.quote(f"{name}={value}") for name, own in self.where.items() for value in own
        ]
        found = {name: f"{seconds:.15g}" for name, seconds in times.items() if isfinite(seconds)}
        return found | ({"where": " --where ".join(pairs)} if pairs else {})

    @property
    def _has_times(self) -> bool:
        return isfinite(self.since) or isfinite(self.until)


def _times(episodes: Episodes) -> Floats:
    """Unix times, or failing those the game's own clock."""
    times = episodes.time
    return episodes.began_at if np.isnan(times).all() else times


def _seconds(name: str, given: Time, default: float) -> float:
    """A date or an ISO 8601 time, in UTC unless it says otherwise; a Unix time; or an age."""
    if given is None:
        return default
    if age := _AGE.fullmatch(str(given).strip()):
        return time.time() - float(age[1]) * _SECONDS[age[2].lower()]
    try:
        seconds = READERS["timestamp"](given.isoformat() if isinstance(given, date) else given)
    except BadRecordError:
        seconds = None
    if seconds is None or not isfinite(seconds):
        raise GhStreamError(
            f"{name} must be a time such as 2026-03-01, 2026-03-01T12:00Z or Unix seconds, or an "
            f"age such as 12h or 7d, not {given!r}"
        )
    return float(seconds / unix_unit(np.array([seconds]))[0])


def _pairs(where: Where) -> Iterator[tuple[str, object]]:
    if isinstance(where, Mapping):
        for name, given in where.items():
            values = given if isinstance(given, list | tuple | set) else [given]
            yield from ((name, value) for value in values)
        return
    for text in [where] if isinstance(where, str) else where:
        name, has_value, value = text.partition("=")
        if not (has_value and name.strip() and value.strip()):
            raise GhStreamError(f"where must be LABEL=VALUE, such as map=dust, not {text!r}")
        yield name.strip().removeprefix("labels."), value
