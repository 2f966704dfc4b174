"""The falls that are an agent's own: not its peers', not the night's, and no opponent's gain.

`stats.change` reads two series: the agent's level, and, where the game has changed for all, its
lead over its peers. The first shows a fall sooner, and the second shows one that a cycle or a new
value of a condition would hide.
"""

from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import NamedTuple

from gh_stream.analysis.frozen import may_be_passed
from gh_stream.analysis.league import League
from gh_stream.analysis.levels import Step, Window, levels_of, most_influential
from gh_stream.analysis.peers import Field, Peers
from gh_stream.analysis.seasons import DAY, WEEK, against_same_hours, without_daily_cycle
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.clusters import NONE
from gh_stream.stats.thresholds import FEW_CLUSTERS, LEAD_PATIENCE, RECOVERED_SHARE


class Fall(NamedTuple):
    """A fall that goes on in steps is one fall. Its levels are in the metric's own direction."""

    first: Step
    after: float  # the lowest level that it reached
    ended: float = inf  # the moment from which it was won back

    @property
    def began(self) -> int:
        return self.first.window.began


class FallFinder:
    """Of one agent and one metric, from the moment `since` on.

    `field` gives all agents' play, and is called only at need.
    """

    def __init__(
        self, league: League, agent: str, measure: Measure, field: Callable[[], Field], since: int
    ) -> None:
        self._league, self._agent, self._measure, self._field = league, agent, measure, field
        played, self._since = league.played(agent), since
        self._own = levels_of(league, played.take(played.moment >= since), measure)
        self.is_steady = True  # neither series has shown a change

    def falls(self, patience: float, by_lead: bool) -> list[Fall]:
        """In order. `patience` is the mean number of the agent's matches to a false one."""
        falls = self._falls(without_daily_cycle(self._own).steps(patience), self._is_its_own)
        if not by_lead or not self._field().has_changed:
            return falls
        steps = self._peers.steps(patience * LEAD_PATIENCE)
        in_lead = self._falls(steps, self._is_no_gain_of_others)
        apart = (
            fall
            for fall in falls
            if not any(fall.began < other.ended and other.began < fall.ended for other in in_lead)
        )
        return sorted([*in_lead, *apart], key=lambda fall: fall.began)

    @cached_property
    def _peers(self) -> Peers:
        return Peers(self._field(), self._league.numbers[self._agent], self._since)

    def _falls(self, steps: list[Step], begins_a_fall: Callable[[Step], bool]) -> list[Fall]:
        """A fall begins with such a step down, and lasts until it is won back."""
        self.is_steady &= not steps
        merit, falls = self._measure.merit, list[Fall]()
        loss = deepest = 0.0
        for step in steps:
            if falls and falls[-1].ended == inf:
                loss -= merit * step.size
                if loss > deepest:
                    deepest = loss
                    falls[-1] = falls[-1]._replace(after=step.after)
                elif loss <= (1 - RECOVERED_SHARE) * deepest:
                    falls[-1] = falls[-1]._replace(ended=step.window.began)
            elif (
                merit * step.size < 0
                and begins_a_fall(step)
                and not self._is_an_opponents_gain(step.window)
            ):
                falls.append(Fall(step, step.after))
                loss = deepest = -merit * step.size
        return falls

    def _is_its_own(self, step: Step) -> bool:
        """Whether a fall in its level is neither shared by its peers, nor usual at these hours."""
        beside = self._peers.over(step.window)
        if beside.is_alone:
            return not (self._is_usual(step, DAY) or self._is_usual(step, WEEK))
        # Where the game has changed too, only the stricter test of its lead can tell.
        if beside.is_shared or beside.is_partly_shared:
            return False
        return beside.differ and not self._is_usual(step, DAY)

    def _is_usual(self, step: Step, cycle: int) -> bool:
        moved = against_same_hours(self._own, step.window, cycle)
        return bool(moved and not (moved.is_clear and moved.difference / step.size > 0))

    def _is_no_gain_of_others(self, step: Step) -> bool:
        """Whether a fall in its lead is more its own fall than a rise of its peers."""
        moved = against_same_hours(self._peers.own, step.window, DAY)
        own = moved.difference if moved else step.after - step.before
        return own / step.size >= 0.5 and (step.after - step.before) / step.size > 0

    def _is_an_opponents_gain(self, window: Window) -> bool:
        """Whether the fall is against learners, or against one recorded agent while others hold."""
        league, own = self._league, self._own
        if (whole := own.movement(window)) is None or not whole.difference:
            return False
        is_passed = may_be_passed(league, self._agent, own.samples)
        if is_passed.any():
            rest = own.take(~is_passed).movement(window)
            is_elsewhere = rest and rest.is_clear and rest.difference / whole.difference > 0
            return not is_elsewhere and not self._peers.over(window).differ

        worst = most_influential(whole, own.samples.opponent)
        if worst == NONE or league.names[worst] not in league.agents:
            return False
        rest = own.take(own.samples.opponent != worst).movement(window)
        if rest is None or min(rest.matches) < FEW_CLUSTERS:
            return False
        return rest.difference / whole.difference < 1 - RECOVERED_SHARE
