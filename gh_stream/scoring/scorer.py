"""SCORE for one partition."""

from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import zip_longest
from math import inf

import msgspec

from gh_stream.config import Config
from gh_stream.decisions.decision_scorer import DecisionOutput, DecisionScorer
from gh_stream.errors import BadRecordError
from gh_stream.metrics import BUILT_IN
from gh_stream.records.envelope import Envelope, Rejection, reject_whole
from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import Review
from gh_stream.records.ordering import in_order
from gh_stream.records.scores import Scores
from gh_stream.records.totals import EpisodeTotals, Progress, Status, Totals
from gh_stream.scoring.batching import FrameGroup, score_runs
from gh_stream.scoring.catalog import Catalog
from gh_stream.scoring.chance_models import ChanceModels
from gh_stream.scoring.episode_state import EpisodeState
from gh_stream.scoring.holding import HeldSteps
from gh_stream.scoring.layouts import Layouts
from gh_stream.scoring.open_episodes import OpenEpisodes
from gh_stream.scoring.rejected_steps import RejectedSteps
from gh_stream.scoring.result_rows import score_results
from gh_stream.state import State

_SENDERS_KEPT = 10_000
_MOST_DROPPED = 2**48  # so that the counts of all partitions fit 64 bits, whatever senders say

# In order of appearance: each episode's new steps, or the one frame that is all of it.
_Runs = dict[EpisodeKey, list[FrameGroup] | Frame]


@dataclass
class Scored:
    """What to publish. `totals` goes out before `reviews`."""

    totals: Totals = field(default_factory=Totals)
    scores: Scores = field(default_factory=Scores)
    reviews: list[Review] = field(default_factory=list)
    dead_letters: list[Rejection] = field(default_factory=list)


class Scorer:
    """Envelopes in; running totals, scores and reviews out. Big batches cost the least a step.

    A live driver gives `reorder_seconds`, for which steps wait for earlier ones that are missing.
    """

    def __init__(
        self, config: Config, state: State, source: str = "0", reorder_seconds: float = 0.0
    ) -> None:
        catalog = Catalog(config)
        self._config = config
        self._layouts = Layouts(catalog, state)
        self._decisions = DecisionScorer(config, state) if catalog.scores_decisions else None
        self._stored_progress = state.table("progress", str, Progress)
        self._progress = msgspec.structs.replace(
            self._stored_progress.get("progress") or Progress(source), source=source
        )
        self._counts = Counter(self._progress.counts)
        self.models = ChanceModels(state)
        self.rejected = RejectedSteps(state)
        self._episodes = OpenEpisodes(config, state, self._layouts, self.models, self._counts)
        self._held = HeldSteps(
            min(reorder_seconds, config.abandon_after_seconds), self._episodes.all()
        )
        self._has_plug_ins = any(
            type(metric) is not BUILT_IN.get(metric.name)
            for horizon in catalog.horizons
            for metric in horizon.metrics
        )
        self._dropped_by_sender = state.table("dropped", str, int)

    @property
    def open_episodes(self) -> int:
        return self._episodes.open_episodes

    def apply(self, envelopes: Iterable[Envelope]) -> Scored:
        out = Scored()
        runs = _Runs()
        match_records, recorded_at = [], inf
        for envelope in envelopes:
            self._progress.envelopes += 1
            self._receive(envelope.frames, runs, out, may_wait=True)
            match_records += envelope.match_records
            out.dead_letters += envelope.rejections
            for sender, dropped in envelope.dropped.items():
                self._count_dropped(sender, dropped)
            if 0 < envelope.recorded_at < recorded_at:
                recorded_at = envelope.recorded_at
        self._receive(self._held.release(), runs, out)
        waiting = [episode for episode in self._held.episodes() if episode.key in runs]
        self._score(runs, out)
        if waiting and self._has_plug_ins:
            self._rehearse(waiting)
        if self._decisions and match_records:
            self._take(self._decisions.apply(match_records, self._progress.clock), out)
        return self._close(out, recorded_at if recorded_at < inf else 0.0)

    def pass_time(self, seconds: float) -> Scored:
        """Count time in which input could have come. A backlog or an outage is not such time."""
        self._progress.clock += seconds
        out = self._abandon_quiet(self._progress.clock)
        if self._decisions:
            self._take(self._decisions.abandon_quiet(self._progress.clock), out)
        return self._close(out)

    def take_held(self) -> list[Frame]:
        """Give up the frames that wait for earlier ones, unscored."""
        frames = self._held.take_all()
        for frame in frames:
            self._episodes.hear(frame, self._progress.clock)  # so that its state is stored again
        return frames

    def finish(self) -> Scored:
        """There will be no more input."""
        self._progress.envelopes += 1
        out = self._abandon_quiet(inf)
        if self._decisions:
            self._take(self._decisions.finish(), out)
        return self._close(out)

    def _receive(
        self, frames: Iterable[Frame], runs: _Runs, out: Scored, may_wait: bool = False
    ) -> None:
        clock = self._progress.clock
        for frame in frames:
            is_result = not frame.step_ids and frame.episode not in self.rejected
            if is_result and self._episodes.take_result(frame):
                runs[frame.episode] = frame
                continue
            try:
                episode = self._episodes.hear(frame, clock)
            except BadRecordError as error:
                out.dead_letters += reject_whole(Envelope([frame]), error)
                continue
            if episode is None:
                out.totals.episodes += self._episodes.retractions(frame)
                continue
            own = runs.get(episode.key)
            if not isinstance(own, list):  # one that waits keeps its place in line too
                own = runs[episode.key] = [FrameGroup(episode)]
            is_next = episode.is_continued_by(frame)
            if (
                may_wait
                and (episode.held or not is_next)
                and self._held.hold(episode, frame, clock)
            ):
                continue
            self._admit(frame, is_next, own)
            if frame.end and _teaches(own) and self.models.expect(episode):
                self._score(runs, out)  # episodes that begin from here on get the new model

    def _admit(self, frame: Frame, is_next: bool, own: list[FrameGroup]) -> None:
        episode, has_steps = own[0].episode, bool(frame.step_ids)
        if self.rejected.are_skipped(episode, frame):
            episode.whole = False
        if is_next:
            episode.take_next(frame)
        else:
            frame, duplicates, late = episode.clean(frame)
            self._counts.update(duplicates=duplicates, late=late)
        episode.note_labels(frame)

        size = len(frame.step_ids) // 8
        while size and size > (room := self._config.block_steps - episode.block_steps):
            if room > 0:
                head, frame = frame.split(room)
                _add_to_runs(own, head, room)
                size -= room
            own[-1].closes_block = True
            own.append(FrameGroup(episode))
            episode.block_steps = 0
        if size:
            _add_to_runs(own, frame, size)
            episode.block_steps += size
        if frame.end:
            own[-1].end = Status.ABANDONED if frame.end == "abandoned" else Status.ENDED
            self._episodes.finish(episode, own[-1].end)
            if own[-1].end is Status.ENDED:
                block = episode.block + sum(run.closes_block for run in own)
                self._episodes.note_holes(episode, block, has_steps)

    def _score(self, runs: _Runs, out: Scored) -> None:
        played = [own for own in runs.values() if isinstance(own, list)]
        blocks: dict[EpisodeKey, list[EpisodeTotals]] = {}
        for turn in zip_longest(*played):
            current = [run for run in turn if run]
            out.scores.windows += score_runs(current, self._layouts, self._config, self._counts)
            self._counts["steps"] += sum(run.steps for run in current)
            for run in current:
                run.episode.steps += run.steps
                if run.closes_block:
                    blocks.setdefault(run.episode.key, []).append(_close_block(run.episode))
        results = [own for own in runs.values() if not isinstance(own, list)]
        of_results = score_results(results, self._layouts, out.scores)
        for key, own in runs.items():
            if isinstance(own, list):
                episode = own[0].episode
                out.totals.episodes += blocks.get(key, ())
                out.totals.episodes.append(
                    episode.totals(episode.status, episode.status is Status.ENDED)
                )
            else:
                out.totals.episodes.append(of_results[key])
        runs.clear()
        self.models.learn()

    def _rehearse(self, episodes: list[EpisodeState]) -> None:
        """Score copies with their held steps, so that a plug-in raises on the input at fault.

        Raised later, as time passes, it would stop the driver with no message to set aside.
        """
        understudy = Scorer(self._config, State())
        understudy._layouts = self._layouts
        for episode in deepcopy(episodes):
            understudy._episodes.adopt(episode)
        understudy.apply([Envelope([f for episode in episodes for f in in_order(episode.held)])])

    def _abandon_quiet(self, clock: float) -> Scored:
        out, runs = Scored(), _Runs()
        self._receive(self._held.release(clock), runs, out)
        self._score(runs, out)
        quiet = self._episodes.abandon_quiet(clock)
        out.totals.episodes += [episode.totals(Status.ABANDONED) for episode in quiet]
        return out

    def _count_dropped(self, sender: str, dropped: int) -> None:
        known = self._dropped_by_sender
        if dropped > known.get(sender, 0):
            total = self._counts["dropped"] + dropped - known.get(sender, 0)
            self._counts["dropped"] = min(total, _MOST_DROPPED)
            known[sender] = dropped
            if len(known) > _SENDERS_KEPT:
                del known[next(iter(known))]

    def _take(self, decided: DecisionOutput, out: Scored) -> None:
        out.totals.players += decided.players
        out.scores.decisions += decided.decisions
        out.reviews += decided.reviews
        out.dead_letters += decided.rejections
        self._counts.update(decided.counts)

    def _close(self, out: Scored, recorded_at: float = 0.0) -> Scored:
        used = {layout for episode in out.totals.episodes for layout in episode.sums}
        out.totals.layouts = {
            name: self._layouts[name].horizon.definitions for name in sorted(used)
        }
        self._counts["rejected"] += len(out.dead_letters)
        if out.dead_letters:
            self._progress.rejection = out.dead_letters[-1].reason
        self._progress.counts = dict(self._counts)
        self._progress.open_episodes = self.open_episodes
        self._stored_progress["progress"] = self._progress
        out.totals.progress = msgspec.structs.replace(self._progress, recorded_at=recorded_at)
        return out


def _add_to_runs(runs: list[FrameGroup], frame: Frame, size: int) -> None:
    run = runs[-1]
    if run.columns is not None and run.columns != frame.columns:
        runs.append(run := FrameGroup(run.episode))
    run.columns = frame.columns
    run.frames.append(frame)
    run.steps += size


def _teaches(runs: list[FrameGroup]) -> bool:
    """Whether the episode has ended with an outcome, and had a lead."""
    episode = runs[0].episode
    if episode.status is not Status.ENDED or episode.outcome is None:
        return False
    columns = (column.name for run in runs for column in run.columns or ())
    return "lead" in episode.fields or "lead" in columns


def _close_block(episode: EpisodeState) -> EpisodeTotals:
    totals = episode.totals(Status.ENDED)
    episode.block += 1
    for track in episode.tracks.values():
        track.sums = b""
    return totals
