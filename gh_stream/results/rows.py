"""One agent's rows, from a selection of its episodes."""

from collections import Counter
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from gh_stream.records.figures import Row, WindowLengths
from gh_stream.records.identity import stable_hash
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.records.totals_batch import Sum
from gh_stream.results.episodes import Episodes
from gh_stream.results.judged import Biases, corrected_by_judges
from gh_stream.results.slices import slices_of
from gh_stream.scoring.catalog import Catalog, Measure
from gh_stream.stats.correction import Correction
from gh_stream.stats.estimate import Estimate
from gh_stream.stats.thresholds import MIN_MATCHES, MIN_WINDOWS

MAX_ROLES = 32  # the most played get rows of their own


class Draft(NamedTuple):
    """A row that waits for its interval."""

    row: Row
    estimate: Estimate
    correction: Correction | None


def agent_drafts(
    episodes: Episodes, game: str, catalog: Catalog, settled_before: int | None, biases: Biases
) -> list[Draft]:
    """Of episodes in order of id: overall rows, then each role's, then each slice's."""
    played = Counter(filter(None, episodes.role.tolist()))
    drafts = partial(_drafts, game, catalog, settled_before, biases)
    found = drafts(episodes)
    for role in sorted(role for role, _ in played.most_common(MAX_ROLES)):
        own = episodes if played[role] == len(episodes) else episodes.take(episodes.role == role)
        found += drafts(own, role)
    for labels, at in slices_of(episodes, catalog.config.slices, catalog.config.limits.slices):
        found += (d._replace(row=replace(d.row, labels=labels)) for d in drafts(episodes.take(at)))
    return found


def row_seed(seed: int, game: str, agent: str, role: str, measure: Measure) -> int:
    """The seed of a row's resamples, so that one mean has one interval wherever it is shown."""
    return stable_hash(seed, game, agent, role, measure.horizon, measure.metric)


def finished(draft: Draft) -> Row:
    row, found, correction = draft
    if correction and found.ci:
        found = found.widened(correction.widen(found.mean, found.ci))
    if (ci := found.ci) is None:
        return row
    notes = row.notes
    if ci[1] - ci[0] <= 1e-12 * abs(ci[1]):
        notes += ("every match gave the same value; the interval can't see rarer ones",)
    return replace(row, ci=ci, method=found.method, notes=notes)


def _drafts(
    game: str,
    catalog: Catalog,
    settled_before: int | None,
    biases: Biases,
    episodes: Episodes,
    role: str = "",
) -> list[Draft]:
    """One for each metric. `settled_before` is as in `RollingWindow`."""
    settled = episodes if settled_before is None else episodes.take(episodes.turn < settled_before)
    drafts = []
    for measure in episodes.measures(catalog, game):
        own = settled if measure.whole_episode else episodes
        if measure.definition in own.scored:
            drafts.append(_draft(own, measure, game, role, catalog, biases))
    return drafts


def _draft(
    episodes: Episodes, measure: Measure, game: str, role: str, catalog: Catalog, biases: Biases
) -> Draft:
    config, agent = catalog.config, episodes.agent[0]
    sums = episodes.scores[measure.definition].T
    has_value = sums[Sum.WEIGHT] > 0
    corrected: Correction | None = None
    notes: tuple[str, ...] = ()
    if measure.horizon == DECISION_HORIZON:
        corrected = corrected_by_judges(episodes, measure, biases)
        notes = corrected.notes
        if version := catalog.decisions.earlier.get(measure.definition.rpartition(":")[2]):
            notes += (f"scored by version {version} of the Werewolf rules",)
    seed = row_seed(config.seed, game, agent, role, measure)
    found = episodes.estimate(measure, seed, corrected.sums if corrected else None)
    windows = int(sums[Sum.WINDOWS].sum())
    if episodes.is_endless and found.size > 1 and measure.horizon != DECISION_HORIZON:
        notes += (
            f"blocks of {config.block_steps} steps serve as matches: "
            "the interval describes this play alone",
        )
    if not found.has_interval:
        notes += (
            f"no interval: it needs {MIN_WINDOWS} windows and {MIN_MATCHES} matches, "
            f"and has {windows} and {found.size}",
        )
    lengths = WindowLengths(
        int(sums[Sum.SHORTEST][has_value].min()),
        float(sums[Sum.LENGTH].sum() / windows),
        int(sums[Sum.LONGEST].max()),
    )
    row = Row(
        game=game,
        agent=agent,
        role=role,
        horizon=measure.horizon,
        metric=measure.metric,
        mean=found.mean,
        ci=None,
        windows=windows,
        matches=found.size,
        unit=measure.unit,
        better=measure.better,
        method=None,
        window_lengths=lengths if lengths.max else None,
        notes=notes,
    )
    return Draft(row, found, corrected)
