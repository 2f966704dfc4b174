"""An agent's risk flags, as rates."""

from collections.abc import Iterator, Sequence

from gh_stream.outputs.document import Block, Heading, Table, TableColumn
from gh_stream.outputs.numbers import with_interval
from gh_stream.records.figures import RiskRate

_COLUMNS = (
    TableColumn("flag"),
    TableColumn("of"),
    *(TableColumn(title, "number") for title in ("rate", "95% interval", "flagged")),
)


def risk_blocks(rates: Sequence[RiskRate], game: str, agent: str) -> Iterator[Block]:
    rows = [
        [
            *(each.flag, each.metric.removesuffix("_score")),
            *with_interval(each.rate, each.ci),
            f"{each.count:,} of {each.decisions:,}",
        ]
        for each in sorted(rates, key=lambda each: -each.rate)
        if (each.game, each.agent) == (game, agent)
    ]
    if rows:
        yield Heading("Risk flags", 3)
        yield Table(_COLUMNS, rows)
