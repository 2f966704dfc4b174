"""The table's ended episodes as records for other systems."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from gh_stream.records.episode_result import EpisodeResult
from gh_stream.records.frame import Floats, Ints
from gh_stream.records.identity import OUTCOME_OF
from gh_stream.records.totals_batch import Status, Sum
from gh_stream.results.episodes import NO_STEPS, Episodes
from gh_stream.results.table import ResultsTable
from gh_stream.scoring.catalog import Catalog, Measure
from gh_stream.stats.grouping import add_up, group

_REMEMBERED = 50_000  # results, so that one player's end does not send the others' again
_encode = msgspec.json.Encoder().encode


def episode_means(episodes: Episodes, measures: Sequence[Measure], rows: Ints) -> list[Floats]:
    """For each measure, the mean over all blocks of the episodes that have these rows, or NaN."""
    has_blocks = episodes.block.any()
    episode = group(episodes.match, episodes.agent, episodes.episode_id) if has_blocks else None
    means = []
    for measure in measures:
        sums = episodes.scores[measure.definition]
        total, weight = sums[:, Sum.WEIGHTED_VALUE], sums[:, Sum.WEIGHT]
        if episode is not None:
            total, weight = add_up(episode, total)[episode], add_up(episode, weight)[episode]
        means.append(total[rows] / np.where(weight[rows] > 0, weight[rows], np.nan))
    return means


def ended_results(
    game: str, episodes: Episodes, catalog: Catalog, step_fields: Collection[str]
) -> list[EpisodeResult]:
    """Of those that are no longer running. `step_fields` are those that the game has."""
    rows = episodes.last_blocks()
    rows = rows[~episodes.running[rows]]
    ended = episodes.take(rows)
    keys = [ended.run_id, ended.match_id, ended.agent, ended.episode_id]
    places = zip(repeat(game), *(column.tolist() for column in keys))
    is_abandoned = ended.status == Status.ABANDONED
    for row in np.flatnonzero(ended.decisions.astype(bool)).tolist():
        is_abandoned[row] |= ended.decisions[row].status is Status.ABANDONED
    columns: dict[str, Any] = {
        "id": [blake2b(_encode(place), digest_size=16).hexdigest() for place in places],
        "game": repeat(game),
        "steps": _known(np.where(ended.steps == NO_STEPS, np.nan, ended.steps), int),
        "status": np.where(is_abandoned, "abandoned", "ended").tolist(),
        "outcome": map(OUTCOME_OF.get, ended.points.tolist()),
        "forfeit": ended.forfeit.tolist(),
        "labels": ended.labels.tolist(),
        "metrics": _metrics(game, episodes, rows, catalog, step_fields),
    }
    for name in ("time", "began_at", "ended_at"):
        columns[name] = _known(getattr(ended, name), float)
    for name in ("training_step", "rank"):
        columns[name] = _known(getattr(ended, name), int)
    for name in (
        "run_id",
        "match_id",
        "agent",
        "episode_id",
        "player",
        "opponent",
        "role",
        "team",
        "seed",
    ):
        columns[name] = [text or None for text in getattr(ended, name).tolist()]
    return list(map(EpisodeResult, *(columns[name] for name in EpisodeResult.__struct_fields__)))


def _known(values: Floats, kind: type) -> list[Any]:
    is_known = np.isfinite(values)
    cells = np.full(len(values), None, object)
    cells[is_known] = values[is_known].astype(kind)
    return list(cells.tolist())


def _metrics(
    game: str, episodes: Episodes, rows: Ints, catalog: Catalog, step_fields: Collection[str]
) -> list[dict[str, float]]:
    """A metric that the config has on several horizons is called `horizon.metric`."""
    horizons = Counter(m.name for horizon in catalog.horizons_of(game) for m in horizon.metrics)
    measures = catalog.measures(game, episodes.scored, step_fields)
    metrics: list[dict[str, float]] = [{} for _ in rows]
    for measure, means in zip(measures, episode_means(episodes, measures, rows), strict=True):
        name = measure.metric
        if horizons[name] > 1:
            name = f"{measure.horizon}.{name}"
        known = np.flatnonzero(np.isfinite(means))
        for at, mean in zip(known.tolist(), means[known].tolist(), strict=True):
            metrics[at][name] = mean
    return metrics


class NewResults:
    """Collects the episodes that end or change, before the table can let go of their rows."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._changed: list[tuple[str, Episodes]] = []
        self._step_fields: defaultdict[str, set[str]] = defaultdict(set)
        self._recent: dict[str, int] = {}  # by id, a hash of what was last taken
        self._older: dict[str, int] = {}

    def note(self, table: ResultsTable, rows: Ints) -> None:
        """These rows have changed."""
        columns = table.columns
        if table.game not in self._step_fields:
            self._step_fields[table.game] = set(columns.take(slice(table.size)).step_fields)
        self._step_fields[table.game] |= columns.take(rows).step_fields
        rows = np.unique(rows[~columns.running[rows]])
        if not len(rows):
            return
        if columns.block[: table.size].any():  # an episode's other blocks have its other sums
            rows = np.sort(table.rows_beside(rows)[0])
        self._changed.append((table.game, columns.copy(rows)))

    def take(self) -> Iterator[tuple[bytes, bytes]]:
        """The id and the JSON of each result that is new or differs from what was last taken."""
        changed, self._changed = self._changed, []
        for game, episodes in changed:
            if len(self._recent) >= _REMEMBERED:
                self._older, self._recent = self._recent, {}
            for result in ended_results(game, episodes, self._catalog, self._step_fields[game]):
                text = _encode(result)
                before = self._recent.get(result.id) or self._older.get(result.id)
                self._recent[result.id] = hash(text)
                if hash(text) != before:
                    yield result.id.encode(), text
