"""The aggregator of a live driver, and its latest figures, worked out in the background."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf

import numpy as np
from prometheus_client import CollectorRegistry, Gauge, Histogram

from gh_stream.analysis import Summarizer
from gh_stream.analysis.summary import Summary
from gh_stream.analysis.timeline import Timeline, TimelineEntry
from gh_stream.config import Config
from gh_stream.records.figures import Report
from gh_stream.records.notes import Note
from gh_stream.records.removal import Erasure, Removal
from gh_stream.records.totals import Totals
from gh_stream.records.totals_batch import Status
from gh_stream.results import Aggregator, Reporter, Results
from gh_stream.results.ended_episodes import NewResults
from gh_stream.results.history import AgentHistory, History
from gh_stream.results.incidents import Incident, Incidents
from gh_stream.results.reading import AgentKey
from gh_stream.results.removal import erasure_of
from gh_stream.runtime.analyst import Analyst
from gh_stream.runtime.background import Job
from gh_stream.scoring.catalog import Catalog
from gh_stream.state import State

_ROWS_SHARE = 0.5  # of one core, and under one interpreter lock it is taken from scoring
_SUMMARY_SHARE = 0.25  # of the time, in a process of its own
_QUIET_SUMMARY_SECONDS = 5.0  # with no new matches, time alone can still end a drop
_STALE_SECONDS = 60.0
_STALE = (
    "Verdicts, drops and ratings are over a minute older than the rows. If the process is busy, "
    "give `--role aggregate` a worker of its own, or lower `watch.agents_per_game`."
)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Never changed. `summary` costs more, so it may be a little older than `report`."""

    report: Report
    results: Results
    computed_at: float  # Unix time
    last_data_at: float | None
    history: Mapping[AgentKey, AgentHistory]
    incidents: Mapping[str, Incident]
    summary: Summary = field(default_factory=Summary)
    timeline: list[TimelineEntry] = field(default_factory=list)
    summarized: bool = False  # until then, an empty summary means "not known yet"
    summarized_episodes: int = 0  # the `counted_episodes` of the results that `summary` is of


class LiveResults:
    """Feed it from one thread, between `open` and `close`. Read `snapshot` from any."""

    def __init__(self, config: Config, registry: CollectorRegistry) -> None:
        self.config = config
        self.catalog = Catalog(config)
        Summarizer(self.catalog)  # refuses a wrong comparison now, not on taking over
        self._delay = Histogram(
            "gh_stream_step_delay_seconds",
            "From the recording of the oldest new step to the figures that hold it.",
            buckets=(0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 30, 60, 300, 1800),
            registry=registry,
        )
        Gauge(
            "gh_stream_verdict_steps",
            "The steps that had been counted when the present verdicts were worked out.",
            registry=registry,
        ).set_function(lambda: session.summarized_steps if (session := self._session) else 0)
        self._session: _Session | None = None
        self.warnings: tuple[str, ...] = ()  # the driver's own, for the report

    @property
    def snapshot(self) -> Snapshot | None:
        """None while this process is not the aggregator, or has no figures yet."""
        return session.snapshot if (session := self._session) else None

    def trouble(self) -> str | None:
        """Why the figures have stopped moving, if they have."""
        jobs = session.jobs if (session := self._session) else ()
        return next(filter(None, (job.failure for job in jobs)), None)

    def open(self, state: State, is_behind: bool = False, new: NewResults | None = None) -> None:
        """With `is_behind`, there are no figures until `note_caught_up`. `new` hears of changes."""
        self.close()
        self._session = _Session(self, state, self._delay, is_behind)
        self._session.aggregator.on_change = new.note if new else None

    def note_caught_up(self) -> None:
        assert self._session, "open it first"
        self._session.is_behind = False

    def close(self) -> None:
        """Every figure goes at once, so that two processes never show the same series."""
        if session := self._session:
            self._session = None
            session.closed.set()
            session.analyst.close()

    def apply(self, totals: Totals) -> None:
        assert self._session, "open it first"
        self._session.apply(totals)

    def pass_time(self, seconds: float) -> None:
        assert self._session, "open it first"
        with self._session.lock:
            self._session.aggregator.pass_time(seconds)
            self._session.save()

    def erasure_of(self, removal: Removal) -> Erasure:
        assert self._session, "open it first"
        results = self._session.aggregator.results()
        return erasure_of(removal, {game: results.episodes(game) for game in results.games})

    def refresh(self) -> None:
        """Return once the snapshot holds all that has been applied, whatever that costs."""
        assert self._session, "open it first"
        for job in self._session.jobs:
            job.run()


class _Session:
    """The aggregator from `open` to `close`, with a thread for rows and one for the analyst."""

    def __init__(self, live: LiveResults, state: State, delay: Histogram, is_behind: bool) -> None:
        config, catalog, self._live = live.config, live.catalog, live
        self.is_behind = is_behind
        self.aggregator = Aggregator(config, state)
        self.lock = threading.Lock()
        self.closed = threading.Event()
        self.snapshot: Snapshot | None = None
        self._times = state.table("board", str, float)  # a stored name
        self._history, self._timeline = History(catalog, state), Timeline(state)
        self._incidents = Incidents(state, self.aggregator.results().progress)
        self._delay = delay
        self._oldest_unshown = inf
        self._summarized: Results | None = None
        self._summarized_at = 0.0
        self._summary_as_of = inf  # when the latest summary read the table, or the first began to
        self.summarized_steps = 0
        self._reporter, self.analyst = Reporter(config), Analyst(config)
        self.jobs = (
            Job("rows", self._refresh_rows, _ROWS_SHARE, self.closed, time.thread_time),
            Job("summary", self._refresh_summary, _SUMMARY_SHARE, self.closed, time.monotonic),
        )
        for job in self.jobs:
            job.start()

    def apply(self, totals: Totals) -> None:
        with self.lock:
            self.aggregator.apply(totals)
            statuses = [batch.read_numbers()["status"] for batch in totals.batches]
            statuses += [np.array(player.status) for player in totals.players]
            if any((each != Status.ABANDONED).any() for each in statuses):
                self._times["last data"] = time.time()
            if totals.progress and totals.progress.recorded_at:
                self._oldest_unshown = min(self._oldest_unshown, totals.progress.recorded_at)
            self._incidents.note(totals, time.time())
            self.save()

    def save(self) -> None:
        """Only the feeding thread may write to the state, since the driver reads it there."""
        self._history.save()
        self._timeline.save()

    def _refresh_rows(self) -> None:
        if self.is_behind:
            return
        with self.lock:
            results, last_data_at = self.aggregator.results(), self._times.get("last data")
            oldest, self._oldest_unshown = self._oldest_unshown, inf
            incidents, game_times = dict(self._incidents.latest), results.game_times()
        report, old = self._reporter.report(results), self.snapshot
        is_stale = time.monotonic() - self._summary_as_of > _STALE_SECONDS
        own = [_STALE] * is_stale + list(self._live.warnings)
        report = report.with_notes(Note(text, kind="evaluator") for text in own)
        if old and report == old.report and results.versions == old.results.versions:
            return
        now = time.time()
        self._history.add(report.rows, now, game_times)
        new = Snapshot(report, results, now, last_data_at, self._history.agents, incidents)
        with self.lock:
            if old := self.snapshot:
                new = replace(
                    new,
                    summary=old.summary,
                    summarized=old.summarized,
                    summarized_episodes=old.summarized_episodes,
                )
            self.snapshot = replace(new, timeline=self._timeline.entries)
        if oldest < inf:
            self._delay.observe(max(now - oldest, 0.0))  # another machine's clock may be ahead

    def _refresh_summary(self) -> None:
        if self.snapshot is None:
            return
        # The snapshot's own clock stands still while no figure changes, and quiet ends a drop.
        results, rows = self.aggregator.results(), self.snapshot.report.rows
        is_recent = time.monotonic() - self._summarized_at < _QUIET_SUMMARY_SECONDS
        counted = results.counted_episodes
        is_recent &= counted == self.snapshot.summarized_episodes
        if is_recent and self._summarized and results.versions == self._summarized.versions:
            return
        began = time.monotonic()
        self._summary_as_of = min(self._summary_as_of, began)
        summary = self.analyst.summarize(results)
        self._summary_as_of = began
        self._summarized, self._summarized_at = results, time.monotonic()
        latest = max((own.times[-1] for own in self._history.agents.values()), default=time.time())
        patience = self.aggregator.config.watch.drop_quiet_seconds
        playing = {key for key, quiet in results.quiet_seconds().items() if quiet < patience}
        self._timeline.add(summary, rows, results.versions, playing, float(latest))
        summary = self._timeline.with_lasting_drops(summary)
        with self.lock:
            old, timeline = self.snapshot, self._timeline.entries
            before = old.summary, old.timeline, old.summarized_episodes
            if not old.summarized or (summary, timeline, counted) != before:
                self.snapshot = replace(
                    old,
                    summary=summary,
                    timeline=timeline,
                    summarized=True,
                    summarized_episodes=counted,
                )
        self.summarized_steps = sum(each.counts.get("steps", 0) for each in results.progress)
