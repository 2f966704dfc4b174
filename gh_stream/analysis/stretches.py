"""Split the gap between two sets of matches into stretches of the game, and by event."""

from collections import Counter
from math import sqrt

import numpy as np

from gh_stream.analysis.summary import EventGap, Stretch, WinChance
from gh_stream.analysis.verdicts import Evidence
from gh_stream.records.courses import (
    MARKS,
    MOST_STRETCHES,
    NO_EVENT,
    STRETCH_LENGTHS,
    as_matrix,
    unpack_course,
)
from gh_stream.records.frame import Bools, Floats, Ints, Range
from gh_stream.records.totals import Sum
from gh_stream.results.episodes import Episodes
from gh_stream.stats.difference import Difference
from gh_stream.stats.estimate import MIN_MATCHES
from gh_stream.stats.grouping import add_up
from gh_stream.stats.runs import ByRun
from gh_stream.stats.win_chance_model import WinChanceModel

ERROR_RATE = 0.025  # of all the stretches together, and again of all the events
_COVERED = 0.8  # of the episodes end within the stretches of equal length
_MOST_EVENTS = 12
_ROUNDING = 1e-9


class Split:
    """`evidence` is that of `match_score` or of `episode_return`.

    Each part is set through the same pairs, strata and runs as the whole, so the parts add up to
    the whole's own difference. Column 0 of `parts` is the start, and the others are the stretches.
    """

    def __init__(self, evidence: Evidence, episodes: Episodes, chance: WinChance | None) -> None:
        self._evidence = evidence
        self._scores = evidence.pairing.matches.scores[evidence.measure.definition]
        self.by_reward = evidence.measure.metric == "episode_return"
        rows, self._owners = self._rows_of(episodes)
        self._courses = list(map(unpack_course, episodes.course[rows]))
        self._lengths = lengths = np.maximum(episodes.steps[rows], 1)
        most = np.quantile(lengths, _COVERED) / MOST_STRETCHES if len(rows) else 1
        length = next((each for each in STRETCH_LENGTHS if each >= most), STRETCH_LENGTHS[-1])
        edges = length * np.arange(MOST_STRETCHES + 1)
        self.edges: Ints = np.append(edges[edges < lengths.max(initial=1)], lengths.max(initial=1))

        results = episodes.scores[evidence.measure.definition][rows, Sum.WEIGHTED_VALUE]
        model = chance.model if chance else None
        levels, is_charted = self._levels(results, model)
        counted = self._scores[:, 1] > 0
        is_known = counted & (self._by_match(is_charted[:, None])[:, 0] == self._scores[:, 1])
        lacking, opposite = self._one_sided(is_known)
        if model and len(lacking):
            # Fitted on one side alone, the model would expect that side's weakness and hide it.
            alone = np.isin(self._owners, opposite)
            levels[alone] = self._levels(results, model.symmetric())[0][alone]
        self.parts = self._by_match(np.diff(levels, prepend=0.0))
        self.parts[lacking] = np.eye(len(self.edges))[0] - self.parts[opposite]
        # What is left is the result of a match that no one recorded steps for.
        self.parts[:, -1] += self._scores[:, 0] - self.parts.sum(axis=1)
        self.matches = int(counted.sum())
        self.uncharted = self.matches - int(is_known.sum()) - len(lacking)

    def stretches(self) -> list[Stretch]:
        firsts, lasts = [0, *(self.edges[:-1] + 1).tolist()], self.edges.tolist()
        found = (self.gap(part, ERROR_RATE / len(lasts)) for part in self.parts.T)
        return [
            Stretch(first_step=first, last_step=last, difference=difference, ci=ci)
            for first, last, (difference, ci) in zip(firsts, lasts, found, strict=True)
        ]

    def events(self) -> list[EventGap]:
        """The commonest. They come of the matches that SCORE had a win chance for."""
        gains = [c.reward_by_event if self.by_reward else c.chance_by_event for c in self._courses]
        counts = Counter(name for own in gains for name in own)
        if not counts.keys() - {NO_EVENT}:
            return []
        names = sorted(sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_EVENTS])
        parts = self._by_match(np.array([[own.get(name, 0.0) for name in names] for own in gains]))
        has_gains = [bool(c.reward if self.by_reward else c.chance_by_event) for c in self._courses]
        is_known = self._by_match(np.array(has_gains)[:, None])[:, 0] == self._scores[:, 1]
        found = (self.gap(part, ERROR_RATE / len(names), is_known) for part in parts.T)
        return [
            EventGap(event=name, difference=difference, ci=ci)
            for name, (difference, ci) in zip(names, found, strict=True)
            if ci
        ]

    def share_of_steps(self, first: int, last: int) -> float:
        """Of those played, from column `first` to column `last` of `parts`."""
        reached = np.minimum(self._lengths[:, None], self.edges[[max(first - 1, 0), last]])
        return float(np.diff(reached).sum(dtype=float) / self._lengths.sum(dtype=float))

    def gap(
        self, sums: Floats, error_rate: float, among: Bools | None = None
    ) -> tuple[float, Range | None]:
        """The difference in one number a match, with Student's interval on its jackknife."""
        evidence = self._evidence
        without = (
            evidence.outliers if among is None else np.r_[evidence.outliers, np.flatnonzero(~among)]
        )
        found = Difference.of(evidence.pairing.samples(evidence.measure, without, sums))
        if found is None:
            return 0.0, None
        rounding = _ROUNDING * float(
            np.median(np.abs(self._scores[:, 0])) + np.median(np.abs(sums))
        )
        if evidence.by_run:
            by_run = ByRun(found)
            value, ends = by_run.difference.value, by_run.interval(error_rate)
            return value, ends and (ends[0] - rounding, ends[1] + rounding)
        size = min(np.count_nonzero(side[:, 1]) for side in (found.samples.a, found.samples.b))
        if size < MIN_MATCHES:
            return found.value, None
        from scipy.special import stdtrit  # slow to import

        error = sqrt(len(found.pulls)) * float(found.pulls.std())
        reach = float(-stdtrit(size - 1, error_rate / 2)) * error + rounding * bool(sums.any())
        return found.value, (found.value - reach, found.value + reach)

    def _rows_of(self, episodes: Episodes) -> tuple[Ints, Ints]:
        """The episodes that have a result in these matches, and each one's match."""
        matches, scored = self._evidence.pairing.matches, np.flatnonzero(self._scores[:, 1])
        keys = zip(
            matches.run_id[scored], matches.match_id[scored], matches.agent[scored], strict=True
        )
        places = dict(zip(keys, scored.tolist(), strict=True))
        rows = np.flatnonzero(episodes.scores[self._evidence.measure.definition][:, Sum.WEIGHT])
        own = zip(episodes.run_id[rows], episodes.match_id[rows], episodes.agent[rows], strict=True)
        owners = np.array([places.get(key, -1) for key in own], np.int64)
        return rows[owners >= 0], owners[owners >= 0]

    def _levels(self, results: Floats, model: WinChanceModel | None) -> tuple[Floats, Bools]:
        """Each episode's chance or return at each edge, and whether it has any of its own."""
        steps_before = self.edges[:-1]
        marks = MARKS.searchsorted(steps_before)

        def at_edges(name: str) -> Floats:
            matrix = as_matrix([getattr(course, name) for course in self._courses])
            return np.pad(matrix, ((0, 0), (0, 1)), constant_values=np.nan)[
                :, np.minimum(marks, matrix.shape[1])
            ]

        levels = at_edges("reward" if self.by_reward else "win_chance")
        if model and not self.by_reward:
            levels = np.where(
                np.isnan(levels), model.chances(at_edges("lead"), steps_before), levels
            )
        unknown = np.isnan(levels)
        levels[unknown] = 0.0 if self.by_reward else results.sum() / max(len(results), 1)
        levels = np.where(steps_before < self._lengths[:, None], levels, results[:, None])
        return np.column_stack([levels, results]), np.count_nonzero(~unknown, axis=1) > 0

    def _by_match(self, values: Floats | Bools) -> Floats:
        return np.column_stack([add_up(self._owners, each, len(self._scores)) for each in values.T])

    def _one_sided(self, is_known: Bools) -> tuple[Ints, Ints]:
        """Matches that have no win chance, and their opponents', whose gains are their losses."""
        pairing, (points, seats, _) = self._evidence.pairing, self._scores.T
        a, b = (np.flatnonzero(pairing.met & (pairing.is_b == is_b)) for is_b in (False, True))
        _, in_a, in_b = np.intersect1d(
            pairing.matches.match[a], pairing.matches.match[b], return_indices=True
        )
        own, other = np.r_[a[in_a], b[in_b]], np.r_[b[in_b], a[in_a]]
        are_opposite = (points[own] + points[other] == 1) & (seats[own] * seats[other] == 1)
        lacks = are_opposite & ~is_known[own] & is_known[other] & (not self.by_reward)
        return own[lacks], other[lacks]
