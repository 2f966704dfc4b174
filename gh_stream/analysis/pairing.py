"""Set each match of one agent beside like matches of another. It reads labels, never scores."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.results.episodes import objects
from gh_stream.results.matches import NO_SIDE, Matches
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.difference import Design, Samples
from gh_stream.stats.grouping import add_up, first_rows, group, turn_in_group

_MOSTLY = 0.8
_UNEVEN = 0.6
_OF_THE_SIDE = ("rank", "match_score", "win_rate")  # team-mates share these


def with_other_sides(
    a: Matches, b: Matches, names: tuple[str, str], measures: Sequence[Measure]
) -> tuple[Matches, Matches]:
    """Both agents' matches. One between them that only one recorded is added to the other's."""
    lone_a, lone_b = _lone(a, b, names[1]), _lone(b, a, names[0])
    # Two logs of the same matches may not share ids, so these are taken to be one and the same.
    both = min(len(lone_a), len(lone_b))
    match, sides = b.match.copy(), (a.side.copy(), b.side.copy())
    match[lone_b[:both]], sides[0][lone_a], sides[1][lone_b] = a.match[lone_a[:both]], 0, 1
    a, b = a.replacing(side=sides[0]), b.replacing(match=match, side=sides[1])
    roles = {*b.role.tolist(), *a.role.tolist()} - {""}
    return (
        a.joined(_other_side(b.take(lone_b[both:]), roles, bool(len(a)), measures)),
        b.joined(_other_side(a.take(lone_a[both:]), roles, bool(len(b)), measures)),
    )


def _lone(own: Matches, other: Matches, name: str) -> Ints:
    against = own.opponents == objects([(name,)])
    return np.flatnonzero(against & ~np.isin(own.match, other.match))


def _other_side(
    own: Matches, roles: set[str], has_played: bool, measures: Sequence[Measure]
) -> Matches:
    def other_role(role: str) -> str:
        if role and len(roles) == 2:
            return min(roles - {role})
        return f"not {role}" if role and len(roles) == 1 and not has_played else role

    points, scores = 1 - own.points, {name: np.zeros((len(own), 3)) for name in own.scores}
    for measure in measures:
        if measure.metric in ("match_score", "win_rate"):
            values = np.floor(points) if measure.metric == "win_rate" else points
            known = ~np.isnan(values)
            scores[measure.definition] = np.column_stack([np.nan_to_num(values), known, known])
    return own.replacing(
        agent=objects(names[0] for names in own.opponents.tolist()),
        role=objects(map(other_role, own.role.tolist())),
        opponents=objects((name,) for name in own.agent.tolist()),
        side=1 - own.side,
        points=points,
        forfeit=np.zeros(len(own), np.bool_),
        scores=scores,
    )


class Pairing:
    """Deals the matches of A and B into independent samples, and those into strata.

    A match between the two is a sample; where their roles differ, each seating weighs the same. Of
    their other matches, two on one seed are a sample if `by_seed`, and the rest count alone, beside
    those with the same conditions. Copies of a game join the first of them.
    """

    def __init__(
        self, a: Matches, b: Matches, conditions: Sequence[str], by_seed: bool = True
    ) -> None:
        self.matches = both = a.joined(b)
        self.is_b = is_b = np.arange(len(both)) >= len(a)
        self._role = both.role if "role" in conditions else objects([""] * len(both))
        # For each match, its stratum, half and design.
        self._stratum, self._half, self._design = np.zeros((3, len(both)), np.int64)
        self.fixed_seats: tuple[str, str] | None = None  # where they met, and never swapped
        self.uneven_seats: tuple[str, int, int] | None = None  # A's usual role, in so many of all

        _, in_a, in_b = np.intersect1d(a.match, b.match, return_indices=True)
        in_b += len(a)
        met = self._have_met(in_a, in_b)
        self.met = np.zeros(len(both), np.bool_)
        self.met[np.r_[in_a[met], in_b[met]]] = True
        self.as_mates = np.zeros(len(both), np.bool_)
        mates = met & (both.side[in_a] == both.side[in_b]) & (both.side[in_a] != NO_SIDE)
        self.as_mates[np.r_[in_a[mates], in_b[mates]]] = True

        game = both.game_played.copy()
        game[in_b[met]] = game[in_a[met]]
        copies = group(game, is_b)
        original = first_rows(copies)[copies]
        is_first = original == np.arange(len(both))
        self._sample = np.arange(len(both))
        met &= is_first[in_a]
        self._deal_meetings(in_a[met], in_b[met])
        self._deal_others(np.flatnonzero(is_first & ~self.met), conditions, by_seed)

        # Samples are numbered by when their last match began.
        sample = np.unique(self._sample[original], return_inverse=True)[1]
        began = np.zeros(sample.max(initial=-1) + 1, np.int64)
        np.maximum.at(began, sample[is_first], both.order[is_first])
        self.sample = np.argsort(np.argsort(began, kind="stable"))[sample]
        lead = original[first_rows(self.sample)]
        self._cells, self._designs = 2 * self._stratum[lead] + self._half[lead], self._design[lead]
        self._counts = self._by_sample(np.ones((len(both), 1))).astype(np.int64)[..., 0].T
        runs = group(both.run_id)
        last = len(both) - 1 - first_rows(self.sample[::-1])
        b_has_more = len(set(b.run_id.tolist())) > len(set(a.run_id.tolist()))
        self._runs = runs[last if b_has_more else lead]
        halves = np.bincount(self._cells, minlength=self._cells.max(initial=0) + 2)
        has_like = (self._designs < Design.UNPAIRED) | (halves[self._cells ^ 1] > 0)
        self.used: Bools = has_like[self.sample]
        self.is_original, self.is_paired = is_first, self._designs[self.sample] != Design.UNPAIRED

    def samples(self, measure: Measure, without: Ints, part: Floats | None = None) -> Samples:
        """`without` are rows of `matches` to leave out. `part` stands in for each one's sum."""
        scores = self.matches.scores[measure.definition].copy()
        if part is not None:
            scores[:, 0] = part
        scores[without] = 0
        if measure.metric in _OF_THE_SIDE:
            scores[self.as_mates] = 0
        a, b = self._by_sample(scores)
        return Samples(self._cells, self._designs, a, b, self._counts, self._runs)

    def _by_sample(self, values: Floats) -> Floats:
        size = len(self._cells)
        at = self.sample + size * self.is_b
        sums = [add_up(at, column, 2 * size) for column in values.T]
        return np.column_stack(sums).reshape(2, size, values.shape[1])

    def _have_met(self, in_a: Ints, in_b: Ints) -> Bools:
        """Which matches with one id were played with or against each other."""
        both = self.matches
        names = zip(both.agent[in_b], both.opponents[in_a], both.mates[in_a], strict=True)
        return np.array([name in against or name in mates for name, against, mates in names], bool)

    def _deal_meetings(self, in_a: Ints, in_b: Ints) -> None:
        self._sample[in_b] = in_a
        seated = np.flatnonzero(self._role[in_a] != self._role[in_b])
        in_a, in_b = in_a[seated], in_b[seated]
        role_a, role_b = self._role[in_a], self._role[in_b]
        half = (role_a > role_b).astype(np.int64)
        seating = group(np.where(half, role_b, role_a), np.where(half, role_a, role_b))
        if len(in_a) and len(np.unique(2 * seating + half)) == len(np.unique(seating)):
            self.fixed_seats = role_a[0], role_b[0]
            if all(self.matches.mates[in_a]):
                return  # teams often keep their colours, and are compared all the same
        self._stratum[in_a], self._half[in_a], self._design[in_a] = (
            2 + seating,
            half,
            Design.SWAPPED,
        )
        if len(in_a) and not seating.any() and not self.fixed_seats:
            role, count = Counter(role_a.tolist()).most_common(1)[0]
            if count > _UNEVEN * len(in_a) + 1:
                self.uneven_seats = role, count, len(in_a)
        seed = self.matches.seed[in_a]
        opening = group(seating, seed, turn_in_group(group(seating, seed, half)))
        is_whole = (np.bincount(opening)[opening] == 2) & (seed != "")
        if len(in_a) and is_whole.mean() >= _MOSTLY:
            lead = in_a[first_rows(opening)[opening]][is_whole]
            self._sample[in_a[is_whole]] = self._sample[in_b[is_whole]] = lead
            self._stratum[lead], self._half[lead], self._design[lead] = 1, 0, Design.OPENING

    def _deal_others(self, rows: Ints, conditions: Sequence[str], by_seed: bool) -> None:
        both, is_b = self.matches, self.is_b[rows]
        setting = group(np.zeros(len(rows)), *(column[rows] for column in both.setting(conditions)))
        self._stratum[rows] = 2 + len(both) + setting
        self._half[rows], self._design[rows] = is_b, Design.UNPAIRED
        if by_seed:
            # Episodes with no seed that only share an id may have shared their luck too.
            twin = group(
                setting, np.where(both.seed[rows] != "", both.seed[rows], both.match[rows])
            )
            pair = group(twin, turn_in_group(2 * twin + is_b))
            is_whole = np.bincount(pair)[pair] == 2
            lead = rows[first_rows(pair)[pair]][is_whole]
            self._sample[rows[is_whole]] = lead
            self._stratum[lead], self._half[lead], self._design[lead] = 0, 0, Design.PAIRED
