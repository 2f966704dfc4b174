"""From the table to the summary. It is slow, and safe to run in a thread."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from math import inf, nan
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from gh_stream.analysis.checkpoint_names import fits, learners
from gh_stream.analysis.comparison import comparison_of
from gh_stream.analysis.deciding import RESULT_METRICS, check_names
from gh_stream.analysis.drops import checkpoint_drop, own_drops
from gh_stream.analysis.leaderboard import leaderboard_of
from gh_stream.analysis.league import League
from gh_stream.analysis.learning.curves import LearningCurve
from gh_stream.analysis.learning.learners import curves_of, learners_of, training_matches
from gh_stream.analysis.loss_weights import feedback_of
from gh_stream.analysis.ratings import Ratings
from gh_stream.analysis.self_play import rated_meetings, self_play_of
from gh_stream.analysis.summary import Comparison, Drop, Leaderboard, SelfPlay, Summary, WinChance
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.analysis.weak_slices import SliceTest, slice_tests, weak_slices
from gh_stream.analysis.where import placed, with_stretches
from gh_stream.analysis.win_chance import win_chance_of
from gh_stream.config.comparisons import ComparisonConfig
from gh_stream.records.feedback import Feedback
from gh_stream.results import Results
from gh_stream.scoring.catalog import Catalog
from gh_stream.stats.estimate import MIN_MATCHES

T = TypeVar("T")

FEW_AGENTS = 8  # with more, only checkpoints and the two best are compared by default
_MOST_AGENTS = 500  # of a game, in finished logs
_QUIET_ROUNDS = 20
_DEFAULT_RULE = ComparisonConfig()


class Summarizer:
    """Keep one for as long as a process runs: it redoes only what has changed.

    `give_way` is called between pieces of work, and may wait there for more urgent work.
    """

    def __init__(
        self, catalog: Catalog, is_live: bool = True, give_way: Callable[[], None] = lambda: None
    ) -> None:
        check_names(catalog)
        self._catalog, self._is_live, self._give_way = catalog, is_live, give_way
        self._room = catalog.config.watch.agents_per_game if is_live else _MOST_AGENTS
        self._games: dict[str, tuple[object, GameAnalysis]] = {}

    def summarize(self, results: Results) -> Summary:
        games = sorted({game for game, _ in results.versions})
        self._games = {game: self._games[game] for game in games if game in self._games}
        analyses = [self.analysis(results, game) for game in games]
        compared = [found for each in analyses for found in each.comparisons]
        return Summary(
            comparisons=[comparison for comparison, _ in compared],
            drops=[drop for each in analyses for drop in each.drops(results.clock)],
            self_play=[each.self_play for each in analyses if each.self_play],
            feedback=[feedback for _, feedback in compared if feedback],
            leaderboards=[each.leaderboard for each in analyses if each.leaderboard],
            win_chances=[each.win_chance for each in analyses if each.win_chance],
            curves=[curve for each in analyses for curve in each.curves(results)],
            weak_slices=weak_slices([t for each in analyses for t in each.slice_tests()], True),
        )

    def summarize_leaders(self, results: Results) -> Summary:
        """For a report: the leaderboards with their ratings, the first two compared, and drops."""
        summary = Summary()
        tests: list[SliceTest] = []
        for game in sorted({game for game, _ in results.versions}):
            analysis = self.analysis(results, game)
            summary.comparisons.extend(filter(None, [analysis.first_against_second]))
            summary.drops.extend(analysis.drops())
            summary.self_play.extend(filter(None, [analysis.self_play]))
            summary.leaderboards.extend(filter(None, [analysis.leaderboard]))
            summary.win_chances.extend(filter(None, [analysis.win_chance]))
            summary.curves.extend(analysis.curves(results))
            tests += analysis.slice_tests()
        summary.weak_slices.extend(weak_slices(tests, False))
        return summary

    def analysis(self, results: Results, game: str) -> "GameAnalysis":
        versions = {key[1]: number for key, number in results.versions.items() if key[0] == game}
        known, before = self._games.get(game, (None, None))
        # Time alone can end the wait for a match that has gone silent.
        if before is None or known != versions or any(before.league.waiting.values()):
            clock = results.clock if self._is_live else None
            agents = self._followed_agents(results, game)
            episodes = results.episodes(game, agents if self._is_live else None)
            league = League(game, episodes, self._catalog, clock)
            self._give_way()
            self._games[game] = (
                versions,
                GameAnalysis(league, agents, self._room, before, self._give_way),
            )
        return self._games[game][1]

    def _followed_agents(self, results: Results, game: str) -> list[str]:
        """As many as there is room for, in order of arrival. Named baselines come first.

        Of those that still play, the newest are followed, so that a crowd which takes turns does
        not keep replacing each other.
        """
        spans, rules = results.spans(game), self._catalog.config.comparisons
        newest = max((last for _, last in spans.values()), default=0)
        recent = newest - _QUIET_ROUNDS * max(self._room, len(spans) // 2)
        baselines = {rule.baseline for rule in rules if fits(game, rule.game)}

        def claim(name: str) -> tuple[bool, bool, int]:
            first, last = spans[name]
            return name in baselines, last >= recent, first if last >= recent else last

        kept = set(sorted(spans, key=claim)[-self._room :])
        return [name for name in spans if name in kept]


class GameAnalysis:
    """One game's answers, each worked out when asked for, or taken from `before` if still true."""

    def __init__(
        self,
        league: League,
        agents: list[str],
        room: int,
        before: "GameAnalysis | None",
        give_way: Callable[[], None],
    ) -> None:
        self.league, self._config, self._give_way = league, league.config, give_way
        self._known: dict[Hashable, Any] = {}
        self._known_before = before._known if before else {}
        self._rules = [rule for rule in self._config.comparisons if fits(league.game, rule.game)]
        self.agents = [agent for agent in agents if agent in league.settled]
        self._ratings: Ratings | None = None
        self.self_play: SelfPlay | None = None
        meetings = rated_meetings(league, self.agents, room) if self.agents else None
        encounters = meetings.encounters if meetings else []
        # An opponent comes first, as the older checkpoint would.
        steps = {n: nan for m in encounters for n in m.sides[1] if n not in league.settled}
        for agent in self.agents:
            steps[agent] = float(next(iter(league.played(agent).training_step), nan))
        self._training_steps = steps
        self._learners = learners(steps, self._config.watch.checkpoints)
        if meetings and encounters:
            self.self_play, self._ratings = self_play_of(league, meetings, self._learners)

    @cached_property
    def leaderboard(self) -> Leaderboard | None:
        """A verdict compares like with like, so it settles the order of the first two."""
        board, found = self._by_strength, self.first_against_second
        if board and found and found.decided_by == board.metric:
            first, second, *rest = board.places
            if {"worse": found.agent, "better": found.baseline}.get(found.verdict) == first.agent:
                return replace(board, places=[second, first, *rest])
        return board

    @cached_property
    def win_chance(self) -> WinChance | None:
        return win_chance_of(self.league.game, self.league.episodes)

    @cached_property
    def first_against_second(self) -> Comparison | None:
        best = {place.agent for place in self._by_strength.places[:2]} if self._by_strength else ()
        pairs = (names for names in self._wanted if set(names) == best)
        return next((self.compare(*names, self._wanted[names])[0] for names in pairs), None)

    @cached_property
    def comparisons(self) -> list[tuple[Comparison, Feedback | None]]:
        return [self.compare(*names, self._wanted[names]) for names in sorted(self._wanted)]

    @cached_property
    def _wanted(self) -> dict[tuple[str, str], ComparisonConfig | None]:
        """The config's comparisons, or else the default ones; and always the two best agents."""
        wanted: dict[tuple[str, str], ComparisonConfig | None] = {}
        for rule in reversed(self._rules):
            wanted |= dict.fromkeys(self._configured_pairs(rule), rule)
        best = [place.agent for place in self._by_strength.places[:2]] if self._by_strength else []
        pairs = [] if self._rules else list(self._default_pairs())
        if len(best) == 2:
            pairs.append((max(best, key=self.agents.index), min(best, key=self.agents.index)))
        for agent, baseline in pairs:
            if (baseline, agent) not in wanted:
                wanted.setdefault((agent, baseline), None)
        return wanted

    def compare(
        self, agent: str, baseline: str, rule: ComparisonConfig | None
    ) -> tuple[Comparison, Feedback | None]:
        """With no `rule`, it is a default comparison."""

        def work() -> tuple[Comparison, Feedback | None]:
            head_to_head = HeadToHead(self.league, agent, baseline, rule or _DEFAULT_RULE)
            found, chance = comparison_of(head_to_head, bool(rule), self._ratings), self.win_chance
            return with_stretches(found, head_to_head, chance), feedback_of(head_to_head, chance)

        return self._remember(("compare", rule is None, self._has_skill), (agent, baseline), work)

    def drops(self, clock: float = 0.0, agents: list[str] | None = None) -> Iterator[Drop]:
        """Of each agent's active drops, one in results is `first`, or else the earliest."""
        of_learners = {
            drop.agent: drop
            for names in self._learners
            for drop in self._learner_drops(names, clock)
        }
        for agent in sorted(self.agents if agents is None else agents):
            own = self._remember("drops", (agent,), lambda: list(own_drops(self.league, agent)))  # noqa: B023
            found = {
                (each.horizon, each.metric): replace(each, active=False)
                if self._is_quiet([agent], clock)
                else each
                for each in own
            }
            drop = of_learners.get(agent)
            if drop and (drop.active or (drop.horizon, drop.metric) not in found):
                found[drop.horizon, drop.metric] = drop
            for place, drop in enumerate(sorted(found.values(), key=_most_pressing)):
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

    def curves(self, results: Results) -> Iterator[LearningCurve]:
        training = training_matches(self.league, results.early_training(self.league.game))
        for names in learners_of(self.league, training):
            if names[-1] in self.agents:
                work = partial(curves_of, self.league, training, names)
                yield from self._remember("curves", names, work)

    def slice_tests(self) -> Iterator[SliceTest]:
        for agent in self.agents if self._config.slices else ():
            yield from self._remember("slices", (agent,), partial(slice_tests, self.league, agent))

    @cached_property
    def _by_strength(self) -> Leaderboard | None:
        primary = next((rule.primary for rule in self._rules if rule.primary), None)
        return leaderboard_of(self.league, self.agents, self._ratings, primary)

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
        has_earlier, first = set(), next(iter(self.agents), "")
        for names in self._learners:
            for agent, previous, best in self._with_earlier(names):
                has_earlier.add(agent)
                yield from ((agent, previous), (agent, best))
        if len(self.agents) <= FEW_AGENTS:
            yield from ((name, first) for name in self.agents[1:] if name not in has_earlier)

    def _with_earlier(self, names: list[str]) -> Iterator[tuple[str, str, str]]:
        """Each checkpoint but the first, with the one before it and the best one before it."""
        names = [name for name in names if name in self.league.settled]
        places = self._by_strength.places if self._by_strength else []
        strength = {place.agent: at for at, place in enumerate(places)}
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
            drops[-1] = replace(drops[-1], active=False)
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
        return (next(gaps, None) or 0.0) / (drop.after - drop.before) < 0.25

    def _checkpoint_drop(self, agent: str, earlier: str) -> Drop | None:
        return self._remember(
            "checkpoint drop",
            (agent, earlier),
            lambda: checkpoint_drop(HeadToHead(self.league, agent, earlier, _DEFAULT_RULE)),
        )

    def _is_quiet(self, names: list[str], clock: float) -> bool:
        last = max(np.max(self.league.played(name).changed_at, initial=-inf) for name in names)
        return bool(clock - last >= self._config.watch.drop_quiet_seconds)

    def _remember(self, job: Hashable, agents: tuple[str, ...], work: Callable[[], T]) -> T:
        key = job, agents, *map(self.league.fingerprint, agents)
        if key not in self._known:
            self._give_way()
            self._known[key] = self._known_before[key] if key in self._known_before else work()
        return self._known[key]


def _most_pressing(drop: Drop) -> tuple[bool, bool, int, int]:
    rank = (
        RESULT_METRICS.index(drop.metric) if drop.metric in RESULT_METRICS else len(RESULT_METRICS)
    )
    return not drop.active, drop.diagnostic, rank, drop.began_at_match
