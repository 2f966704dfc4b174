"""One answer across games, as blocks."""

from collections.abc import Iterator

from gh_stream.analysis.suite import Suite
from gh_stream.outputs.document import Block, Bullets, Heading, Paragraph, Table, TableColumn
from gh_stream.outputs.numbers import percent, with_interval


def suite_blocks(suite: Suite) -> Iterator[Block]:
    agent, baseline = suite.iqm
    words = {"better": "{} is ahead of {}", "worse": "{} is behind {}"}.get(
        suite.verdict, "{} against {} is undecided"
    )
    yield Heading(f"Across {suite.games:,} games, {words.format(agent, baseline)}")
    ci = f" (95% interval {' to '.join(map(percent, suite.ci))})" if suite.ci else ""
    yield Paragraph(
        f"On a game picked at random, a run of {agent} beats a run of {baseline} with a chance of "
        f"{percent(suite.probability_of_improvement)}{ci}."
    )
    titles = "IQM, normalized" if suite.normalized else "IQM", "95% interval", "runs"
    yield Table(
        [TableColumn("agent"), *(TableColumn(title, "number") for title in titles)],
        [
            [name, *with_interval(iqm, suite.iqm_ci[name]), f"{suite.runs[name]:,}"]
            for name, iqm in suite.iqm.items()
        ],
    )
    if suite.notes:
        yield Bullets(suite.notes)
