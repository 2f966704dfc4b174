"""What `gh_stream.evaluate` returns."""

from functools import cached_property
from os import PathLike
from pathlib import Path

import pyarrow as pa

from gh_stream.errors import GhStreamError
from gh_stream.outputs import arrow_tables
from gh_stream.outputs.formats import Shown
from gh_stream.outputs.full_report import FullReport
from gh_stream.records.scores import Scores
from gh_stream.results.episodes import Episodes
from gh_stream.scoring.catalog import Catalog

_EXPORTED = ("rows", "episodes", "windows", "decisions", "curves")


class Evaluation(Shown):
    """The results of finished play, as Arrow tables. A notebook shows it as the report."""

    def __init__(self, full: FullReport, catalog: Catalog, scores: list[Scores] | None) -> None:
        self.full, self._catalog, self._kept = full, catalog, scores

    @cached_property
    def rows(self) -> pa.Table:
        """Each agent's mean on each metric, with its interval: overall, by role and by slice."""
        return arrow_tables.rows_table(self.full.report.rows)

    @cached_property
    def episodes(self) -> pa.Table:
        """Each episode, with its labels and its mean on each metric."""
        return arrow_tables.episodes_table(
            {game: (own, own.measures(self._catalog, game)) for game, own in self._games().items()}
        )

    @cached_property
    def windows(self) -> pa.Table:
        """Each window, with its score on each metric."""
        windows = (each for scores in self._scores() for each in scores.windows)
        return self._selected(arrow_tables.windows_table(windows))

    @cached_property
    def decisions(self) -> pa.Table:
        """Each vote, speech and night action, with the scores of the rules and the judges."""
        table = arrow_tables.decisions_table(
            [decision for scores in self._scores() for decision in scores.decisions],
            (j for game in self._games().values() for own in game.judgements for j in own),
        )
        return self._selected(table)

    @cached_property
    def curves(self) -> pa.Table:
        """Each point of each learning curve."""
        return arrow_tables.curves_table(self.full.summary.curves)

    @cached_property
    def ratings(self) -> pa.Table:
        """Each agent's present Elo, and its weight in the Nash mixture."""
        return arrow_tables.ratings_table(self.full.summary.self_play)

    @cached_property
    def rating_curves(self) -> pa.Table:
        """Each point of each learner's Elo over training."""
        return arrow_tables.rating_curves_table(self.full.summary.self_play)

    @property
    def warnings(self) -> list[str]:
        """All that was left out or is in doubt."""
        return self.full.warnings

    def format(self, output_format: str, details: bool = False) -> str:
        """The report as `table`, `markdown`, `html`, `csv` or `json`."""
        return self.full.format(output_format, details)

    def export(self, folder: str | PathLike[str]) -> None:
        """Write each table to the folder as Parquet, in place of any that is there."""
        from pyarrow.parquet import write_table

        tables = {name: getattr(self, name) for name in _EXPORTED}
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, table in tables.items():
            with (Path(folder) / f"{name}.parquet").open("wb") as file:
                write_table(table, file)

    def _games(self) -> dict[str, Episodes]:
        results = self.full.results
        return {game: results.episodes(game) for game in results.games}

    def _selected(self, table: pa.Table) -> pa.Table:
        """The rows of the episodes that `since`, `until` and `where` have chosen."""
        if self.full.results.selection is None:
            return table
        names = ["game", "run_id", "match_id", "agent", "episode_id"]
        chosen = set(zip(*self.episodes.select(names).to_pydict().values(), strict=True))
        keys = zip(*table.select(names).to_pydict().values(), strict=True)
        return table.filter(pa.array([key in chosen for key in keys], pa.bool_()))

    def _scores(self) -> list[Scores]:
        if self._kept is None:
            raise GhStreamError(
                "windows and decisions were not kept: use evaluate(keep_windows=True)"
            )
        return self._kept
