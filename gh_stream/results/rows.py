"""One agent's rows, from a selection of its episodes."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from gh_stream.records.figures import Row, WindowLengths
from gh_stream.records.identity import stable_hash
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.records.totals import Sum
from gh_stream.results.episodes import Episodes
from gh_stream.results.slices import slices_of
from gh_stream.scoring.catalog import Catalog, Measure
from gh_stream.stats.correction import Correction, correct
from gh_stream.stats.estimate import MIN_MATCHES, MIN_WINDOWS

MAX_ROLES = 32  # the most played get rows of their own


def agent_rows(
    episodes: Episodes, game: str, catalog: Catalog, settled_before: int | None = None
) -> list[Row]:
    """Overall rows, then each role's, then each slice's."""
    episodes = episodes.by_id()
    played = Counter(episodes.role.tolist())
    del played[""]
    rows = list(rows_of(episodes, game, catalog, settled_before))
    for role in sorted(role for role, _ in played.most_common(MAX_ROLES)):
        own = episodes if played[role] == len(episodes) else episodes.take(episodes.role == role)
        rows += rows_of(own, game, catalog, settled_before, role)
    for labels, at in slices_of(episodes, catalog.config.slices, catalog.config.limits.slices):
        found = rows_of(episodes.take(at), game, catalog, settled_before)
        rows += (replace(row, labels=labels) for row in found)
    return rows


def rows_of(
    episodes: Episodes, game: str, catalog: Catalog, settled_before: int | None, role: str = ""
) -> Iterator[Row]:
    """A row for each metric. `settled_before` is as in `RollingWindow`."""
    settled = episodes if settled_before is None else episodes.take(episodes.turn < settled_before)
    for measure in episodes.measures(catalog, game):
        own = settled if measure.whole_episode else episodes
        if own.scores[measure.definition][:, Sum.WEIGHT].any():
            yield _row(own, measure, game, role, catalog)


def _row(episodes: Episodes, measure: Measure, game: str, role: str, catalog: Catalog) -> Row:
    config, agent = catalog.config, episodes.agent[0]
    stored = episodes.scores[measure.definition]
    sums = stored[stored[:, Sum.WEIGHT] > 0].T
    corrected: Correction | None = None
    notes: tuple[str, ...] = ()
    if measure.horizon == DECISION_HORIZON:
        corrected = _corrected_by_judges(episodes, measure)
        notes = corrected.notes
        if version := catalog.decisions.earlier.get(measure.definition.rpartition(":")[2]):
            notes += (f"scored by version {version} of the Werewolf rules",)
    seed = stable_hash(config.seed, game, agent, role, measure.horizon, measure.metric)
    found = episodes.estimate(measure, seed, corrected.sums if corrected else None)
    windows = int(sums[Sum.WINDOWS].sum())
    if corrected and found.ci:
        found = found.widened(corrected.widen(found.mean, found.ci))
    if episodes.is_endless and found.size > 1 and measure.horizon != DECISION_HORIZON:
        notes += (
            f"blocks of {config.block_steps} steps serve as matches: "
            "the interval describes this play alone",
        )
    if found.ci is None:
        notes += (
            f"no interval: it needs {MIN_WINDOWS} windows and {MIN_MATCHES} matches, "
            f"and has {windows} and {found.size}",
        )
    elif found.ci[1] - found.ci[0] <= 1e-12 * abs(found.ci[1]):
        notes += ("every match gave the same value; the interval can't see rarer ones",)
    lengths = WindowLengths(
        int(sums[Sum.SHORTEST].min()),
        float(sums[Sum.LENGTH].sum() / windows),
        int(sums[Sum.LONGEST].max()),
    )
    return Row(
        game=game,
        agent=agent,
        role=role,
        horizon=measure.horizon,
        metric=measure.metric,
        mean=found.mean,
        ci=found.ci,
        windows=windows,
        matches=found.size,
        unit=measure.unit,
        better=measure.better,
        method=found.method,
        window_lengths=lengths if lengths.max else None,
        notes=notes,
    )


def _corrected_by_judges(episodes: Episodes, measure: Measure) -> Correction:
    """Scores that no judge corrects, such as costs, come back as they are."""
    stored = episodes.scores[measure.definition]
    metric, _, rules = measure.definition.partition(".")[2].rpartition(":")
    rows, players = [], []
    for row in np.flatnonzero(stored[:, Sum.WEIGHT]):
        player = episodes.decisions[row]
        if player and player.definition == rules and metric in player.sums:
            judged = (each for each in episodes.judgements[row] if each.decision.metric == metric)
            rows.append(row)
            players.append((player.sums[metric], sorted(judged, key=attrgetter("decision.id"))))
    sums, correction = stored[:, Sum.WEIGHTED_VALUE].copy(), correct(players)
    sums[rows] = correction.sums
    return correction._replace(sums=sums)
