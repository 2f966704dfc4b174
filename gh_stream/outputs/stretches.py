"""Where in the game two agents differ, as tables."""

from collections.abc import Iterator, Sequence

from gh_stream.analysis.summary import Comparison, EventGap, Stretch, StretchPlay, WinChance
from gh_stream.outputs.document import Block, Heading, Paragraph, Table, TableColumn
from gh_stream.outputs.match_links import MatchLink, MatchPlace
from gh_stream.outputs.numbers import NO_INTERVAL, number, shared_decimals, span

_MOST_DECIMALS = 3  # of points


def stretch_blocks(comparison: Comparison, win_chances: Sequence[WinChance]) -> Iterator[Block]:
    """Without `comparison.where`, which belongs beside the verdict."""
    chances = [each for each in win_chances if each.game == comparison.game]
    if not comparison.stretches:
        yield from (Paragraph(each.text, quiet=True) for each in chances)
        return
    by_chance = comparison.split_metric == "match_score"
    yield Heading(f"Where {comparison.agent} gains and loses on {comparison.baseline}", 3)
    stretches = comparison.stretches if by_chance else comparison.stretches[1:]
    table = _table("steps", list(map(stretch_name, stretches)), stretches, by_chance)
    if any(each.play for each in stretches):
        links = [play_link(comparison.game, each.play) if each.play else "" for each in stretches]
        rows = [[*row, link] for row, link in zip(table.rows, links, strict=True)]
        table = Table([*table.columns, TableColumn("see match")], rows)
    yield table
    if events := comparison.events:
        names = [each.event or "(before any)" for each in events]
        yield _table("from the event", names, events, by_chance)
    is_adjusted = any(row.plain for row in comparison.rows if row.metric == comparison.split_metric)
    whole = "plain difference" if is_adjusted else "difference"
    notes = [
        f"The stretches add up to the {whole} in {comparison.split_metric}.",
        "They show where a loss becomes visible, which can be later than its cause.",
        *["An event lasts until the next."] * bool(events),
        "The intervals hold all at once.",
        *(each.text for each in chances if by_chance),
    ]
    yield Paragraph(" ".join(notes), quiet=True)


def play_link(game: str, play: StretchPlay) -> MatchLink:
    """To those steps on the page of the match."""
    match = MatchPlace(game, play.run_id, play.match_id, play.agent, play.episode_id)
    place = match._replace(step=play.first_step, last_step=play.last_step, counted=1)
    return MatchLink(play.match_id or "(no id)", place)


def stretch_name(stretch: Stretch) -> str:
    if stretch.first_step == stretch.last_step:
        return f"{stretch.first_step:,}" if stretch.first_step else "start"
    return f"{stretch.first_step:,} to {stretch.last_step:,}"


def _table(
    title: str, names: list[str], gaps: Sequence[Stretch | EventGap], by_chance: bool
) -> Table:
    decimals = shared_decimals((gap.difference, gap.ci) for gap in gaps)
    decimals = min(decimals, _MOST_DECIMALS) if by_chance else decimals
    titles = "win chance" if by_chance else "reward", "95% interval"
    rows = [
        [
            name,
            number(gap.difference, decimals, signed=True),
            span(gap.ci, decimals, signed=True) if gap.ci else NO_INTERVAL,
        ]
        for name, gap in zip(names, gaps, strict=True)
    ]
    return Table([TableColumn(title), *(TableColumn(each, "number") for each in titles)], rows)
