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
            episode.first_id = int(frame.ids()[0]) if frame.step_ids else LAST_ID
        episode.heard_at = clock
        self._episodes.touch(key)
        return episode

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
        if episode.whole and episode.key not in self._incomplete and any(b >= 0 for _, b in gaps):
            line = self._incomplete_in_line
            number = self._incomplete[line[-1]].number + 1 if line else 0
            self._incomplete[episode.key] = _Incomplete(number, block, gaps)
            line.append(episode.key)
            if len(line) > _INCOMPLETE_KEPT:
                del self._incomplete[line.popleft()]

    def finish(self, episode: EpisodeState, status: Status) -> None:
        if status is Status.ABANDONED and self._abandoned.pop(episode.key, None) is None:
            self._counts["abandoned"] += 1
        episode.status = status
        del self._episodes[episode.key]
        self._finished.add(episode.key)
        if status is Status.ENDED and episode.outcome is None:
            self._without_outcome.add(episode.key)
        if episode.last_id != LAST_ID:
            following = FIRST_ID if episode.last_id is None else episode.last_id + 1
            episode.gaps.append((following, LAST_ID))
        self._gaps_of_finished[episode.key] = episode.gaps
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
