"""Split the gap between two sets of matches into stretches of the game, and by event.

The gains in win chance or reward add up to the result, so each part is a contrast like the whole.
"""

import heapq
from collections import Counter

import numpy as np

from gh_stream.analysis.pairing import Pairing
from gh_stream.analysis.summary import EventGap, Stretch, StretchPlay, WinChance
from gh_stream.records.courses import (
    MARKS,
    MOST_STRETCHES,
    NO_EVENT,
    STRETCH_LENGTHS,
    as_matrix,
    unpack_course,
)
from gh_stream.records.frame import Bools, Floats, Ints, Range
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.contrast import Contrast
from gh_stream.stats.evidence import Evidence
from gh_stream.stats.grouping import add_up, compact
from gh_stream.stats.thresholds import FINDING_ERROR_RATE, MIN_MATCHES, MOST
from gh_stream.stats.win_chance_model import WinChanceModel

_MOST_EVENTS = 12
_PLAYS = 3
_DECIMALS = 9  # gains that agree in so many are a tie, which goes by the match id
_ROUNDING = 1e-9


class Split:
    """`evidence` is that of the `measure`, which is `match_score` or `episode_return`.

    Each part is set through the same strata and clusters as the whole, so the parts add up to
    the whole's own difference. Column 0 of `parts` is the start, and the others are the stretches.
    """

    def __init__(
        self, pairing: Pairing, measure: Measure, evidence: Evidence, chance: WinChance | None
    ) -> None:
        self._pairing, self._evidence = pairing, evidence
        samples, episodes = pairing.samples, pairing.league.episodes
        self._results = samples.plain.sums(measure)
        self.by_reward = measure.metric == "episode_return"
        counted = evidence.has_value
        # The samples that have steps of their own, and the episodes that hold those.
        self._owners = np.flatnonzero(counted & samples.is_recorded)
        rows = samples.episode[self._owners]
        self._courses = list(map(unpack_course, episodes.course[rows]))
        self._lengths = lengths = np.maximum(episodes.steps[rows], 1)
        most = np.quantile(lengths, MOST) / MOST_STRETCHES if len(rows) else 1
        length = next((each for each in STRETCH_LENGTHS if each >= most), STRETCH_LENGTHS[-1])
        edges = length * np.arange(MOST_STRETCHES + 1)
        self.edges: Ints = np.append(edges[edges < lengths.max(initial=1)], lengths.max(initial=1))

        results = self._results[self._owners]
        model = chance.model if chance else None
        levels, is_charted = self._levels(results, model)
        is_known = self._by_sample(is_charted[:, None])[:, 0] > 0
        lacking, opposite = self._one_sided(is_known)
        if model and len(lacking):
            # Fitted on one side alone, the model would expect that side's weakness and hide it.
            alone = np.isin(self._owners, opposite)
            levels[alone] = self._levels(results, model.symmetric())[0][alone]
        self.parts = self._by_sample(np.diff(levels, prepend=0.0))
        self.parts[lacking] = np.eye(len(self.edges))[0] - self.parts[opposite]
        # What is left is the result of a match that no one recorded steps for.
        self.parts[:, -1] += self._results - self.parts.sum(axis=1)
        self.matches = int(counted.sum())
        self.uncharted = self.matches - int(is_known.sum()) - len(lacking)

    def stretches(self) -> list[Stretch]:
        firsts, lasts = [0, *(self.edges[:-1] + 1).tolist()], self.edges.tolist()
        stretches = []
        for first, last, part in zip(firsts, lasts, self.parts.T, strict=True):
            difference, ci = self.gap(part, FINDING_ERROR_RATE / len(lasts))
            is_sure = ci is not None and not ci[0] <= 0 <= ci[1]
            play = next(iter(self.plays(first, last, difference)), None) if is_sure else None
            stretches.append(
                Stretch(first_step=first, last_step=last, difference=difference, ci=ci, play=play)
            )
        return stretches

    def plays(self, first_step: int, last_step: int, difference: float) -> tuple[StretchPlay, ...]:
        """The episodes in which the side that is behind in these steps did worst in them.

        Where that side recorded no steps, they are those in which the other did best.
        """
        first_step = max(first_step, 1)
        columns = (first_step <= self.edges) & (self.edges <= last_step)
        if not columns.any():
            return ()
        gains = self.parts[self._owners][:, columns].sum(axis=1)
        reached = self._lengths >= first_step
        is_behind = self._pairing.is_first[self._owners] == (difference < 0)
        has_own = bool((reached & is_behind).any())
        candidates = np.flatnonzero(reached & is_behind if has_own else reached)

        episodes = self._pairing.league.episodes
        rows = self._pairing.samples.episode[self._owners]
        harm = np.round(gains if has_own else -gains, _DECIMALS)
        worst = heapq.nsmallest(
            _PLAYS, candidates.tolist(), lambda at: (harm[at], episodes.match_id[rows[at]])
        )
        return tuple(
            StretchPlay(
                run_id=episodes.run_id[rows[at]],
                match_id=episodes.match_id[rows[at]],
                agent=episodes.agent[rows[at]],
                episode_id=episodes.episode_id[rows[at]],
                first_step=first_step,
                last_step=last_step,
                gain=float(gains[at]),
            )
            for at in worst
        )

    def events(self) -> list[EventGap]:
        """The commonest. They come of the matches that SCORE had a win chance for."""
        gains = [c.reward_by_event if self.by_reward else c.chance_by_event for c in self._courses]
        counts = Counter(name for own in gains for name in own)
        if not counts.keys() - {NO_EVENT}:
            return []
        names = sorted(sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_EVENTS])
        parts = self._by_sample(np.array([[own.get(name, 0.0) for name in names] for own in gains]))
        has_gains = [bool(c.reward if self.by_reward else c.chance_by_event) for c in self._courses]
        is_known = self._by_sample(np.array(has_gains)[:, None])[:, 0] > 0
        found = (self.gap(part, FINDING_ERROR_RATE / len(names), is_known) for part in parts.T)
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
        """The difference in one number a sample, with Student's interval on the whole's unit."""
        whole, rows = self._evidence.contrast, self._evidence.contrast.rows
        weights = whole.weights if among is None else whole.weights * among[rows]
        found = Contrast.of(sums[rows] * weights, weights, whole.is_first, whole.strata)
        if found is None:
            return 0.0, None
        units = self._evidence.units
        reach = found.error(compact(units.chosen.clusters[found.rows])).reach(error_rate)
        matches = min(found.counts(compact(units.match.clusters[found.rows])))
        if matches < MIN_MATCHES or reach == np.inf:
            return found.difference, None
        if sums.any():
            reach += _ROUNDING * float(np.median(np.abs(self._results)) + np.median(np.abs(sums)))
        return found.difference, (found.difference - reach, found.difference + reach)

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

    def _by_sample(self, values: Floats | Bools) -> Floats:
        size = len(self._results)
        return np.column_stack([add_up(self._owners, column, size) for column in values.T])

    def _one_sided(self, is_known: Bools) -> tuple[Ints, Ints]:
        """Samples that have no win chance, and their opponents', whose gains are their losses."""
        pairing, meeting = self._pairing, self._pairing.samples.meeting
        is_rival = pairing.as_rivals & self._evidence.has_value
        first, second = (np.flatnonzero(is_rival & side) for side in pairing.sides)
        _, in_first, in_second = np.intersect1d(
            meeting[first], meeting[second], return_indices=True
        )
        own = np.r_[first[in_first], second[in_second]]
        other = np.r_[second[in_second], first[in_first]]
        are_opposite = self._results[own] + self._results[other] == 1
        lacks = are_opposite & ~is_known[own] & is_known[other] & (not self.by_reward)
        return own[lacks], other[lacks]
