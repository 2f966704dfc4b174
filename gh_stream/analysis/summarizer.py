"""From the table to the summary. It is slow, and safe to run in a thread."""

from collections.abc import Callable

from gh_stream.analysis.checkpoint_names import fits
from gh_stream.analysis.deciding import check_names
from gh_stream.analysis.game_analysis import GameAnalysis
from gh_stream.analysis.league import League
from gh_stream.analysis.summary import Summary
from gh_stream.analysis.weak_slices import SliceTest, weak_slices
from gh_stream.results import Results
from gh_stream.scoring.catalog import Catalog

_MOST_AGENTS = 500  # of a game, in finished logs
_QUIET_ROUNDS = 20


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
        games = results.games
        self._games = {game: self._games[game] for game in games if game in self._games}
        analyses = [self.analysis(results, game) for game in games]
        compared = [found for each in analyses for found in each.comparisons]
        return Summary(
            comparisons=[comparison for comparison, _ in compared],
            drops=[drop for each in analyses for drop in each.drops(results.clock)],
            shifts=[shift for each in analyses for shift in each.shifts],
            self_play=[each.self_play for each in analyses if each.self_play],
            feedback=[feedback for _, feedback in compared if feedback],
            leaderboards=[each.leaderboard for each in analyses if each.leaderboard],
            win_chances=[each.win_chance for each in analyses if each.win_chance],
            curves=[curve for each in analyses for curve in each.curves(results)],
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
            summary.shifts.extend(analysis.shifts)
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
            agents = self._followed_agents(results, game) if self._is_live else None
            episodes = results.whole_matches(game, agents)
            league = League(
                game, episodes, self._catalog, clock, results.is_in_order, results.selection
            )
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
