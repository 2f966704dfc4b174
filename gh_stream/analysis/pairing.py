"""Set each match of one agent beside like matches of another. It reads labels, never scores."""

from functools import cached_property

import numpy as np

from gh_stream.analysis.deciding import PLACINGS
from gh_stream.analysis.league import League
from gh_stream.analysis.moving_agents import opponent_stages
from gh_stream.analysis.samples import Samples
from gh_stream.records.frame import Bools, Floats
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.censoring import may_pass_over
from gh_stream.stats.clusters import NONE
from gh_stream.stats.evidence import Design
from gh_stream.stats.grouping import compact, crossed, has_both


class Pairing:
    """Two agents' samples in strata, whether they played each other or others.

    In a match between the two, each is the other's opponent, so such matches share a stratum. Its
    roles then split it, which makes both seatings weigh the same.
    """

    def __init__(self, league: League, samples: Samples, is_first: Bools, unit: str | None) -> None:
        self.league, self.samples, self.is_first, self._unit = league, samples, is_first, unit
        has_side = samples.side != NONE
        self.together = has_side & self._holds_both(compact(samples.meeting))
        self.as_mates = has_side & self._holds_both(compact(samples.side))
        self.as_rivals = self.together & ~self.as_mates

    @cached_property
    def have_met(self) -> Bools:
        """As `together`, also where a selection has left only one seat of a match between them."""
        samples = self.samples
        return self.together | (np.isin(samples.opponent, samples.agent) & ~samples.is_mirror)

    @classmethod
    def of(cls, league: League, names: tuple[str, str], unit: str | None) -> "Pairing":
        first, second = map(league.rows_of, names)
        is_first = np.arange(len(first) + len(second)) < len(first)
        return cls(league, league.samples.take(np.r_[first, second]), is_first, unit)

    def only(self, rows: Bools) -> "Pairing":
        return Pairing(self.league, self.samples.take(rows), self.is_first[rows], self._unit)

    def with_luck_in(self, measure: Measure) -> "Pairing":
        return Pairing(self.league, self.samples.with_luck_in(measure), self.is_first, self._unit)

    @cached_property
    def design(self) -> Design:
        met, conditions = self.have_met, self.league.conditions(self.samples)
        if "opponent" in conditions:
            conditions["opponent"] = np.where(met, NONE, conditions["opponent"])
            # A learner is another opponent at each stage of its training.
            conditions["stage"] = np.where(met, NONE, opponent_stages(self.league, self.samples))
        # Teams often keep their colours, and are compared all the same.
        if self.fixed_roles and self.samples.has_mates[self.as_rivals].all():
            conditions["role"] = np.where(self.as_rivals, NONE, conditions["role"])
        strata = crossed(met, self.as_mates, *conditions.values())
        is_watched = self.league.clock is not None
        members = self.samples.memberships
        return Design(self.is_first, strata, members, self.together, self._unit, is_watched)

    @cached_property
    def fixed_roles(self) -> tuple[str, str] | None:
        """Their usual roles against each other, where neither ever had one of the other's."""
        if "role" not in self.league.config.watch.conditions or not self.as_rivals.any():
            return None
        first, second = (self.samples.role[self.as_rivals & side] for side in self.sides)
        if np.isin(first, second).any():
            return None
        names = [" or ".join(self.role_name(r) for r in np.unique(own)) for own in (first, second)]
        return names[0], names[1]

    @property
    def sides(self) -> tuple[Bools, Bools]:
        return self.is_first, ~self.is_first

    def role_name(self, role: int) -> str:
        return "no role" if role == NONE else self.league.roles[role]

    def can_tell(self, measure: Measure) -> Bools:
        """The samples that could tell the two apart: no mirror game's result, and no mate's."""
        if measure.metric in PLACINGS:
            return ~self.samples.is_mirror & ~self.as_mates
        return ~(self.samples.is_mirror & self.league.is_result(measure))

    def weights(self, measure: Measure) -> Floats:
        return self.samples.weights(measure) * self.can_tell(measure)

    @cached_property
    def short_at_stop(self) -> int:
        """How many matches ended among those that a stop cut off, or 0 if too few to matter."""
        count = self.match_count(self.samples.is_at_stop & ~self.samples.is_unfinished)
        return count if count and count > may_pass_over(self.samples.match_count) else 0

    def match_count(self, rows: Bools) -> int:
        return self.samples.take(rows).match_count

    def _holds_both(self, groups: np.ndarray) -> Bools:
        return has_both(groups, self.is_first)[groups]
