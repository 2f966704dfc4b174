"""When input was last lost, and why. The report's counts say only how much."""

from collections.abc import Iterable

import msgspec

from gh_stream.records.totals import Progress, Totals
from gh_stream.state import State

_LOSSES = ("rejected", "dropped", "late", "abandoned", "non_finite", "unscored")


class Incident(msgspec.Struct, frozen=True):
    time: float  # Unix time
    reason: str = ""


class Incidents:
    def __init__(self, state: State, progress: Iterable[Progress]) -> None:
        self.latest = state.table("incidents", str, Incident)  # by the name of a count
        self._progress = {each.source: each for each in progress}

    def note(self, totals: Totals, now: float) -> None:
        if totals.removals:  # a reason may quote what is forgotten
            self.latest.set_all({name: Incident(each.time) for name, each in self.latest.items()})
        for judgement in totals.verdicts:
            for answer in judgement.answers:
                if answer.failure:
                    self.latest["failed"] = Incident(now, answer.failure)
        if (new := totals.progress) is None:
            return
        old = self._progress.get(new.source) or Progress(new.source)
        new = self._progress[new.source] = new.after(old)
        for name in _LOSSES:
            if new.counts.get(name, 0) > old.counts.get(name, 0):
                self.latest[name] = Incident(now, new.rejection if name == "rejected" else "")
