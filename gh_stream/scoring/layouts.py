"""Find the scorer for each episode's tracks, across changes of the config and of the release."""

from itertools import accumulate, pairwise

import msgspec
import numpy as np

from gh_stream.metrics.chances import ConversionRate, WinChanceAdded
from gh_stream.records.frame import Ints
from gh_stream.records.scores import WindowScores
from gh_stream.records.totals_batch import Sum
from gh_stream.scoring.catalog import Catalog, Horizon
from gh_stream.scoring.horizon_scorer import FIRST_TERM, HorizonScorer, MetricWidths
from gh_stream.scoring.sums import NO_WINDOWS
from gh_stream.scoring.tracks import Track
from gh_stream.scoring.version_1 import version_1_layouts
from gh_stream.state import State


class Layouts(dict[str, HorizonScorer]):
    """Scorers by layout. An open episode keeps the metrics that it began with, where they remain.

    A metric that is new since the episode began would see only a part of it, and so waits for the
    next one.
    """

    def __init__(self, catalog: Catalog, state: State) -> None:
        super().__init__()
        self._catalog = catalog
        self.stored = state.table("layouts", str, list[MetricWidths])
        # Without that metric, no one asks where a return was earned.
        self.has_returns = any(
            m.name == "episode_return" for h in catalog.horizons for m in h.metrics
        )
        self._leans: dict[str, Horizon] = {}  # by the full layout
        self._full: dict[str, Horizon] = {}  # by the lean one
        for horizons in (catalog.horizons, *map(catalog.horizons_of, catalog.config.zscore)):
            for full in horizons:
                if 0 < len(others := _others(full)) < len(full.metrics):
                    lean = full.only([full.definitions[at] for at in others])
                    self._leans[full.layout], self._full[lean.layout] = lean, full
        self._of_new: dict[str | None, tuple[str, ...]] = {}  # by a game with a `zscore`
        self._of_version_1: dict[str, dict[str, list[MetricWidths]]] = {}

    def of_new_episodes(self, game: str) -> tuple[str, ...]:
        """Without the metrics of win chance, so that a game with none does not pay for them."""
        kind = game if game in self._catalog.config.zscore else None
        if kind not in self._of_new:
            horizons = (self._leans.get(h.layout, h) for h in self._catalog.horizons_of(game))
            self._of_new[kind] = tuple(self._scorer(h).horizon.layout for h in horizons)
        return self._of_new[kind]

    def with_chances(
        self, layouts: tuple[str, ...], slots: Ints, has_steps: bool
    ) -> tuple[str, ...]:
        """With them, for episodes that have had no `lead` or `win_chance` until now."""
        widened = []
        for layout in layouts:
            if full := self._full.get(layout):
                old, new = self[layout].tracks, self._scorer(full)
                if has_steps:
                    tracks = [_widen(each, new.widths, _others(full)) for each in old.stored(slots)]
                    new.tracks.load(slots, tracks)
                old.clear(slots)
            widened.append(full.layout if full else layout)
        return tuple(widened)

    def in_full(self, scores: WindowScores) -> WindowScores:
        """With a column for each of its horizon's metrics."""
        if (full := self._full.get(scores.definition)) is None:
            return scores
        places, *given = scores.arrays()
        values, weights = (np.full((len(places), len(full.metrics)), x) for x in (np.nan, 0.0))
        values[:, _others(full)], weights[:, _others(full)] = given
        return msgspec.structs.replace(
            scores,
            definition=full.layout,
            metrics=tuple(metric.name for metric in full.metrics),
            values=values.tobytes(),
            weights=weights.tobytes(),
        )

    def carry_on(self, game: str, tracks: dict[str, Track]) -> dict[str, Track]:
        """Stored tracks, without the metrics that the config no longer has."""
        carried = {}
        for layout, track in tracks.items():
            before = self.stored.get(layout) or self._version_1(game).get(layout, [])
            for horizon in self._catalog.horizons_of(game):
                kept = [
                    at for at, old in enumerate(before) if old.definition in horizon.definitions
                ]
                if not kept:
                    continue
                definitions = tuple(before[at].definition for at in kept)
                if definitions != horizon.definitions:
                    horizon = horizon.only(definitions)
                self._scorer(horizon)
                is_whole = len(kept) == len(before)
                carried[horizon.layout] = track if is_whole else _narrow(track, before, kept)
        return carried

    def _scorer(self, horizon: Horizon) -> HorizonScorer:
        if horizon.layout not in self:
            self[horizon.layout] = HorizonScorer(horizon)
            self.stored[horizon.layout] = self[horizon.layout].widths
        return self[horizon.layout]

    def _version_1(self, game: str) -> dict[str, list[MetricWidths]]:
        if game not in self._of_version_1:
            layouts = version_1_layouts(self._catalog, game).items()
            self._of_version_1[game] = {name: HorizonScorer(h).widths for name, h in layouts}
        return self._of_version_1[game]


def _others(horizon: Horizon) -> list[int]:
    """The places of its metrics that do not read win chance."""
    of_chance = (WinChanceAdded, ConversionRate)
    return [at for at, metric in enumerate(horizon.metrics) if not isinstance(metric, of_chance)]


def _columns(widths: list[int], kept: list[int], shared: int) -> list[int]:
    spans = list(pairwise(accumulate(widths, initial=shared)))
    return [*range(shared), *(column for at in kept for column in range(*spans[at]))]


def _widen(track: Track, after: list[MetricWidths], kept: list[int]) -> Track:
    def spread(data: bytes, widths: list[int], blank: object, shared: int = 0) -> bytes:
        if not data:
            return data
        columns = _columns(widths, kept, shared)
        known = np.frombuffer(data, "<i8").reshape(len(columns), -1)
        wide = np.full((shared + sum(widths), known.shape[1]), blank, "<f8").view("<i8")
        wide[columns] = known
        return wide.tobytes()

    summaries = [metric.summary for metric in after]
    return msgspec.structs.replace(
        track,
        rows=spread(track.rows, [metric.terms for metric in after], np.nan, FIRST_TERM),
        summary=spread(track.summary, summaries, 0.0) or bytes(8 * sum(summaries)),
        sums=spread(track.sums, [len(Sum)] * len(after), np.tile(NO_WINDOWS, len(after))[:, None]),
    )


def _narrow(track: Track, before: list[MetricWidths], kept: list[int]) -> Track:
    def take(data: bytes, widths: list[int], shared: int = 0) -> bytes:
        if not data:
            return data
        columns = np.frombuffer(data, "<i8").reshape(shared + sum(widths), -1)
        return columns[_columns(widths, kept, shared)].tobytes()

    return msgspec.structs.replace(
        track,
        rows=take(track.rows, [metric.terms for metric in before], FIRST_TERM),
        summary=take(track.summary, [metric.summary for metric in before]),
        sums=take(track.sums, [len(Sum)] * len(before)),
    )
