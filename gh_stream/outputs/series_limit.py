"""Keep a scrape small where agents pile up, as checkpoints do."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from gh_stream.analysis.summary import Summary
from gh_stream.records.figures import Report
from gh_stream.results.reading import AgentKey

_PLAYING_SECONDS = 600


def within_limit(
    report: Report, summary: Summary, quiet_seconds: Mapping[AgentKey, float], limit: int
) -> tuple[Report, Summary, int]:
    """The figures without the details of the agents that don't fit, and how many those are.

    Verdicts, drops and ratings always stay. Agents of configured comparisons and of active drops
    come first, then those that still play, and the newest before the older. `quiet_seconds` is in
    order of arrival, so that the choice holds still while agents take turns.
    """
    series: Counter[AgentKey] = Counter()
    for row in report.rows:
        series[row.game, row.agent] += 5 * (not row.role)
    for each in summary.comparisons:
        series[each.game, each.agent] += 4 * len(each.rows)
    for feedback in summary.feedback:
        series[feedback.game, feedback.agent] += 3 + 4 * len(feedback.horizons)
    for league in summary.self_play:
        for matchup in league.matchups:
            series[league.game, matchup.agent] += 3
    watched = {(drop.game, drop.agent) for drop in summary.drops if drop.first}
    watched |= {
        (c.game, n) for c in summary.comparisons if c.configured for n in (c.agent, c.baseline)
    }

    def claim(key: AgentKey) -> tuple[bool, bool]:
        return key not in watched, quiet_seconds[key] > _PLAYING_SECONDS

    left_out, newest_first = set(), list(quiet_seconds)[::-1]
    for key in sorted(newest_first, key=claim):
        limit -= series[key]
        if limit < 0:
            left_out.add(key)
    if not left_out:
        return report, summary, 0
    rows = [row for row in report.rows if (row.game, row.agent) not in left_out]
    summary = replace(
        summary,
        comparisons=[
            replace(c, rows=[]) if (c.game, c.agent) in left_out else c for c in summary.comparisons
        ],
        feedback=[each for each in summary.feedback if (each.game, each.agent) not in left_out],
        self_play=[
            replace(
                each, matchups=[m for m in each.matchups if (each.game, m.agent) not in left_out]
            )
            for each in summary.self_play
        ],
    )
    return replace(report, rows=rows), summary, len(left_out)
