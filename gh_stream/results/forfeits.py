"""A player with no result in a match that another won has forfeited it."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from gh_stream.records.frame import Ints
from gh_stream.records.totals_batch import Sum
from gh_stream.results.table import ResultsTable
from gh_stream.scoring.catalog import Catalog

OUTCOME_METRICS = ("match_score", "win_rate")


def mark_forfeits(table: ResultsTable, rows: Sequence[int], catalog: Catalog) -> None:
    """Give a loss to the players who forfeited the match that has these rows."""
    columns = table.columns
    winners = [row for row in rows if columns.points[row] == 1]
    if not winners:
        return
    placed = {
        columns.agent[row]
        for row in rows
        if not (isnan(columns.points[row]) and columns.whole[row])
    }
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
        if agent in placed or columns.running[row] or columns.steps[row] < 0:
            continue
        if all(was_beaten_by(row, winner) for winner in winners):
            _lose(table, row, catalog)


def lift_forfeits(table: ResultsTable, rows: Ints, catalog: Catalog) -> None:
    """Take back the losses of these rows, as newer totals of theirs have come."""
    if len(rows := rows[table.columns.forfeit[rows]]):
        table.columns.forfeit[rows] = False
        for definition in _outcome_definitions(catalog, table.game):
            table.set_scores(rows, [definition], np.zeros((len(rows), 1, len(Sum))))


def _lose(table: ResultsTable, row: int, catalog: Catalog) -> None:
    fields = tuple(sorted({*table.columns.fields[row], "outcome"}))
    table.set([row], {"points": [0.0], "forfeit": [True], "fields": [fields]})
    loss = np.zeros((1, 1, len(Sum)))
    loss[..., Sum.WEIGHT : Sum.LENGTH] = 1
    loss[..., Sum.LENGTH : Sum.WORST_VALUE] = table.columns.steps[row]
    for definition in _outcome_definitions(catalog, table.game):
        table.set_scores([row], [definition], loss)


def _outcome_definitions(catalog: Catalog, game: str) -> list[str]:
    return [
        definition
        for horizon in catalog.horizons_of(game)
        for metric, definition in zip(horizon.metrics, horizon.definitions, strict=True)
        if metric.name in OUTCOME_METRICS
    ]
