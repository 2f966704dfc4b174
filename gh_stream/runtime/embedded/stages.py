"""SCORE and AGGREGATE side by side, with what they have done since the last checkpoint."""

from msgspec.structs import replace

from gh_stream.records.judging import Judgement
from gh_stream.records.match_log import for_display
from gh_stream.records.removal import Erasure, Removal
from gh_stream.records.totals import Totals
from gh_stream.runtime.embedded.inbox import InboxMessage
from gh_stream.runtime.embedded.reviews import MAX_WAITING_REVIEWS, turned_away
from gh_stream.runtime.embedded.store import Checkpoint, StageName
from gh_stream.runtime.live_results import LiveResults
from gh_stream.runtime.quarantine import Quarantine
from gh_stream.scoring import Scored, Scorer
from gh_stream.scoring.holding import REORDER_SECONDS
from gh_stream.state import State


class Stages:
    def __init__(
        self,
        live: LiveResults,
        states: dict[StageName, State],
        waiting_reviews: int,
        quarantine: Quarantine,
    ) -> None:
        self._quarantine = quarantine
        self._live = live
        self._states = states
        self._scorer = Scorer(live.config, states["score"], reorder_seconds=REORDER_SECONDS)
        self._unsaved = Checkpoint()
        self.waiting_reviews = waiting_reviews
        live.open(states["aggregate"], is_behind=True)

    def score(self, batch: list[InboxMessage]) -> None:
        envelopes = {message.id: message.envelope for message in batch}
        self._quarantine.score(self._scorer, envelopes, lambda scored, _: self._take(scored))
        self._unsaved.position = batch[-1].id
        played = self._unsaved.played
        for message in batch:
            played.frames += for_display(message.envelope.frames)
            for each in message.envelope.batches:
                played.batches.append(replace(each, steps=for_display([each.steps])[0]))
            played.match_records += message.envelope.match_records
            played.origins += message.envelope.origins

    def pass_time(self, seconds: float) -> None:
        self._take(self._quarantine.pass_time(self._scorer, seconds))
        self._live.pass_time(seconds)

    def add_verdicts(self, verdicts: dict[int, Judgement], trouble: str = "") -> None:
        """By the ids of their reviews. Until `saved`, they may be given again."""
        new = sorted(verdicts.keys() - self._unsaved.answered)
        judgements = [verdicts[review_id] for review_id in new]
        self._live.apply(Totals(verdicts=judgements, judge_trouble=trouble))
        self._unsaved.answered.update(new)
        self.waiting_reviews -= len(new)

    def forget(self, removal: Removal) -> Erasure:
        erasure = self._live.erasure_of(removal)
        self._take(self._scorer.forget(erasure))
        self._live.apply(Totals(removals=[removal]))
        return erasure

    def checkpoint(self) -> Checkpoint:
        """It goes on growing until `saved`, so a failed write loses nothing."""
        for stage, state in self._states.items():
            self._unsaved.changes.setdefault(stage, {}).update(state.changes())
        return self._unsaved

    def saved(self) -> None:
        self._unsaved = Checkpoint()

    def _take(self, scored: Scored) -> None:
        room = max(MAX_WAITING_REVIEWS - self.waiting_reviews, 0)
        queued = scored.reviews[:room]
        scored.totals.verdicts += map(turned_away, scored.reviews[room:])
        self._live.apply(scored.totals)
        self.waiting_reviews += len(queued)
        self._unsaved.reviews += queued
        self._unsaved.scores.windows += scored.scores.windows
        self._unsaved.scores.decisions += scored.scores.decisions
        self._unsaved.played.frames += for_display(scored.joined)
        self._unsaved.dead_letters += scored.dead_letters
