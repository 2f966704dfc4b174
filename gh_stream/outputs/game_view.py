"""What the live page and the HTML report say of one game. Both draw it with the same templates."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gh_stream.analysis.checkpoint_names import is_checkpoint
from gh_stream.analysis.learning.curves import LearningCurve
from gh_stream.analysis.summary import (
    Comparison,
    ComparisonRow,
    Drop,
    Matchup,
    RatingCurve,
    Summary,
)
from gh_stream.outputs import headline as words
from gh_stream.outputs.document import Block
from gh_stream.outputs.league import ring_words
from gh_stream.outputs.numbers import counted, number, span, with_interval
from gh_stream.outputs.page_links import FileLinks, LiveLinks, anchor
from gh_stream.outputs.plots import Chart, stretch_chart
from gh_stream.outputs.rankings import GameRankings, RankingColumn, places_of
from gh_stream.outputs.stretches import stretch_blocks
from gh_stream.records.figures import Row
from gh_stream.records.frame import Range

AGENTS_IN_DETAIL = 20  # of a game, in a file
_AGENTS_IN_MATRIX = 8
_CURVES = 6
_RANKED = 50  # rows of the ranking
_COMPARISONS = 6  # besides regressions, and those that a visitor has open


class HorizonLead(NamedTuple):
    """The headline's two agents on the metric that stands for a horizon, from the leader's side."""

    row: ComparisonRow
    sides: list[tuple[Row, float]]  # each agent's own row, and its mean on common ground
    ci: Range | None  # of the first minus the second
    ahead: str  # the agent that is proven better here, if any

    @property
    def title(self) -> str:
        if self.ahead or self.row.verdict == "equivalent":
            return self.ahead or "Level"
        if self.ci is None or self.ci[0] <= 0 <= self.ci[1]:
            return "No clear leader"
        is_second = (self.ci[0] > 0) == (self.row.better == "lower")
        return f"{self.sides[is_second][0].agent} looks ahead"


class Plotted(NamedTuple):
    """The part of a metric's rows that its card shows."""

    rows: list[tuple[int, Row]]  # each with its place among all agents
    styles: dict[str, int]
    chart: Chart | None
    empty_range: str = ""  # the chosen time range, where it has too few points for a chart


@dataclass
class GameView:
    rankings: GameRankings
    summary: Summary
    links: FileLinks | LiveLinks
    arrivals: Sequence[str] = ()  # the agents, oldest first
    agent: str | None = None  # the one that the page is about
    sort: str = ""  # the key of a column of the ranking
    search: str = ""
    opened: Collection[str] = ()  # ids of verdicts

    @property
    def game(self) -> str:
        return self.rankings.game

    @property
    def is_live(self) -> bool:
        return isinstance(self.links, LiveLinks)

    @cached_property
    def linked(self) -> Collection[str]:
        """The agents that have a page, or a part of the report."""
        agents = self.rankings.agents
        return set(agents if self.is_live else self.rankings.foremost(AGENTS_IN_DETAIL))

    @property
    def is_led_by_a_drop(self) -> bool:
        asked = self.summary, self.game
        return bool(words.headline_drop(*asked) and not words.headline_curve(*asked))

    @property
    def leading(self) -> Comparison | None:
        """The comparison that the headline is about."""
        return words.leading_comparison(self.summary, self.game)

    def headline(self) -> str:
        is_summarized = any(board.game == self.game for board in self.summary.leaderboards)
        if self.is_live and not is_summarized and not self.drops:
            return "Nobody is ranked yet"  # the summary follows the rows
        return words.headline(self.summary, self.game)

    def reasons(self) -> tuple[list[str], list[str]]:
        """The reasons for the headline, and its small print. Drops and doubts have their links."""
        found = words.leading_comparison(self.summary, self.game)
        notes = list(found.notes) if found else []
        doubts = [doubt.text for doubt in found.doubts] if found else []
        apart = {*map(words.drop_sentence, self.drops), *notes, *doubts}
        return [r for r in words.headline_reasons(self.summary, self.game) if r not in apart], notes

    @cached_property
    def drops(self) -> list[Drop]:
        own = (drop for drop in self.summary.drops if drop.game == self.game and drop.first)
        return [drop for drop in own if self.agent in (None, drop.agent)]

    def alerts(self) -> Iterator[str]:
        dropped = {(drop.agent, drop.fell_from) for drop in self.drops}
        for one in filter(self._is_regression, self._comparisons):
            is_news = one.configured or self.agent or one.agent in self.arrivals[-1:]
            is_own = self.agent in (None, one.agent)
            if is_news and is_own and (one.agent, one.baseline) not in dropped:
                earlier = "its baseline" if one.configured else "the earlier"
                yield f"{one.agent} is worse than {earlier} {one.baseline}."
        league = self.rankings.league
        for cycle in league.cycles if league else ():
            if self.agent is None or self.agent in cycle:
                yield f"A cycle, which no rating can show: {ring_words(cycle)}."
        for lapse in league.forgetting if league else ():
            if self.agent in (None, lapse.agent):
                over = counted(lapse.matches, "match")
                yield f"{lapse.agent} loses to the older {lapse.loses_to} ({over})."

    def leads(self) -> Iterator[HorizonLead]:
        if (found := words.leading_comparison(self.summary, self.game)) is None:
            return
        compared = {(row.horizon, row.metric): row for row in found.rows}
        for rows in self.rankings.telling:
            row, own = compared.get((rows[0].horizon, rows[0].metric)), {r.agent: r for r in rows}
            if row and row.difference is not None and {found.agent, found.baseline} <= own.keys():
                means = {found.agent: row.agent_mean, found.baseline: row.baseline_mean}
                sides = [(own[name], means[name]) for name in self.rankings.agents if name in means]
                ahead = {"better": found.agent, "worse": found.baseline}.get(row.verdict, "")
                is_turned = sides[0][0].agent != found.agent
                ci = (-row.ci[1], -row.ci[0]) if row.ci and is_turned else row.ci
                yield HorizonLead(row, sides, ci, ahead)

    @cached_property
    def sorted_by(self) -> RankingColumn | None:
        twin = self.sort.replace("win_rate", "match_score")
        by_key = {column.key: column for column in self.rankings.columns}
        return by_key.get(self.sort) or by_key.get(twin)

    def ranking(self) -> tuple[list[tuple[int | None, str]], int]:
        """The first agents that the search finds, each with its place, and the number of others."""
        places, agents = self.rankings.places, self.rankings.agents
        if self.sorted_by:
            known = set(agents)
            ranked = [agent for agent in self.sorted_by.figures if agent in known]
            means = [self.sorted_by.figures[agent].mean for agent in ranked]
            places = dict(zip(ranked, places_of(means), strict=True))
            agents = list(dict.fromkeys([*ranked, *agents]))
        wanted = self.search.strip().casefold()
        found = [agent for agent in agents if wanted in agent.casefold()]
        subjects = self.rankings.board.subjects if self.rankings.board else ()
        shown = [agent for at, agent in enumerate(found) if at < _RANKED or agent in subjects]
        return [(places.get(agent), agent) for agent in shown], len(found) - len(shown)

    def weak_slices(self) -> list[str]:
        return words.weak_sentences(self.summary, self.game, self.agent)

    def ranking_notes(self) -> Iterator[str]:
        rankings, board = self.rankings, self.rankings.board
        if board is None:
            return
        if not self.sorted_by and board.places[1:]:
            yield words.order_sentence(board)
        if not self.sorted_by and (left := len(set(rankings.agents) - rankings.places.keys())):
            yield (
                f"With no place: {left:,}, that have no {board.metric} yet, or are past "
                "`watch.agents_per_game`."
            )
        if rankings.league:
            yield from words.seat_sentences(rankings.league)

    def standing_of(self, agent: str) -> str:
        board, at = self.rankings.board, self.rankings.places.get(agent)
        if board is None or at is None:
            return ""
        place = board.places[at - 1]
        mean, ci = with_interval(place.mean, place.ci)
        text = f"{board.metric} {mean} ({ci}) over {counted(place.matches, 'match')}"
        if own := place.rating:
            text += f", Elo {number(own.elo, 0)} ({span(own.ci, 0)})"
        return f"Place {at} of {len(board.places):,}: {text}." if board.places[1:] else f"{text}."

    def rating_curves(self) -> list[RatingCurve]:
        curves = self.rankings.league.rating_curves if self.rankings.league else []
        own = [curve for curve in curves if self.agent in (None, curve.agent)]
        return own[:_CURVES]

    def curves(self) -> tuple[list[LearningCurve], int]:
        """Each learner's on its result, and how many more there are.

        One learner alone has those of its other metrics too.
        """
        own = [
            curve
            for curve in self.summary.curves
            if curve.game == self.game and self.agent in (None, curve.agent, *curve.checkpoints)
        ]
        own.sort(key=lambda curve: (not curve.has_collapsed, not curve.main))
        if len({curve.agent for curve in own}) > 1:
            own = [curve for curve in own if curve.main]
        shown = own if self.agent else own[: _CURVES if self.is_live else _RANKED]
        return shown, len(own) - len(shown)

    def verdicts(self) -> tuple[list[Comparison], int]:
        """The config's, then the newest agent's, then regressions; and how many more there are."""
        age = {agent: at for at, agent in enumerate(reversed(self.arrivals))}

        def order(one: Comparison) -> tuple[bool, bool, bool, int, int]:
            own, theirs = (age.get(name, len(age)) for name in (one.agent, one.baseline))
            return not one.configured, own > 0, not self._is_regression(one), own, theirs

        own = sorted(self._comparisons, key=order)
        leading = words.leading_comparison(self.summary, self.game)
        room = len(own) if self.agent else _COMPARISONS + sum(map(self._is_regression, own))
        shown = [
            one
            for at, one in enumerate(own)
            if at < min(room, 4 * _COMPARISONS) or one is leading or self.id_of(one) in self.opened
        ]
        return shown, len(own) - len(shown)

    def stretches(self, comparison: Comparison) -> tuple[Chart | None, list[Block]]:
        """Where in the game the gap arises."""
        return stretch_chart(comparison), list(stretch_blocks(comparison, self.summary.win_chances))

    def id_of(self, comparison: Comparison) -> str:
        return anchor("verdict", self.game, *sorted((comparison.agent, comparison.baseline)))

    def matchups(self) -> tuple[list[str], dict[tuple[str, str], Matchup]]:
        """The agents of the matrix, and its cells. An agent's own page has its row, in full."""
        league = self.rankings.league
        rated = [rating.agent for rating in league.ratings] if league else []
        rated.sort(key=lambda agent: self.rankings.places.get(agent, len(rated) + 1))
        names = [self.agent] if self.agent else rated[:_AGENTS_IN_MATRIX]
        cells = {(m.agent, m.opponent): m for m in league.matchups} if league else {}
        pairs = ((a, b) for a in names for b in (rated if self.agent else names))
        shown = {pair: cells[pair] for pair in pairs if pair in cells}
        return list(dict.fromkeys(agent for agent, _ in shown)), shown

    @cached_property
    def _comparisons(self) -> list[Comparison]:
        own = (one for one in self.summary.comparisons if one.game == self.game)
        return [one for one in own if self.agent in (None, one.agent, one.baseline)]

    def _is_regression(self, one: Comparison) -> bool:
        names, pattern = (one.agent, one.baseline), self.rankings.catalog.config.watch.checkpoints
        is_later = one.configured or all(is_checkpoint(name, pattern) for name in names)
        return is_later and one.verdict == "worse"
