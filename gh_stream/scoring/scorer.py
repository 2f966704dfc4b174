"""SCORE for one partition."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from math import inf

import msgspec
import numpy as np

from gh_stream.config import Config
from gh_stream.decisions.decision_scorer import DecisionOutput, DecisionScorer
from gh_stream.errors import BadRecordError
from gh_stream.metrics import BUILT_IN
from gh_stream.records.envelope import Envelope, Rejection, reject_whole
from gh_stream.records.frame import Frame, Ints
from gh_stream.records.frame_batch import FrameBatch
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import Review
from gh_stream.records.match_rows import Omissions
from gh_stream.records.ordering import in_order
from gh_stream.records.removal import Erasure
from gh_stream.records.scores import Scores
from gh_stream.records.totals import Progress, Totals
from gh_stream.records.totals_batch import Status
from gh_stream.scoring.admission import Admission, Admitted
from gh_stream.scoring.batching import StepScorer
from gh_stream.scoring.catalog import Catalog
from gh_stream.scoring.chance_models import ChanceModels
from gh_stream.scoring.fingerprints import note_steps
from gh_stream.scoring.layouts import Layouts
from gh_stream.scoring.open_episodes import OpenEpisodes
from gh_stream.scoring.open_matches import OpenMatches
from gh_stream.scoring.rejected_steps import RejectedSteps
from gh_stream.scoring.restarts import Restarts
from gh_stream.scoring.totalling import Standing, as_batches, retractions, standing
from gh_stream.state import State
from gh_stream.stats.grouping import first_rows, group

_SENDERS_KEPT = 10_000
_MOST_DROPPED = 2**48  # so that the counts of all partitions fit 64 bits, whatever senders say


@dataclass
class Scored:
    """What to publish. `totals` goes out before `reviews`."""

    totals: Totals = field(default_factory=Totals)
    scores: Scores = field(default_factory=Scores)
    reviews: list[Review] = field(default_factory=list)
    dead_letters: list[Rejection] = field(default_factory=list)
    joined: list[Frame] = field(default_factory=list)  # the episodes that were made of rows


class Scorer:
    """Envelopes in; running totals, scores and reviews out. Big batches cost the least a step.

    A live driver gives `reorder_seconds`, for which steps wait for earlier ones that are missing.
    Only then are reused ids looked for: files are sorted first, and their reader checks them.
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
        wait = min(reorder_seconds, config.abandon_after_seconds)
        self._episodes = OpenEpisodes(config, state, self._counts, self._layouts, wait)
        self._matches = OpenMatches(config, state, self._counts)
        self._held = self._episodes.held
        self._admission = Admission(self._episodes, self.rejected, self._counts)
        self._restarts = (
            Restarts(config, state, self._episodes, self._counts) if reorder_seconds else None
        )
        self._steps = StepScorer(config, self._episodes.slots, self.models, self._counts)
        self._has_plug_ins = any(
            type(metric) is not BUILT_IN.get(metric.name)
            for horizon in catalog.horizons
            for metric in horizon.metrics
        )
        self._dropped_by_sender = state.table("dropped", str, int)

    @property
    def open_episodes(self) -> int:
        return len(self._episodes)

    def apply(self, envelopes: Iterable[Envelope]) -> Scored:
        out = Scored(joined=self._matches.make_room())
        arrivals: list[Frame | FrameBatch] = [*out.joined]
        match_records, recorded_at = [], inf
        for envelope in envelopes:
            self._progress.envelopes += 1
            arrivals += envelope.frames
            arrivals += envelope.batches
            self._matches.receive(envelope, self._progress.clock)
            match_records += envelope.match_records
            out.dead_letters += envelope.rejections
            for sender, dropped in envelope.dropped.items():
                self._count_dropped(sender, dropped)
            if 0 < envelope.recorded_at < recorded_at:
                recorded_at = envelope.recorded_at
        if arrivals:
            self._receive(arrivals, out)
        if self._decisions and match_records:
            if self._restarts:
                match_records = list(self._restarts.redeals.rename(match_records))
            self._take(self._decisions.apply(match_records, self._progress.clock), out)
        return self._close(out, recorded_at if recorded_at < inf else 0.0)

    def pass_time(self, seconds: float) -> Scored:
        """Count time in which input could have come. A backlog or an outage is not such time."""
        self._progress.clock += seconds
        out = self._abandon_quiet(self._progress.clock, seconds)
        if self._decisions:
            self._take(self._decisions.abandon_quiet(self._progress.clock), out)
        return self._close(out)

    def take_held(self) -> list[Frame]:
        """Give up the frames that wait for earlier ones or for late rows, unscored."""
        frames = self._held.take_all()
        self._episodes.touch([frame.episode for frame in frames])
        return frames + self._matches.close_soon(self._progress.clock)

    def forget(self, erasure: Erasure) -> Scored:
        """Keep only hashes of these episodes. Steps that still come for them count as repeats."""
        out = Scored(joined=self._matches.close_naming(erasure))
        if out.joined:
            self._receive([*out.joined], out)
        self._progress.envelopes += 1
        self._progress.rejection = ""
        self._episodes.forget(erasure)
        self.rejected.episodes.delete_all(list(filter(erasure.takes, self.rejected.episodes)))
        if self._restarts:
            self._restarts.drop(lambda key: erasure.takes(key) or key.match in erasure.matches)
        if self._decisions:
            self._take(self._decisions.forget(erasure), out)
        return self._close(out)

    def finish(self) -> Scored:
        """There will be no more input."""
        self._progress.envelopes += 1
        out = self._abandon_quiet(inf)
        if self._decisions:
            self._take(self._decisions.finish(), out)
        return self._close(out)

    def _receive(self, arrivals: list[Frame | FrameBatch], out: Scored) -> None:
        if self._restarts is None:
            self._admit(arrivals, out)
            return
        renaming = self._restarts.renaming
        arrivals = renaming.by_use(renaming.by_role(arrivals))
        while arrivals and (doubtful := self._admit(arrivals, out, self._restarts.retakes)):
            sorted_out = self._restarts.sort_out(doubtful, self._progress.clock)
            self._hear_finished(sorted_out.of_finished, out)
            if sorted_out.cleared:
                self._admit(sorted_out.cleared, out)
            arrivals = renaming.by_use(sorted_out.again)

    def _admit(
        self,
        arrivals: Sequence[Frame | FrameBatch],
        out: Scored,
        retakes: Collection[EpisodeKey] | None = None,
    ) -> list[Frame]:
        """Score what is new. Given `retakes`, it returns the frames that may be under old ids."""
        clock, doubtful = self._progress.clock, []
        admitted = self._admission.admit(arrivals, clock, True, retakes)
        if retakes is not None:
            doubtful, admitted.of_finished = admitted.of_finished + admitted.set_aside, []
        if released := list(self._held.release()):
            admitted = admitted.joined(self._admission.admit(released, clock, may_wait=False))
        heard = self._episodes.slots["key"][admitted.heard]
        self._score(admitted, out)
        if self._held.episodes and self._has_plug_ins:
            self._rehearse([key for key in dict.fromkeys(heard) if key in self._held.episodes])
        return doubtful

    def _score(self, admitted: Admitted, out: Scored) -> None:
        episodes, frames, slots = self._episodes.slots, admitted.frames, admitted.slots
        if self._restarts:
            note_steps(episodes, frames, slots)
        standings: list[Standing] = []
        start = 0
        # Episodes whose first step comes after a fit get the new model, however input is batched.
        for row in self._lessons(admitted).tolist():
            if self.models.expect(frames.keys[row].game, slots[row]):
                part, start = slice(start, row + 1), row + 1
                self._steps.score(frames.take(part), slots[part], out.scores.windows, standings)
                self.models.learn(episodes)
        rest = slice(start, None)
        self._steps.score(frames.take(rest), slots[rest], out.scores.windows, standings)
        self.models.learn(episodes)

        heard = admitted.heard[first_rows(group(admitted.heard))]
        out.totals.batches += as_batches([*standings, standing(episodes, heard)])
        self._episodes.close(slots[frames.end > 0])
        self._turn_away(admitted, out)

    def _lessons(self, admitted: Admitted) -> Ints:
        """The frames that end an episode which has an outcome, and had a lead."""
        episodes, slots = self._episodes.slots, admitted.slots
        has_outcome = (episodes["status"][slots] == Status.ENDED) & ~np.isnan(
            episodes["points"][slots]
        )
        rows = np.flatnonzero((admitted.frames.end > 0) & has_outcome)
        has_lead = np.isin(slots[rows], slots[admitted.frames.has_column("lead")])
        for kind, own in episodes.by_kind(slots[rows]):
            has_lead[own] |= "lead" in kind.fields
        return rows[has_lead]

    def _turn_away(self, admitted: Admitted, out: Scored) -> None:
        """Account for the frames of episodes that are over, or that there was no room for."""
        limit = self._config.limits.open_episodes
        reason = f"this episode began when {limit} were open, which is `limits.open_episodes`"
        for frame in admitted.refused:
            out.dead_letters += reject_whole(Envelope([frame]), reason)
        self._hear_finished(admitted.of_finished, out)

    def _hear_finished(self, frames: list[Frame], out: Scored) -> None:
        voided: dict[EpisodeKey, int] = {}
        for frame in frames:
            try:
                if (last_block := self._episodes.finished.hear(frame)) is not None:
                    voided[frame.episode] = last_block
            except BadRecordError as error:
                out.dead_letters += reject_whole(Envelope([frame]), error)
        out.totals.batches += retractions(voided)

    def _rehearse(self, keys: list[EpisodeKey]) -> None:
        """Score copies with their held steps, so that a plug-in raises on the input at fault.

        Raised later, as time passes, it would stop the driver with no message to set aside.
        """
        if not (copies := deepcopy(list(self._episodes.stored(self._episodes.open_among(keys))))):
            return
        frames = [frame for episode in copies for frame in in_order(episode.held)]
        trial = Scorer(self._config, State())
        trial._layouts.stored.update(self._layouts.stored)
        trial._episodes.load([msgspec.structs.replace(each, held=[]) for each in copies])
        trial.apply([Envelope(frames)])

    def _abandon_quiet(self, clock: float, tick: float = 0.0) -> Scored:
        out = Scored(joined=self._matches.close_due(clock, tick))
        self._progress.held_starts = self._matches.earliest_starts(self._progress.clock)
        if out.joined:
            self._receive([*out.joined], out)
        if released := list(self._held.release(clock)):
            self._score(self._admission.admit(released, self._progress.clock, may_wait=False), out)
        if self._restarts:
            self._restarts.pass_time(clock)
        if len(quiet := self._episodes.abandon_quiet(clock)):
            out.totals.batches += as_batches([standing(self._episodes.slots, quiet)])
        return out

    def _count_dropped(self, sender: str, dropped: int) -> None:
        known = self._dropped_by_sender
        if dropped > known.get(sender, 0):
            total = self._counts["dropped"] + dropped - known.get(sender, 0)
            self._counts["dropped"] = min(total, _MOST_DROPPED)
            known[sender] = dropped
            if len(known) > _SENDERS_KEPT:
                del known[next(iter(known))]

    def _count_omissions(self, new: Omissions) -> None:
        if new:
            self._counts.update(
                unmapped=new.unmapped, duplicates=new.duplicates, without_agent=new.without_agent
            )
            new.add(Omissions(untranslated=self._progress.untranslated))
            self._progress.untranslated = new.untranslated

    def _take(self, decided: DecisionOutput, out: Scored) -> None:
        out.totals.players += decided.players
        out.scores.decisions += decided.decisions
        out.reviews += decided.reviews
        out.dead_letters += decided.rejections
        self._counts.update(decided.counts)

    def _close(self, out: Scored, recorded_at: float = 0.0) -> Scored:
        self._counts["rejected"] += len(out.dead_letters)
        if out.dead_letters:
            self._progress.rejection = out.dead_letters[-1].reason
        self._count_omissions(self._matches.take_omissions())
        self._progress.counts = dict(self._counts)
        self._progress.open_episodes = self.open_episodes + len(self._matches)
        self._stored_progress["progress"] = self._progress
        out.totals.progress = msgspec.structs.replace(self._progress, recorded_at=recorded_at)
        return out
