"""Set an agent beside its peers: the other agents that play at the same time.

What they share cancels in a difference in differences, and what is left is the agent's own.
"""

from functools import cached_property
from math import ceil, hypot
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.analysis.levels import Levels, Movement, Step, Window, windows_of
from gh_stream.analysis.opposition import opposition_in
from gh_stream.config.comparisons import SEATING
from gh_stream.records.frame import Bools, Ints
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.change import changes
from gh_stream.stats.clusters import NONE, first_moments, last_moments
from gh_stream.stats.contrast import Contrast
from gh_stream.stats.dependence import samples_before, varies_in_time
from gh_stream.stats.grouping import add_up, compact, count_distinct, crossed, rows_by_group
from gh_stream.stats.thresholds import (
    FEW_CLUSTERS,
    HINT_Z,
    LEAST_PEER_SHARE,
    MIN_MATCHES,
    OWN_FALL_Z,
    PEERS_PER_MATCH,
    PERIOD_MATCHES,
    RECOVERED_SHARE,
    SHORTEST_HISTORY,
)


class SideBySide(NamedTuple):
    """How an agent and its peers moved over one window."""

    own: Movement | None
    peers: Movement | None  # None unless enough of them played both before and after
    is_alone: bool  # and not merely waiting for its peers' next matches

    @property
    def differ(self) -> bool:
        if not self.own or not self.peers:
            return False
        error = hypot(self.own.error, self.peers.error)
        return abs(self.own.difference - self.peers.difference) > OWN_FALL_Z * error

    @property
    def is_shared(self) -> bool:
        """Whether the peers' movement is nearer to the agent's than to none."""
        if not self.own or not self.peers or not self.own.difference:
            return False
        return self.peers.difference / self.own.difference >= 0.5

    @property
    def is_partly_shared(self) -> bool:
        """Whether the peers went a good part of the way too, and seemingly not by chance."""
        if not self.own or not self.peers or not self.own.difference:
            return False
        is_much = self.peers.difference / self.own.difference > 1 - RECOVERED_SHARE
        return is_much and abs(self.peers.difference) > HINT_Z * self.peers.error


class Field:
    """One metric of all the agents that recorded their play.

    A value of a condition that is new, as that of a patch is, has no earlier matches. So here it
    shares a stratum with the most played old value, and the peers show what difference it makes.
    """

    def __init__(self, league: League, measure: Measure) -> None:
        self.league, self.measure = league, measure
        labels = [name for name in league.config.watch.conditions if name not in SEATING]
        samples = league.contested(league.samples.take(league.samples.is_recorded), measure)
        samples = samples.take(samples.shows_change(measure))
        strata = league.strata_within_runs(samples, blind_to=labels)
        self.novelty = np.zeros(len(samples), np.int64)  # the same for the same new values
        conditions = league.conditions(samples) if labels and len(samples) else {}
        for values in (conditions[name] for name in labels if conditions):
            is_new = _is_new(values, samples.moment)
            usual = np.bincount(values[~is_new]).argmax()
            strata = crossed(strata, np.where(is_new, usual, values))
            self.novelty = crossed(self.novelty, np.where(is_new, values, NONE))
        self.levels = Levels(samples, strata, measure)

    @cached_property
    def is_opposition(self) -> Bools:
        """For each sample, whether it is of the people whom the agents play against."""
        return opposition_in(self.league)[self.levels.samples.agent]

    @cached_property
    def has_changed(self) -> bool:
        """Whether a condition has a new value, or the common level varies beyond chance."""
        samples = self.levels.samples
        if len(samples) < 2 * MIN_MATCHES or not np.ptp(samples.agent):
            return False
        residuals = samples.weights(self.measure) * self.levels.residuals()
        agents = ~self.is_opposition
        return bool(self.novelty.any()) or varies_in_time(residuals[agents], samples.moment[agents])


class Peers:
    """One agent's peers, from the moment `since` on."""

    def __init__(self, field: Field, agent: int, since: int = 0) -> None:
        self._field = field
        samples = field.levels.samples
        is_own = (samples.agent == agent) & (samples.moment >= since)
        is_peer = (samples.agent != agent) & ~self._are_rivals(is_own)
        moments = samples.moment[is_own]
        is_peer &= samples.moment >= moments.min(initial=samples.moment.max(initial=0))
        is_peer &= samples.moment <= moments.max(initial=0)
        peers = np.flatnonzero(is_peer)
        stride = max(ceil(len(peers) / (PEERS_PER_MATCH * max(len(moments), 1))), 1)
        peers = peers[compact(samples.match[peers]) % stride == 0]

        rows = np.r_[np.flatnonzero(is_own), peers]
        self._both, self._is_own = field.levels.take(rows), is_own[rows]
        self._novelty = field.novelty[rows]
        self.own = self._both.take(self._is_own)

    def over(self, window: Window) -> SideBySide:
        """The peers are weighted to the agent's periods: it may play more at a harder time."""
        is_own, samples = self._is_own, self._both.samples
        # With only one or two of a peer's matches in a period, their weights would vary widely.
        length = min(len(is_own) // max(int((~is_own).sum()), 1), PEERS_PER_MATCH)
        periods = self._periods(PERIOD_MATCHES * max(length, 2))
        ratios = (add_up(periods, is_own) / np.maximum(add_up(periods, ~is_own), 1))[periods]
        beside = ~is_own & (ratios > 0)
        definition = self._field.measure.definition
        scores = {definition: samples.scores[definition][beside] * ratios[beside, None]}
        controls = self._both.take(beside)
        controls = controls._replace(samples=controls.samples.replacing(scores=scores))

        own, peers = self.own.movement(window), controls.movement(window)
        if peers and min(peers.matches) >= MIN_MATCHES:
            return SideBySide(own, peers, False)
        own_counts, peer_counts = (_counts(each, window) for each in (self.own, controls))
        share = (peer_counts / np.maximum(own_counts, 1)).max()
        is_early = share * own_counts[peer_counts.argmin()] < FEW_CLUSTERS
        return SideBySide(own, None, not (share >= LEAST_PEER_SHARE and is_early))

    def steps(self, patience: float) -> list[Step]:
        """The changes in the agent's lead over its peers, which is taken within each period."""
        samples, measure = self._both.samples, self._field.measure
        if self._is_own.all():
            return []
        weights, periods = samples.weights(measure), self._periods(2 * PERIOD_MATCHES)
        lead = Contrast.of(self._both.residuals() * weights, weights, self._is_own, periods)
        if lead is None:
            return []
        # Only a whole period cancels what befalls all, so its samples share one moment.
        firsts = first_moments(periods, samples.moment)[periods[lead.rows]]
        games = compact(samples.distinct_game[lead.rows])
        information = add_up(games, lead.information)
        estimates, moments = (
            add_up(games, lead.influence) / information,
            last_moments(games, firsts),
        )

        steps = []
        found = changes(estimates, information, moments, patience)
        for change, window in windows_of(found, int(moments.min())):
            own, peers, _ = self.over(window)
            if own and peers:
                levels = own.contrast.second_mean, own.contrast.first_mean
                size = own.difference - peers.difference
                steps.append(Step(window, change.detected, *levels, size))
        return steps

    def _periods(self, length: int) -> Ints:
        """Runs of so many neighbours in time, which agree on any new values of the conditions."""
        moments = self._both.samples.moment
        periods = np.zeros(len(moments), np.int64)
        for rows in rows_by_group(self._novelty):
            periods[rows] = samples_before(moments[rows]) // length
        return crossed(self._novelty, periods)

    def _are_rivals(self, is_own: Bools) -> Bools:
        """An opponent's results against recorded sides only mirror theirs, and show no shift.

        Bots that share their lobbies with people are each other's peers all the same.
        """
        field, samples = self._field, self._field.levels.samples
        has_side = samples.side != NONE
        if not field.league.is_result(field.measure) or not has_side.any():
            return field.is_opposition  # their kills are the agents' deaths, whatever the metric
        met = has_side & np.isin(samples.meeting, samples.meeting[is_own])
        if field.is_opposition.any() and not field.is_opposition[is_own].any():
            met &= ~np.isin(samples.meeting, samples.meeting[field.is_opposition])
        rivals = samples.agent[met & ~np.isin(samples.side, samples.side[is_own])]
        is_contested = count_distinct(samples.meeting, samples.side) > 1
        return (np.isin(samples.agent, rivals) | field.is_opposition) & is_contested


def peers_kept_since(league: League, agent: str) -> int:
    """The first moment for which the agent's peers are still known.

    Live, a busier agent's matches are let go sooner. What the two shared before then would look
    like the agent's own. It is 0 for an agent that has played too little since then.
    """
    moments = league.played(agent).moment
    others = (league.played(name).moment for name in league.agents - {agent} if league.let_go(name))
    playing = (each for each in others if each.max() > moments.min(initial=each.max()))
    since = max((int(each.min()) for each in playing), default=0)
    return since if np.count_nonzero(moments >= since) >= SHORTEST_HISTORY else 0


def _is_new(values: Ints, moments: Ints) -> Bools:
    """Whether a value came later than chance would have it, had it been there from the start."""
    earlier = samples_before(moments)
    waits = first_moments(values, earlier)
    counts = np.bincount(values)
    return (waits * counts / (len(values) - waits) > MIN_MATCHES)[values]


def _counts(levels: Levels, window: Window) -> Ints:
    """How many samples each part of the window has."""
    return np.histogram(levels.samples.moment, window)[0]
