"""Whether a live evaluator's figures can be trusted."""

from collections.abc import Mapping
from typing import NamedTuple

from gh_stream.outputs.numbers import ago, counted
from gh_stream.records.figures import Report
from gh_stream.records.notes import MUCH
from gh_stream.results.incidents import Incident

STALE_SECONDS = 60
RECENT_SECONDS = 60  # for so long a loss is a problem
LAGGING_MESSAGES = 1_000
LAGGING_EPISODES = 100
BACKLOGGED_DECISIONS = 1_000


class Sign(NamedTuple):
    label: str
    value: str
    meaning: str
    problem: str = ""  # in a few words, where this sign is bad
    latest: Incident | None = None
    command: str = ""  # that tells more


class Health(NamedTuple):
    signs: list[Sign]
    problems: list[str]
    notices: list[str]  # the causes of the gravest problems, for the top of every page
    last_data: str


def health_of(
    report: Report,
    incidents: Mapping[str, Incident],
    now: float,
    last_data_at: float | None,
    lag: int = 0,
    trouble: str | None = None,
    dead_letters: str = "",
    unsummarized: int = 0,
) -> Health:
    """`dead_letters` is the command that lists this evaluator's.

    `unsummarized` episodes are in the rows, and not yet in the verdicts and ratings.
    """
    counts, cascade = report.input, report.cascade

    def loss(name: str, label: str, value: int, meaning: str, command: str = "") -> Sign:
        if not (value and (latest := incidents.get(name))):
            return Sign(label, f"{value:,}", meaning, command=command * bool(value))
        # Where nothing has ever been scored, nothing shows that the fault is over.
        is_recent = now - latest.time < RECENT_SECONDS or last_data_at is None
        problem = f"{value:,} {label.lower()}" * is_recent
        return Sign(label, f"{value:,}", meaning, problem, latest, command)

    last = "none yet" if last_data_at is None else ago(now - last_data_at)
    stale = f"last data {last}" if now - (last_data_at or now) >= STALE_SECONDS else ""
    behind = f"{counted(lag, 'message')} behind" if lag >= LAGGING_MESSAGES else ""
    are_late = unsummarized >= max(LAGGING_EPISODES, MUCH * counts.episodes)
    late = f"verdicts are {counted(unsummarized, 'episode')} behind" if are_late else ""
    signs = [
        Sign("Last data", last, "", stale),
        Sign("Lag", f"{lag:,}", "messages not yet in the figures", behind),
        Sign("Verdict lag", f"{max(unsummarized, 0):,}", "episodes not yet in verdicts", late),
        Sign("Steps", f"{counts.steps:,}", f"in {counted(counts.episodes, 'episode')}"),
        Sign("Open", f"{counts.open:,}", "episodes being played"),
        loss("rejected", "Rejected", counts.rejected, "records that can't be read", dead_letters),
        loss("dropped", "Dropped", counts.dropped, "by recorders"),
        loss("late", "Late", counts.late, "steps left out"),
        loss("abandoned", "Abandoned", counts.abandoned, "episodes that never ended"),
        loss("non_finite", "Not finite", counts.non_finite, "values left out"),
        Sign("Repeated", f"{counts.duplicates:,}", "counted once"),
    ]
    if cascade.decisions or cascade.unscored:
        signs.append(loss("unscored", "Unscored", cascade.unscored, "decisions with no roles"))
    if cascade.mode == "rules and judge":
        backlog = f"{cascade.queued:,} unjudged" * (cascade.queued >= BACKLOGGED_DECISIONS)
        signs += [
            Sign("Unjudged", f"{cascade.queued:,}", "waiting for the judge", backlog),
            loss("failed", "Failed judgements", cascade.failed, "rule scores stand"),
        ]
    judge = judge_warning(report)
    problems = [trouble, judge and "the judge is failing", *(sign.problem for sign in signs)]
    cautions = [str(note) for note in report.notes if note.is_caution and note.kind == "ids"]
    if cautions:
        problems.append("ids were reused")
    notices = [trouble and f"The evaluator is not well: {trouble}.", judge, *cautions]
    return Health(signs, list(filter(None, problems)), list(filter(None, notices)), last)


def judge_warning(report: Report) -> str:
    """The warning that says why the judge gives no answers, if it gives none."""
    return next((note.text for note in report.notes if note.kind == "judge"), "")
