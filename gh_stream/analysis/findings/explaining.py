"""Work out every finding for a finished evaluation."""

from itertools import groupby
from operator import attrgetter

import numpy as np

from gh_stream.analysis.findings import examples
from gh_stream.analysis.findings.correlation import correlation
from gh_stream.analysis.findings.curve import curve
from gh_stream.analysis.findings.fade import fade
from gh_stream.analysis.findings.lengths import distribution
from gh_stream.analysis.findings.precision import wide_interval
from gh_stream.analysis.findings.row_details import RowDetails
from gh_stream.analysis.findings.sample import WindowSampler
from gh_stream.analysis.findings.series import Series, each_series
from gh_stream.config import Config
from gh_stream.records.figures import Report, Row
from gh_stream.records.identity import stable_hash
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.results import Results
from gh_stream.results.drilldown import worst_decisions
from gh_stream.scoring.catalog import Catalog

# The chance that a report holds a false finding of one kind, shared out over all of its tests.
ERROR_RATE = 0.01


def explain(
    report: Report, results: Results, sampler: WindowSampler, config: Config
) -> list[RowDetails]:
    """One entry for each overall row, in the rows' order."""
    catalog = Catalog(config)
    whole = {horizon.name for horizon in catalog.horizons if horizon.config.is_whole_episode}
    overall = [row for row in report.rows if row.is_overall]
    agents = {key: list(rows) for key, rows in groupby(overall, attrgetter("game", "agent"))}
    fade_tests = link_tests = 0
    for rows in agents.values():
        parts = [row for row in rows if row.horizon not in {*whole, DECISION_HORIZON}]
        fade_tests += sum(row.better is not None for row in parts)
        link_tests += len(parts) * sum(row.horizon in whole for row in rows)

    explained = []
    for key, rows in agents.items():
        episodes = results.rolling(*key, by_id=True)[0]
        measures = {(m.horizon, m.metric): m for m in episodes.measures(catalog, key[0])}
        found = each_series(episodes, key[0], catalog, sampler)
        by_label = {(series.horizon.name, series.measure.metric): series for series in found}
        wholes = [series for series in by_label.values() if series.horizon.name in whole]
        for row in rows:
            details = RowDetails(
                game=row.game, agent=row.agent, horizon=row.horizon, metric=row.metric
            )
            series = by_label.get((row.horizon, row.metric))
            details.wide_interval = wide_interval(row, measures[row.horizon, row.metric], series)
            if series is None:
                details.worst_decisions = worst_decisions(episodes, row.metric, examples.EXAMPLES)
                if not details.worst_decisions:
                    measure = measures[row.horizon, row.metric]
                    details.worst = examples.of_matches(episodes, row.game, measure)
            else:
                _describe_windows(details, row, series)
            if series and row.horizon not in whole:
                seed = stable_hash(config.seed, *key, row.horizon, row.metric)
                details.curve = curve(series, seed)
                details.fade = fade(series, ERROR_RATE / max(fade_tests, 1), seed)
                links = (correlation(series, other, ERROR_RATE / link_tests) for other in wholes)
                details.correlations = [link for link in links if link]
            explained.append(details)
    return explained


def _describe_windows(details: RowDetails, row: Row, series: Series) -> None:
    kept = len(series.value)
    details.sampled_windows = kept if kept < row.windows else None
    details.zero_share = float(np.mean(series.value == 0)) if kept else None
    details.lengths = distribution(series.length)
    details.worst = examples.worst(series)
    details.typical = examples.typical(series)
