"""What SCORE remembers of one episode, and how it keeps that episode's steps in order."""

import msgspec
import numpy as np

from gh_stream.limits import MAX_LABELS
from gh_stream.metrics.steps import Memory
from gh_stream.records.frame import Frame, Ints
from gh_stream.records.identity import POINTS, EpisodeKey, Outcome
from gh_stream.records.totals import EpisodeTotals, Status
from gh_stream.scoring.charting import CourseSoFar
from gh_stream.scoring.horizon_scorer import Track

FIRST_ID, LAST_ID = -(2**63), 2**63 - 1
_GAPS_KEPT = 32

# First and last ids of the latest stretches that were skipped: they tell late steps from repeats.
Gaps = list[tuple[int, int]]


class EpisodeState(msgspec.Struct):
    key: EpisodeKey
    tracks: dict[str, Track]  # by layout
    heard_at: float = 0.0
    status: Status = Status.OPEN
    steps: int = 0
    last_id: int | None = None
    gaps: Gaps = []
    block: int = 0
    block_steps: int = 0
    last_flags: tuple[str, ...] = ()
    memory: Memory = {}
    fields: tuple[str, ...] = ()
    opponent: str = ""
    role: str = ""
    seed: str = ""
    outcome: Outcome | None = None
    stated_return: float | None = None
    stated_length: int | None = None
    rank: int | None = None
    team: str = ""
    labels: dict[str, str] = {}
    training_step: int | None = None
    began_at: float | None = None
    ended_at: float | None = None
    origin: str = ""
    terminated: bool = False
    moves: int = 0
    chart: CourseSoFar | None = None  # none for an episode that an earlier release began
    whole: bool = True
    first_id: int | None = None  # as in `EpisodeTotals`; `LAST_ID` where the end came first
    held: list[Frame] = []  # they wait for earlier steps
    waits: list[tuple[float, int]] = []  # when each frame is due, and its last id

    def is_continued_by(self, frame: Frame) -> bool:
        """Whether the frame has just the next steps, where an episode begins at step 0 or 1."""
        if self.last_id is None:
            return frame.counts_on_from(0) or frame.counts_on_from(1)
        return frame.counts_on_from(self.last_id + 1)

    def take_next(self, frame: Frame) -> None:
        """As `clean`, for a frame that continues the episode."""
        if frame.step_ids:
            if self.last_id is None:
                self.last_id = int.from_bytes(frame.step_ids[:8], "little") - 1
                self.gaps.append((FIRST_ID, self.last_id))
            self.last_id += len(frame.step_ids) // 8

    def clean(self, frame: Frame) -> tuple[Frame, int, int]:
        """The steps that come after all earlier ones, and how many others repeat or are late."""
        if not frame.step_ids:
            return frame, 0, 0
        ids = frame.ids()
        highest = np.maximum.accumulate(
            np.insert(ids, 0, FIRST_ID if self.last_id is None else self.last_id)
        )
        keep = ids > highest[:-1]
        keep[0] |= self.last_id is None
        jumps = keep & (ids - 1 > highest[:-1])
        gaps = self.gaps + list(
            zip((highest[:-1][jumps] + 1).tolist(), (ids[jumps] - 1).tolist(), strict=True)
        )
        self.gaps, self.last_id = gaps[-_GAPS_KEPT:], int(highest[-1])
        if keep.all():
            return frame, 0, 0
        late = count_in_gaps(ids[~keep], gaps)
        self.whole = self.whole and not late
        return frame.take(np.flatnonzero(keep)), int((~keep).sum()) - late, late

    def note_labels(self, frame: Frame) -> None:
        self.opponent = self.opponent or frame.opponent
        self.role = self.role or frame.role
        self.seed = self.seed or frame.seed
        self.team = self.team or frame.team
        self.origin = self.origin or frame.origin
        self.outcome = frame.outcome or self.outcome
        self.rank = frame.rank or self.rank
        self.terminated = frame.end == "terminated"
        if self.training_step is None:
            self.training_step = frame.training_step
        if frame.labels and not frame.labels.keys() <= self.labels.keys():
            self.labels = dict(sorted((frame.labels | self.labels).items())[:MAX_LABELS])
        if frame.ended_at is not None and self.ended_at is None:
            self.began_at = self.ended_at = frame.ended_at
        if frame.episode_return is not None:
            self.stated_return = frame.episode_return
        if frame.episode_length is not None:
            self.stated_length = frame.episode_length

    def totals(self, status: Status, has_result: bool = False) -> EpisodeTotals:
        has_result = has_result and self.whole
        return EpisodeTotals(
            self.key,
            self.steps,
            status,
            {layout: track.sums for layout, track in self.tracks.items() if track.sums},
            self.block,
            self.fields,
            self.opponent,
            self.role,
            self.seed,
            self.outcome if has_result else None,
            self.rank if has_result else None,
            self.team,
            self.labels,
            self.training_step,
            self.began_at,
            self.ended_at,
            self.origin,
            terminated=self.terminated and has_result,
            whole=self.whole,
            first_id=self.first_id,
            moves=self.moves,
            course=self.chart.finish(POINTS[self.outcome]) if self.chart and has_result else b"",
        )


def count_in_gaps(ids: Ints, gaps: Gaps) -> int:
    if not gaps:
        return 0
    firsts, lasts = np.array(gaps).T
    gap = np.searchsorted(firsts, ids, side="right") - 1
    return int(((gap >= 0) & (ids <= lasts[gap])).sum())
