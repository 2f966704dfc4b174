"""One game's answers: who is rated, who is compared with whom, and what has dropped."""

from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from math import inf, nan
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from gh_stream.analysis.balance import imbalances_of
from gh_stream.analysis.canaries import current_pairs, stall_of, traffic_shares
from gh_stream.analysis.checkpoint_names import fits, learners
from gh_stream.analysis.comparison import comparison_of
from gh_stream.analysis.drops import DropDetector, OwnDrops, checkpoint_drop, most_pressing
from gh_stream.analysis.leaderboard import leaderboard_of
from gh_stream.analysis.league import League
from gh_stream.analysis.learning.curves import LearningCurve
from gh_stream.analysis.learning.learners import (
    curves_of,
    learners_of,
    training_samples,
    with_early_training,
)
from gh_stream.analysis.loss_weights import feedback_of
from gh_stream.analysis.matchmaking import forecast_of
from gh_stream.analysis.meetings import payoff_of
from gh_stream.analysis.moving_agents import has_own_curve, training_in
from gh_stream.analysis.self_play import best_rivals, self_play_of
from gh_stream.analysis.shifts import FoundShift, shifts_of
from gh_stream.analysis.subjects import (
    best_two,
    exported_player,
    pooled_opponents,
    subjects_of,
)
from gh_stream.analysis.summary import (
    Comparison,
    Drop,
    Forecast,
    Imbalance,
    Leaderboard,
    Shift,
    Stall,
    TrafficShare,
    WinChance,
)
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.analysis.weak_slices import SliceTest, slice_tests
from gh_stream.analysis.where import placed, with_stretches
from gh_stream.analysis.win_chance import win_chance_of
from gh_stream.config.comparisons import ComparisonConfig
from gh_stream.metrics.unfinished import UNFINISHED_RATE
from gh_stream.records.feedback import Feedback
from gh_stream.results.episodes import Episodes
from gh_stream.stats.thresholds import MIN_MATCHES, RECOVERED_SHARE

T = TypeVar("T")

FEW_AGENTS = 8  # with more, only checkpoints and the two best are compared by default
_DEFAULT_RULE = ComparisonConfig()


class GameAnalysis:
    """One game's answers, each worked out when asked for, or taken from `before` if still true."""

    def __init__(
        self,
        league: League,
        followed: Collection[str] | None,
        room: int,
        before: "GameAnalysis | None",
        early_training: Episodes,
    ) -> None:
        """Live, only the `followed` agents get answers. Otherwise the `room` most played do."""
        self.league, self._config = league, league.config
        self._with_early_training = with_early_training(league, early_training)
        self._known: dict[Hashable, Any] = {}
        self._known_before = before._known if before else {}
        self._detector, self._drops = DropDetector(league), dict[str, OwnDrops]()

        self._player = exported_player(league)
        self._pooled = pooled_opponents(league, self._player)
        agents = league.agents - self._pooled
        agents = agents & set(followed) if followed else set(self._most_played(agents, room))
        self.agents = sorted(agents, key=self._arrival)
        opponents = self._most_played(set(league.names) - league.agents - self._pooled, room)

        # An opponent comes first, as the older checkpoint would.
        self._training_steps = dict.fromkeys(sorted(opponents), nan)
        for agent in self.agents:
            steps = league.played(agent).training_step
            self._training_steps[agent] = float(np.fmin.reduce(steps, initial=nan))
        self._learners = learners(self._training_steps, self._config.watch.checkpoints)
        # A learner's early matches are what links its old opponents to its new ones.
        whole = self._with_early_training if training_in(league).learners else league
        rated = self_play_of(whole, self._training_steps, self._pooled, self._learners)
        self.self_play = rated[0] if rated else None
        self.ratings = rated[1] if rated else None

    @cached_property
    def forecast(self) -> Forecast:
        return forecast_of(self.league.game, set(self.league.names) - self._pooled, self.ratings)

    def _most_played(self, names: Collection[str], room: int) -> list[str]:
        counts, numbers = self.league.match_counts, self.league.numbers
        return sorted(names, key=lambda name: (-counts[numbers[name]], name))[:room]

    def _arrival(self, agent: str) -> tuple[float, str]:
        """Agents are in order of their first match, and where that has no order, of name."""
        moments = self.league.played(agent).moment
        return float(moments.min()) if len(moments) else inf, agent

    @cached_property
    def leaderboard(self) -> Leaderboard | None:
        """A verdict compares like with like, so it settles the order of the first two."""
        if (board := self._by_strength) is None:
            return None
        found = self._compared(self._best_two)
        if found and found.decided_by == board.metric:
            first, second, *rest = board.places
            if {"worse": found.agent, "better": found.baseline}.get(found.verdict) == first.agent:
                board = replace(board, places=[second, first, *rest])
        return replace(board, subjects=self._subjects, pooled=len(self._pooled))

    def shifts(self, clock: float = 0.0) -> list[Shift]:
        """In the metric that ranks the agents, and in the share of unfinished matches."""
        return [each.as_of(clock) for each in self._shifts]

    @cached_property
    def _shifts(self) -> list[FoundShift]:
        board = self._by_strength
        ranking = (board.horizon, board.metric) if board else None
        watched = (
            m for m in self.league.measures if m[:2] == ranking or m.is_named(UNFINISHED_RATE)
        )
        return [shift for m in watched for shift in shifts_of(self._detector.field(m))]

    @cached_property
    def imbalances(self) -> list[Imbalance]:
        return imbalances_of(self.league)

    def shares(self, clock: float = 0.0) -> list[TrafficShare]:
        return list(
            traffic_shares(self.league, current_pairs(self.league, self._configured, clock))
        )

    def stalls(self, clock: float) -> list[Stall]:
        pairs = current_pairs(self.league, self._configured, clock)
        found = (
            stall_of(self.league, self.compare(*pair, pairs[pair])[0], clock) for pair in pairs
        )
        return list(filter(None, found))

    def follows(self, rule: ComparisonConfig) -> bool:
        """Whether this comparison of the config fits any two agents of the game."""
        return rule in self.league.rules and bool(self._configured_pairs(rule))

    @cached_property
    def win_chance(self) -> WinChance | None:
        return win_chance_of(self.league.game, self.league.episodes)

    def leading_comparisons(self) -> list[Comparison]:
        """That of the subjects, and that of the two best."""
        pairs = dict.fromkeys(map(frozenset, (self._subjects, self._best_two)))
        return list(filter(None, map(self._compared, pairs)))

    def _compared(self, names: Collection[str]) -> Comparison | None:
        pairs = (pair for pair in self._wanted if set(pair) == set(names))
        return next((self.compare(*pair, self._wanted[pair])[0] for pair in pairs), None)

    @cached_property
    def _ranked(self) -> list[str]:
        return [place.agent for place in self._by_strength.places] if self._by_strength else []

    @cached_property
    def _best_two(self) -> tuple[str, ...]:
        """The later to arrive comes first."""
        return tuple(
            sorted(best_two(self.league, self._ranked), key=self.agents.index, reverse=True)
        )

    @cached_property
    def _subjects(self) -> tuple[str, ...]:
        return subjects_of(
            self._ranked,
            self._best_two,
            self._configured or self._rivals.items(),
            self._learners,
            self._player,
            self.agents,
        )

    @cached_property
    def _rivals(self) -> dict[str, str]:
        return dict(best_rivals(self.self_play, self.agents)) if self.self_play else {}

    @cached_property
    def _configured(self) -> dict[tuple[str, str], ComparisonConfig]:
        """Each pair with the first of the config's comparisons that fits it."""
        rules = reversed(self.league.rules)
        return {pair: rule for rule in rules for pair in self._configured_pairs(rule)}

    @cached_property
    def comparisons(self) -> list[tuple[Comparison, Feedback | None]]:
        return [self.compare(*names, self._wanted[names]) for names in sorted(self._wanted)]

    @cached_property
    def _wanted(self) -> dict[tuple[str, str], ComparisonConfig | None]:
        """The config's comparisons, or else the default ones; the subjects; and the two best."""
        wanted: dict[tuple[str, str], ComparisonConfig | None] = dict(self._configured)
        pairs = [] if self.league.rules else list(self._default_pairs())
        pairs += [(each[0], each[1]) for each in (self._subjects, self._best_two) if len(each) == 2]
        for agent, baseline in pairs:
            if (baseline, agent) not in wanted:
                wanted.setdefault((agent, baseline), None)
        return wanted

    def head_to_head(self, agent: str, baseline: str, rule: ComparisonConfig) -> HeadToHead:
        return HeadToHead(self.league, agent, baseline, rule, ratings=self.ratings)

    def compare(
        self, agent: str, baseline: str, rule: ComparisonConfig | None
    ) -> tuple[Comparison, Feedback | None]:
        """With no `rule`, it is a default comparison."""

        def work() -> tuple[Comparison, Feedback | None]:
            head_to_head = self.head_to_head(agent, baseline, rule or self._default_rule)
            found, chance = comparison_of(head_to_head, bool(rule), self.ratings), self.win_chance
            return with_stretches(found, head_to_head, chance), feedback_of(head_to_head, chance)

        return self._remember(("compare", rule is None, self._has_skill), (agent, baseline), work)

    @property
    def _default_rule(self) -> ComparisonConfig:
        """What the config names as primary for a game decides between any two of its agents."""
        primaries = (rule.primary for rule in self.league.rules if rule.primary)
        return replace(_DEFAULT_RULE, primary=next(primaries, None))

    def _own_drops(self, agent: str) -> OwnDrops:
        """Only that an agent is steady outlasts the league, as its drops depend on the others."""
        key = "steady", agent, self.league.fingerprint(agent)
        if self._known.get(key) or self._known_before.get(key):
            self._known[key] = True
            return OwnDrops([], [], True)
        if agent not in self._drops:
            self._drops[agent] = self._detector.drops_of(agent)
        self._known[key] = self._drops[agent].is_steady
        return self._drops[agent]

    def earlier_drops(self) -> list[Drop]:
        """The falls before those that `drops` gives."""
        found = (drop for agent in self.agents for drop in self._own_drops(agent).earlier)
        return sorted(found, key=most_pressing)

    def drops(self, clock: float = 0.0, agents: list[str] | None = None) -> Iterator[Drop]:
        """Of each agent's active drops, one in results is `first`, or else the earliest."""
        of_learners = {
            drop.agent: drop
            for names in self._learners
            for drop in self._learner_drops(names, clock)
        }
        for agent in sorted(self.agents if agents is None else agents):
            own = self._own_drops(agent).latest
            if own and self._is_quiet([agent], clock):
                own = list(map(_stopped, own))
            found = {(each.horizon, each.metric): each for each in own}
            drop = of_learners.get(agent)
            if drop and (drop.active or (drop.horizon, drop.metric) not in found):
                found[drop.horizon, drop.metric] = drop
            for place, drop in enumerate(
                sorted(found.values(), key=lambda each: (not each.active, most_pressing(each)))
            ):
                is_first = drop.active and not place and not drop.diagnostic
                yield replace(self._placed(drop), first=is_first)

    def _placed(self, drop: Drop) -> Drop:
        names = (drop.agent, drop.fell_from or drop.agent)
        return self._remember(
            (drop, self._has_skill), names, partial(placed, drop, self.league, self.win_chance)
        )

    @property
    def _has_skill(self) -> bool:
        return bool(self.win_chance and self.win_chance.has_skill)

    def curves(self) -> Iterator[LearningCurve]:
        league = self._with_early_training
        training = training_samples(league)
        for names in learners_of(league, training):
            if names[-1] in self.agents and has_own_curve(league, names):
                work = partial(curves_of, league, training, names, league is not self.league)
                curves = self._remember("curves", names, work)
                if training_in(league).in_step.issuperset(names):  # its fall may be a rival's rise
                    curves = [replace(curve, events=[]) for curve in curves]
                yield from curves

    def slice_tests(self) -> Iterator[SliceTest]:
        for agent in self.agents if self._config.slices else ():
            yield from self._remember("slices", (agent,), partial(slice_tests, self.league, agent))

    @cached_property
    def _by_strength(self) -> Leaderboard | None:
        return leaderboard_of(self.league, self.agents, self.ratings, payoff_of(self.league))

    def _configured_pairs(self, rule: ComparisonConfig) -> list[tuple[str, str]]:
        if rule.baseline is None:
            pattern = self._config.watch.checkpoints if rule.agent == "*" else None
            steps = {name: self._training_steps[name] for name in self.agents}
            lines = learners(steps, pattern or rule.agent)
            pairs = [(new, old) for names in lines for old, new in pairwise(names)]
        else:
            pairs = [
                (name, rule.baseline)
                for name in self.agents
                if rule.baseline in self._training_steps
            ]
        return [pair for pair in pairs if fits(pair[0], rule.agent) and pair[0] != pair[1]]

    def _default_pairs(self) -> Iterator[tuple[str, str]]:
        rivals = self._rivals
        yield from rivals.items()
        has_earlier, first = set(rivals), next(iter(self.agents), "")
        for names in self._learners:
            for agent, previous, best in self._with_earlier(names):
                has_earlier.add(agent)
                yield from ((agent, previous), (agent, best))
        if len(self.agents) <= FEW_AGENTS:
            others = (name for name in self.agents[1:] if name not in has_earlier)
            yield from ((name, first) for name in others if first not in rivals)

    def _with_earlier(self, names: list[str]) -> Iterator[tuple[str, str, str]]:
        """Each checkpoint but the first, with the one before it and the best one before it."""
        names = [name for name in names if name in self.league.agents]
        strength = {agent: at for at, agent in enumerate(self._ranked)}
        for at in range(1, len(names)):
            yield (
                names[at],
                names[at - 1],
                min(names[:at][::-1], key=lambda n: strength.get(n, inf)),
            )

    def _learner_drops(self, names: list[str], clock: float) -> list[Drop]:
        """Only the newest can be active, and only until a later checkpoint is no longer behind."""
        drops: list[Drop] = []
        for agent, previous, best in self._with_earlier(names):
            falls = (
                self._checkpoint_drop(agent, other) for other in dict.fromkeys([best, previous])
            )
            drop = next(filter(None, falls), None)
            if drops and (drop or self._has_recovered(agent, drops[-1])):
                drops[-1] = replace(drops[-1], active=False)
            drops += [drop] if drop else []
        if drops and self._is_quiet(names, clock):
            drops[-1] = _stopped(drops[-1])
        return drops

    def _has_recovered(self, agent: str, drop: Drop) -> bool:
        if len(self.league.played(agent)) < MIN_MATCHES or not drop.fell_from:
            return False
        rows = self.compare(agent, drop.fell_from, None)[0].rows
        gaps = (
            row.difference
            for row in rows
            if (row.horizon, row.metric) == (drop.horizon, drop.metric)
        )
        return (next(gaps, None) or 0.0) / (drop.after - drop.before) < 1 - RECOVERED_SHARE

    def _checkpoint_drop(self, agent: str, earlier: str) -> Drop | None:
        return self._remember(
            "checkpoint drop",
            (agent, earlier),
            lambda: checkpoint_drop(self.head_to_head(agent, earlier, _DEFAULT_RULE)),
        )

    def _is_quiet(self, names: list[str], clock: float) -> bool:
        last = max(np.max(self.league.played(name).changed_at, initial=-inf) for name in names)
        return bool(clock - last >= self._config.watch.drop_quiet_seconds)

    def _remember(self, job: Hashable, agents: tuple[str, ...], work: Callable[[], T]) -> T:
        key = job, agents, *map(self.league.fingerprint, agents)
        if key not in self._known:
            self._known[key] = self._known_before[key] if key in self._known_before else work()
        return self._known[key]


def _stopped(drop: Drop) -> Drop:
    return replace(drop, active=False, stopped=drop.active)
