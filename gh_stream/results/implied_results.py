"""A player with no result has that of its team, or else has forfeited a match that another won."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import floor, isnan

import numpy as np

from gh_stream.records.frame import Ints
from gh_stream.records.totals_batch import Sum
from gh_stream.results.episodes import Episodes
from gh_stream.results.table import ResultsTable
from gh_stream.scoring.catalog import Catalog

OUTCOME_METRICS = ("match_score", "win_rate")


def imply_results(table: ResultsTable, rows: Sequence[int], catalog: Catalog) -> None:
    """Give results to the players who have none, in the match that has these rows."""
    lift_implied_results(table, np.asarray(rows), catalog)
    for row, points in list(_results_of_teams(table.columns, rows)):
        _give(table, row, points, "from_team", catalog)
    for row in list(_forfeited(table.columns, rows)):
        _give(table, row, 0.0, "forfeit", catalog)


def _results_of_teams(columns: Episodes, rows: Sequence[int]) -> Iterator[tuple[int, float]]:
    """The last row of each player who lacks the result that its team-mates share, with that."""
    team_points, players = defaultdict(set), defaultdict(list)
    for row in sorted(rows, key=lambda row: (columns.episode_id[row], columns.block[row])):
        if team := columns.team[row]:
            players[team, columns.agent[row], columns.player[row]].append(row)
            if not isnan(columns.points[row]):
                team_points[team].add(float(columns.points[row]))
    for (team, *_), own in players.items():
        has_none = all(_lacks_result(columns, row) and isnan(columns.rank[row]) for row in own)
        if has_none and _has_ended(columns, own[-1]) and len(team_points[team]) == 1:
            yield own[-1], min(team_points[team])


def _forfeited(columns: Episodes, rows: Sequence[int]) -> Iterator[int]:
    """The last row of each episode whose agent has no result, where its rivals have won."""
    winners = [row for row in rows if columns.points[row] == 1]
    if not winners:
        return
    placed = {columns.agent[row] for row in rows if not _lacks_result(columns, row)}
    last_blocks = {
        (columns.agent[row], columns.episode_id[row]): row
        for row in sorted(rows, key=columns.block.__getitem__)
    }
    many = len(last_blocks) > 2

    def was_beaten_by(row: int, winner: int) -> bool:
        if columns.team[row] and columns.team[winner]:
            return columns.team[row] != columns.team[winner]
        if columns.opponent[row] and not many:
            return columns.opponent[row] == columns.agent[winner]
        if columns.role[row] != columns.role[winner]:
            return True
        # One role is one side, and one role on two seeds is two games that only share an id.
        return not columns.role[row] and columns.seed[row] == columns.seed[winner]

    for (agent, _), row in last_blocks.items():
        if agent in placed or not _has_ended(columns, row):
            continue
        if all(was_beaten_by(row, winner) for winner in winners):
            yield row


def _lacks_result(columns: Episodes, row: int) -> bool:
    """An episode that lost steps may have had one."""
    return isnan(columns.points[row]) and bool(columns.whole[row])


def _has_ended(columns: Episodes, row: int) -> bool:
    return not columns.running[row] and bool(columns.steps[row] >= 0)


def lift_implied_results(table: ResultsTable, rows: Ints, catalog: Catalog) -> None:
    """Take back the results that these rows were given, as newer totals have come."""
    columns = table.columns
    if len(rows := rows[columns.forfeit[rows] | columns.from_team[rows]]):
        columns.forfeit[rows] = columns.from_team[rows] = False
        columns.points[rows] = np.nan
        for definition in _outcome_definitions(catalog, table.game):
            table.set_scores(rows, [definition], np.zeros((len(rows), 1, len(Sum))))


def _give(table: ResultsTable, row: int, points: float, mark: str, catalog: Catalog) -> None:
    """`mark` is the column that says where the result came from."""
    fields = tuple(sorted({*table.columns.fields[row], "outcome"}))
    table.set([row], {"points": [points], mark: [True], "fields": [fields]})
    for definition, metric in _outcome_definitions(catalog, table.game).items():
        value = floor(points) if metric == "win_rate" else points
        sums = np.zeros((1, 1, len(Sum)))
        sums[..., [Sum.WEIGHTED_VALUE, Sum.WORST_VALUE]] = value
        sums[..., Sum.WEIGHT : Sum.LENGTH] = 1
        sums[..., Sum.LENGTH : Sum.WORST_VALUE] = table.columns.steps[row]
        table.set_scores([row], [definition], sums)


def _outcome_definitions(catalog: Catalog, game: str) -> dict[str, str]:
    """Each with the name of its metric."""
    return {
        definition: metric.name
        for horizon in catalog.horizons_of(game)
        for metric, definition in zip(horizon.metrics, horizon.definitions, strict=True)
        if metric.name in OUTCOME_METRICS
    }
