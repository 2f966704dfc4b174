"""Whether a live evaluator's figures can be trusted."""

from typing import NamedTuple

from gh_stream.outputs.numbers import ago, counted
from gh_stream.records.figures import Report

STALE_SECONDS = 60
LAGGING_MESSAGES = 1_000
BACKLOGGED_DECISIONS = 1_000


class Sign(NamedTuple):
    label: str
    value: str
    meaning: str
    problem: str = ""  # in a few words, where this sign is bad


class Health(NamedTuple):
    signs: list[Sign]
    problems: list[str]
    last_data: str


def health_of(report: Report, quiet_seconds: float | None, lag: int, trouble: str | None) -> Health:
    counts, cascade = report.input, report.cascade

    def count(label: str, value: int, meaning: str, bad_from: float = 1) -> Sign:
        problem = f"{value:,} {label.lower()}" if value >= bad_from else ""
        return Sign(label, f"{value:,}", meaning, problem)

    last = "none yet" if quiet_seconds is None else ago(quiet_seconds)
    stale = f"last data {last}" if (quiet_seconds or 0) >= STALE_SECONDS else ""
    behind = f"{counted(lag, 'message')} behind" if lag >= LAGGING_MESSAGES else ""
    never = float("inf")
    signs = [
        Sign("Last data", last, "", stale),
        Sign("Lag", f"{lag:,}", "messages not yet in the figures", behind),
        count("Steps", counts.steps, f"in {counted(counts.episodes, 'episode')}", never),
        count("Open", counts.open, "episodes being played", never),
        count("Rejected", counts.rejected, "see gh-stream dead-letters"),
        count("Dropped", counts.dropped, "by recorders"),
        count("Late", counts.late, "steps left out"),
        count("Abandoned", counts.abandoned, "episodes that never ended"),
        count("Not finite", counts.non_finite, "values left out"),
        count("Repeated", counts.duplicates, "counted once", never),
    ]
    if cascade.decisions or cascade.unscored:
        signs.append(count("Unscored", cascade.unscored, "decisions with no roles"))
    if cascade.mode == "rules and judge":
        signs += [
            count("Unjudged", cascade.queued, "waiting for the judge", BACKLOGGED_DECISIONS),
            count("Failed verdicts", cascade.failed, "rule scores stand"),
        ]
    problems = [trouble] if trouble else []
    return Health(signs, problems + [sign.problem for sign in signs if sign.problem], last)
