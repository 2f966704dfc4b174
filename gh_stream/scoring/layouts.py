"""Find the scorer for each episode's tracks, across changes of the config and of the release."""

from itertools import accumulate, pairwise

import msgspec
import numpy as np

from gh_stream.records.totals import Sum
from gh_stream.scoring.catalog import Catalog, Horizon
from gh_stream.scoring.horizon_scorer import FIRST_TERM, HorizonScorer, MetricWidths, Track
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
        self._stored = state.table("layouts", str, list[MetricWidths])
        self._of_version_1: dict[str, dict[str, list[MetricWidths]]] = {}

    def new_tracks(self, game: str) -> dict[str, Track]:
        return {h.layout: self._scorer(h).new_track() for h in self._catalog.horizons_of(game)}

    def carry_on(self, game: str, tracks: dict[str, Track]) -> dict[str, Track]:
        """Stored tracks, without the metrics that the config no longer has."""
        carried = {}
        for layout, track in tracks.items():
            before = self._stored.get(layout) or self._version_1(game).get(layout, [])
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
            self._stored[horizon.layout] = self[horizon.layout].widths
        return self[horizon.layout]

    def _version_1(self, game: str) -> dict[str, list[MetricWidths]]:
        if game not in self._of_version_1:
            layouts = version_1_layouts(self._catalog, game).items()
            self._of_version_1[game] = {name: HorizonScorer(h).widths for name, h in layouts}
        return self._of_version_1[game]


def _narrow(track: Track, before: list[MetricWidths], kept: list[int]) -> Track:
    def take(data: bytes, widths: list[int], shared: int = 0) -> bytes:
        if not data:
            return data
        spans = list(pairwise(accumulate(widths, initial=shared)))
        columns = [*range(shared), *(column for at in kept for column in range(*spans[at]))]
        return np.frombuffer(data, "<i8").reshape(spans[-1][1], -1)[columns].tobytes()

    return msgspec.structs.replace(
        track,
        rows=take(track.rows, [metric.terms for metric in before], FIRST_TERM),
        summary=take(track.summary, [metric.summary for metric in before]),
        sums=take(track.sums, [len(Sum)] * len(before)),
    )
