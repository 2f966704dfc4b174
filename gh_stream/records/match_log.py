"""What is kept of one match for people to look at: its steps, its records and its scores."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress

import msgspec
import numpy as np

from gh_stream.records.decisions import MatchRecord
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Column, Frame
from gh_stream.records.identity import MatchKey
from gh_stream.records.judging import ScoredDecision
from gh_stream.records.match_rows import MatchRows
from gh_stream.records.scores import Scores, Window, WindowScores

MAX_STEPS_SHOWN = 20_000
MAX_MATCH_SCORES = 10_000

_SHOWN = {"reward", "lead", "win_chance", "chosen_prob", "action", "optimal_action"}
_SHOWN |= {"action_vector", "optimal_action_vector"}
_WIDEST_SHOWN = 32


class MatchScores(msgspec.Struct):
    """The reply of `/v1/match`."""

    windows: list[Window] = []
    decisions: list[ScoredDecision] = []
    truncated: bool = False


@dataclass
class MatchLog:
    """Each list is in the order of arrival, and may hold what was sent twice."""

    match: MatchKey
    frames: list[Frame] = field(default_factory=list)
    records: list[MatchRecord] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)
    decisions: list[ScoredDecision] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)  # of its roles
    rows: list[MatchRows] = field(default_factory=list)  # that are not yet joined into frames
    is_cut: bool = False  # more of it may be kept than was read

    def __bool__(self) -> bool:
        return bool(self.frames or self.records or self.windows or self.decisions or self.rows)

    @property
    def steps(self) -> int:
        return sum(frame.size for frame in self.frames)

    def add_input(self, envelope: Envelope) -> None:
        """Only what belongs to this match is taken."""
        self.frames += [each for each in envelope.frames if each.episode.match == self.match]
        for batch in envelope.batches:
            own = [at for at, each in enumerate(batch.episodes) if each.match == self.match]
            self.frames += batch.take(own).frames() if own else ()
        self.rows += [each for each in envelope.rows if each.match == self.match]
        self.records += [each for each in envelope.match_records if each.match == self.match]
        self.origins += [origin for match, origin in envelope.origins if match == self.match]

    def add_scores(self, scores: Scores) -> None:
        for batch in scores.windows:
            self.windows += _only(batch, self.match).windows()
        self.decisions += [each for each in scores.decisions if each.episode.match == self.match]

    def extend(self, later: "MatchLog") -> None:
        for name in ("frames", "records", "windows", "decisions", "origins"):
            getattr(self, name).extend(getattr(later, name))

    def first_scores(self) -> MatchScores:
        windows = self.windows[:MAX_MATCH_SCORES]
        decisions = self.decisions[: MAX_MATCH_SCORES - len(windows)]
        has_more = len(self.windows) + len(self.decisions) > MAX_MATCH_SCORES
        return MatchScores(windows, decisions, has_more or self.is_cut)

    def narrow(self, steps: Collection[int]) -> None:
        """Of a very long match, keep what is near these step ids, or else near its end."""
        if self.steps <= MAX_STEPS_SHOWN:
            return
        middles = np.array([*steps] or [self.last_step], float)

        def is_near(first: int, last: int) -> bool:
            reach = MAX_STEPS_SHOWN / 4
            return bool(((first - reach <= middles) & (middles <= last + reach)).any())

        near = [not each.size or is_near(*each.ids()[[0, -1]]) for each in self.frames]
        self.frames = list(compress(self.frames, near))
        self.windows = [each for each in self.windows if is_near(each.first_step, each.last_step)]
        self.is_cut = self.is_cut or not all(near)

    @property
    def last_step(self) -> int:
        ends = [int(each.ids()[-1]) for each in self.frames if each.size]
        return max(ends or [each.last_step for each in self.windows], default=0)


def for_display(frames: Iterable[Frame]) -> list[Frame]:
    """Without states and distributions, which are most of the bytes and are never shown."""
    kept = []
    for frame in frames:
        columns, is_shown = _shown(frame.columns)
        if len(columns) < len(is_shown):
            buffers = tuple(compress(frame.buffers, is_shown))
            frame = msgspec.structs.replace(frame, columns=columns, buffers=buffers)
        kept.append(frame)
    return kept


@lru_cache(maxsize=256)
def _shown(columns: tuple[Column, ...]) -> tuple[tuple[Column, ...], list[bool]]:
    is_shown = [each.name in _SHOWN and each.width <= _WIDEST_SHOWN for each in columns]
    return tuple(compress(columns, is_shown)), is_shown


def _only(batch: WindowScores, match: MatchKey) -> WindowScores:
    wanted = [index for index, episode in enumerate(batch.episodes) if episode.match == match]
    places, values, weights = batch.arrays()
    rows = np.isin(places[:, 0], wanted)
    return msgspec.structs.replace(
        batch,
        places=places[rows].tobytes(),
        values=values[rows].tobytes(),
        weights=weights[rows].tobytes(),
    )
