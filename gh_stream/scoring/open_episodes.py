"""Which episodes are open, which have gone quiet, and which are over for good."""

from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gh_stream.config import Config
from gh_stream.errors import BadRecordError
from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.totals import EpisodeTotals, Status
from gh_stream.scoring.chance_models import ChanceModels
from gh_stream.scoring.charting import CourseSoFar
from gh_stream.scoring.episode_state import FIRST_ID, LAST_ID, EpisodeState, Gaps, count_in_gaps
from gh_stream.scoring.layouts import Layouts
from gh_stream.state import Recent, State

# An abandoned episode can still carry on, for this many times `abandon_after_seconds`.
RESUMABLE_TIMEOUTS = 12
_RECENTLY_FINISHED = 1000
_INCOMPLETE_KEPT = 10_000
_EVERY_ID = [(FIRST_ID, LAST_ID)]


class _Incomplete(NamedTuple):
    """An ended episode that may yet turn out to have lost steps."""

    number: int  # its place in line
    block: int
    gaps: Gaps


class OpenEpisodes:
    def __init__(
        self,
        config: Config,
        state: State,
        layouts: Layouts,
        models: ChanceModels,
        counts: Counter[str],
    ) -> None:
        self._config = config
        self._layouts = layouts
        self._models = models
        self._counts = counts
        self._episodes = state.table("episodes", EpisodeKey, EpisodeState)
        self._finished: Recent[EpisodeKey] = Recent(
            state, "finished", config.limits.finished_episodes
        )
        self._without_outcome: Recent[EpisodeKey] = Recent(state, "no outcome", _RECENTLY_FINISHED)
        # An episode refused in part stays refused, or its return would be wrong. The limit is in
        # the key, so that dead letters can be sent again once it is raised.
        self._refused: Recent[tuple[int, EpisodeKey]] = Recent(
            state, "refused", config.limits.finished_episodes
        )
        self._gaps_of_finished: OrderedDict[EpisodeKey, Gaps] = OrderedDict()
        self._incomplete = state.table("incomplete", EpisodeKey, _Incomplete)
        self._incomplete_in_line = deque(sorted(self._incomplete, key=self._incomplete.__getitem__))
        self._abandoned: OrderedDict[EpisodeKey, EpisodeState] = OrderedDict()
        for episode in sorted(self._episodes.values(), key=lambda episode: episode.heard_at):
            tracks = layouts.carry_on(episode.key.game, episode.tracks)
            if tracks.keys() != episode.tracks.keys():
                self._episodes.touch(episode.key)
            episode.tracks = tracks
            if episode.status is Status.ABANDONED:
                self._abandoned[episode.key] = episode

    def all(self) -> Iterable[EpisodeState]:
        return self._episodes.values()

    def adopt(self, episode: EpisodeState) -> None:
        episode.held = []
        self._episodes[episode.key] = episode

    @property
    def open_episodes(self) -> int:
        return len(self._episodes) - len(self._abandoned)

    def hear(self, frame: Frame, clock: float) -> EpisodeState | None:
        """The frame's episode, opened if it is new; or None, with the steps counted, if over."""
        key = frame.episode
        episode = self._episodes.get(key)
        if episode is None:
            if key in self._finished:
                if frame.outcome and not frame.step_ids and key in self._without_outcome:
                    raise BadRecordError(
                        "this outcome came after its episode had ended: give it with the end"
                    )
                gaps = self._incomplete[key].gaps if key in self._incomplete else []
                late = count_in_gaps(frame.ids(), self._gaps_of_finished.get(key, gaps))
                self._counts.update(late=late, duplicates=frame.size - late)
                return None
            episode = self._open(key)
        elif episode.status is Status.ABANDONED:
            del self._abandoned[key]
            episode.status = Status.OPEN
            self._counts["abandoned"] -= 1
        if episode.first_id is None and not episode.steps and (frame.step_ids or frame.end):
            first = int.from_bytes(frame.step_ids[:8], "little", signed=True)
            episode.first_id = first if frame.step_ids else LAST_ID
        episode.heard_at = clock
        self._episodes.touch(episode.key)
        return episode

    def take_result(self, frame: Frame) -> bool:
        """Whether this frame of no steps is all of a new episode, which is then over."""
        key = frame.episode
        if frame.end in (None, "abandoned") or key in self._episodes:
            return False
        if (self._config.limits.open_episodes, key) in self._refused or not self._finished.add(key):
            return False
        self._counts["episodes"] += 1
        self._note_over(key, _EVERY_ID, frame.outcome is None)
        if frame.episode_return is None and not frame.episode_length:
            self._note_incomplete(key, 0, _EVERY_ID)
        return True

    def retractions(self, frame: Frame) -> list[EpisodeTotals]:
        """For a frame of an ended episode: totals that void it, if these steps were missing."""
        known = self._incomplete.get(frame.episode)
        if known is None or not count_in_gaps(frame.ids(), known.gaps):
            return []
        return [EpisodeTotals(frame.episode, -1, Status.OPEN, block=known.block, whole=False)]

    def note_holes(self, episode: EpisodeState, block: int, ended_on_a_step: bool) -> None:
        """Of an episode that has ended. An end on its own may have overtaken steps."""
        gaps = episode.gaps
        if ended_on_a_step or episode.stated_return is not None or episode.stated_length:
            gaps = [gap for gap in gaps if gap[1] != LAST_ID]
        if episode.whole and any(last >= 0 for _, last in gaps):
            self._note_incomplete(episode.key, block, gaps)

    def _note_incomplete(self, key: EpisodeKey, block: int, gaps: Gaps) -> None:
        if key not in self._incomplete:
            line = self._incomplete_in_line
            number = self._incomplete[line[-1]].number + 1 if line else 0
            self._incomplete[key] = _Incomplete(number, block, gaps)
            line.append(key)
            if len(line) > _INCOMPLETE_KEPT:
                del self._incomplete[line.popleft()]

    def finish(self, episode: EpisodeState, status: Status) -> None:
        if status is Status.ABANDONED and self._abandoned.pop(episode.key, None) is None:
            self._counts["abandoned"] += 1
        episode.status = status
        del self._episodes[episode.key]
        self._finished.add(episode.key)
        if episode.last_id != LAST_ID:
            following = FIRST_ID if episode.last_id is None else episode.last_id + 1
            episode.gaps.append((following, LAST_ID))
        self._note_over(episode.key, episode.gaps, status is Status.ENDED and not episode.outcome)

    def _note_over(self, key: EpisodeKey, gaps: Gaps, lacks_outcome: bool) -> None:
        if lacks_outcome:
            self._without_outcome.add(key)
        self._gaps_of_finished[key] = gaps
        if len(self._gaps_of_finished) > _RECENTLY_FINISHED:
            self._gaps_of_finished.popitem(last=False)

    def abandon_quiet(self, clock: float) -> Iterator[EpisodeState]:
        timeout = self._config.abandon_after_seconds
        for episode in [e for e in self._episodes.values() if clock - e.heard_at >= timeout]:
            if episode.status is Status.OPEN:
                episode.status = Status.ABANDONED
                self._abandoned[episode.key] = episode
                self._episodes.touch(episode.key)
                self._counts["abandoned"] += 1
                yield episode
            elif clock - episode.heard_at >= timeout * RESUMABLE_TIMEOUTS:
                self.finish(episode, Status.ABANDONED)

    def _open(self, key: EpisodeKey) -> EpisodeState:
        limit = self._config.limits.open_episodes
        if len(self._episodes) >= limit and self._abandoned:
            self.finish(next(iter(self._abandoned.values())), Status.ABANDONED)
        if len(self._episodes) >= limit or (limit, key) in self._refused:
            self._refused.add((limit, key))
            raise BadRecordError(
                f"this episode began when {limit} were open, which is `limits.open_episodes`"
            )
        tracks, chart = self._layouts.new_tracks(key.game), CourseSoFar(self._models.of(key.game))
        episode = self._episodes[key] = EpisodeState(key, tracks, chart=chart)
        self._counts["episodes"] += 1
        return episode
