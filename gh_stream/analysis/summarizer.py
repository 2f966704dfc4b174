"""From the table to the summary. It is slow, and safe to run in a thread."""

from collections.abc import Mapping

from gh_stream.analysis.deciding import check_names
from gh_stream.analysis.game_analysis import GameAnalysis
from gh_stream.analysis.game_table import GameTable, live_table, table_of
from gh_stream.analysis.league import League
from gh_stream.analysis.summary import Stall, Summary
from gh_stream.analysis.weak_slices import SliceTest, weak_slices
from gh_stream.results import Results
from gh_stream.scoring.catalog import Catalog

_MOST_AGENTS = 500  # of a game, in finished logs


class Summarizer:
    """Keep one for as long as a process runs: it redoes only what has changed."""

    def __init__(self, catalog: Catalog, is_live: bool = True) -> None:
        check_names(catalog)
        self._catalog, self._is_live = catalog, is_live
        self._room = catalog.config.watch.agents_per_game if is_live else _MOST_AGENTS
        self._games: dict[str, tuple[object, GameAnalysis]] = {}

    def summarize(self, results: Results) -> Summary:
        tables = {game: self._table(results, game) for game in results.games}
        return self.summarize_tables(tables, results.clock)

    def summarize_tables(self, tables: Mapping[str, GameTable], clock: float) -> Summary:
        self._games = {game: self._games[game] for game in tables if game in self._games}
        analyses = [self._analysis(game, table, clock) for game, table in tables.items()]
        compared = [found for each in analyses for found in each.comparisons]
        return Summary(
            comparisons=[comparison for comparison, _ in compared],
            drops=[drop for each in analyses for drop in each.drops(clock)],
            earlier_drops=[drop for each in analyses for drop in each.earlier_drops()],
            shifts=[shift for each in analyses for shift in each.shifts(clock)],
            shares=[share for each in analyses for share in each.shares(clock)],
            stalls=self._stalls(analyses, clock),
            imbalances=[found for each in analyses for found in each.imbalances],
            self_play=[each.self_play for each in analyses if each.self_play],
            feedback=[feedback for _, feedback in compared if feedback],
            leaderboards=[each.leaderboard for each in analyses if each.leaderboard],
            luck=[each.league.luck for each in analyses if each.league.luck.checks],
            win_chances=[each.win_chance for each in analyses if each.win_chance],
            curves=[curve for each in analyses for curve in each.curves()],
            forecasts=[each.forecast for each in analyses],
            weak_slices=weak_slices([t for each in analyses for t in each.slice_tests()], True),
        )

    def summarize_leaders(self, results: Results) -> Summary:
        """For a report: the leaderboards with their ratings, the subjects compared, and drops."""
        summary = Summary()
        tests: list[SliceTest] = []
        for game in results.games:
            analysis = self.analysis(results, game)
            summary.comparisons.extend(analysis.leading_comparisons())
            summary.drops.extend(analysis.drops())
            summary.shifts.extend(analysis.shifts())
            summary.earlier_drops.extend(analysis.earlier_drops())
            summary.shares.extend(analysis.shares())
            summary.imbalances.extend(analysis.imbalances)
            summary.self_play.extend(filter(None, [analysis.self_play]))
            summary.leaderboards.extend(filter(None, [analysis.leaderboard]))
            summary.luck.extend([analysis.league.luck] if analysis.league.luck.checks else [])
            summary.win_chances.extend(filter(None, [analysis.win_chance]))
            summary.curves.extend(analysis.curves())
            tests += analysis.slice_tests()
        summary.weak_slices.extend(weak_slices(tests, False))
        return summary

    def analysis(self, results: Results, game: str) -> GameAnalysis:
        return self._analysis(game, self._table(results, game), results.clock)

    def _stalls(self, analyses: list[GameAnalysis], clock: float) -> list[Stall]:
        unused = (
            Stall(
                game=rule.game,
                agent=rule.agent,
                baseline=rule.baseline or "",
                reason="no_such_agents",
            )
            for rule in self._catalog.config.comparisons
            if analyses and not any(each.follows(rule) for each in analyses)
        )
        return [*dict.fromkeys(unused), *(s for each in analyses for s in each.stalls(clock))]

    def _table(self, results: Results, game: str) -> GameTable:
        if self._is_live:
            return live_table(results, game, self._catalog.config)
        return table_of(results, game)

    def _analysis(self, game: str, table: GameTable, clock: float) -> GameAnalysis:
        known, before = self._games.get(game, (None, None))
        # Time alone can end the wait for a match that has gone silent.
        if before is None or known != table.versions or any(before.league.waiting.values()):
            live_clock = clock if self._is_live else None
            league = League(
                game,
                table.episodes,
                self._catalog,
                live_clock,
                table.is_in_order,
                table.selection,
                table.held_starts,
            )
            analysis = GameAnalysis(
                league, table.followed, self._room, before, table.early_training
            )
            self._games[game] = table.versions, analysis
        return self._games[game][1]
